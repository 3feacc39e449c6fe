//! Reading a repository without running anything that it configures.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use plumbing::git::offline as command;

use crate::contents;
use crate::id::Id;
use crate::manifest::Stamp;

/// Past this many, the whole index is listed.
pub(crate) const MOST_PATHSPECS: usize = 200;
const SUBMODULE: &str = "160000";
const LONGEST_POINTER: u64 = 4096;

pub(crate) fn output(command: &mut Command) -> io::Result<Vec<u8>> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("git said: {}", said.lines().next().unwrap_or("nothing"))))
}

pub(crate) fn text(tree: &Path, arguments: &[&str]) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&output(command(tree).args(arguments))?).trim().to_owned())
}

/// As [`output`], with standard input.
pub(crate) fn feed(command: &mut Command, input: &[u8]) -> io::Result<Vec<u8>> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    io::Seek::rewind(&mut file)?;
    output(command.stdin(file))
}

pub(crate) fn tree_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The commit that is checked out at `folder`. The usual layout is read directly, which saves starting git.
pub fn head_commit(folder: &Path) -> Option<String> {
    let tree = tree_of(folder)?;
    let direct = stored_ref(tree, "HEAD").and_then(|head| match head.strip_prefix("ref: ") {
        Some(name) => stored_ref(tree, name),
        None => Some(head),
    });
    direct.filter(|id| is_id(id)).or_else(|| text(tree, &["rev-parse", "--verify", "-q", "HEAD"]).ok())
}

/// The same for a branch, without starting git. Nothing if git could take its name for anything else.
pub(crate) fn branch_commit(tree: &Path, name: &str) -> Option<String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte));
    let is_taken = |before: &&str| stored_ref(tree, &format!("{before}{name}")).is_some();
    if !is_plain || name.starts_with('/') || is_id(name) || ["", "refs/", "refs/tags/"].iter().any(is_taken) {
        return None;
    }
    stored_ref(tree, &format!("refs/heads/{name}")).filter(|id| is_id(id))
}

fn stored_ref(tree: &Path, name: &str) -> Option<String> {
    let read = |name: &str| {
        let file = tree.join(".git").join(name);
        file.is_file().then(|| fs::read_to_string(file).ok())?.map(|text| text.trim().to_owned())
    };
    read(name).or_else(|| {
        read("packed-refs")?.lines().find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned()))
    })
}

fn is_id(text: &str) -> bool {
    text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A work tree's own git directory.
pub fn git_folder_of(tree: &Path) -> Option<PathBuf> {
    let pointer = tree.join(".git");
    if pointer.is_dir() { pointer.canonicalize().ok() } else { follow(&pointer, "gitdir: ") }
}

/// The git directory that holds the objects and refs of `git_folder`.
pub(crate) fn common_folder_of(git_folder: &Path) -> PathBuf {
    follow(&git_folder.join("commondir"), "").unwrap_or(git_folder.to_owned())
}

fn follow(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    fs::metadata(pointer).ok().filter(|file| file.is_file() && file.len() < LONGEST_POINTER)?;
    let bytes = fs::read(pointer).ok()?;
    let target = bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    pointer.with_file_name(OsStr::from_bytes(target)).canonicalize().ok()
}

/// What `git ls-files --stage -z` printed: one line for each version of a path, in order of their bytes.
#[derive(Default)]
pub(crate) struct Index {
    listing: Vec<u8>,
    /// Where each line's fields start, where its path starts, and where it ends.
    lines: Vec<[usize; 3]>,
}

impl Index {
    pub(crate) fn read(git: &mut Command, paths: &[&Path]) -> io::Result<Self> {
        git.args(["ls-files", "--stage", "-z"]).args(paths.first().map(|_| "--")).args(paths);
        let (listing, mut lines, mut start) = (output(git)?, Vec::new(), 0);
        for line in listing.split(|&byte| byte == 0) {
            let tab = line.iter().position(|&byte| byte == b'\t');
            lines.extend(tab.map(|tab| [start, start + tab + 1, start + line.len()]));
            start += line.len() + 1;
        }
        Ok(Self { listing, lines })
    }

    /// Of a work tree. It is empty if git cannot tell, and then nothing is left to git.
    pub(crate) fn of(tree: &Path, paths: &[&Path]) -> Self {
        // git would wait for ever on a pipe.
        let has_index = git_folder_of(tree).is_some_and(|git| git.join("index").is_file());
        has_index.then(|| Self::read(&mut command(tree), paths).ok()).flatten().unwrap_or_default()
    }

    /// Each path, with its mode, id and stage.
    pub(crate) fn versions(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.lines.iter().map(|&[fields, path, end]| {
            let version = str::from_utf8(&self.listing[fields..path - 1]).unwrap_or_default();
            (Path::new(OsStr::from_bytes(&self.listing[path..end])), version)
        })
    }

    /// `None` if the path is not tracked, and `Some(None)` if its id is of another kind than ours.
    pub(crate) fn blob(&self, relative: &[u8]) -> Option<Option<Id>> {
        let at = self.lines.binary_search_by(|&[_, path, end]| self.listing[path..end].cmp(relative)).ok()?;
        let [fields, path, _] = self.lines[at];
        Some(self.listing[fields..path].split(|&byte| byte == b' ').nth(1).and_then(Id::parse))
    }
}

/// Those of these files whose very bytes git has, in the index of the repository that each is in.
pub fn unmodified<'a>(files: impl Iterator<Item = &'a Path>) -> HashSet<PathBuf> {
    let mut by_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    files.for_each(|file| tree_of(file).into_iter().for_each(|tree| by_tree.entry(tree).or_default().push(file)));
    let mut found = HashSet::new();
    for (tree, files) in by_tree {
        let index = Index::of(tree, if files.len() <= MOST_PATHSPECS { &files } else { &[] });
        let is_unmodified = |file: &Path| {
            let staged = index.blob(file.strip_prefix(tree).ok()?.as_os_str().as_bytes())??;
            Some(staged == contents::id_of(file, &Stamp::of(&file.metadata().ok()?)).ok()?)
        };
        found.extend(files.into_iter().filter(|file| is_unmodified(file) == Some(true)).map(Path::to_owned));
    }
    found
}

/// The folders that the index has as repositories of their own. `git status` runs git in each.
pub fn submodules(tree: &Path) -> Vec<PathBuf> {
    let index = Index::of(tree, &[]);
    index.versions().filter(|(_, version)| version.starts_with(SUBMODULE)).map(|(path, _)| tree.join(path)).collect()
}
