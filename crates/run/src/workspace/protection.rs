//! Keeps a run's hands off whatever tells the owner's git to start a program, so that git is safe to use meanwhile.
//!
//! The run has its own copy of the configuration, whose harmless changes are made again at its end. Hooks are behind a
//! layer. Whatever leads git to either is pinned in place, and so are hosts' settings, unless git must change them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use effects::Repository;
use gate::text;
use sandbox::{Access, Layout, Mount};
use serde::{Deserialize, Serialize};

use super::baseline::{Baseline, Evidence, host_settings, named_by, root_of};
use super::config_link;
use super::content::{Content, put_back_remark};
use super::git_config::Changes;
use super::place::Place;
use super::published::When;
use crate::paths::{is_real_folder, matching, resolve};
use crate::site::{Site, overlaps};

/// In the run's folder. It names each file before that becomes a link, so that whoever comes next can undo it.
const LINKS: &str = "links.json";
const MOST_NAMED: usize = 50;

/// The run's own versions of the owner's files. It is journalled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Copies {
    /// Each configuration file, and what the run's copy held at first.
    configs: Vec<(PathBuf, Vec<u8>)>,
    /// Folders of hooks and plugins.
    layered: Vec<PathBuf>,
}

/// The configuration is given back when this is dropped.
#[derive(Default)]
pub(super) struct Protection {
    pub(super) copies: Copies,
    pub(super) mounts: Vec<Mount>,
    pub(super) remarks: Vec<String>,
    run: PathBuf,
    links: Vec<File>,
}

fn copy_of(file: &Path, run: &Path) -> PathBuf {
    let name = file.file_name().unwrap_or_default();
    run.join(name).join(name)
}

