//! Taking and settling snapshots.
//!
//! A snapshot is a folder with `about` and `before`. Settling replaces `before` with `record`, which has only what
//! changed. The latest manifest of each workspace is kept too, so that the next one reads only the files that differ.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use effects::Harm;
use gate::Home;
use ledger::{Inverse, ItemBody};
use serde::{Deserialize, Serialize};

use crate::capture::{Capture, MOST_COPIED};
use crate::contents::{self, Contents, PARTIAL};
use crate::id::Id;
use crate::manifest::{self, Entry, Manifest, Place, StoredPath, Tracking, Unsaved};
use crate::prune;
use crate::record::{Attribution, Author, Record};
use crate::repository::{Reader, link_name};
use crate::walk::Scope;

const KIND: &str = "snapshot";

/// What an item's inverse holds: a snapshot, or the part of one under a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    pub snapshot: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl Saved {
    /// `None` for another undoer's inverse.
    pub fn of(inverse: &Inverse) -> Option<Self> {
        let saved = Self::deserialize(&inverse.data).ok().filter(|_| inverse.kind == KIND)?;
        saved.snapshot.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-').then_some(saved)
    }

    pub fn is_of_a_run(&self) -> bool {
        self.snapshot.ends_with(prune::RUN_SUFFIX)
    }

    pub fn inverse(&self) -> Inverse {
        Inverse { kind: KIND.into(), data: serde_json::json!(self) }
    }

    pub fn deed(&self, summary: String) -> ItemBody {
        ItemBody { summary: gate::redact(&summary), inverse: Some(self.inverse()), ..ItemBody::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) scope: Scope,
    /// What the action was expected to do.
    pub(crate) risks: Vec<(StoredPath, Harm)>,
    pub(crate) largest_copy: u64,
}

impl Header {
    pub(crate) fn new(mut roots: Vec<PathBuf>, risks: Vec<(StoredPath, Harm)>) -> Self {
        roots.sort();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        let scope = Scope { roots: roots.into_iter().map(Into::into).collect(), ..Scope::default() };
        Self { scope, risks, largest_copy: MOST_COPIED }
    }

    fn of_run(roots: &[PathBuf]) -> Self {
        let mut header = Self::new(roots.to_vec(), roots.iter().map(|root| (root.into(), Harm::Unnamed)).collect());
        header.scope.searched.clone_from(&header.scope.roots);
        header
    }
}

/// A snapshot that has just been taken. It outlives a power cut only once it has been flushed.
pub struct Taken {
    pub saved: Saved,
    pub(crate) manifest: Manifest,
    /// The new files that later snapshots may share.
    unflushed: Vec<PathBuf>,
    /// Where its manifest goes once it is flushed, if that is newer than the one there.
    latest: Option<PathBuf>,
    added_bytes: u64,
    _lock: File,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) contents: Contents,
}

impl Taken {
    /// Each file or folder that it could not save.
    pub fn unsaved(&self) -> Vec<(PathBuf, Unsaved)> {
        unsaved(&self.manifest)
    }

    /// Whether git tracked a file when it was taken.
    pub fn tracks(&self, path: &Path) -> bool {
        self.manifest.get(path).is_some_and(|entry| entry.tracking != Tracking::Untracked)
    }
}

impl Store {
    pub fn new(home: &Home) -> Self {
        Self { contents: Contents { snapshots: home.snapshots() } }
    }

    /// False once it has been pruned.
    pub fn holds(&self, saved: &Saved) -> bool {
        ["about", "before.json"].iter().any(|name| self.file(saved, name).exists())
    }

    pub(crate) fn file(&self, saved: &Saved, name: &str) -> PathBuf {
        self.contents.snapshots.join(&saved.snapshot).join(name)
    }

    pub(crate) fn reader<'a>(&'a self, saved: &Saved, manifest: &'a Manifest) -> Reader<'a> {
        Reader::new(&self.contents, self.file(saved, ""), manifest)
    }

    /// Saves all that a run can write to. Of what is too large, it links what `links` picks. [`Self::flush`] must follow.
    pub fn take_run(&self, roots: &[PathBuf], links: impl Fn(&Path) -> bool) -> io::Result<Taken> {
        self.take(&Header::of_run(roots), prune::RUN_SUFFIX, links)
    }

