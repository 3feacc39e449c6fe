//! Facts about the world, as data: programs' verbs, services' operations, agent hosts' flags and settings paths.
//! Never knows any logic but look-up.
//!
//! The facts are the files under `data/`, whose format `docs/effects.md` describes. Each is a run of [`Section`]s.

mod agent;
mod verb;

use std::ops::Range;

pub use agent::Agent;
use consent::Capability;
pub use verb::Verb;

const TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/text"));
include!(concat!(env!("OUT_DIR"), "/tables.rs"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Agent,
    List,
    Operation,
    Program,
    Service,
}

#[derive(Clone, Copy, Debug)]
struct Span(u32, u32);

impl Span {
    fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }

    fn text(self) -> &'static str {
        &TEXT[self.range()]
    }

    /// Most comparisons end at the length, and touch no page of the text.
    fn is(self, text: &str) -> bool {
        (self.1 - self.0) as usize == text.len() && self.text() == text
    }
}

/// A setting, or a rule if it has actions.
#[derive(Debug)]
struct Row {
    key: Span,
    value: Span,
    actions: Span,
}

/// What is known about one subject.
#[derive(Debug)]
pub struct Section {
    names: Span,
    rows: Span,
}

/// `pattern => action, action`
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub pattern: &'static str,
    pub actions: &'static [Action],
}

#[derive(Debug)]
pub struct Action {
    pub verb: Verb,
    sources: Span,
}

impl Rule {
    /// The effects that its actions name.
    pub fn capabilities(self) -> impl Iterator<Item = Capability> {
        self.actions.iter().filter_map(|action| match action.verb {
            Verb::Effect(capability) => Some(capability),
            _ => None,
        })
    }
}

impl Action {
    /// Where the verb finds what it acts on: flags, operands and variables.
    pub fn sources(&self) -> &'static str {
        self.sources.text()
    }
}

impl Section {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.text().split(' ')
    }

    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    /// Each value given for a key.
    pub fn settings<'a>(&self, key: &'a str) -> impl Iterator<Item = &'static str> + use<'a> {
        ROWS[self.rows.range()].iter().filter(move |row| row.key.is(key)).map(|row| row.value.text())
    }

    /// The first value given for a key, or nothing.
    pub fn setting(&self, key: &str) -> &'static str {
        self.settings(key).next().unwrap_or_default()
    }

    /// The words of every value given for a key.
    pub fn words<'a>(&self, key: &'a str) -> impl Iterator<Item = &'static str> + use<'a> {
        self.settings(key).flat_map(|value| value.split(' '))
    }

    pub fn rules(&self) -> impl Iterator<Item = Rule> + use<> {
        let rules = ROWS[self.rows.range()].iter().filter(|row| !row.actions.range().is_empty());
        rules.map(|row| Rule { pattern: row.value.text(), actions: &ACTIONS[row.actions.range()] })
    }
}

fn find(kind: Kind, name: &str) -> Option<&'static Section> {
    let at = INDEX.binary_search_by(|entry| entry.0.cmp(&kind).then_with(|| entry.1.text().cmp(name))).ok()?;
    Some(&SECTIONS[usize::from(INDEX[at].2)])
}

fn all(kind: Kind) -> impl Iterator<Item = &'static Section> {
    ALL[kind as usize].range().map(|at| &SECTIONS[usize::from(BY_KIND[at])])
}

pub fn program(name: &str) -> Option<&'static Section> {
    find(Kind::Program, name)
}

pub fn programs() -> impl Iterator<Item = &'static Section> {
    all(Kind::Program)
}

/// What is known about a host, most particular first: `a.b.com`, `*.b.com`, `*.com`, `:port`, then `*`.
pub fn services(host: &str, port: &str) -> impl Iterator<Item = &'static Section> {
    let parents = host.match_indices('.').filter_map(|(dot, _)| find(Kind::Service, &format!("*{}", &host[dot..])));
    find(Kind::Service, host)
        .into_iter()
        .chain(parents)
        .chain(find(Kind::Service, &format!(":{port}")))
        .chain(find(Kind::Service, "*"))
}

/// One of GitHub's operations. Its settings are `cli`, `rest`, `graphql` and `undo`, which names its inverse.
pub fn operation(name: &str) -> Option<&'static Section> {
    find(Kind::Operation, name)
}

pub fn operations() -> impl Iterator<Item = &'static Section> {
    all(Kind::Operation)
}

/// A named list, such as `secret-paths`.
pub fn list(name: &str) -> &'static Section {
    static EMPTY: Section = Section { names: Span(0, 0), rows: Span(0, 0) };
    let found = find(Kind::List, name);
    debug_assert!(found.is_some(), "no list is named {name}");
    found.unwrap_or(&EMPTY)
}
