//! What a trial knows on one path: the values of variables, and what has happened to the call so far.

use std::rc::Rc;

use program::Node;

use crate::agents::flow::Part;
use crate::agents::shipped::Constant;
use crate::link::Env;

/// How many paths are kept apart at one statement. Past that, those with the same history forget where they differ.
const MAX_PATHS: usize = 6;

/// The key under which a record keeps the name of its class.
pub(super) const CLASS: &str = "class";
/// The key under which a record keeps what was spread into it.
pub(super) const SPREAD: &str = "...";

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Val<'p> {
    Unknown,
    /// An expression that has nothing to do with the call, and is only worked out if it is tested.
    Unread(Node<'p>, Env),
    /// With the literal that it was written as.
    Const(Constant<'p>, Option<Node<'p>>),
    /// A part of the call of the tool that was registered today.
    Part(Part),
    /// Something else that was made from the call.
    About(Facets),
    /// What that tool would say of itself, if it said anything.
    Undeclared,
    /// What the party that is being checked says of itself.
    Claim(Node<'p>),
    Answer(Voice),
    /// An object's fields, or a list's elements under empty keys.
    Record(Rc<[(&'p str, Val<'p>)]>),
    Closure(Node<'p>, Env),
    /// The function with which middleware lets the tool run.
    Next,
}

/// How an answer is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Voice {
    /// A person picks yes or no.
    Picked,
    /// A person types anything, so a refusal is any text but a yes.
    Typed,
    /// A person picks among answers of which this is the no.
    Named(&'static str),
    /// A check whose body is not there, so that either answer may be its no.
    Unseen,
    /// A check whose body is there, and could not be followed.
    Unfollowed,
    /// Something that is waited for, which is a person only if its no stops the call.
    Awaited,
}

/// Which sides of a call a value shows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Facets {
    pub(super) name: bool,
    pub(super) input: bool,
    pub(super) tool: bool,
}

impl Facets {
    pub(super) fn any(self) -> bool {
        self != Self::default()
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self { name: self.name || other.name, input: self.input || other.input, tool: self.tool || other.tool }
    }
}

impl<'p> Val<'p> {
    pub(super) fn flag(holds: bool) -> Self {
        Self::Const(Constant::Flag(holds), None)
    }

    pub(super) fn facets(&self) -> Facets {
        let none = Facets::default();
        match self {
            Self::Part(Part::Call | Part::Reply) => Facets { name: true, input: true, tool: false },
            Self::Part(Part::Name) => Facets { name: true, ..none },
            Self::Part(Part::Data | Part::Text | Part::Spliced) | Self::Claim(_) => Facets { input: true, ..none },
            Self::Part(Part::Tool | Part::Picked) | Self::Undeclared => Facets { tool: true, ..none },
            Self::About(facets) => *facets,
            Self::Record(fields) => Self::facets_of(fields.iter().map(|it| &it.1)),
            _ => none,
        }
    }

    pub(super) fn facets_of<'v>(all: impl IntoIterator<Item = &'v Self>) -> Facets
    where
        'p: 'v,
    {
        all.into_iter().map(Self::facets).fold(Facets::default(), Facets::and)
    }

    /// Something unknown that is made from these.
    pub(super) fn made_from(parts: &[Self]) -> Self {
        Some(Self::facets_of(parts)).filter(|it| it.any()).map_or(Self::Unknown, Self::About)
    }

    pub(super) fn holds_an_answer(&self) -> bool {
        match self {
            Self::Record(fields) => fields.iter().any(|it| it.1.holds_an_answer()),
            other => matches!(other, Self::Answer(_)),
        }
    }
}

