//! Saving what a tool call may destroy, at the checkpoint's request. What cannot be saved is a failure, which holds it.

use std::cell::RefCell;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use consent::{Capability, Effect};
use effects::{Harm, Risk};
use gate::{Backup, Caller, Home, Saver};
use ledger::ItemBody;

use crate::call::{self, CALL_SUFFIX, PENDING_NOTICE, PendingNotice, names};
use crate::manifest::{Entry, Manifest, Place, StoredPath, Tracking, Unsaved};
use crate::store::{Header, Saved, Store};
use crate::{database, git, reserve};

/// A larger file that is edited in place is only linked, or each line added to a log would copy all of it.
const LARGEST_EDITED: u64 = 16 << 20;
const MOST_COMMITS_ASKED: &str = "--max-count=1000";

pub struct Safekeeper<'a> {
    home: &'a Home,
    workspace: Option<&'a Path>,
    at_risk: &'a [Risk],
    is_granted: &'a dyn Fn(&Path) -> bool,
    pending: PendingNotice,
    taken: RefCell<Vec<Saved>>,
}

impl<'a> Safekeeper<'a> {
    /// Whether an action may destroy a file. If not, the checkpoint is spared a step.
    pub fn is_needed(at_risk: &[Risk], effects: &[Effect]) -> bool {
        at_risk.iter().any(|risk| risk.harm != Harm::Create)
            || effects.iter().any(|effect| effect.capability == Capability::GitDiscard || changes_files(effect))
    }

    /// `title` is the action's text, for a notice that comes only once it has run.
    pub fn new(home: &'a Home, workspace: Option<&'a Path>, at_risk: &'a [Risk], caller: &Caller, title: &str) -> Self {
        reserve::maintain(home);
        let pending =
            PendingNotice { job: caller.job.clone(), origin: caller.origin.clone(), title: gate::redact(title) };
        Self { home, workspace, at_risk, is_granted: &|_| false, pending, taken: RefCell::default() }
    }

    /// A file that a grant names may go even if it cannot be saved.
    pub fn with_granted(self, is_granted: &'a dyn Fn(&Path) -> bool) -> Self {
        Self { is_granted, ..self }
    }

    /// The snapshots to settle once the action has run.
    pub fn into_taken(self) -> Vec<Saved> {
        self.taken.into_inner()
    }

    fn risks(&self, effects: &[Effect]) -> io::Result<Vec<(StoredPath, Harm)>> {
        let mut risks: Vec<(StoredPath, _)> = self
            .at_risk
            .iter()
            .filter(|risk| risk.harm != Harm::InPlace)
            .filter(|risk| risk.harm != Harm::Unstage || !only_staged_under(&risk.path).is_empty())
            .map(|risk| ((&risk.path).into(), risk.harm))
            .collect();
        for discard in effects.iter().filter(|effect| effect.capability == Capability::GitDiscard) {
            let tree = discard.target.path.as_deref().and_then(|path| git::tree_of(Path::new(path)));
            let tree = tree.ok_or_else(|| io::Error::other("the text does not show which repository it is in"))?;
            let is_granted = |effect: &Effect| changes_files(effect) && effect.target.path == discard.target.path;
            // A host's own tool says no more than that it discards.
            if self.at_risk.is_empty() && !effects.iter().any(is_granted) {
                risks.extend([Harm::Delete, Harm::History].map(|harm| (tree.into(), harm)));
            }
        }
        Ok(risks)
    }

    fn in_place(&self) -> impl Iterator<Item = &Risk> {
        self.at_risk.iter().filter(|risk| risk.harm == Harm::InPlace)
    }

