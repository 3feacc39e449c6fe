//! Reading what a snapshot holds: a file's contents, and a repository as it stood, set up so that git can read it.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

use crate::contents::{self, Contents};
use crate::git::{self, Index};
use crate::manifest::{Entry, Manifest, Place, Repository, Stamp, StoredPath};

pub(crate) const HEAD: &str = "HEAD";
pub(crate) const SYMBOLIC: &str = "ref: ";
/// Where an undo keeps the commits that it takes off their branches.
pub(crate) const UNDONE: &str = "refs/sayso/undone";
pub(crate) const STASH: &str = "refs/stash";

/// What git knows, whichever way it stores it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct GitState {
    /// Each by its full name, and `HEAD`.
    pub(crate) refs: BTreeMap<String, String>,
    /// Each one's commit and message, newest first.
    pub(crate) stashes: Vec<(String, String)>,
    /// Each path's versions: a mode, an id and a stage.
    pub(crate) index: BTreeMap<PathBuf, Vec<String>>,
}

/// git, in a git directory.
pub(crate) fn git_in(folder: &Path) -> Command {
    let mut git = git::command(folder);
    git.env("GIT_DIR", folder);
    git
}

pub(crate) fn run_git(folder: &Path, arguments: &[&str]) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&git::output(git_in(folder).args(arguments))?).trim_end().to_owned())
}

pub(crate) fn pairs(text: &str) -> impl Iterator<Item = (String, String)> {
    text.lines().filter_map(|line| line.split_once(' ')).map(|(left, right)| (left.into(), right.into()))
}

impl GitState {
    pub(crate) fn of(folder: &Path) -> io::Result<Self> {
        let format = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let mut state = Self { refs: pairs(&run_git(folder, &["for-each-ref", format])?).collect(), ..Self::default() };
        state.refs.retain(|name, _| !name.starts_with(UNDONE));
        let branch = run_git(folder, &["symbolic-ref", HEAD]).map(|branch| format!("{SYMBOLIC}{branch}"));
        state.refs.insert(HEAD.into(), branch.or_else(|_| run_git(folder, &["rev-parse", "--verify", HEAD]))?);
        if state.refs.remove(STASH).is_some() {
            let walk = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--"];
            state.stashes = pairs(&run_git(folder, &walk)?).collect();
        }
        if folder.join("index").exists() {
            for (path, version) in Index::read(&mut git_in(folder), &[])?.versions() {
                state.index.entry(path.to_owned()).or_default().push(version.to_owned());
            }
        }
        Ok(state)
    }
}

/// Reads the files of one manifest. Hold the store's lock while it is used.
pub(crate) struct Reader<'a> {
    contents: &'a Contents,
    /// The snapshot's own folder.
    snapshot: PathBuf,
    pub(crate) manifest: &'a Manifest,
    blobs: HashMap<&'a Path, (Blobs, TempDir)>,
}

pub(crate) fn link_name(stamp: &Stamp) -> String {
    format!("link-{}", stamp.inode)
}

impl<'a> Reader<'a> {
    pub(crate) fn new(contents: &'a Contents, snapshot: PathBuf, manifest: &'a Manifest) -> Self {
        Self { contents, snapshot, manifest, blobs: HashMap::new() }
    }

    /// The store's own file for an entry, if it has one.
    pub(crate) fn file(&self, entry: &Entry) -> Option<PathBuf> {
        match entry.place {
            Place::Copy | Place::LinkedObject => entry.id.map(|id| self.contents.file(id)),
            Place::Link => {
                let link = self.snapshot.join(link_name(&entry.stamp));
                let now = Entry::at(&link).ok()??;
                now.has_contents_of(entry).then_some(link)
            }
            _ => None,
        }
    }

