//! Waiting for the disk apart from committing, so that SQLite's one writer can go on meanwhile.

use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::{Error, Result};

/// The write-ahead log. SQLite takes no lock on this file, so another handle to it is safe.
pub(crate) struct Log {
    file: File,
    commits: AtomicU64,
    flushed: Mutex<u64>,
    /// After a failed flush the kernel may have dropped pages, so no later one proves anything.
    failure: OnceLock<String>,
}

impl Log {
    pub(crate) fn new(file: File) -> Self {
        Self { file, commits: 0.into(), flushed: 0.into(), failure: OnceLock::new() }
    }

    pub(crate) fn ensure_sound(&self) -> Result<()> {
        let failed = |cause| Err(Error::Other(format!("a flush failed: {cause}; check the disk, and restart")));
        self.failure.get().map_or(Ok(()), failed)
    }
}

/// What came of a commit that may not be on disk yet. The only way to it is through the flush.
#[must_use]
pub struct Unflushed<T> {
    value: T,
    commit: Option<(Arc<Log>, u64)>,
}

impl<T> Unflushed<T> {
    /// Call this once the commit is in `log`.
    pub(crate) fn new(value: T, log: Option<Arc<Log>>) -> Self {
        let numbered = |log: Arc<Log>| (log.clone(), log.commits.fetch_add(1, Ordering::SeqCst) + 1);
        Self { value, commit: log.map(numbered) }
    }

    pub(crate) fn of<U>(self, value: U) -> Unflushed<U> {
        Unflushed { value, commit: self.commit }
    }

    /// One flush serves every commit that was made before it.
    pub fn flush(self) -> Result<T> {
        let Some((log, commit)) = self.commit else { return Ok(self.value) };
        let mut flushed = log.flushed.lock().unwrap_or_else(PoisonError::into_inner);
        if *flushed < commit {
            *flushed = log.commits.load(Ordering::SeqCst);
            let _ = log.file.sync_data().map_err(|cause| log.failure.set(cause.to_string()));
        }
        log.ensure_sound().map(|()| self.value)
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::{Access, Database};
    use crate::sqlite::Sqlite;

    #[test]
    fn only_a_lazy_commit_does_not_wait_for_the_disk() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("ledger");
        drop(Sqlite::open(&file).unwrap());
        let database = Sqlite::open(&file).unwrap();
        let waits = |access| {
            let transaction = database.begin(access, "").unwrap();
            transaction.script("CREATE TABLE IF NOT EXISTS trial (n); INSERT INTO trial VALUES (1)").unwrap();
            transaction.commit(&[]).unwrap().commit.is_some()
        };
        assert_eq!([Access::Write, Access::Lazy, Access::Record].map(waits), [true, false, true]);
    }
}