    /// The files with no copy that the action may write over. What sayso cannot read, an agent can seldom write.
    fn unsaved_in_place(&self, manifest: &Manifest) -> Vec<(Unsaved, PathBuf)> {
        let is_reached = |path: &Path| {
            let matches = |risk: &Risk, path: &Path| {
                let [pattern, path] = [risk.path.as_path(), path].map(|path| path.as_os_str().as_encoded_bytes());
                consent::glob::wildcard(pattern, path, |&byte| byte == b'*', |one, other| one == other)
            };
            manifest.repository_storing(path).is_none()
                && self.in_place().any(|risk| path.ancestors().any(|above| matches(risk, above)))
        };
        let has_no_copy = |entry: &Entry| {
            entry.place == Place::Link || entry.unsaved().is_some_and(|reason| reason != Unsaved::Unreadable)
        };
        let files = manifest.all(has_no_copy).filter(|(path, _)| is_reached(path));
        files.map(|(path, entry)| (entry.unsaved().unwrap_or(Unsaved::TooLarge), path)).collect()
    }

    /// An edit of named files saves those. Anything else saves the whole workspace, and the git directories that it uses.
    fn header(&self, risks: Vec<(StoredPath, Harm)>) -> Header {
        let is_edit = |(_, harm): &(_, Harm)| matches!(harm, Harm::Edit | Harm::Replace | Harm::Create);
        if risks.iter().all(is_edit) {
            let files = risks.iter().filter(|(path, _)| !path.is_dir()).flat_map(|(path, _)| database::parts(path));
            let mut header = Header::new(files.collect(), risks);
            if self.in_place().next().is_none() && header.risks.iter().all(|(_, harm)| *harm != Harm::Replace) {
                header.largest_copy = LARGEST_EDITED;
            }
            return header;
        }
        let root_of = |path: &Path| {
            let workspace = self.workspace.filter(|workspace| path.starts_with(workspace));
            workspace.or_else(|| git::tree_of(path)).unwrap_or(path).to_owned()
        };
        let mut roots: Vec<_> = risks.iter().map(|(path, _)| root_of(path)).collect();
        roots.dedup();
        let git_folders: Vec<_> = roots.iter().filter_map(|root| git::git_folder_of(root)).collect();
        roots.extend(git_folders.iter().map(|folder| git::common_folder_of(folder)));
        let mut header = Header::new(roots, risks);
        let searched = header
            .risks
            .iter()
            .filter(|(_, harm)| !matches!(harm, Harm::Discard | Harm::History | Harm::Unstage | Harm::Checkout));
        header.scope.searched = searched.map(|(path, _)| path.clone()).collect();
        header.scope.searches_tracked = header.risks.iter().any(|(_, harm)| *harm == Harm::Discard);
        header
    }

    fn keep_workspace(&self, effects: &[Effect]) -> io::Result<Option<ItemBody>> {
        let (store, risks) = (Store::new(self.home), self.risks(effects)?);
        if risks.iter().all(|(_, harm)| *harm == Harm::Create) {
            return Ok(None);
        }
        let header = self.header(risks);
        let taken = take(&store, &header)?;
        let predicted = self.predict(&header, &taken.manifest).inspect_err(|_| store.discard(&taken.saved))?;
        let is_edit = header.risks.iter().all(|(_, harm)| matches!(harm, Harm::Edit | Harm::Replace | Harm::Create));
        if is_edit && taken.manifest.all(Entry::is_only_copy).next().is_none() {
            store.discard(&taken.saved);
            return Ok(None);
        }
        if predicted.is_none() {
            fs::write(store.file(&taken.saved, PENDING_NOTICE), serde_json::to_vec(&self.pending)?)?;
        }
        let saved = store.flush(taken)?;
        let deed = predicted.map(|summary| saved.deed(summary));
        self.taken.borrow_mut().push(saved);
        Ok(deed)
    }