pub(super) fn linked_files(run: &Path) -> Vec<PathBuf> {
    fs::read(run.join(LINKS)).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

impl Protection {
    /// `run` is the run's own folder, and `scrub` takes the secrets out of its copies.
    pub(super) fn over(
        site: &Site,
        run: &Path,
        is_tracked: impl Fn(&Path) -> bool,
        scrub: impl FnMut(&Path, &str) -> String,
    ) -> Result<Self> {
        let (mut protection, roots) = (Self::default(), site.writable());
        run.clone_into(&mut protection.run);
        let git = site.repository.as_ref().map(|repository| protection.over_git(site, repository, scrub));
        let mut pinned = git.transpose()?.unwrap_or_default();
        let settings = host_settings(&[&site.workspace, &site.cwd]);
        for path in settings.iter().flat_map(|pattern| matching(pattern)).filter(|path| path.exists()) {
            let Ok(real) = path.canonicalize() else { continue };
            let is_apart = !real.iter().any(|part| part == ".git")
                && root_of(&roots, &real).is_some_and(|root| *root != real)
                && protection.mounts.iter().all(|mount| !overlaps(&mount.path, &real));
            if is_apart && real.is_dir() {
                protection.copies.layered.push(real.clone());
                protection.mounts.push(Mount { path: real.clone(), access: Access::Layer });
            }
            pinned.extend([path, real].into_iter().filter(|path| !is_tracked(path)));
        }
        protection.pin(&pinned, &roots);
        Ok(protection)
    }

    /// Gives what must be pinned.
    fn over_git(
        &mut self,
        site: &Site,
        repository: &Repository,
        mut scrub: impl FnMut(&Path, &str) -> String,
    ) -> Result<Vec<PathBuf>> {
        let (common, roots) = (&repository.common_dir, site.writable());
        let own = undo::git_folder_of(&site.workspace).filter(|own| own.starts_with(common)).unwrap_or(common.clone());
        let is_on = |wanted: &str| {
            let last = repository.config.iter().rfind(|(key, _)| key == wanted);
            last.is_some_and(|(_, value)| !["false", "no", "off", "0"].contains(&value.to_lowercase().as_str()))
        };
        let mut files = vec![common.join("config")];
        files.extend(is_on("extensions.worktreeconfig").then(|| own.join("config.worktree")));
        fs::write(self.run.join(LINKS), serde_json::to_vec(&files)?).context("cannot write the run's journal")?;
        for file in &files {
            let _ = File::create_new(file);
            self.give_copy(file, &mut scrub)?;
        }
        // With a `commondir`, git ignores `core.bare` and `core.worktree`, and opens a reftable twice and cannot lock it.
        let is_plain = !is_on("core.bare") && !is_on("core.worktree") && !common.join("reftable").exists();
        if is_plain && config_link::behind(&files[0]).is_some() {
            let _ = config_link::add_commondir(&files[0]);
        }
        let mut pinned =
            [vec![site.workspace.join(".git"), common.join("commondir"), own.join("commondir")], files].concat();

        let (hooks, named) = named_by(repository);
        pinned.extend(named.iter().map(|file| resolve(file)));
        let hooks = hooks.unwrap_or(common.join("hooks"));
        let real = resolve(&hooks);
        if let Some(root) = root_of(&roots, &real).filter(|root| **root != real && !common.starts_with(&real))
            && (is_real_folder(&real) || Place::open(root, &real.join("any")).is_ok())
        {
            let access = if real.starts_with(common) { Access::MemoryLayer } else { Access::Layer };
            self.copies.layered.push(real.clone());
            pinned.extend(real.parent().map(Path::to_owned).into_iter().chain((hooks != real).then_some(hooks)));
            self.mounts.push(Mount { path: real, access });
        }
        Ok(pinned)
    }

    fn give_copy(&mut self, file: &Path, scrub: &mut impl FnMut(&Path, &str) -> String) -> Result<()> {
        match config_link::link(file) {
            Ok(link) => self.links.push(link),
            Err(error) => {
                let _ = config_link::unlink(file);
                self.remarks.push(format!("{} is read-only in this run: {error}.", file.display()));
                return Ok(());
            }
        }
        let real = Content::at(&config_link::behind(file).unwrap_or(file.to_owned()));
        let real = real.as_ref().and_then(Content::bytes).with_context(|| format!("cannot read {}", file.display()))?.0;
        let shown = str::from_utf8(real).map_or(real.to_vec(), |text| scrub(file, text).into());
        let folder = self.run.join(file.file_name().unwrap_or_default());
        let copied = fs::create_dir(&folder).and_then(|()| fs::write(copy_of(file, &self.run), &shown));
        copied.with_context(|| format!("cannot copy {}", file.display()))?;
        self.copies.configs.push((file.into(), shown));
        self.mounts.push(Mount { path: config_link::folder_of(file), access: Access::Substitute(folder) });
        Ok(())
    }

    /// Nothing at or beneath these can be changed, moved or removed.
    pub(super) fn make_read_only(&mut self, paths: &[PathBuf], roots: &[PathBuf]) {
        self.pin(paths, roots);
        let is_whole = |path: &&PathBuf| is_real_folder(path) || roots.contains(path);
        self.mounts
            .extend(paths.iter().filter(is_whole).map(|path| Mount { path: path.clone(), access: Access::ReadOnly }));
    }

    /// A path stays in place only if the folders above it do.
    fn pin(&mut self, paths: &[PathBuf], roots: &[PathBuf]) {
        let is_plain = |path: &&PathBuf| path.components().all(|part| part != Component::ParentDir);
        let above = paths
            .iter()
            .filter(is_plain)
            .filter(|path| path.symlink_metadata().is_ok())
            .flat_map(|path| path.ancestors());
        let inside: BTreeSet<_> = above.filter(|path| root_of(roots, path).is_some_and(|root| root != path)).collect();
        let is_reached =
            |path: &&&Path| path.ancestors().skip(1).all(|folder| !inside.contains(folder) || is_real_folder(folder));
        let pins = inside.iter().filter(is_reached).map(|path| Mount { path: path.into(), access: Access::Pin });
        let covers = |mount: &Mount, pin: &Mount| {
            mount.path == pin.path || mount.access != Access::Pin && pin.path.starts_with(&mount.path)
        };
        let pins: Vec<_> = pins.filter(|pin| !self.mounts.iter().any(|mount| covers(mount, pin))).collect();
        self.mounts.extend(pins);
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        self.links.iter().for_each(|link| drop(link.unlock()));
        if !self.links.is_empty() {
            linked_files(&self.run).iter().for_each(|file| drop(config_link::unlink(file)));
        }
    }
}

impl Copies {
    /// Makes the run's harmless changes in the owner's configuration, and gives a sentence on the others.
    pub(super) fn merge_configs(&self, baseline: &Baseline, run: &Path, evidence: &mut Evidence) -> Vec<String> {
        let merge = |(file, shown): &(PathBuf, Vec<u8>)| {
            let copy = Content::at(&copy_of(file, run))?;
            let (written, _) = copy.bytes().filter(|(written, _)| written != shown)?;
            let changes = Changes::between(shown, written, |tree| baseline.is_inside(&file.with_file_name(tree)));
            let made = changes.and_then(|changes| {
                let found = config_link::edit(file, |old| changes.made_in(old).map_err(io::Error::other))?;
                found.into_iter().for_each(|found| evidence.authorship.claim(file, Some(found)));
                Ok(changes.harmful)
            });
            let what = match made {
                Ok(harmful) if harmful.is_empty() => return None,
                Ok(harmful) => format!("Did not keep {} in ", text::list(&harmful, 5)),
                Err(error) => format!("Did not keep all changes ({error:#}) to "),
            };
            Some(put_back_remark(&what, file, Some(written), &evidence.aside))
        };
        self.configs.iter().filter(|(file, _)| root_of(&baseline.roots, file).is_some()).filter_map(merge).collect()
    }

    /// Keeps what git checked out behind a layer, and gives a sentence on each other change there.
    pub(super) fn merge_layers(&self, baseline: &Baseline, scratch: &Path, evidence: &mut Evidence) -> Vec<String> {
        let mut remarks = Vec::new();
        let layered = self.layered.iter().filter(|hooks| root_of(&baseline.roots, hooks).is_some());
        let mut pending: Vec<_> = layered.map(|hooks| (hooks, PathBuf::new())).collect();
        while let Some((hooks, folder)) = pending.pop() {
            let layer = Layout::written_to(scratch, hooks);
            for entry in fs::read_dir(layer.join(&folder)).into_iter().flatten().flatten() {
                let (name, path) = (folder.join(entry.file_name()), hooks.join(&folder).join(entry.file_name()));
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    // husky makes `_` afresh at each installation.
                    pending.extend((!name.ends_with("_")).then_some((hooks, name)));
                    continue;
                }
                // A layer marks a deletion with a device.
                let written = Content::at(&entry.path()).filter(|content| !matches!(content, Content::Other(0, _)));
                let real = Content::at(&path);
                let [bytes, real_bytes] = [&written, &real].map(|content| Some(content.as_ref()?.bytes()?.0));
                let is_sample = name.extension().is_some_and(|ending| ending == "sample");
                if written == real || bytes.is_some() && bytes == real_bytes || is_sample {
                    continue;
                }
                let found = sandbox::file_state(&path);
                let is_untouched = baseline.is_as_at_start(&path, real.as_ref());
                if is_untouched
                    && evidence.published.has(&path, written.as_ref(), When::AtEnd)
                    && baseline.replace(&path, written.as_ref()).is_ok()
                {
                    evidence.authorship.claim(&path, found);
                } else {
                    evidence.published.reject(written.as_ref());
                    remarks.push(put_back_remark("Did not keep the change to ", &path, bytes, &evidence.aside));
                }
            }
        }
        let more = remarks.split_off(MOST_NAMED.min(remarks.len())).len();
        remarks.extend(
            (more > 0)
                .then(|| format!("Did not keep {more} more such changes. They are in {}.", evidence.aside.display())),
        );
        remarks
    }
}
