//! Reads a snapshot of 0.1.0 as one of today's. It is left as it is on the disk.
//!
//! Its folder has `before.json`, `after.json` once settled, `contents` with the saved files end to end, and packs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use effects::Harm;
use serde::Deserialize;

use crate::capture::Capture;
use crate::git;
use crate::id::Id;
use crate::manifest::{Entry, FILE, FOLDER, Manifest, Place, Repository, SYMLINK, Stamp, Tracking, Unsaved, is_absent};
use crate::record::{Author, Record};
use crate::repository::{GitState, HEAD, SYMBOLIC, git_in, run_git};
use crate::store::{Header, Saved, Store};
use crate::walk::Scope;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    selection: Selection,
    entries: Vec<StoredEntry>,
    too_large: Vec<Name>,
    passed_over: Vec<Name>,
    refs: Option<Refs>,
    staged: Vec<Staged>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selection {
    tree: Option<Name>,
    paths: Vec<(Name, String)>,
}

#[derive(Deserialize)]
struct StoredEntry {
    path: Name,
    kind: String,
    mode: u32,
    size: u64,
    blob: String,
    /// Where in `contents` it starts. Otherwise git has it.
    offset: Option<u64>,
    committed: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refs {
    named: BTreeMap<String, String>,
    stashes: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Staged {
    path: Name,
    mode: String,
    blob: String,
    committed: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    fn path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}

impl StoredEntry {
    fn entry(&self) -> Entry {
        let kind = match self.kind.as_str() {
            "folder" => FOLDER,
            "link" => SYMLINK,
            _ => FILE,
        };
        let mut entry = Entry::new(Stamp { mode: kind | self.mode, size: self.size, ..Stamp::default() });
        entry.id = Id::parse(self.blob.as_bytes());
        entry.tracking = Tracking::Modified(self.committed.as_ref().and_then(|blob| Id::parse(blob.as_bytes())));
        entry.place = if kind == FOLDER { Place::Folder } else { Place::Git };
        entry
    }
}

type Git = (GitState, GitState, Vec<PathBuf>);

/// Hold the store's lock while the result is used.
pub(crate) fn read(store: &Store, saved: &Saved) -> io::Result<(Header, Record, Option<Git>)> {
    let parse = |name: &str| match fs::read(store.file(saved, name)) {
        Err(error) if is_absent(&error) => Ok(None),
        bytes => io::Result::Ok(Some(serde_json::from_slice::<Stored>(&bytes?)?)),
    };
    let (old, new) = (parse("before.json")?.unwrap_or_default(), parse("after.json")?);
    let tree = old.selection.tree.as_ref().map(Name::path);
    let roots: Vec<_> = old.selection.paths.iter().map(|(path, _)| path.path()).chain(tree.clone()).collect();
    let header = Header::new(roots.clone(), roots.iter().map(|root| (root.into(), Harm::Unnamed)).collect());

    let mut before = Manifest::default();
    for stored in &old.entries {
        let mut entry = stored.entry();
        if let Some(offset) = stored.offset {
            let mut contents = File::open(store.file(saved, "contents"))?;
            contents.seek(SeekFrom::Start(offset))?;
            // A damaged one fails alone, when it is put back.
            let _ = store.contents.add(&mut contents, stored.size);
            entry.place = Place::Copy;
        }
        before.set(&stored.path.path(), Some(entry));
    }
    let mut after = Manifest::default();
    match &new {
        Some(new) => new.entries.iter().for_each(|stored| after.set(&stored.path.path(), Some(stored.entry()))),
        None => {
            let scope =
                Scope { single: old.entries.iter().map(|it| it.path.path().into()).collect(), ..Scope::default() };
            after = Capture::of(&store.contents, &scope, &after, header.largest_copy)?.manifest;
        }
    }
    for path in old.too_large.iter().map(Name::path) {
        let entry = Entry::new(Stamp { mode: FILE, ..Stamp::default() });
        before.set(&path, Some(Entry { place: Place::Unsaved(Unsaved::TooLarge), ..entry }));
        after.set(&path, path.exists().then_some(entry));
    }
    let passed_over: Vec<_> = old.passed_over.iter().map(Name::path).collect();
    let is_unknown = |path: &Path| before.get(path).is_none() && passed_over.iter().any(|over| path.starts_with(over));
    let unknown: Vec<_> = after.all(|_| true).map(|(path, _)| path).filter(|path| is_unknown(path)).collect();
    unknown.iter().for_each(|path| after.set(path, None));

    let mut git = None;
    if let Some((tree, folder)) = tree.and_then(|tree| git::git_folder_of(&tree).map(|folder| (tree, folder))) {
        let repository = Repository {
            common: git::common_folder_of(&folder).into(),
            git: (&folder).into(),
            tree: Some((&tree).into()),
        };
        (before.repositories, after.repositories) = (vec![repository.clone()], vec![repository]);
        let packs: Vec<_> = ["commits.pack", "staged.pack"]
            .map(|name| store.file(saved, name))
            .into_iter()
            .filter(|pack| pack.exists())
            .collect();
        let (mut then, mut left) = git_states(&old, new.as_ref(), &tree, &folder)?;
        let branch = GitState::of(&folder)?.refs.remove(HEAD).unwrap_or_default();
        let branch = branch.strip_prefix(SYMBOLIC).unwrap_or(HEAD);
        if let Some((from, to)) = then.refs.get(branch).cloned().zip(left.refs.get(branch).cloned()) {
            // The commit may be gone, and taking objects in harms nothing.
            if run_git(&folder, &["cat-file", "-e", &from]).is_err() {
                packs.iter().try_for_each(|pack| unpack(&folder, pack))?;
            }
            add_checked_out(&tree, &folder, [(&from, &mut before, &mut then), (&to, &mut after, &mut left)])?;
        }
        git = Some((then, left, packs));
    }
    let record = match new {
        Some(_) => Record::between(&before, &after, [], |_, _, _| Author::Agent),
        None => header.unreported(&before, &after, None),
    };
    Ok((header, record, git))
}

pub(crate) fn unpack(folder: &Path, pack: &Path) -> io::Result<()> {
    git::output(git_in(folder).args(["index-pack", "--stdin"]).stdin(File::open(pack)?)).map(drop)
}

/// Only the refs that lost commits, since nothing says who added any.
fn git_states(old: &Stored, new: Option<&Stored>, tree: &Path, folder: &Path) -> io::Result<(GitState, GitState)> {
    let (mut before, mut after, now) = (GitState::default(), GitState::default(), GitState::of(folder)?);
    if let Some(refs) = &old.refs {
        let (named, stashes) = match new.and_then(|new| new.refs.as_ref()) {
            Some(left) => (&left.named, &left.stashes),
            None => (&now.refs, &now.stashes),
        };
        for (name, commit) in &refs.named {
            let left_at = named.get(name).filter(|at| !at.starts_with(SYMBOLIC));
            let precedes =
                |at: &String| at == commit || run_git(folder, &["merge-base", "--is-ancestor", commit, at]).is_ok();
            if left_at.map_or(name != HEAD, |at| !precedes(at)) {
                before.refs.insert(name.clone(), commit.clone());
                after.refs.extend(left_at.map(|at| (name.clone(), at.clone())));
            }
        }
        before.stashes.clone_from(&refs.stashes);
        after.stashes = stashes.iter().filter(|stash| refs.stashes.contains(stash)).cloned().collect();
    }
    for Staged { path, mode, blob, committed } in &old.staged {
        let path = path.path().strip_prefix(tree).map_err(io::Error::other)?.to_owned();
        after.index.extend(committed.iter().map(|blob| (path.clone(), vec![format!("{mode} {blob} 0")])));
        before.index.insert(path, vec![format!("{mode} {blob} 0")]);
    }
    Ok((before, after))
}

/// Files that matched their commit were not listed, so those that the two commits disagree on are added.
fn add_checked_out(tree: &Path, folder: &Path, sides: [(&String, &mut Manifest, &mut GitState); 2]) -> io::Result<()> {
    let list = |commit: &str| {
        let listing = git::output(git_in(folder).args(["ls-tree", "-rlz", "--full-tree", commit]))?;
        let lines = listing.split(|&byte| byte == 0).filter_map(|line| {
            let (fields, name) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
            Some((PathBuf::from(OsStr::from_bytes(&name[1..])), String::from_utf8_lossy(fields).into_owned()))
        });
        io::Result::Ok(lines.collect::<BTreeMap<_, _>>())
    };
    let listings = [list(sides[0].0)?, list(sides[1].0)?];
    for (side, (_, manifest, state)) in sides.into_iter().enumerate() {
        for (name, fields) in
            listings[side].iter().filter(|(name, fields)| listings[1 - side].get(*name) != Some(fields))
        {
            let [mode, _, blob, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            if side == 1 || !state.index.contains_key(name) {
                state.index.insert(name.clone(), vec![format!("{mode} {blob} 0")]);
            }
            let (Ok(mode), Ok(size), path) = (u32::from_str_radix(mode, 8), size.parse(), tree.join(name)) else {
                continue;
            };
            // git keeps no more of a mode than whether it is executable.
            let now = Entry::at(&path)?.map(|now| now.stamp.mode).filter(|now| (now ^ mode) & !0o677 == 0);
            let entry = Entry::new(Stamp { mode: now.unwrap_or(mode), size, ..Stamp::default() });
            if manifest.get(&path).is_none() {
                manifest.set(
                    &path,
                    Some(Entry {
                        id: Id::parse(blob.as_bytes()),
                        place: Place::Git,
                        tracking: Tracking::Clean,
                        ..entry
                    }),
                );
            }
        }
    }
    Ok(())
}
