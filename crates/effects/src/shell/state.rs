//! What the shell knows at one point: its folder, variables and functions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::rc::Rc;

use super::syntax::Node;
use crate::text::{ITEM, PLAIN, UNKNOWN, starts_anywhere, unknown};
use crate::{Repository, World};

/// A variable with more possible values than this keeps only what they share.
const MAX_VALUES: usize = 4;

/// A variable's possible values: more than one after a branch. Shared, since every branch copies the state.
pub(super) type Values = Rc<[String]>;

/// Copied only when it is changed, since most branches change little of the state.
#[derive(Clone, Default)]
pub(super) struct CopyOnWrite<T>(Rc<T>);

impl<T> CopyOnWrite<T> {
    fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Deref for CopyOnWrite<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for CopyOnWrite<T> {
    fn deref_mut(&mut self) -> &mut T {
        Rc::make_mut(&mut self.0)
    }
}

/// What becomes of a variable that two branches leave with different values.
pub(super) enum Merge<'a> {
    /// It keeps them all. A branch that does not set it leaves the world's.
    Keep(&'a dyn World),
    Choose(&'a dyn Fn(&[String]) -> String),
}

#[derive(Clone, Default)]
pub(crate) struct State {
    pub(crate) cwd: String,
    /// Whether an absolute path led there.
    pub(crate) anchored: bool,
    /// Where the shell still is if a `cd` to a missing folder failed unchecked.
    pub(super) stayed: Option<String>,
    /// Whether `set -e` is on, which checks every `cd`.
    pub(super) stops_on_error: bool,
    /// Whether `set -x` is on, which prints each command's words.
    pub(super) prints_commands: bool,
    /// Whether `dotglob` is on, with which `*` matches hidden names.
    pub(super) matches_hidden: bool,
    /// What `popd` returns to.
    pub(super) folders: Vec<String>,
    pub(super) variables: CopyOnWrite<BTreeMap<Rc<str>, Values>>,
    pub(super) exported: CopyOnWrite<BTreeSet<Rc<str>>>,
    pub(super) functions: CopyOnWrite<BTreeMap<Rc<str>, Rc<Node>>>,
    /// `$0`, `$1` and so on.
    pub(super) arguments: Vec<String>,
    /// Text that was not read may have set any variable.
    pub(crate) unread: bool,
    /// Repositories as the commands so far would have left them.
    pub(crate) repositories: Vec<Rc<Repository>>,
}

impl State {
    pub(crate) fn set(&mut self, name: &str, value: String) {
        self.variables.insert(name.into(), [value].into());
    }

    pub(crate) fn export(&mut self, name: &str, value: String) {
        self.set(name, value);
        self.exported.insert(name.into());
    }

    /// Roughly what a copy costs.
    pub(super) fn size(&self) -> usize {
        let owned = self.arguments.iter().chain(&self.folders).map(|value| value.len() + 64).sum::<usize>();
        owned + 4 * self.variables.len() + self.functions.len() + self.exported.len()
    }

    /// Returns roughly what that cost.
    fn join_variables(&mut self, theirs: &BTreeMap<Rc<str>, Values>, merge: &Merge<'_>) -> usize {
        let differs =
            |(name, values): &(&Rc<str>, &Values)| theirs.get(*name).is_none_or(|other| !Rc::ptr_eq(values, other));
        let mut names: Vec<Rc<str>> = self.variables.iter().filter(differs).map(|(name, _)| name.clone()).collect();
        names.extend(theirs.keys().filter(|name| !self.variables.contains_key(*name)).cloned());
        let mut cost = 16 * (self.variables.len() + theirs.len());
        for name in names {
            let sides = [self.variables.get(&name), theirs.get(&name)];
            let mut all: Vec<String> = sides.iter().flatten().flat_map(|values| values.iter().cloned()).collect();
            cost += all.iter().map(|value| value.len() + 64).sum::<usize>();
            match merge {
                Merge::Choose(choose) => all = vec![choose(&all)],
                Merge::Keep(world) => {
                    all.extend(sides.contains(&None).then(|| world.variable(&name).unwrap_or_default()))
                }
            }
            all.sort();
            all.dedup();
            self.variables.insert(name, if all.len() > MAX_VALUES { [shared(&all)].into() } else { all.into() });
        }
        cost
    }

    /// Becomes what is known when either this or the other may be the case. Returns roughly what that cost.
    pub(super) fn join(&mut self, mut other: Self, merge: &Merge<'_>) -> usize {
        self.cwd = shared(&[std::mem::take(&mut self.cwd), std::mem::take(&mut other.cwd)]);
        let cost =
            if self.variables.is_same(&other.variables) { 0 } else { self.join_variables(&other.variables, merge) };
        if self.arguments != other.arguments {
            let both =
                [&self.arguments, &other.arguments].map(|all| all.get(1..).unwrap_or_default().join(&ITEM.to_string()));
            let merged = if let Merge::Choose(choose) = merge { choose(&both) } else { unknown() };
            self.arguments.truncate(1);
            self.arguments.extend(merged.split(ITEM).map(String::from));
        }
        if !self.exported.is_same(&other.exported) {
            self.exported.extend(other.exported.iter().cloned());
        }
        if !self.functions.is_same(&other.functions) {
            self.functions.extend(other.functions.iter().map(|(name, body)| (name.clone(), body.clone())));
        }
        self.unread |= other.unread;
        self.anchored |= other.anchored;
        let all = self.repositories.clone();
        self.repositories
            .extend(other.repositories.iter().filter(|new| all.iter().all(|old| old.root != new.root)).cloned());
        for mine in &mut self.repositories {
            let theirs = other.repositories.iter().find(|theirs| theirs.root == mine.root);
            if let Some(theirs) = theirs.filter(|theirs| *theirs != mine) {
                let mine = Rc::make_mut(mine);
                mine.branch.take_if(|branch| theirs.branch.as_ref() != Some(branch));
                mine.remotes.retain(|remote| theirs.remotes.contains(remote));
            }
        }
        cost
    }
}

/// One value that stands for all of these: itself if they agree, else something beneath their common folder.
pub(crate) fn shared(values: &[String]) -> String {
    let Some(first) = values.first() else { return String::new() };
    if values.iter().all(|value| value == first) {
        return first.clone();
    }
    let anywhere = |value: &String| value.contains("..") || starts_anywhere(value);
    if values.iter().any(anywhere) {
        return unknown();
    }
    let common =
        Path::new(first).ancestors().find(|folder| values.iter().all(|value| Path::new(value).starts_with(folder)));
    match common.and_then(Path::to_str) {
        Some("") if !values.iter().any(|value| value.starts_with('/')) => PLAIN.to_string(),
        Some("" | "/") | None => unknown(),
        Some(folder) => format!("{folder}/{UNKNOWN}"),
    }
}
