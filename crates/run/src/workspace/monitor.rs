//! Puts back at once, while a run lasts, what no mount keeps it from changing: hosts' settings that are new or tracked,
//! the settings of other repositories that were there before or that the run stages, and whatever has lost its pin.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::baseline::Baseline;
use super::git_folders::GitFolders;
use super::journal::Progress;
use super::{config_link, protection};
use crate::locked;

const PAUSE: Duration = Duration::from_millis(100);
const MOST_TREES: usize = 1000;

/// Holds the run's progress, until it has been stopped.
pub(super) struct Monitor(Arc<Mutex<Option<Progress>>>);

type IndexState = (u64, i64, i64);

/// For each work tree, the index as it was last seen and the submodules in it.
#[derive(Default)]
struct Submodules(HashMap<PathBuf, (IndexState, Vec<PathBuf>)>);

impl Monitor {
    pub(super) fn start(progress: Progress) -> Self {
        let (workspace, baseline) = (progress.journal.workspace.clone(), progress.journal.baseline.clone());
        let mut linked = protection::linked_files(&progress.folder);
        let shared = Arc::new(Mutex::new(Some(progress)));
        let progress = shared.clone();
        std::thread::spawn(move || {
            let (mut submodules, mut judged, mut pause) = (Submodules::default(), BTreeMap::new(), PAUSE);
            loop {
                std::thread::sleep(pause);
                let began = Instant::now();
                let git = submodules.git_folders(&workspace, &baseline);
                let mut progress = locked(&progress);
                let Some(progress) = progress.as_mut() else { return };
                linked.drain(..).for_each(|file| config_link::let_git_settle(&file));
                progress.check(&git, &mut judged);
                pause = (began.elapsed() * 10).clamp(PAUSE, 10 * PAUSE);
            }
        });
        Self(shared)
    }

    /// After this it changes nothing more.
    pub(super) fn stop(&self) -> Option<Progress> {
        locked(&self.0).take()
    }
}

impl Submodules {
    fn git_folders(&mut self, workspace: &Path, baseline: &Baseline) -> GitFolders {
        let mut folders: BTreeSet<_> = baseline.git_folders().take(MOST_TREES).map(Path::to_owned).collect();
        let (mut pending, mut seen) = (vec![workspace.to_owned()], BTreeSet::new());
        while let Some(tree) = pending.pop().filter(|_| seen.len() < MOST_TREES) {
            if crate::paths::resolve(&tree) != tree || !baseline.is_inside(&tree) || !seen.insert(tree.clone()) {
                continue;
            }
            // With its `.git` broken, git takes the work tree itself for a repository if it looks like one.
            folders.insert(tree.clone());
            if let Some(git) = undo::git_folder_of(&tree).filter(|git| baseline.is_inside(git)) {
                pending.extend(self.of(&tree, &git));
                folders.insert(git);
            }
        }
        GitFolders::among(folders.iter().filter(|folder| crate::paths::resolve(folder) == **folder))
    }

    fn of(&mut self, tree: &Path, git: &Path) -> Vec<PathBuf> {
        let Some(index) = git.join("index").metadata().ok().filter(|index| index.is_file()) else { return Vec::new() };
        let state = (index.ino(), index.ctime(), index.ctime_nsec());
        if self.0.get(tree).is_none_or(|(seen, _)| *seen != state) {
            self.0.insert(tree.to_owned(), (state, undo::submodules(tree)));
        }
        self.0[tree].1.clone()
    }
}
