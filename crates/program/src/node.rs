//! A summarised file, and the handle that walks it.

use std::cell::OnceCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::iter::successors;
use std::ops::Range;
use std::rc::Rc;

use crate::builder::{NONE, Record, Tree, index_key, name_in};
use crate::{Kind, Modifier};

pub struct Module {
    file: u32,
    text: Rc<String>,
    tree: Tree,
    line_ends: OnceCell<Vec<usize>>,
}

impl Module {
    pub(crate) fn new(file: u32, text: Rc<String>, tree: Tree) -> Self {
        Self { file, text, tree, line_ends: OnceCell::new() }
    }

    pub fn root(&self) -> Node<'_> {
        Node { module: self, id: 0 }
    }

    /// Every node with this name, in source order, except the `Bind`s.
    pub fn mentions<'m>(&'m self, name: &str) -> impl Iterator<Item = Node<'m>> {
        self.chain(name, false)
    }

    /// Every `Bind` of this name, in any scope.
    pub fn declarations<'m>(&'m self, name: &str) -> impl Iterator<Item = Node<'m>> {
        self.chain(name, true)
    }

    fn chain<'m>(&'m self, name: &str, declares: bool) -> impl Iterator<Item = Node<'m>> {
        let first = self.tree.index.get(&index_key(name, declares)).and_then(|chain| self.node(chain.0));
        successors(first, |node| self.node(node.record().namesake)).filter(move |node| node.name() == name)
    }

    fn node(&self, id: u32) -> Option<Node<'_>> {
        (id != NONE).then_some(Node { module: self, id })
    }

    fn line_of(&self, offset: usize) -> u32 {
        let ends = self.line_ends.get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at).collect());
        ends.partition_point(|&end| end < offset) as u32 + 1
    }
}

#[derive(Clone, Copy)]
pub struct Node<'m> {
    module: &'m Module,
    id: u32,
}

impl<'m> Node<'m> {
    fn record(self) -> &'m Record {
        &self.module.tree.records[self.id as usize]
    }

    fn at(self, id: u32) -> Self {
        Self { module: self.module, id }
    }

    pub fn module(self) -> &'m Module {
        self.module
    }

    pub fn file(self) -> u32 {
        self.module.file
    }

    pub fn kind(self) -> Kind {
        self.record().kind
    }

    pub fn is(self, kind: Kind) -> bool {
        self.kind() == kind
    }

    /// Empty for a node with no name.
    pub fn name(self) -> &'m str {
        name_in(&self.module.text, self.record().name)
    }

    pub fn range(self) -> Range<usize> {
        let (start, end) = self.record().span;
        start as usize..end as usize
    }

    pub fn source(self) -> &'m str {
        self.module.text.get(self.range()).unwrap_or_default()
    }

    pub fn line(self) -> u32 {
        self.module.line_of(self.range().start)
    }

    pub fn last_line(self) -> u32 {
        self.module.line_of(self.range().end)
    }

    pub fn parent(self) -> Option<Self> {
        self.module.node(self.record().parent)
    }

    /// The parent, if it is of this kind.
    pub fn under(self, kind: Kind) -> Option<Self> {
        self.parent().filter(|parent| parent.is(kind))
    }

    /// From the parent outwards.
    pub fn ancestors(self) -> impl Iterator<Item = Self> + use<'m> {
        successors(self.parent(), |node| node.parent())
    }

    pub fn enclosing(self, kind: Kind) -> Option<Self> {
        self.ancestors().find(|node| node.is(kind))
    }

    /// The enclosing function, or the module for top-level code.
    pub fn owner(self) -> Self {
        self.enclosing(Kind::Function).unwrap_or(self.module.root())
    }

    pub fn children(self) -> impl Iterator<Item = Self> + use<'m> {
        let end = self.record().end;
        let inside = move |id: u32| (id < end).then(|| self.at(id));
        successors(inside(self.id + 1), move |child| inside(child.record().end))
    }

    pub(crate) fn is_first(self) -> bool {
        self.record().parent.wrapping_add(1) == self.id
    }

    pub fn children_of(self, kind: Kind) -> impl Iterator<Item = Self> + use<'m> {
        self.children().filter(move |child| child.is(kind))
    }

    /// This node and everything in it, in source order.
    pub fn walk(self) -> impl DoubleEndedIterator<Item = Self> + use<'m> {
        (self.id..self.record().end).map(move |id| self.at(id))
    }

    pub fn all(self, kind: Kind) -> impl DoubleEndedIterator<Item = Self> + use<'m> {
        self.walk().filter(move |node| node.is(kind))
    }

    /// Like `walk`, without the insides of the functions and classes that are defined here.
    pub fn walk_own(self) -> impl Iterator<Item = Self> + use<'m> {
        let end = self.record().end;
        successors(Some(self), move |&node| {
            let skip = node != self && matches!(node.kind(), Kind::Function | Kind::Class);
            let next = if skip { node.record().end } else { node.id + 1 };
            (next < end).then(|| self.at(next))
        })
    }

    /// True of the node itself too.
    pub fn contains(self, other: Self) -> bool {
        self.file() == other.file() && (self.id..self.record().end).contains(&other.id)
    }

    /// Whether this node ends before `other` starts, in the same file.
    pub fn precedes(self, other: Self) -> bool {
        self.file() == other.file() && self.record().end <= other.id
    }

    /// The nearest ancestor that holds variables.
    pub fn scope(self) -> Self {
        self.module.node(self.record().scope).unwrap_or(self)
    }

    /// The first `Bind` of the variable that this `Name` or `Bind` stands for.
    pub fn variable(self) -> Option<Self> {
        let visible = self.module.declarations(self.name()).filter(|bind| bind.scope().contains(self));
        visible.min_by_key(|bind| std::cmp::Reverse(bind.scope().id))
    }

    pub fn has(self, modifier: Modifier) -> bool {
        self.record().modifiers & modifier as u8 != 0
    }

    fn identity(self) -> (u32, u32) {
        (self.file(), self.id)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Node<'_> {}

impl PartialOrd for Node<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Node<'_> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.file()) << 32 | u64::from(self.id));
    }
}

/// The subtree as `Kind:name(children)`.
impl fmt::Debug for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}", self.kind())?;
        if !self.name().is_empty() {
            write!(out, ":{}", self.name())?;
        }
        for child in self.children() {
            write!(out, "{}{child:?}", if child.is_first() { "(" } else { " " })?;
        }
        self.children().next().map_or(Ok(()), |_| out.write_str(")"))
    }
}