    /// What a run over these could not save. It copies nothing.
    pub fn unsaveable(&self, roots: &[PathBuf]) -> io::Result<Vec<(PathBuf, Unsaved)>> {
        let (_lock, header) = (self.contents.lock()?, Header::of_run(roots));
        let (earlier, _) = self.latest_file(&header).as_deref().and_then(read_latest).unwrap_or_default();
        Ok(unsaved(&Capture::predict(&self.contents, &header.scope, &earlier)?))
    }

    /// Of the files that cannot be copied, it links those that `links` picks.
    pub(crate) fn take(&self, header: &Header, suffix: &str, links: impl Fn(&Path) -> bool) -> io::Result<Taken> {
        let lock = self.contents.lock()?;
        let mut folder = self.contents.scratch()?;
        let latest = self.latest_file(header);
        let (earlier, inode) = latest.as_deref().and_then(read_latest).unwrap_or_default();
        let Capture { mut manifest, added: mut unflushed, added_bytes, .. } =
            Capture::of(&self.contents, &header.scope, &earlier, header.largest_copy)?;

        let unsaved = manifest.all(|entry| entry.stamp.is_file() && entry.unsaved().is_some());
        let linked: Vec<_> = unsaved.filter(|(path, _)| links(path)).map(|(path, entry)| (path, *entry)).collect();
        for (path, entry) in linked {
            let link = folder.path().join(link_name(&entry.stamp));
            if link.exists() || fs::hard_link(&path, link).is_ok() {
                manifest.set(&path, Some(Entry { place: Place::Link, ..entry }));
            }
        }

        let (before, saved) =
            (folder.path().join("before"), Saved { snapshot: gate::unique_id() + suffix, path: None });
        // Another process may have replaced the latest one since it was read.
        let is_shared = latest.as_ref().is_some_and(|latest| {
            manifest == earlier
                && fs::hard_link(latest, &before).is_ok()
                && before.metadata().is_ok_and(|file| file.ino() == inode)
        });
        if !is_shared {
            let _ = fs::remove_file(&before);
            fs::write(&before, manifest::encode(&manifest)?)?;
        }
        fs::write(folder.path().join("about"), serde_json::to_vec(header)?)?;
        let added_bytes = added_bytes + if is_shared { 0 } else { before.metadata()?.len() };
        fs::rename(folder.path(), self.file(&saved, ""))?;
        folder.disable_cleanup(true);
        unflushed.extend(unflushed.first().map(|_| self.contents.folder()));
        unflushed.extend((!is_shared).then(|| self.file(&saved, "before")));
        Ok(Taken { saved, manifest, unflushed, latest: latest.filter(|_| !is_shared), added_bytes, _lock: lock })
    }

    /// Makes a snapshot outlive a power cut, and room for it among the others.
    pub fn flush(&self, mut taken: Taken) -> io::Result<Saved> {
        taken.unflushed.extend(["about", ""].map(|name| self.file(&taken.saved, name)));
        taken.unflushed.push(self.contents.snapshots.clone());
        self.flush_shared(taken)
    }

    /// The same for only what later snapshots will share, if this one turns out not to be needed.
    pub fn flush_shared(&self, taken: Taken) -> io::Result<Saved> {
        let Taken { saved, unflushed, latest, added_bytes, _lock: lock, .. } = taken;
        contents::flush(&unflushed)?;
        if let Some(latest) = latest {
            let link = |at: &Path| fs::hard_link(self.file(&saved, "before"), at);
            let linked = tempfile::Builder::new().prefix(PARTIAL).make_in(self.contents.folder(), link);
            let _ = linked.and_then(|linked| Ok(linked.persist(latest)?));
        }
        drop(lock);
        prune::note_growth(&self.contents, added_bytes);
        Ok(saved)
    }

    fn latest_file(&self, header: &Header) -> Option<PathBuf> {
        let roots = &header.scope.roots;
        let key = roots.iter().map(|root| root.as_os_str().as_encoded_bytes()).collect::<Vec<_>>().join(&0);
        let is_worth_keeping = roots.iter().any(|root| root.is_dir()) && header.largest_copy == MOST_COPIED;
        is_worth_keeping.then(|| self.contents.shared(&format!("{}{}", prune::LATEST, Id::of_key(key))))
    }

