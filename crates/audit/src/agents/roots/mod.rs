//! What starts it? Callers are followed to the end. A root is a user's, unprompted, unreachable or unknown.

mod callers;
mod channels;
mod loops;
mod programs;
mod reach;
mod routes;
mod triggers;
mod untied;

use std::cell::RefCell;
use std::rc::Rc;

use program::Node;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::reach::{Edge, Reach, Root};
use super::code::Code;
use crate::facts::FRAMEWORKS;
use crate::model::Confidence;

/// Any change of state seems to lead anywhere through enough calls, so a listener or a watcher is followed less far.
const FAR: usize = 24;
const NEAR: usize = 10;

pub(super) struct Roots<'c, 'p> {
    code: &'c Code<'p>,
    /// The calls that run a tool. What starts an agent that is another's tool is reported for that other.
    dispatches: FxHashSet<Node<'p>>,
    /// The files that call functions through stand-ins of the same names.
    files_with_proxies: Vec<u32>,
    callers: RefCell<FxHashMap<Node<'p>, Rc<[Caller<'p>]>>>,
    addresses: RefCell<FxHashMap<String, Rc<routes::Address<'p>>>>,
    above: RefCell<FxHashMap<Node<'p>, Rc<reach::Above<'p>>>>,
}

impl<'c, 'p> Roots<'c, 'p> {
    pub(super) fn new(code: &'c Code<'p>, dispatches: FxHashSet<Node<'p>>) -> Self {
        let proxies = FRAMEWORKS.iter().flat_map(|it| it.proxies);
        let files_with_proxies = proxies.flat_map(|it| code.sources.mentioning(it)).collect();
        let (callers, addresses, above) = Default::default();
        Self { code, dispatches, files_with_proxies, callers, addresses, above }
    }
}

#[derive(Clone)]
enum Caller<'p> {
    /// Code that calls it, or that sends to `relay`, the registration through which it is called.
    Site {
        at: Node<'p>,
        relay: Option<Node<'p>>,
        certain: bool,
    },
    User(Node<'p>),
    Unprompted(Start<'p>),
}

impl<'p> Caller<'p> {
    fn by_name(at: Node<'p>) -> Self {
        Self::Site { at, relay: None, certain: false }
    }

    /// A wrapper around a scheduler is judged where it is called.
    fn moved_to(self, at: Node<'p>) -> Self {
        match self {
            Self::Unprompted(start) => Self::Unprompted(Start { at, inner: start.inner.or(Some(start.at)), ..start }),
            other => other,
        }
    }
}

/// An unprompted entry point.
#[derive(Clone)]
pub(super) struct Start<'p> {
    pub(super) at: Node<'p>,
    pub(super) note: String,
    pub(super) confidence: Confidence,
    /// The timer or loop itself, where `at` is a call of a wrapper around it.
    pub(super) inner: Option<Node<'p>>,
    /// Some of what arrives here may be the user's own words, which only the handler tells apart.
    may_be_user: bool,
    /// It is unprompted only in the branch of its handler that is for other bots.
    only_for_bots: bool,
    /// How many calls may lie between it and an executor.
    reach: usize,
    /// The one call in its handler that it is for.
    only: Option<Node<'p>>,
}

impl<'p> Start<'p> {
    fn new(at: Node<'p>, note: impl Into<String>, confidence: Confidence) -> Self {
        Self {
            at,
            note: note.into(),
            confidence,
            inner: None,
            may_be_user: false,
            only_for_bots: false,
            reach: FAR,
            only: None,
        }
    }

    fn unprompted(self) -> Vec<Caller<'p>> {
        vec![Caller::Unprompted(self)]
    }

    fn or_user(self) -> Vec<Caller<'p>> {
        Self { may_be_user: true, ..self }.unprompted()
    }
}
