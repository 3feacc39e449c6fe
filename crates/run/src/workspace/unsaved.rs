//! What cannot be saved is read-only in a run, unless a grant names it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use consent::{Capability, Dimension, Standing};
use gate::{Home, text};
use undo::{Store, Unsaved};

use crate::site::Site;

/// Past this many, their folders are made read-only in their place.
const MOST_MOUNTS: usize = 1000;

/// Patterns for the paths that the owner has said yes to changing.
#[derive(Clone)]
pub(crate) struct Granted(Vec<String>);

impl Granted {
    /// A pattern around the whole workspace does not speak of the files in it.
    pub(crate) fn of(site: &Site, grants: &[Standing]) -> Self {
        let rules = grants.iter().flat_map(|standing| &standing.grant.rules).filter(|rule| rule.except.is_empty());
        let rules = rules.filter(|rule| matches!(rule.capability, Capability::FsWrite | Capability::FsDelete));
        let patterns = rules.flat_map(|rule| rule.scope.get(&Dimension::Path)).flatten();
        let within = patterns.filter(|pattern| Path::new(pattern).starts_with(&site.workspace)).cloned();
        Self(within.chain(site.granted.iter().map(|path| path.to_string_lossy().into_owned())).collect())
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.0
            .iter()
            .any(|pattern| path.starts_with(pattern) || consent::glob::matches(pattern, &path.to_string_lossy()))
    }
}

/// Few enough paths to mount, which take in all of these.
pub(super) fn places(mut paths: Vec<PathBuf>, roots: &[PathBuf]) -> Vec<PathBuf> {
    let can_rise = |path: &PathBuf| {
        !roots.contains(path) && path.parent().is_some_and(|parent| !roots.iter().any(|root| root == parent))
    };
    while paths.len() > MOST_MOUNTS {
        let mut crowds: BTreeMap<&Path, usize> = BTreeMap::new();
        paths
            .iter()
            .filter(|path| can_rise(path))
            .filter_map(|path| path.parent())
            .for_each(|parent| *crowds.entry(parent).or_default() += 1);
        let Some(&largest) = crowds.values().max() else { break };
        let folders = crowds.into_iter().filter(|(_, count)| *count * 2 > largest).map(|(folder, _)| folder.to_owned());
        let folders: Vec<_> = folders.collect();
        paths.extend(folders);
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
    }
    paths
}

/// What a confined run would say of the files that it leaves read-only.
pub(crate) fn foresee_unsaved(home: &Home, site: &Site, grants: &[Standing], job: &str) -> io::Result<Vec<String>> {
    let mut unsaved = Store::new(home).unsaveable(&site.writable())?;
    let granted = Granted::of(site, grants);
    unsaved.retain(|(path, _)| !granted.covers(path));
    Ok(remarks(&unsaved, &[], &site.workspace, Some(job)))
}

/// One sentence for each reason. `places` take in the paths, and `job` is there if they are read-only.
pub(super) fn remarks(
    unsaved: &[(PathBuf, Unsaved)],
    places: &[PathBuf],
    workspace: &Path,
    job: Option<&str>,
) -> Vec<String> {
    let mut by_reason: BTreeMap<Unsaved, Vec<&Path>> = BTreeMap::new();
    for (path, reason) in unsaved {
        let place = places.iter().find(|place| path.starts_with(place)).unwrap_or(path);
        let named = by_reason.entry(*reason).or_default();
        named.extend((named.last() != Some(&place.as_path())).then_some(place.as_path()));
    }
    let sentence = |(reason, paths): (Unsaved, Vec<&Path>)| {
        let names = text::list(paths.iter().map(|path| path.strip_prefix(workspace).unwrap_or(path).display()), 5);
        let verb = if paths.len() == 1 { "is" } else { "are" };
        let holds_all = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder));
        let shared = paths[0].ancestors().find(holds_all).unwrap_or(workspace);
        match job {
            Some(job) => {
                // No grant reaches a run that has no name.
                let is_named = job.starts_with(char::is_alphanumeric);
                let (first, job) = if is_named { ("", job) } else { (", name the job and sign", "JOB") };
                let path = hook::shell_quote(&shared.to_string_lossy());
                let grant = format!("sayso grant {job} fs.write --path {path}");
                format!("{names} {verb} {reason}, and so read-only in this run. To lift that{first}: {grant}")
            }
            None => format!("{names} {verb} {reason}, so a change there cannot be undone."),
        }
    };
    by_reason.into_iter().map(sentence).collect()
}