    pub(crate) fn header(&self, saved: &Saved) -> io::Result<Header> {
        match fs::read(self.file(saved, "about")) {
            Err(error) if manifest::is_absent(&error) => Err(prune::pruned()),
            bytes => Ok(serde_json::from_slice(&bytes?)?),
        }
    }

    pub(crate) fn before(&self, saved: &Saved) -> io::Result<Manifest> {
        manifest::read(&self.file(saved, "before"))?.ok_or_else(prune::pruned)
    }

    /// Notes how a run left things. `added` are folders that it made elsewhere. Says whether it may have changed anything.
    pub fn settle_run(&self, saved: &Saved, added: &[PathBuf], attribution: &dyn Attribution) -> io::Result<bool> {
        let mut header = self.header(saved)?;
        if !added.is_empty() {
            header.scope.roots.extend(added.iter().map(Into::into));
            write_whole(&self.file(saved, "about"), &serde_json::to_vec(&header)?)?;
        }
        let record = self.settle_with(saved, &header, |before, after| {
            let stamp = |entry: Option<&Entry>| entry.map(|entry| entry.stamp);
            let mut record =
                Record::between(before, after, [], |path, old, new| attribution.author(path, stamp(old), stamp(new)));
            // A ref that git has packed since is in neither manifest.
            let is_ref =
                |path: &&Path| before.repository_storing(path).is_some_and(|it| path.starts_with(it.git.join("refs")));
            for path in attribution.written().filter(is_ref) {
                if after.get(path).is_none()
                    && path.extension().is_none_or(|ending| ending != "lock")
                    && attribution.author(path, stamp(before.get(path)), None) == Author::Either
                {
                    record.authors.insert(path.into(), Author::Either);
                }
            }
            record
        })?;
        Ok(record.changes().next().is_some())
    }

    /// Only the first call counts.
    pub(crate) fn settle_with(
        &self,
        saved: &Saved,
        header: &Header,
        compare: impl FnOnce(&Manifest, &Manifest) -> Record,
    ) -> io::Result<Record> {
        if let Some(record) = manifest::read(&self.file(saved, "record"))? {
            return Ok(record);
        }
        let lock = self.contents.lock()?;
        let before = self.before(saved)?;
        let Capture { manifest: after, mut added, mut added_bytes, .. } =
            Capture::of(&self.contents, &header.scope, &before, header.largest_copy)?;
        let record = compare(&before, &after);
        if !added.is_empty() {
            added.push(self.contents.folder());
            contents::flush(&added)?;
        }
        if let Some(latest) = self.latest_file(header).filter(|_| !record.authors.is_empty()) {
            let _ = write_whole(&latest, &manifest::encode(&after)?);
        }
        if record.changes().next().is_some() {
            write_whole(&self.file(saved, "record"), &manifest::encode(&record)?)?;
        } else {
            fs::write(self.file(saved, "record"), manifest::encode(&record)?)?;
        }
        fs::remove_file(self.file(saved, "before"))?;
        let needed: Vec<_> =
            record.before.all(|entry| entry.place == Place::Link).map(|(_, it)| it.stamp.inode).collect();
        for (_, Entry { stamp, .. }) in before.all(|entry| entry.place == Place::Link) {
            match needed.contains(&stamp.inode) {
                true => added_bytes += stamp.size,
                false => drop(fs::remove_file(self.file(saved, &link_name(stamp)))),
            }
        }
        drop(lock);
        prune::note_growth(&self.contents, added_bytes);
        Ok(record)
    }

    /// Removes a snapshot that nothing refers to.
    pub fn discard(&self, saved: &Saved) {
        let _ = fs::remove_dir_all(self.file(saved, ""));
    }
}

fn unsaved(manifest: &Manifest) -> Vec<(PathBuf, Unsaved)> {
    let unsaved = manifest.all(|entry| entry.unsaved().is_some());
    unsaved.filter_map(|(path, entry)| Some((path, entry.unsaved()?))).collect()
}

/// Also gives the file's inode. One that cannot be read only costs time.
fn read_latest(path: &Path) -> Option<(Manifest, u64)> {
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.read_to_end(&mut bytes).ok()?;
    Some((manifest::decode(&bytes).ok()?, file.metadata().ok()?.ino()))
}

/// After a power cut the file is whole, old or new.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
