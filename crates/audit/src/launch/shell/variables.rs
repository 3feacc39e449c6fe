//! A script's variables, with a journal so that a branch can be tried and taken back.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use effects::shell::UNKNOWN;

use crate::launch::holds_any;
use crate::launch::invocation::agent_named;

/// Larger values count as unknown, so that a value which doubles itself stays small.
const MAX_BYTES: usize = 64 << 10;
const MAX_MEMBERS: usize = 256;

/// An array. Any other value is an array of one.
pub(super) type Value = Rc<[String]>;
/// What a branch set.
pub(super) type Changes = BTreeMap<String, Option<Value>>;

#[derive(Default)]
pub(super) struct Variables {
    values: HashMap<String, Value>,
    journal: Vec<(String, Option<Value>)>,
    /// What `local` has hidden, innermost last.
    hidden: Vec<(String, Option<Value>)>,
}

pub(super) fn unknown() -> String {
    UNKNOWN.to_string()
}

impl Variables {
    pub(super) fn get(&self, name: &str) -> Option<Value> {
        self.values.get(name).cloned()
    }

    pub(super) fn set(&mut self, name: &str, members: Vec<String>) {
        let is_small = members.len() <= MAX_MEMBERS && members.iter().map(String::len).sum::<usize>() <= MAX_BYTES;
        self.put(name.into(), Some(if is_small { members.into() } else { [unknown()].into() }));
    }

    fn put(&mut self, name: String, value: Option<Value>) {
        let old = self.swap(&name, value);
        self.journal.push((name, old));
    }

    fn swap(&mut self, name: &str, value: Option<Value>) -> Option<Value> {
        match value {
            Some(value) => self.values.insert(name.into(), value),
            None => self.values.remove(name),
        }
    }

    pub(super) fn hide(&mut self, name: &str) {
        self.hidden.push((name.into(), self.get(name)));
    }

    pub(super) fn scope(&self) -> usize {
        self.hidden.len()
    }

    pub(super) fn leave(&mut self, scope: usize) {
        for (name, value) in self.hidden.split_off(scope).into_iter().rev() {
            self.put(name, value);
        }
    }

    pub(super) fn mark(&self) -> usize {
        self.journal.len()
    }

    pub(super) fn take_back(&mut self, mark: usize) -> Changes {
        let mut changes = Changes::new();
        for (name, old) in self.journal.split_off(mark).into_iter().rev() {
            let newest = self.swap(&name, old);
            changes.entry(name).or_insert(newest);
        }
        changes
    }

    /// Applies what holds after any one of these branches.
    pub(super) fn merge(&mut self, branches: &[Changes]) {
        let names: std::collections::BTreeSet<&String> = branches.iter().flat_map(Changes::keys).collect();
        for name in names {
            let values =
                branches.iter().filter_map(|branch| branch.get(name).cloned().unwrap_or_else(|| self.get(name)));
            let chosen = most_telling(&values.collect::<Vec<Value>>());
            self.put(name.clone(), chosen);
        }
    }
}

/// Of several possible values, the one that says most about a launch. If they differ and none does, it is unknown.
pub(super) fn most_telling(values: &[Value]) -> Option<Value> {
    let first = values.first()?;
    if values.iter().all(|value| value == first) {
        return Some(Rc::clone(first));
    }
    let tells =
        |word: &&str| word.starts_with('-') || agent_named(word).is_some() || holds_any(word, "bypass danger Bash .sh");
    let weight =
        |value: &Value| value.iter().flat_map(|member| member.split(' ').take(MAX_MEMBERS)).filter(tells).count();
    let best = values.iter().rev().max_by_key(|value| weight(value)).filter(|value| weight(value) > 0);
    Some(best.map_or_else(|| [unknown()].into(), Rc::clone))
}
