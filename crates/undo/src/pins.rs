//! What the source of a push is at this moment.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use consent::{Pending, Push, Source};
use sha1::{Digest, Sha1};

use crate::git;

const MOST_NAMED: usize = 50;
const MOST_IN_A_LINE: usize = 5;
const MOST_HASHED_BYTES: u64 = 16 << 20;

/// `push` with its pin, for an action that runs in `cwd`. A source that git cannot resolve becomes unknown.
pub fn pinned(cwd: &Path, push: Push) -> Push {
    let tree = git::tree_of(push.folder.as_deref().unwrap_or(cwd));
    let pending = push.pending.as_ref().and(tree).and_then(|tree| pending(tree).ok());
    let pin = tree.and_then(|tree| pin(tree, &push.source)).filter(|_| pending.is_some() == push.pending.is_some());
    let push = Push { pin, pending, branch: push.branch.as_deref().map(gate::redact), ..push };
    if push.is_pinned() { push } else { Push { source: Source::Unknown, ..push } }
}

fn pin(tree: &Path, source: &Source) -> Option<String> {
    let resolve = |name: &str| git::text(tree, &["rev-parse", "--verify", "-q", "--end-of-options", name]).ok();
    let listed = |patterns: &[&str]| {
        git::text(tree, &[&["for-each-ref", "--format=%(objectname) %(refname)", "--"], patterns].concat()).ok()
    };
    let state = match source {
        Source::Nothing | Source::Unknown => return None,
        Source::Revision(name) if name == "HEAD" => return git::head_commit(tree),
        Source::Revision(name) => return git::branch_commit(tree, name).or_else(|| resolve(name)),
        // In a refspec `*` also matches a slash, so the whole folder of refs counts.
        Source::Refs(pattern) => {
            let folder = pattern.split('*').next()?.rsplit_once('/').filter(|_| pattern.starts_with("refs/"));
            listed(&[folder.map_or("refs", |(folder, _)| folder)])?
        }
        Source::Derived(name) => {
            format!(
                "{:?}",
                (listed(&["refs/heads", "refs/tags", "refs/stash"])?, git::head_commit(tree), resolve(name))
            )
        }
    };
    Some(hex(&Sha1::digest(state)))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The files that differ from what is checked out at `folder`, and a digest of how. Empty if none does.
pub fn edits(folder: &Path) -> Option<String> {
    // An agent's new log or note would end every approval.
    let is_note = |name: &[u8]| {
        name.ends_with(b".log") || name.ends_with(b".out") || name.ends_with(b".md") && !name.contains(&b'/')
    };
    let changed = changes(git::tree_of(folder)?, |name| !is_note(name)).ok()?;
    Some(in_a_line(&changed).unwrap_or_default())
}

/// The names of `files`, from `folder`, and a digest of what they hold. `None` if there are none.
pub fn versions(folder: &Path, files: &BTreeSet<PathBuf>) -> Option<String> {
    let name = |file: &Path| file.strip_prefix(folder).unwrap_or(file).as_os_str().as_bytes().to_vec();
    in_a_line(&files.iter().map(|file| (name(file), version(file))).collect())
}

fn in_a_line(versions: &BTreeMap<Vec<u8>, String>) -> Option<String> {
    let Pending { digest, files, count } = summary(versions);
    let more = (count > MOST_IN_A_LINE).then(|| format!("{} more", count - MOST_IN_A_LINE));
    let names = gate::text::list(files.into_iter().take(MOST_IN_A_LINE).chain(more), usize::MAX);
    (count > 0).then(|| gate::redact(&format!("{names} ({digest:.16})")))
}

pub(crate) fn pending(tree: &Path) -> io::Result<Pending> {
    Ok(summary(&changes(tree, |_| true)?))
}

/// The changes to tracked files, and those of the untracked files that `counts`.
fn changes(tree: &Path, counts: impl Fn(&[u8]) -> bool) -> io::Result<BTreeMap<Vec<u8>, String>> {
    let mut changed = tracked_changes(tree)?;
    let untracked = git::output(git::command(tree).args(["ls-files", "--others", "--exclude-standard", "-z"]))?;
    for name in untracked.split(|&byte| byte == 0).filter(|name| !name.is_empty() && counts(name)) {
        changed.insert(name.into(), version(&tree.join(OsStr::from_bytes(name))));
    }
    Ok(changed)
}

fn summary(changed: &BTreeMap<Vec<u8>, String>) -> Pending {
    let files = changed.keys().take(MOST_NAMED).map(|name| String::from_utf8_lossy(name).into()).collect();
    Pending { digest: gate::digest(format!("{changed:?}")), files, count: changed.len() }
}

/// `git status` would run the repository's filters, so the files that may have changed are hashed here.
fn tracked_changes(tree: &Path) -> io::Result<BTreeMap<Vec<u8>, String>> {
    let list = |arguments: &[&str]| git::output(git::command(tree).args(arguments));
    // Each change is `:MODE MODE BLOB BLOB STATUS`, and then the file's name.
    let changes = |listed: Vec<u8>| -> Vec<(String, Vec<u8>)> {
        let fields: Vec<_> = listed.split(|&byte| byte == 0).collect();
        fields.chunks_exact(2).map(|pair| (String::from_utf8_lossy(pair[0]).into(), pair[1].into())).collect()
    };
    let mut changed = BTreeMap::<Vec<u8>, String>::new();
    for (change, name) in changes(list(&["diff-index", "--cached", "-z", "HEAD"])?) {
        changed.insert(name, change);
    }
    for (change, name) in changes(list(&["diff-files", "--ignore-submodules=dirty", "-z"])?) {
        let (now, staged) = (version(&tree.join(OsStr::from_bytes(&name))), change.split(' ').collect::<Vec<_>>());
        if !matches!(staged[..], [was, is, blob, ..] if was[1..] == *is && blob == now) {
            changed.entry(name).or_default().extend([change, now]);
        }
    }
    Ok(changed)
}

/// A file's id in git, a link's target, or a nested repository's commit. A large file goes by its size and time.
fn version(path: &Path) -> String {
    let read = || {
        let file = path.symlink_metadata()?;
        Ok::<_, io::Error>(match file.file_type() {
            kind if kind.is_symlink() => format!("{:?}", path.read_link()?),
            kind if kind.is_dir() => git::head_commit(path).unwrap_or_default(),
            kind if !kind.is_file() || file.len() > MOST_HASHED_BYTES => {
                format!("{} {:?}", file.len(), file.modified()?)
            }
            _ => hex(&Sha1::new_with_prefix(format!("blob {}\0", file.len())).chain_update(fs::read(path)?).finalize()),
        })
    };
    read().unwrap_or_else(|error| error.to_string())
}
