//! Calls that wait for the ledger. Owners take turns, one call at a time, so that one's flood or lock delays no other.

use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

const MOST_OF_ONE_OWNER: usize = 256;
const MOST_WAITING: usize = 4096;

pub(crate) struct Line<T> {
    state: Mutex<State<T>>,
    arrived: Condvar,
}

struct State<T> {
    /// An owner is here while they are in `ready`, or have a turn.
    calls: HashMap<String, VecDeque<T>>,
    ready: VecDeque<String>,
    waiting: usize,
    /// Threads that wait for a call. Waking none still costs a system call.
    idle: usize,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Full {
    ForThisOwner,
    ForEveryone,
}

/// The owner's next call waits until this is dropped.
pub(crate) struct Turn<'a, T> {
    line: &'a Line<T>,
    pub(crate) owner: String,
}

impl<T> Line<T> {
    pub(crate) fn new() -> Self {
        let state = State { calls: HashMap::new(), ready: VecDeque::new(), waiting: 0, idle: 0 };
        Self { state: Mutex::new(state), arrived: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn make_ready(&self, state: &mut State<T>, owner: String) {
        state.ready.push_back(owner);
        if state.idle > 0 {
            self.arrived.notify_one();
        }
    }

    pub(crate) fn join(&self, owner: String, call: T) -> Result<(), Full> {
        let state = &mut *self.state();
        match state.calls.get_mut(&owner) {
            Some(calls) if calls.len() >= MOST_OF_ONE_OWNER => return Err(Full::ForThisOwner),
            _ if state.waiting >= MOST_WAITING => return Err(Full::ForEveryone),
            Some(calls) => calls.push_back(call),
            None => {
                state.calls.insert(owner.clone(), [call].into());
                self.make_ready(state, owner);
            }
        }
        state.waiting += 1;
        Ok(())
    }

    fn take(&self, state: &mut State<T>) -> Option<(Turn<'_, T>, T)> {
        let owner = state.ready.pop_front()?;
        let call = state.calls.get_mut(&owner)?.pop_front()?;
        state.waiting -= 1;
        Some((Turn { line: self, owner }, call))
    }

    pub(crate) fn try_next(&self) -> Option<(Turn<'_, T>, T)> {
        self.take(&mut self.state())
    }

    pub(crate) fn wait_for_next(&self) -> (Turn<'_, T>, T) {
        let mut state = self.state();
        loop {
            if let Some(next) = self.take(&mut state) {
                return next;
            }
            state.idle += 1;
            state = self.arrived.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.idle -= 1;
        }
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        let (owner, mut state) = (std::mem::take(&mut self.owner), self.line.state());
        if state.calls.get(&owner).is_some_and(|calls| !calls.is_empty()) {
            self.line.make_ready(&mut state, owner);
        } else {
            state.calls.remove(&owner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_and_a_stuck_call_leave_another_owner_next() {
        let line = Line::new();
        let refused = (0..1000).filter(|&call| line.join("ann".into(), call) == Err(Full::ForThisOwner)).count();
        assert_eq!((refused, line.join("bob".into(), 7)), (1000 - MOST_OF_ONE_OWNER, Ok(())));
        let next = || line.try_next().map(|(_, call)| call);
        let stuck = line.wait_for_next();
        assert_eq!([next(), next()], [Some(7), None]);
        drop(stuck);
        assert_eq!([next(), next()], [Some(1), Some(2)]);
    }
}
