//! Appends nodes in source order, so that every subtree is one run of the array.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Kind, MAX_DEPTH, Modifier};

pub(crate) const NONE: u32 = u32::MAX;

/// Byte offsets into the source.
pub(crate) type Span = (u32, u32);

/// The offset of a syntax error, and what it is.
pub(crate) type SyntaxError = (usize, String);

pub(crate) const UNNAMED: Span = (0, 0);
/// The name `default`, which an import need not spell out.
pub(crate) const DEFAULT: Span = (NONE, NONE);

/// Longer text is prose, which nobody looks up by its whole content.
const LONGEST_INDEXED_NAME: usize = 100;

pub(crate) struct Record {
    pub(crate) kind: Kind,
    pub(crate) modifiers: u8,
    pub(crate) span: Span,
    pub(crate) name: Span,
    pub(crate) parent: u32,
    /// One past the last node of this subtree.
    pub(crate) end: u32,
    /// The nearest ancestor that holds variables.
    pub(crate) scope: u32,
    /// The next node with the same index key.
    pub(crate) namesake: u32,
}

#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) records: Vec<Record>,
    /// The first and last node for each index key.
    pub(crate) index: FxHashMap<u32, (u32, u32)>,
}

/// Declarations are chained apart from mentions, because resolving a name is the commonest query.
pub(crate) fn index_key(name: &str, declares: bool) -> u32 {
    (FxBuildHasher.hash_one(name) as u32) << 1 | u32::from(declares)
}

pub(crate) fn name_in(text: &str, name: Span) -> &str {
    text.get(name.0 as usize..name.1 as usize).unwrap_or("default")
}

pub(crate) struct Builder<'t> {
    pub(crate) text: &'t str,
    tree: Tree,
    parent: u32,
    scope: u32,
    depth: usize,
    /// For the next node.
    modifiers: u8,
    too_deep: bool,
}

impl<'t> Builder<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        let mut tree = Tree::default();
        tree.records.reserve(text.len() / 12);
        tree.index.reserve(text.len() / 100);
        Self { text, tree, parent: NONE, scope: NONE, depth: 0, modifiers: 0, too_deep: false }
    }

    pub(crate) fn finish(mut self) -> Option<Tree> {
        self.tree.records.shrink_to_fit();
        (!self.too_deep).then_some(self.tree)
    }

    /// Says something of the next node, if it `applies`.
    pub(crate) fn modify(&mut self, modifier: Modifier, applies: bool) -> &mut Self {
        self.modifiers |= if applies { modifier as u8 } else { 0 };
        self
    }

    /// Whether the next node will lie in one of this kind.
    pub(crate) fn is_inside(&self, kind: Kind) -> bool {
        let record = |id: u32| self.tree.records.get(id as usize);
        std::iter::successors(record(self.parent), |it| record(it.parent)).any(|it| it.kind == kind)
    }

    pub(crate) fn leaf(&mut self, kind: Kind, span: Span) {
        self.push(kind, span, UNNAMED);
    }

    /// A leaf that is named by its own text.
    pub(crate) fn word(&mut self, kind: Kind, span: Span) {
        self.push(kind, span, span);
    }

    pub(crate) fn node(&mut self, kind: Kind, span: Span, children: impl FnOnce(&mut Self)) {
        self.named(kind, span, UNNAMED, children);
    }

    pub(crate) fn named(&mut self, kind: Kind, span: Span, name: Span, children: impl FnOnce(&mut Self)) {
        let id = self.push(kind, span, name);
        let outer = (self.parent, self.scope);
        self.parent = id;
        if matches!(kind, Kind::Module | Kind::Scope | Kind::Function) {
            self.scope = id;
        }
        self.descend(children);
        (self.parent, self.scope) = outer;
        self.tree.records[id as usize].end = self.tree.records.len() as u32;
    }

    /// Counts a level of syntax, whether or not it becomes a node.
    pub(crate) fn descend(&mut self, children: impl FnOnce(&mut Self)) {
        self.too_deep |= self.depth >= MAX_DEPTH;
        if !self.too_deep {
            self.depth += 1;
            children(self);
            self.depth -= 1;
        }
    }

    fn push(&mut self, kind: Kind, span: Span, name: Span) -> u32 {
        let id = self.tree.records.len() as u32;
        let (parent, scope, modifiers) = (self.parent, self.scope, std::mem::take(&mut self.modifiers));
        self.tree.records.push(Record { kind, modifiers, span, name, parent, end: id + 1, scope, namesake: NONE });
        let text = name_in(self.text, name);
        if !text.is_empty() && text.len() <= LONGEST_INDEXED_NAME {
            match self.tree.index.entry(index_key(text, kind == Kind::Bind)) {
                Entry::Vacant(chain) => drop(chain.insert((id, id))),
                Entry::Occupied(mut chain) => {
                    let last = std::mem::replace(&mut chain.get_mut().1, id);
                    self.tree.records[last as usize].namesake = id;
                }
            }
        }
        id
    }
}
