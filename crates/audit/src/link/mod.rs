//! The linker: what an expression may hold, and where a value may go. Both are worked out on demand and remembered,
//! so only the files that a question touches are parsed.

mod calls;
mod classes;
mod collections;
mod exports;
mod uses;
mod values;
mod variables;

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::rc::Rc;

use program::{Kind, Node};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::calls::returned;
pub(crate) use self::classes::{holder_of, is_abstract, is_constructor};
pub(crate) use self::collections::Item;
pub(crate) use self::uses::{Keys, Role, Use};
use crate::sources::Sources;

/// The work that one audit may do. Steps are counted instead of time, so that every run gives the same output.
const STEP_BUDGET: usize = 4_000_000;
/// What each source file adds to it.
const STEPS_PER_FILE: usize = 1000;
/// The steps after which a question no longer looks inside calls or spreads, so that no one of them uses up the budget.
const STEPS_FOR_CALLS: usize = 10_000;
/// How deeply one question may lead to others.
const MAX_NESTING: usize = 120;
/// How many calls deep a value is followed.
const MAX_FRAMES: usize = 8;
/// How many possibilities are kept for one expression.
const MAX_VALUES: usize = 256;

/// What to do with a parameter whose caller is not known.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    /// Trust its annotation, and look at callers only if it has none. Enough to resolve a method.
    Types,
    /// Merge what all callers pass.
    Values,
    /// Answer `Value::Open`, so that the asker can judge each caller apart.
    Open,
}

/// The calls through which an expression is being looked at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Env {
    mode: Mode,
    frame: Option<u32>,
}

impl Env {
    pub(crate) const TYPES: Self = Self { mode: Mode::Types, frame: None };
    pub(crate) const VALUES: Self = Self { mode: Mode::Values, frame: None };
    pub(crate) const OPEN: Self = Self { mode: Mode::Open, frame: None };

    pub(crate) fn has_calls(self) -> bool {
        self.frame.is_some()
    }

