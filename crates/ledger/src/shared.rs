//! Many calls in one commit.

use std::sync::{MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use consent::Time;

use crate::account::Accounts;
use crate::expected::{self, Expected};
use crate::flush::Unflushed;
use crate::sql::{Access, Locked};
use crate::transaction::{Mark, Transaction};
use crate::{Error, Ledger, Result};

#[derive(Default)]
pub(crate) struct Sharing {
    open: Option<Shared>,
    /// As the last shared commit left them.
    accounts: Accounts,
}

pub(crate) struct Shared {
    thread: ThreadId,
    transaction: Transaction,
    locked: Locked,
}

impl Sharing {
    pub(crate) fn of_this_thread(&self) -> Option<&Shared> {
        self.open.as_ref().filter(|shared| shared.thread == thread::current().id())
    }
}

impl Ledger {
    pub(crate) fn sharing(&self) -> MutexGuard<'_, Sharing> {
        // A part is taken back as a panic unwinds.
        self.sharing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// This thread's transactions during `work` stay whole or nothing, but share one commit. `owners` has the owner of
    /// each call that is known to be coming. One thread at a time may do this.
    pub fn together<T>(&self, owners: &[&str], work: impl FnOnce() -> T) -> Result<Unflushed<T>> {
        let (session, locked) = self.database.begin_shared(owners)?;
        let (open, kept) = (Open(self), std::mem::take(&mut self.sharing().accounts));
        let accounts =
            if matches!(locked, Locked::Everyone { is_unchanged: true }) { kept } else { Accounts::default() };
        let transaction = Transaction::new(session, owners.len().max(1), accounts);
        self.sharing().open = Some(Shared { thread: thread::current().id(), transaction, locked });
        let value = work();
        let (commit, accounts) = open.close().ok_or(Error::Locked)?.transaction.commit()?;
        self.sharing().accounts = accounts;
        Ok(commit.of(value))
    }

    /// Inside [`Ledger::together`], whether this owner's records can be written. If not, someone else had their lock.
    pub fn has_locked(&self, owner: &str) -> bool {
        self.sharing().of_this_thread().is_some_and(|shared| shared.has_locked(owner))
    }

    /// Inside [`Ledger::together`], reads at once all that these checks will need. It changes only their speed.
    pub fn expect<'a>(&self, checks: impl Iterator<Item = Expected<'a>>, now: Time) {
        if let Some(shared) = self.sharing().of_this_thread() {
            // Each check then reads for itself, and a damaged record fails only its own.
            let _ = expected::load(&shared.transaction, checks.filter(|check| shared.has_locked(check.owner)), now);
        }
    }
}

/// Rolls the shared transaction back, unless it is closed.
struct Open<'a>(&'a Ledger);

impl Open<'_> {
    fn close(&self) -> Option<Shared> {
        self.0.sharing().open.take()
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn has_locked(&self, owner: &str) -> bool {
        match &self.locked {
            Locked::Everyone { .. } => true,
            Locked::Only(owners) => owners.iter().any(|locked| locked == owner),
        }
    }

    pub(crate) fn part<T, E: From<Error>>(
        &self,
        access: Access,
        owner: &str,
        work: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        if access != Access::Read && !self.has_locked(owner) {
            return Err(Error::Locked.into());
        }
        let transaction = &self.transaction;
        let mark =
            if matches!(access, Access::Write | Access::Lazy) { transaction.save() } else { transaction.mark() }?;
        let mut part = Part { transaction, owner, mark, is_kept: false };
        let value = work(transaction)?;
        transaction.keep(&part.mark)?;
        part.is_kept = true;
        Ok(value)
    }
}

struct Part<'a> {
    transaction: &'a Transaction,
    owner: &'a str,
    mark: Mark,
    is_kept: bool,
}

impl Drop for Part<'_> {
    fn drop(&mut self) {
        if !self.is_kept {
            self.transaction.take_back(&self.mark, self.owner);
        }
    }
}