/// What has happened to the call on a path.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct History<'p> {
    /// The question that was put about it.
    pub(super) asked: Option<(Node<'p>, Voice)>,
    /// The last test that came out as it did because the tool is new.
    pub(super) judged: Option<Node<'p>>,
    /// Its name was found in a list.
    pub(super) is_listed: bool,
    /// The test that found nobody to ask.
    pub(super) nobody: Option<Node<'p>>,
    /// The claim that was believed.
    pub(super) believed: Option<Node<'p>>,
    /// What decided the way after the question: a handler of errors, a constant, or a test of the answer.
    pub(super) cause: Option<Node<'p>>,
    /// After the question, the way hung on something that may hold the answer.
    pub(super) is_unsure: bool,
    /// A hook has marked its event as cancelled.
    pub(super) is_cancelled: bool,
}

impl History<'_> {
    /// The same things happened, if not at the same places.
    fn is_like(self, other: Self) -> bool {
        let outline = |it: Self| {
            (it.asked.map(|it| it.1), it.judged.is_some(), it.nobody.is_some(), it.believed.is_some(), it.is_unsure)
        };
        outline(self) == outline(other) && self.is_cancelled == other.is_cancelled
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Path<'p> {
    pub(super) history: History<'p>,
    /// Shared until it is changed, since most branches change nothing. `Val` is `Eq` so that sharing also settles `==`.
    variables: Rc<Vec<(Node<'p>, Val<'p>)>>,
}

impl<'p> Path<'p> {
    pub(super) fn with(&self, history: History<'p>) -> Self {
        Self { variables: self.variables.clone(), history }
    }

    pub(super) fn get(&self, variable: Node<'p>) -> Option<&Val<'p>> {
        self.variables.iter().find(|it| it.0 == variable).map(|it| &it.1)
    }

    pub(super) fn set(&mut self, variable: Node<'p>, value: Val<'p>) {
        let variables = Rc::make_mut(&mut self.variables);
        match variables.iter_mut().find(|it| it.0 == variable) {
            Some(slot) => slot.1 = value,
            None => variables.push((variable, value)),
        }
    }

    /// Forgets the variables of a function or a block that has ended.
    pub(super) fn leave(&mut self, scope: Node<'p>) {
        let ends = |it: &(Node<'p>, Val<'p>)| scope.contains(it.0.scope());
        if self.variables.iter().any(ends) {
            Rc::make_mut(&mut self.variables).retain(|it| !ends(it));
        }
    }

    /// Paths most often differ in what they set last.
    fn has_variables_of(&self, other: &Self) -> bool {
        let (own, others) = (&self.variables, &other.variables);
        Rc::ptr_eq(own, others) || own.len() == others.len() && own.iter().rev().eq(others.iter().rev())
    }

    fn absorb(&mut self, other: &Self) {
        for (position, (variable, value)) in other.variables.iter().enumerate() {
            // Paths most often set the same variables in the same order.
            let beside = self.variables.get(position).filter(|it| it.0 == *variable).map(|it| &it.1);
            match beside.or_else(|| self.get(*variable)) {
                Some(own) if own == value => {}
                Some(own) => self.set(*variable, joined(own, value)),
                None => self.set(*variable, value.clone()),
            }
        }
    }
}

/// The call is kept, since that is the path on which there is one.
fn joined<'p>(one: &Val<'p>, other: &Val<'p>) -> Val<'p> {
    match (one, other) {
        (part @ Val::Part(_), _) | (_, part @ Val::Part(_)) => part.clone(),
        _ => Val::made_from(&[one.clone(), other.clone()]),
    }
}

pub(super) fn merged<'p>(paths: Vec<Path<'p>>) -> Vec<Path<'p>> {
    if paths.len() < 2 {
        return paths;
    }
    let mut kept: Vec<Path> = Vec::new();
    for path in paths {
        let is_crowded = kept.len() >= MAX_PATHS;
        let is_same = |it: &Path<'p>| it.history == path.history && it.has_variables_of(&path);
        match kept.iter_mut().find(|it| is_crowded && it.history.is_like(path.history) || is_same(it)) {
            Some(like) if like.has_variables_of(&path) => {}
            Some(like) => like.absorb(&path),
            None => kept.push(path),
        }
    }
    kept
}