    /// What the notice says beforehand, if the text shows that something will go which git could not bring back.
    fn predict(&self, header: &Header, manifest: &Manifest) -> io::Result<Option<String>> {
        let (mut rescued, mut left_out, mut unsaved) = (Vec::new(), Vec::new(), self.unsaved_in_place(manifest));
        let mut within_reach = Vec::new();
        let own_git = self.workspace.map(|workspace| workspace.join(".git"));
        for (place, harm) in &header.risks {
            let is_whole = Some(&**place) == self.workspace;
            let is_of_note =
                |entry: &Entry| entry.is_only_copy() || entry.unsaved().is_some() || entry.place == Place::Rebuildable;
            let parts = database::parts(place);
            let entries = parts.iter().flat_map(|part| manifest.under(part, is_of_note));
            for (path, entry) in
                entries.filter(|_| matches!(harm, Harm::Delete | Harm::Overwrite | Harm::Replace | Harm::Discard))
            {
                let is_destroyed = match harm {
                    Harm::Discard if entry.unsaved().is_some() => {
                        entry.tracking != Tracking::Untracked || is_in_a_commit(&path)
                    }
                    Harm::Discard => entry.tracking != Tracking::Untracked,
                    // A command over the whole tree spares its history, and cannot enter a folder that sayso cannot.
                    _ if is_whole => {
                        !entry.stamp.is_folder() && own_git.as_ref().is_none_or(|git| !path.starts_with(git))
                    }
                    _ => true,
                };
                match entry.place {
                    Place::Rebuildable if is_whole && *harm == Harm::Delete => within_reach.push(path),
                    _ if !is_destroyed => {}
                    Place::Rebuildable => left_out.push(path),
                    Place::Unsaved(reason) => unsaved.push((reason, path)),
                    Place::Link if *harm != Harm::Delete => unsaved.push((Unsaved::TooLarge, path)),
                    _ => rescued.push(path),
                }
            }
        }
        unsaved.retain(|(_, path)| !(self.is_granted)(path));
        unsaved.sort();
        unsaved.dedup();
        if let Some(&(reason, _)) = unsaved.first() {
            let paths: Vec<_> = unsaved.into_iter().filter(|(its, _)| *its == reason).map(|(_, path)| path).collect();
            let verb = if paths.len() == 1 { "is" } else { "are" };
            return Err(io::Error::other(format!("{} {verb} {reason}", names(&paths, header))));
        }
        let with = |wanted: Harm| header.risks.iter().filter(move |(_, harm)| *harm == wanted).map(|(path, _)| &**path);
        if rescued.is_empty() {
            rescued.extend(with(Harm::Discard).flat_map(staged_under));
        }
        rescued.extend(with(Harm::Unstage).flat_map(only_staged_under));
        let mut summary = match (rescued.is_empty(), with(Harm::History).next().is_some()) {
            (true, false) => Vec::new(),
            (true, true) => vec!["saved the branches and stashes".to_owned()],
            (false, false) => vec![format!("saved {}", names(&rescued, header))],
            (false, true) => vec![format!("saved {}, with the branches and stashes", names(&rescued, header))],
        };
        // A command over the whole tree may well spare these, so alone they are told only once they have gone.
        left_out.extend(within_reach.into_iter().filter(|_| !summary.is_empty()));
        summary.extend(call::left_out(left_out, header));
        Ok(Some(summary.join("; ")).filter(|summary| !summary.is_empty()))
    }

    /// These were granted, so they go ahead even unsaved. Their notice then says that they cannot be undone.
    fn keep_granted(&self, effects: &[Effect], kept: &mut Backup) -> io::Result<()> {
        let savable = |(index, effect): (usize, &Effect)| {
            let path = effect.target.path.clone().filter(|_| changes_files(effect))?;
            let is_write = effect.capability == Capability::FsWrite;
            match Path::new(&path).symlink_metadata() {
                Ok(file) => file.is_file() || file.is_dir() || file.is_symlink(),
                Err(_) => is_write && !path.contains('*'),
            }
            .then_some((index, path, if is_write { Harm::Overwrite } else { Harm::Delete }))
        };
        let targets: Vec<_> = effects.iter().enumerate().filter_map(savable).collect();
        if targets.is_empty() {
            return Ok(());
        }
        let roots = targets.iter().map(|(_, path, _)| path.into()).collect();
        let mut header = Header::new(roots, targets.iter().map(|(_, path, harm)| (path.into(), *harm)).collect());
        header.scope.searched.clone_from(&header.scope.roots);
        let store = Store::new(self.home);
        let taken = take(&store, &header)?;
        let unsaved = taken.unsaved();
        let saved = store.flush(taken)?;
        for (index, path, _) in
            targets.into_iter().filter(|(_, path, _)| unsaved.iter().all(|(lost, _)| lost != Path::new(path)))
        {
            kept.inverses.insert(index, Saved { path: Some(path), ..saved.clone() }.inverse());
        }
        if !unsaved.is_empty() {
            let paths: Vec<_> = unsaved.into_iter().map(|(path, _)| path).collect();
            let summary = gate::redact(&format!("could not save {}", names(&paths, &header)));
            kept.workspace.push(ItemBody { summary, ..ItemBody::default() });
        }
        self.taken.borrow_mut().push(saved);
        Ok(())
    }
}

