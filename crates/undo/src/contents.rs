//! The store's files: each content once, under its id, and the lock that keeps pruning away from them.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use tempfile::TempDir;

use crate::id::Id;
use crate::manifest::Stamp;

/// Snapshots leave a twentieth of the disk free, within these.
const LEAST_FREE: u64 = 4 << 20;
const MOST_FREE: u64 = 256 << 20;
/// A file up to this size is named before it is written, in case the store has it.
const SMALL_BYTES: u64 = 1 << 20;
/// The start of the name of whatever is still being made.
pub(crate) const PARTIAL: &str = "partial";

#[derive(Clone, Debug)]
pub(crate) struct Contents {
    /// Holds a folder for each snapshot, beside the one that they share.
    pub(crate) snapshots: PathBuf,
}

impl Contents {
    pub(crate) fn shared(&self, name: &str) -> PathBuf {
        self.snapshots.join(".shared").join(name)
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.shared("contents")
    }

    pub(crate) fn file(&self, id: Id) -> PathBuf {
        self.folder().join(id.to_string())
    }

    /// Nothing is pruned while this is held.
    pub(crate) fn lock(&self) -> io::Result<File> {
        let lock = File::open(self.folder()).or_else(|_| {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(self.folder())?;
            File::open(self.folder())
        })?;
        lock.lock_shared()?;
        Ok(lock)
    }

    /// A folder on the store's own file system. Hold the lock while it is used.
    pub(crate) fn scratch(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix(PARTIAL).tempdir_in(&self.snapshots)
    }

    /// How many bytes may still be written.
    pub(crate) fn room(&self) -> io::Result<u64> {
        let disk = rustix::fs::statvfs(&self.snapshots)?;
        let [free, total] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
        Ok(free.saturating_sub((total / 20).clamp(LEAST_FREE, MOST_FREE)))
    }

    /// Also says whether the store lacked it.
    pub(crate) fn add(&self, from: &mut dyn Read, size: u64) -> io::Result<(Id, bool)> {
        // A power cut can leave a file with its name and nothing in it.
        let has = |id| self.file(id).metadata().is_ok_and(|file| file.len() == size);
        let mut small = Vec::new();
        let named = (size <= SMALL_BYTES).then(|| Id::of_copy(from, size, &mut small)).transpose()?;
        if let Some(id) = named.filter(|&id| has(id)) {
            return Ok((id, false));
        }
        let mut copy = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(self.folder())?;
        copy.write_all(&small)?;
        let id = named.map_or_else(|| copy_sparsely(from, size, copy.as_file()), Ok)?;
        if has(id) {
            return Ok((id, false));
        }
        copy.persist(self.file(id))?;
        Ok((id, true))
    }

    /// Links a file that never changes into the store, and gives its key.
    pub(crate) fn link(&self, path: &Path) -> io::Result<Id> {
        let file = path.symlink_metadata()?;
        // No other file can have these numbers while the link lasts.
        let key = Id::of_key(format!("link {} {} {}", file.dev(), file.ino(), file.len()));
        match fs::hard_link(path, self.file(key)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(key),
        }
    }
}

/// A file's bytes, or a symbolic link's target.
pub(crate) fn open(path: &Path, stamp: &Stamp) -> io::Result<Box<dyn Read>> {
    if stamp.is_symlink() {
        return Ok(Box::new(io::Cursor::new(fs::read_link(path)?.into_os_string().into_vec())));
    }
    // It may have become a pipe since it was listed.
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    Ok(Box::new(File::from(file)))
}

pub(crate) fn id_of(path: &Path, stamp: &Stamp) -> io::Result<Id> {
    Id::of_copy(&mut open(path, stamp)?, stamp.size, &mut io::sink())
}

/// Leaves holes for long runs of zeroes.
pub(crate) fn copy_sparsely(from: &mut dyn Read, size: u64, to: &File) -> io::Result<Id> {
    let id = Id::of_copy(from, size, &mut Sparse(to))?;
    to.set_len(size)?;
    Ok(id)
}

struct Sparse<'a>(&'a File);

impl Write for Sparse<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const ZEROES: [u8; 4096] = [0; 4096];
        if bytes.chunks(ZEROES.len()).all(|block| block == ZEROES) {
            return self.0.seek(SeekFrom::Current(bytes.len() as i64)).map(|_| bytes.len());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes files and folders outlive a power cut.
pub(crate) fn flush(paths: &[PathBuf]) -> io::Result<()> {
    /// Past this many, flushing the whole file system is quicker.
    #[cfg(target_os = "linux")]
    const MOST_FLUSHED: usize = 200;
    #[cfg(target_os = "linux")]
    if paths.len() > MOST_FLUSHED {
        return Ok(rustix::fs::syncfs(File::open(&paths[0])?)?);
    }
    crate::parallel::map(paths, |path| File::open(path)?.sync_all()).into_iter().collect()
}
