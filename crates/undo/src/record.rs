//! What an action changed: how things stood before and after it, and whose each change was.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::database;
use crate::manifest::{Entry, Manifest, Place, Repository, Stamp, StoredPath, Unsaved};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Author {
    Agent,
    /// The owner, or any other program.
    Other,
    /// Both changed it, or nothing shows who did.
    Either,
}

/// Knows what a run wrote to.
pub trait Attribution {
    fn author(&self, path: &Path, before: Option<Stamp>, after: Option<Stamp>) -> Author;

    /// Every path that the run wrote to. It may be gone again.
    fn written(&self) -> Box<dyn Iterator<Item = &Path> + '_>;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) before: Manifest,
    pub(crate) after: Manifest,
    /// For each path that differs.
    pub(crate) authors: BTreeMap<StoredPath, Author>,
    /// Nobody said when the action ended, so `after` is the present, or the end of the run that it was in.
    pub(crate) is_open: bool,
}

impl Record {
    /// Keeps only what an undo needs, and the paths in `also`.
    pub(crate) fn between(
        before: &Manifest,
        after: &Manifest,
        also: impl IntoIterator<Item = PathBuf>,
        author: impl Fn(&Path, Option<&Entry>, Option<&Entry>) -> Author,
    ) -> Self {
        let unlisted = |entry: &Entry| entry.stamp.is_folder() && entry.place != Place::Folder;
        let [hidden_before, hidden_after]: [BTreeSet<_>; 2] =
            [before, after].map(|manifest| manifest.all(unlisted).map(|(path, _)| path).collect());
        let (mut authors, mut kept) = (BTreeMap::new(), BTreeSet::from_iter(also));
        let mut git_folders = BTreeSet::new();
        for path in before.differences(after) {
            let (old, new) = (before.get(&path), after.get(&path));
            // What was not listed may have been there all along, or be there still.
            let is_within = |hidden: &BTreeSet<PathBuf>| path.ancestors().skip(1).any(|above| hidden.contains(above));
            if old.is_none() && is_within(&hidden_before)
                || new.is_none() && is_within(&hidden_after) && path.symlink_metadata().is_ok()
            {
                continue;
            }
            let author = author(&path, old, new);
            if author != Author::Other {
                let needs_git = old.into_iter().chain(new).any(|entry| entry.place == Place::Git);
                for manifest in [before, after] {
                    let source = manifest.repository_of(&path).filter(|_| needs_git);
                    let repositories = manifest.repository_storing(&path).into_iter().chain(source);
                    git_folders.extend(repositories.flat_map(|repository| [&repository.git, &repository.common]));
                }
                kept.extend(database::parts(&database::of_log(&path).unwrap_or(path.clone())));
                kept.insert(path.clone());
            }
            authors.insert(path.into(), author);
        }
        for (folder, manifest) in git_folders.into_iter().flat_map(|folder| [(folder, before), (folder, after)]) {
            kept.extend(manifest.under(folder, |_| true).map(|(path, _)| path));
        }
        Self { before: before.part(&kept), after: after.part(&kept), authors, is_open: false }
    }

    /// The changes that may be the agent's, in order of path.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Path, Author)> {
        self.authors.iter().map(|(path, author)| (&**path, *author)).filter(|(_, author)| *author != Author::Other)
    }

    /// The innermost repository whose git directory held `path`, before or after.
    pub(crate) fn repository_storing(&self, path: &Path) -> Option<&Repository> {
        let storing = [&self.before, &self.after].map(|manifest| manifest.repository_storing(path));
        storing.into_iter().flatten().max_by_key(|repository| &repository.git)
    }

    pub(crate) fn author(&self, path: &Path) -> Option<Author> {
        self.authors.get(path).copied()
    }
}

#[derive(Clone, Debug)]
pub struct LeftAlone {
    /// A path or a ref.
    pub name: PathBuf,
    pub why: Why,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Why {
    ChangedSince,
    DeletedSince,
    /// The change may be the owner's.
    MayBeYours,
    /// With the commit that it was at.
    MovedOn(String),
    /// A branch that another work tree is on.
    CheckedOut(PathBuf),
    /// With the id of the version that was staged, if there was one.
    StagedSince(Option<String>),
    Unsaved(Unsaved),
    /// A folder that was left out, and is gone.
    Rebuildable,
    /// It is what is left of a file that cannot be put back.
    OnlyCopy,
    Failed(String),
}

impl Why {
    /// Whether `--force` would take it in.
    pub fn yields_to_force(&self) -> bool {
        matches!(
            self,
            Self::ChangedSince | Self::DeletedSince | Self::MayBeYours | Self::MovedOn(_) | Self::StagedSince(_)
        )
    }
}

impl LeftAlone {
    pub(crate) fn new(name: impl AsRef<Path>, why: impl Into<Why>) -> Self {
        Self { name: name.as_ref().to_owned(), why: why.into() }
    }
}

impl From<std::io::Error> for Why {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl fmt::Display for Why {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ChangedSince => out.write_str("it has changed since"),
            Self::DeletedSince => out.write_str("it has been deleted since"),
            Self::MayBeYours => out.write_str("the change may be yours"),
            Self::MovedOn(commit) => write!(out, "it has moved on since it was at {commit}"),
            Self::CheckedOut(tree) => write!(out, "it is checked out in {}", tree.display()),
            Self::StagedSince(None) => out.write_str("the index has changed since"),
            Self::StagedSince(Some(id)) => {
                write!(out, "the index has changed since; what was staged is `git show {id}`")
            }
            Self::Unsaved(reason) => write!(out, "it was {reason}"),
            Self::Rebuildable => out.write_str("its tool can make it again, so it was not saved"),
            Self::OnlyCopy => out.write_str("it is the only copy of a file that cannot be put back"),
            Self::Failed(cause) => out.write_str(cause),
        }
    }
}

impl Serialize for Why {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
