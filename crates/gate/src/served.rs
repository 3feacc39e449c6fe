//! A gate that lives long and answers many. It keeps in memory what a short-lived one reads at each call, and lets
//! concurrent calls share one durable commit.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use ledger::{StopRow, Unflushed};

use crate::{Credential, Error, Gate, Home, LOCAL_OWNER, Result, Signers, enrolled, locked};

/// A gate's part in a server.
#[derive(Clone)]
pub(crate) struct Served {
    cache: Arc<Cache>,
    /// Set in a [`Writer`]'s batch, whose writes are not on disk when they return: the stops marked as it began.
    batch: Option<Arc<[StopRow]>>,
}

struct Cache {
    /// Held through a refresh, so that an older view never replaces a newer. It has the keys without credentials.
    refreshing: Mutex<Option<Signers>>,
    signers: Mutex<Result<Arc<Signers>, String>>,
    stops: Mutex<HashMap<String, Vec<StopRow>>>,
    /// A writer has added to the operator's outbox, and tells the listener once that is committed.
    has_announced: AtomicBool,
}

impl Gate {
    /// The operator's gate for a server, which must [`Gate::refresh`] it several times a second.
    pub fn serving(home: Home) -> Result<Self> {
        let signers = Mutex::new(Err("the list of signers has not been read".into()));
        let cache =
            Cache { refreshing: Mutex::default(), signers, stops: Mutex::default(), has_announced: false.into() };
        let gate = Self { served: Some(Served { cache: Arc::new(cache), batch: None }), ..Self::new(home) };
        gate.refresh().map(|()| gate)
    }

    /// Reads signers, credentials and stops again. When it cannot, nothing verifies until it can.
    pub fn refresh(&self) -> Result<()> {
        let Some(served) = self.cache() else { return Ok(()) };
        let mut listed = locked(&served.refreshing);
        let fresh = self.look_again(served, &mut listed);
        let mut signers = locked(&served.signers);
        match &fresh {
            Ok(fresh) if signers.as_ref().is_ok_and(|known| **known == *fresh) => {}
            Ok(fresh) => *signers = Ok(Arc::new(fresh.clone())),
            Err(error) => *signers = Err(error.to_string()),
        }
        fresh.map(drop)
    }

    fn look_again(&self, served: &Cache, listed: &mut Option<Signers>) -> Result<Signers> {
        let loaded = Signers::load(&self.home)?;
        let keys = match listed.take() {
            Some(known) if known == loaded => listed.insert(known),
            _ => listed.insert(loaded),
        };
        let (credentials, everyones) =
            self.for_owner(LOCAL_OWNER).read(|book| Ok((enrolled::in_force(book, keys)?, book.everyones_stops()?)))?;
        let mut stops = HashMap::<_, Vec<_>>::new();
        everyones.into_iter().for_each(|(owner, row)| stops.entry(owner).or_default().push(row));
        *locked(&served.stops) = stops;
        Ok(keys.with(credentials.into_iter().map(|(_, credential)| credential).collect()))
    }

    pub(crate) fn signers(&self) -> Result<Arc<Signers>> {
        match self.cache() {
            Some(served) => locked(&served.signers).clone().map_err(Error::unavailable),
            None => Signers::load(&self.home).map(Arc::new),
        }
    }

    /// The worker tokens and consent keys that were in force at the last refresh.
    pub fn known_credentials(&self) -> Result<Vec<Credential>> {
        let now = crate::time::now();
        Ok(self.signers()?.credentials.iter().filter(|credential| now < credential.expires).cloned().collect())
    }

    /// The stops that can be seen without the ledger. A call that goes on to the ledger finds the rest there.
    pub(crate) fn stops_at_hand(&self, uses_ledger: bool) -> Result<Vec<StopRow>> {
        let Some(served) = self.cache() else { return self.marked_stops() };
        let mut stops = self.batch().map_or_else(|| self.operators_markers(), |marked| Ok(marked.to_vec()))?;
        if !uses_ledger {
            let known = locked(&served.stops);
            stops
                .extend([LOCAL_OWNER, &self.owner].into_iter().filter_map(|owner| known.get(owner)).flatten().cloned());
        }
        Ok(stops)
    }

    fn cache(&self) -> Option<&Cache> {
        self.served.as_ref().map(|served| &*served.cache)
    }

    pub(crate) fn batch(&self) -> Option<&[StopRow]> {
        self.served.as_ref()?.batch.as_deref()
    }

    /// Tells the listener that the outbox has grown. A batch does so once it is committed.
    pub(crate) fn announce(&self) {
        match self.cache().filter(|_| self.batch().is_some()) {
            Some(cache) => cache.has_announced.store(true, Ordering::SeqCst),
            None => crate::LISTENER.get().iter().for_each(|listener| listener(&self.home)),
        }
    }

    fn operators_markers(&self) -> Result<Vec<StopRow>> {
        crate::stops::marked_in(&self.home.state.join(crate::stops::FOLDER))
    }

    /// A customer of a server has no files of their own: other servers would not see them.
    pub(crate) fn has_files(&self) -> bool {
        self.served.is_none() || self.owner == LOCAL_OWNER
    }

    /// A connection of its own, for one thread that takes calls in batches.
    pub fn writer(&self) -> Result<Writer> {
        let gate = Self { ledger: Arc::default(), ..self.clone() };
        gate.ledger()?;
        Ok(Writer(gate))
    }
}

pub struct Writer(Gate);

impl Writer {
    /// What `calls` returns can be had only once all that it recorded is on disk. Let nothing out by another way.
    /// `owners` are as for [`ledger::Ledger::together`].
    pub fn together<T>(&mut self, owners: &[&str], calls: impl FnOnce(&Gate) -> T) -> Result<Unflushed<T>> {
        let marked = self.0.operators_markers()?;
        self.0.served.iter_mut().for_each(|served| served.batch = Some(marked.as_slice().into()));
        let value = self.0.ledger()?.together(owners, || calls(&self.0))?;
        if self.0.cache().is_some_and(|cache| cache.has_announced.swap(false, Ordering::SeqCst)) {
            crate::LISTENER.get().iter().for_each(|listener| listener(&self.0.home));
        }
        Ok(value)
    }
}
