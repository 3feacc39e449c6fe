//! Calls that wait for the ledger. Owners take turns, so that one's flood or lock delays no other.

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

/// These owners' other calls wait until this is dropped.
pub(crate) struct Turn<'a, T> {
    line: &'a Line<T>,
    owners: Vec<String>,
}

impl<T> Line<T> {
    pub(crate) fn new() -> Self {
        let state = State { calls: HashMap::new(), ready: VecDeque::new(), waiting: 0, idle: 0 };
        Self { state: Mutex::new(state), arrived: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, state: &State<T>) {
        if state.idle > 0 && !state.ready.is_empty() {
            self.arrived.notify_one();
        }
    }

    /// Gives the call back if there is no room for it.
    pub(crate) fn join(&self, owner: &str, call: T) -> Result<(), (Full, T)> {
        let state = &mut *self.state();
        match state.calls.get_mut(owner) {
            Some(calls) if calls.len() >= MOST_OF_ONE_OWNER => return Err((Full::ForThisOwner, call)),
            _ if state.waiting >= MOST_WAITING => return Err((Full::ForEveryone, call)),
            Some(calls) => calls.push_back(call),
            None => {
                state.calls.insert(owner.into(), [call].into());
                state.ready.push_back(owner.into());
                self.wake(state);
            }
        }
        state.waiting += 1;
        Ok(())
    }

    /// Each owner has one call taken before any has a second.
    fn take(&self, state: &mut State<T>, most: usize) -> (Turn<'_, T>, Vec<T>) {
        let owners: Vec<_> = state.ready.drain(..most.min(state.ready.len())).collect();
        let mut taken = Vec::new();
        loop {
            let before = taken.len();
            taken.extend(owners.iter().filter_map(|owner| state.calls.get_mut(owner)?.pop_front()).take(most - before));
            if taken.len() == before {
                break;
            }
        }
        state.waiting -= taken.len();
        self.wake(state);
        (Turn { line: self, owners }, taken)
    }

    /// Up to `most` calls, and perhaps none.
    pub(crate) fn try_take(&self, most: usize) -> (Turn<'_, T>, Vec<T>) {
        self.take(&mut self.state(), most)
    }

    pub(crate) fn wait_and_take(&self, most: usize) -> (Turn<'_, T>, Vec<T>) {
        let mut state = self.state();
        while state.ready.is_empty() {
            state.idle += 1;
            state = self.arrived.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.idle -= 1;
        }
        self.take(&mut state, most)
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        let mut state = self.line.state();
        for owner in self.owners.drain(..) {
            if state.calls.get(&owner).is_some_and(|calls| !calls.is_empty()) {
                state.ready.push_back(owner);
            } else {
                state.calls.remove(&owner);
            }
        }
        self.line.wake(&state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_and_a_stuck_call_leave_another_owner_next() {
        let line = Line::new();
        let refused = (0..1000).filter(|&call| line.join("ann", call) == Err((Full::ForThisOwner, call))).count();
        assert_eq!((refused, line.join("bob", 700)), (1000 - MOST_OF_ONE_OWNER, Ok(())));
        let stuck = line.wait_and_take(1);
        assert_eq!([line.try_take(9).1, line.try_take(9).1], [vec![700], vec![]]);
        drop(stuck);
        assert_eq!((line.join("bob", 800), line.try_take(4).1), (Ok(()), vec![1, 800, 2, 3]));
    }
}