    fn root(self) -> Self {
        Self { frame: None, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Frame<'p> {
    function: Node<'p>,
    call: Node<'p>,
    caller: Option<u32>,
    /// The frames that the function closes over.
    outer: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Value<'p> {
    /// A function, class, object, list or constant as it is written.
    Literal(Node<'p>, Env),
    /// An instance of a class. The frames hold its construction, where that is known.
    Instance(Node<'p>, Env),
    /// Something put into a collection after it was made. The key is empty if it is computed.
    Added(&'p str, Node<'p>, Env),
    Module(u32),
    External(External<'p>),
    /// It depends on who calls this function.
    Open(Node<'p>),
    Unknown,
}

/// Something from a dependency, or a name that is defined nowhere.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct External<'p> {
    /// Empty for an undefined name.
    pub(crate) package: &'p str,
    /// The last name on the way to it.
    pub(crate) name: &'p str,
    /// The call that it is the result of.
    pub(crate) call: Option<(Node<'p>, Env)>,
}

impl External<'_> {
    /// Nothing says where it comes from, or its file is not in the tree.
    pub(crate) fn is_undefined(self) -> bool {
        self.package.is_empty() || self.package.starts_with(['.', '~', '#']) || self.package.starts_with("@/")
    }
}

impl<'p> Value<'p> {
    pub(crate) fn literal(self, kind: Kind) -> Option<Node<'p>> {
        match self {
            Self::Literal(node, _) if node.is(kind) => Some(node),
            _ => None,
        }
    }

    pub(crate) fn is_opaque(self) -> bool {
        matches!(self, Self::Unknown | Self::Open(_) | Self::External(_))
    }
}

pub(crate) type Values<'p> = Rc<[Value<'p>]>;

/// Answers that are worked out once. A question that leads back to itself gets no answers on the inner round.
struct Memo<K, T>(RefCell<FxHashMap<K, Rc<[T]>>>);

impl<K, T> Default for Memo<K, T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Copy + Eq + Hash, T> Memo<K, T> {
    fn get(&self, key: K, work: impl FnOnce() -> Vec<T>) -> Rc<[T]> {
        if let Some(known) = self.0.borrow().get(&key) {
            return Rc::clone(known);
        }
        self.0.borrow_mut().insert(key, Rc::default());
        let answer: Rc<[T]> = work().into();
        self.0.borrow_mut().insert(key, Rc::clone(&answer));
        answer
    }
}

#[derive(Default)]
struct Memory<'p> {
    values: Memo<(Node<'p>, Env), Value<'p>>,
    uses: Memo<(Node<'p>, Keys<'p>), Use<'p>>,
    references: Memo<Node<'p>, Node<'p>>,
    definitions: Memo<Node<'p>, Node<'p>>,
    /// The files whose names a file passes on with `*`.
    starred: Memo<u32, u32>,
    importers: Memo<Node<'p>, Node<'p>>,
    accesses: Memo<(Node<'p>, &'p str), (Node<'p>, bool)>,
    lineages: Memo<Node<'p>, Node<'p>>,
    callees: Memo<Node<'p>, Node<'p>>,
    members: Memo<(Node<'p>, &'p str, Env), Value<'p>>,
    methods: Memo<(&'p str, usize), Node<'p>>,
    definers: Memo<(&'p str, usize), u32>,
    mentions: Memo<&'p str, Node<'p>>,
    imports: RefCell<FxHashMap<Node<'p>, Option<u32>>>,
    frames: RefCell<Vec<Frame<'p>>>,
    frame_numbers: RefCell<FxHashMap<Frame<'p>, u32>>,
    unresolved: RefCell<FxHashSet<Node<'p>>>,
}

pub(crate) struct Linker<'p> {
    pub(crate) sources: &'p Sources,
    memory: Memory<'p>,
    steps: Cell<usize>,
    nesting: Cell<usize>,
    /// The step at which the outermost question was asked.
    asked_at: Cell<usize>,
    /// How many searches for callers are under way, one inside another.
    caller_searches: Cell<usize>,
}

impl<'p> Linker<'p> {
    pub(crate) fn new(sources: &'p Sources) -> Self {
        let zero = Cell::default;
        Self {
            sources,
            memory: Memory::default(),
            steps: zero(),
            nesting: zero(),
            asked_at: zero(),
            caller_searches: zero(),
        }
    }

    /// Counts one step, and says whether the budget allows it.
    pub(crate) fn step(&self) -> bool {
        self.steps.set(self.steps.get() + 1);
        !self.is_exhausted()
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.steps.get() > STEP_BUDGET + STEPS_PER_FILE * self.sources.files.len()
    }

    /// Works on a question, or on a part of the one that is being answered.
    fn asking<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.nesting.get() == 0 {
            self.asked_at.set(self.steps.get());
        }
        self.nesting.set(self.nesting.get() + 1);
        let answer = work();
        self.nesting.set(self.nesting.get() - 1);
        answer
    }

    fn is_long_question(&self) -> bool {
        self.nesting.get() > 0 && self.steps.get() > self.asked_at.get() + STEPS_FOR_CALLS
    }

    pub(crate) fn unresolved_calls(&self) -> usize {
        self.memory.unresolved.borrow().len()
    }

    pub(crate) fn path(&self, node: Node) -> &'p str {
        &self.sources.file(node.file()).path
    }

    /// Every node with this name in the whole tree, except `Bind`s.
    pub(crate) fn mentions(&self, name: &'p str) -> Rc<[Node<'p>]> {
        self.memory.mentions.get(name, || self.mentions_where(name, None, |_, _, _| true))
    }

    /// The `Text`s with exactly this content, in the files that are `wanted`.
    pub(crate) fn quotations(&self, text: &str, wanted: impl Fn(u32) -> bool) -> Vec<Node<'p>> {
        let mut all =
            self.mentions_where(text, None, |file, before, _| before.ends_with(['"', '\'', '`']) && wanted(file));
        all.retain(|node| node.is(program::Kind::Text));
        all
    }

    /// Like `mentions`, in the files where the text around the name `fits` somewhere.
    fn mentions_where(&self, name: &str, near: Option<u32>, fits: impl Fn(u32, &str, &str) -> bool) -> Vec<Node<'p>> {
        let found = self.sources.using(name, near, fits);
        let modules = found.into_iter().filter_map(|file| self.sources.module(file));
        modules.flat_map(|module| module.mentions(name)).collect()
    }

    /// Whether `file` may import `other`, going by whether its text names it or its folder.
    fn may_import(&self, file: u32, other: u32) -> bool {
        let mut names = self
            .sources
            .file(other)
            .path
            .rsplit(['/', '.'])
            .skip(1)
            .filter(|it| !matches!(*it, "index" | "__init__" | "src" | "lib"));
        let stem = names.next().unwrap_or_default();
        let is_path = |before: &str, _: &str| {
            before.ends_with(['/', '.', '"', '\'']) || before.ends_with("import ") || before.ends_with("from ")
        };
        let is_barrel =
            |_: &str, after: &str| ["\"", "'", "/index", " import"].iter().any(|end| after.starts_with(end));
        file == other
            || self.sources.uses(file, stem, is_path)
            || names.take(2).any(|folder| self.sources.uses(file, folder, is_barrel))
    }

    /// Looks inside `function`, which closes over `outer`, as `call` runs it.
    pub(crate) fn enter(&self, function: Node<'p>, outer: Env, call: Node<'p>, caller: Env) -> Env {
        let frame = Frame { function, call, caller: caller.frame, outer: outer.frame };
        let number = *self.memory.frame_numbers.borrow_mut().entry(frame).or_insert_with(|| {
            let mut frames = self.memory.frames.borrow_mut();
            frames.push(frame);
            frames.len() as u32 - 1
        });
        Env { frame: Some(number), ..caller }
    }

    /// Looks through a chain of calls, outermost first, each with the function that it runs.
    pub(crate) fn through(&self, start: Env, calls: impl IntoIterator<Item = (Node<'p>, Node<'p>)>) -> Env {
        calls.into_iter().fold(start, |env, (call, function)| {
            self.enter(function, self.made_in(function, call, env).unwrap_or(env), call, env)
        })
    }

    /// The frames that built the one object whose method `call` runs.
    fn made_in(&self, method: Node<'p>, call: Node<'p>, env: Env) -> Option<Env> {
        match self.values(call.receiver().filter(|it| !it.is(Kind::This))?, env)[..] {
            [Value::Instance(class, built)] if self.lineage(class).contains(&holder_of(method)?) => {
                Some(built).filter(|it| it.has_calls())
            }
            _ => None,
        }
    }

    fn frame(&self, number: Option<u32>) -> Option<Frame<'p>> {
        self.memory.frames.borrow().get(number? as usize).copied()
    }

    /// The call that runs `function` in `env`, and the frames of that call.
    fn binding(&self, function: Node<'p>, env: Env) -> Option<(Node<'p>, Env)> {
        let mut frames = std::iter::successors(self.frame(env.frame), |frame| self.frame(frame.outer));
        frames.find(|frame| frame.function == function).map(|frame| (frame.call, Env { frame: frame.caller, ..env }))
    }

    /// False for recursion, and for a chain of calls that is too long or too costly to follow.
    fn may_enter(&self, function: Node<'p>, env: Env) -> bool {
        let callers = std::iter::successors(self.frame(env.frame), |frame| self.frame(frame.caller));
        (env.frame.is_none() || !self.is_long_question())
            && !callers.enumerate().any(|(depth, frame)| frame.function == function || depth >= MAX_FRAMES)
    }
}
