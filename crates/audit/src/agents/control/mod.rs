//! What stands in the way? A gate is whatever stops a tool that was registered today, and its polarity comes from the
//! control flow.

mod built_ins;
mod calls;
mod checkpoints;
mod conditions;
mod consent;
mod dialogs;
mod expressions;
mod landing;
mod mint;
mod questions;
mod sessions;
mod silence;
mod site;
mod state;
mod trial;
mod verbs;
mod verdict;
mod wrappers;

use std::cell::RefCell;

use program::Node;
use rustc_hash::FxHashMap;

use super::code::Code;
use super::effects::Effects;
use super::flow::Flow;
use crate::model::{Aspect, Fault, Gate, Outcome, Support};

pub(super) struct Control<'c, 'p> {
    code: &'c Code<'p>,
    flow: &'c Flow<'p>,
    effects: &'c Effects<'c, 'p>,
    notices: RefCell<FxHashMap<Node<'p>, Option<Node<'p>>>>,
    consent: RefCell<FxHashMap<Node<'p>, (Support, Support)>>,
}

impl<'c, 'p> Control<'c, 'p> {
    pub(super) fn new(code: &'c Code<'p>, flow: &'c Flow<'p>, effects: &'c Effects<'c, 'p>) -> Self {
        Self { code, flow, effects, notices: RefCell::default(), consent: RefCell::default() }
    }

    /// What is seen of gates that no executor's own path leads through. `tried` are the functions that one does.
    pub(super) fn elsewhere(&self, tried: &[Node<'p>]) -> Vec<Seen<'p>> {
        [self.waiting_questions(), self.silent_approvers(tried), self.blanket_approvals()].concat()
    }
}

/// An executor's gate, and how it behaves.
#[derive(Clone)]
pub(super) struct Judged<'p> {
    pub(super) gate: Gate,
    pub(super) seen: Vec<Seen<'p>>,
    /// The call into sayso's SDK that decides.
    pub(super) by_sayso: Option<Node<'p>>,
    /// The functions that were given the tool's call.
    pub(super) tried: Vec<Node<'p>>,
    /// The calls with a gate's name that were tried.
    pub(super) met: Vec<Node<'p>>,
}

impl<'p> Judged<'p> {
    pub(super) fn of(gate: Gate) -> Self {
        Self { gate, seen: Vec::new(), by_sayso: None, tried: Vec::new(), met: Vec::new() }
    }

    /// From no gate at all to a sound one.
    pub(super) fn strength(&self) -> u8 {
        match self.gate {
            Gate::Absent => 0,
            Gate::Faulty(Fault::Blind | Fault::SeveralPaths, _) => 4,
            Gate::Faulty(..) => 1,
            Gate::Elsewhere => 2,
            Gate::Unknown(_) => 3,
            Gate::Sound(_) => 5,
        }
    }

    /// The better of two checks that both stand in the way.
    fn or(self, other: Self) -> Self {
        if other.strength() > self.strength() { other } else { self }
    }

    pub(super) fn boundary(&self) -> Support {
        match &self.gate {
            Gate::Sound(gate) | Gate::Faulty(Fault::Blind | Fault::SeveralPaths, gate) => {
                Support::Present(gate.clone())
            }
            Gate::Unknown(gate) => Support::Weak(gate.clone()),
            _ => Support::Missing,
        }
    }
}

/// One thing seen about how a gate behaves.
#[derive(Clone)]
pub(super) struct Seen<'p> {
    pub(super) aspect: Aspect,
    pub(super) outcome: Outcome,
    pub(super) at: Node<'p>,
    pub(super) note: String,
    /// The code that leads there, and what it does.
    pub(super) from: Option<(Node<'p>, &'static str)>,
}

impl<'p> Seen<'p> {
    fn new(aspect: Aspect, outcome: Outcome, at: Node<'p>, note: impl Into<String>) -> Self {
        Self { aspect, outcome, at, note: note.into(), from: None }
    }

    /// How sayso answers the four questions for whatever is put to it.
    pub(super) fn by_sayso(at: Node<'p>) -> Vec<Self> {
        [
            (Aspect::Silence, "runs nothing until sayso says yes"),
            (Aspect::Mint, "takes only a grant that the owner has signed"),
            (Aspect::Verbs, "needs a grant that names the action"),
            (Aspect::Landing, "records each question in sayso's ledger, with its default"),
        ]
        .map(|(aspect, note)| Self::new(aspect, Outcome::Pass, at, note))
        .into()
    }
}
