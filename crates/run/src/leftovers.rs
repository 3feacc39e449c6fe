//! What a run made that the owner will not find in the morning.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gate::text;
use sandbox::{Access, Layout, Mount};

use crate::site::Site;

/// How far beneath the workspace an environment is looked for, as in `services/api/.venv`.
const DEEPEST_PROJECT: usize = 2;

pub(crate) struct Leftovers<'a> {
    pub(crate) site: &'a Site,
    pub(crate) scratch: &'a Path,
    pub(crate) mounts: &'a [Mount],
    /// Hosts unpack their own helpers there at each start.
    pub(crate) host_folders: &'a [PathBuf],
    /// The files and links that the sandbox itself made.
    pub(crate) planted: &'a [PathBuf],
    pub(crate) began: SystemTime,
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_dotted(entry: &fs::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

impl Leftovers<'_> {
    pub(crate) fn remarks(&self, downloads: &[String]) -> Vec<String> {
        let listed =
            |start: &str, items: &[String]| (!items.is_empty()).then(|| format!("{start}: {}.", text::list(items, 5)));
        let lists = [
            listed("Written outside the workspace, and not kept", &self.in_home()),
            listed("Programs that it installed in these folders are not kept", &self.in_toolchains()),
            listed("Fetched into the job's cache, where your own tools will not find them", downloads),
        ];
        lists.into_iter().flatten().chain(self.broken_environments()).collect()
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.site.home).map_or(path.display().to_string(), |rest| format!("~/{}", rest.display()))
    }

    /// Tools keep their state under names that begin with a dot. Anything else is somebody's work.
    fn in_home(&self) -> Vec<String> {
        let layer = Layout::written_to(self.scratch, &self.site.home);
        let own = || self.mounts.iter().map(|mount| &mount.path).chain(self.planted);
        let (mut lost, mut pending) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = pending.pop() {
            for entry in entries(&layer.join(&folder)).filter(|entry| !is_dotted(entry)) {
                let relative = folder.join(entry.file_name());
                let path = self.site.home.join(&relative);
                // Go keeps its caches there.
                if !own().any(|own| own.starts_with(&path)) && relative != Path::new("go") {
                    lost.push(self.shown(&path));
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push(relative);
                }
            }
        }
        lost.sort();
        lost
    }

    fn in_toolchains(&self) -> Vec<String> {
        let has_program = |mount: &&Mount| {
            let mut pending = vec![Layout::written_to(self.scratch, &mount.path)];
            while let Some(folder) = pending.pop() {
                for (entry, about) in entries(&folder).filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
                {
                    if about.is_dir() {
                        pending.push(entry);
                    } else if folder.ends_with("bin") && about.permissions().mode() & 0o100 != 0 {
                        return true;
                    }
                }
            }
            false
        };
        let layered = self
            .mounts
            .iter()
            .filter(|mount| mount.access == Access::Layer && !self.host_folders.contains(&mount.path));
        layered.filter(has_program).map(|mount| self.shown(&mount.path)).collect()
    }

    fn broken_environments(&self) -> Vec<String> {
        let is_new =
            |file: &Path| fs::metadata(file).and_then(|about| about.modified()).is_ok_and(|when| when >= self.began);
        let (mut remarks, mut pending) = (Vec::new(), vec![(self.site.workspace.clone(), 0)]);
        while let Some((folder, depth)) = pending.pop() {
            for entry in entries(&folder) {
                let (path, name) = (entry.path(), entry.file_name());
                if name == ".pnp.cjs" && is_new(&path) && !folder.join(".yarn/cache").exists() {
                    remarks.push(format!(
                        "{} points into the job's cache. Run `yarn install` before you use it.",
                        self.shown(&path)
                    ));
                } else if name.to_string_lossy().contains("env") && is_new(&path.join("pyvenv.cfg")) {
                    let python = path.join("bin/python");
                    remarks.extend((python.is_symlink() && !python.exists()).then(|| {
                        format!(
                            "{} uses a Python that only the run had. Make it again, as with `uv sync`.",
                            self.shown(&path)
                        )
                    }));
                } else if depth < DEEPEST_PROJECT && !is_dotted(&entry) && name != "node_modules" {
                    pending.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then_some((path, depth + 1)));
                }
            }
        }
        remarks
    }
}