impl Saver for Safekeeper<'_> {
    fn save(&self, effects: &[Effect]) -> Backup {
        let mut kept = Backup::default();
        match self.keep_workspace(effects) {
            Ok(deed) => kept.workspace.extend(deed),
            Err(error) => kept.failure = Some(error.to_string()),
        }
        let _ = self.keep_granted(effects, &mut kept);
        kept
    }
}

/// What is too large to copy is linked, where the action may unlink it. On a full disk that would keep the space taken.
fn take(store: &Store, header: &Header) -> io::Result<crate::store::Taken> {
    let has_room = store.contents.lock().and_then(|_| store.contents.room())? > 0;
    let may_unlink = |path: &Path| {
        let path = database::of_log(path).into_iter().chain([path.to_owned()]).collect::<Vec<_>>();
        let unlinking = header
            .risks
            .iter()
            .filter(|(_, harm)| matches!(harm, Harm::Delete | Harm::Unnamed | Harm::Edit | Harm::Checkout));
        unlinking.into_iter().any(|(place, _)| path.iter().any(|path| path.starts_with(place)))
    };
    store.take(header, CALL_SUFFIX, |path| has_room && may_unlink(path))
}

fn changes_files(effect: &Effect) -> bool {
    matches!(effect.capability, Capability::FsWrite | Capability::FsDelete)
}

/// The paths whose version in the index is not the committed one.
fn staged_under(place: &Path) -> Vec<PathBuf> {
    let Some(tree) = git::tree_of(place) else { return Vec::new() };
    let mut git = git::command(tree);
    git.args([
        "diff-index",
        "--cached",
        "--name-only",
        "--diff-filter=AMTU",
        "--ignore-submodules",
        "-z",
        "HEAD",
        "--",
    ]);
    let names = git::output(git.arg(place)).unwrap_or_default();
    String::from_utf8_lossy(&names).split_terminator('\0').map(|name| tree.join(name)).collect()
}

/// Those of them whose file does not have that version either.
fn only_staged_under(place: &Path) -> Vec<PathBuf> {
    let mut staged = staged_under(place);
    let in_files = git::unmodified(staged.iter().map(PathBuf::as_path));
    staged.retain(|path| !in_files.contains(path));
    staged
}

/// A forced checkout overwrites an untracked file if the commit has one of its name.
fn is_in_a_commit(path: &Path) -> bool {
    let search = || {
        let tree = git::tree_of(path)?;
        let name = path.strip_prefix(tree).ok()?.to_str().filter(|name| !name.contains('\n'))?;
        let commits = git::text(tree, &["rev-list", "--all", "--reflog", MOST_COMMITS_ASKED]).ok()?;
        let asked: String = commits.lines().map(|commit| format!("{commit}:{name}\n")).collect();
        let answers = git::feed(git::command(tree).args(["cat-file", "--batch-check"]), asked.as_bytes()).ok()?;
        Some(String::from_utf8_lossy(&answers).lines().any(|answer| !answer.ends_with(" missing")))
    };
    search().unwrap_or(true)
}