    /// Copies the contents of `path`, and checks them.
    pub(crate) fn copy(&mut self, path: &Path, to: Destination<'_>) -> io::Result<()> {
        let entry = self.manifest.get(path).ok_or(io::ErrorKind::NotFound)?;
        let mut source: Box<dyn Read> = match (self.file(entry), entry.id, self.manifest.repository_of(path)) {
            (Some(file), ..) => Box::new(File::open(file)?),
            (None, Some(id), Some(repository)) if entry.place == Place::Git => {
                if !self.blobs.contains_key(&*repository.common) {
                    let folder = self.repository(repository)?;
                    self.blobs.insert(&repository.common, (Blobs::of(folder.path())?, folder));
                }
                let (blobs, _) = self.blobs.get_mut(&*repository.common).ok_or(io::ErrorKind::NotFound)?;
                Box::new(blobs.open(&id.to_string())?)
            }
            _ => return Err(io::Error::other("it has no saved copy")),
        };
        let id = match to {
            Destination::File(file) => contents::copy_sparsely(&mut source, entry.stamp.size, file),
            Destination::Memory(bytes) => crate::id::Id::of_copy(&mut source, entry.stamp.size, bytes),
        }?;
        match entry.id {
            Some(saved) if saved != id && entry.place != Place::LinkedObject => {
                Err(io::Error::other("its saved copy is damaged"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn bytes(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(path, Destination::Memory(&mut bytes)).map(|()| bytes)
    }

    /// A git directory with the saved refs, index and objects, and none of the saved settings.
    pub(crate) fn repository(&self, Repository { git, common, .. }: &Repository) -> io::Result<TempDir> {
        let folder = self.contents.scratch()?;
        let at = |name: &str| folder.path().join(name);
        ["refs", "objects/info"].iter().try_for_each(|name| fs::create_dir_all(at(name)))?;
        let shared = ["objects", "refs", "packed-refs", "reftable", "logs/refs/stash", "shallow"];
        let own = self.manifest.listing(git).iter().filter_map(|(name, _)| name.to_str());
        let own = own.filter(|name| [HEAD, "index"].contains(name) || name.starts_with("sharedindex."));
        let parts: Vec<(&StoredPath, &str)> =
            shared.map(|name| (common, name)).into_iter().chain(own.map(|name| (git, name))).collect();
        for (base, name) in parts {
            for (path, entry) in self.manifest.under(&base.join(name), |entry| entry.stamp.is_file()) {
                let relative = path.strip_prefix(base).unwrap_or(&path);
                let Some(file) = self.file(entry).filter(|_| !relative.starts_with("objects/info")) else { continue };
                let to = folder.path().join(relative);
                to.parent().map(fs::create_dir_all).transpose()?;
                fs::hard_link(&file, &to).or_else(|_| fs::copy(&file, &to).map(drop))?;
            }
        }
        // The repository itself has whatever was too large to save, or is borrowed from another.
        if common.join("objects").is_dir() {
            fs::write(at("objects/info/alternates"), common.join("objects").as_os_str().as_encoded_bytes())?;
        }
        if !at(HEAD).exists() {
            fs::write(at(HEAD), "ref: refs/heads/none\n")?;
        }
        let settings = self.manifest.get(&common.join("config")).and_then(|entry| fs::read(self.file(entry)?).ok());
        let settings = String::from_utf8_lossy(&settings.unwrap_or_default()).to_lowercase();
        let mut config = "[core]\nrepositoryformatversion = 1\n[extensions]\n".to_owned();
        config.extend(
            settings.lines().filter(|line| line.trim().starts_with("objectformat")).map(|line| line.to_owned() + "\n"),
        );
        config.extend(at("reftable").exists().then_some("refstorage = reftable\n"));
        fs::write(at("config"), config)?;
        Ok(folder)
    }
}

pub(crate) enum Destination<'a> {
    File(&'a File),
    Memory(&'a mut Vec<u8>),
}

/// Many of a repository's blobs, through one git process.
struct Blobs {
    git: Child,
    replies: io::Take<BufReader<ChildStdout>>,
}

impl Blobs {
    fn of(folder: &Path) -> io::Result<Self> {
        let mut command = git_in(folder);
        command.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut git = command.spawn()?;
        let replies = BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?).take(0);
        Ok(Self { git, replies })
    }

    /// The blob's bytes, and then a line feed.
    fn open(&mut self, id: &str) -> io::Result<impl Read + use<'_>> {
        io::copy(&mut self.replies, &mut io::sink())?;
        self.git.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.get_mut().read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok());
        self.replies.set_limit(size.ok_or_else(|| io::Error::other("git no longer has its contents"))? + 1);
        Ok(&mut self.replies)
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        let _ = self.git.kill().and_then(|()| self.git.wait());
    }
}
