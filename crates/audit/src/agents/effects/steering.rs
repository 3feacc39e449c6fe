//! Which of a function's variables the model has a say in. A helper that saves a token or fills a cache with nothing
//! of the model's in it is keeping house, and is not what the tool does.

use program::{Kind, Node};
use rustc_hash::FxHashSet;

use crate::agents::syntax::{each_argument, parameter_for};

/// The parameters that hold something of the model's, one bit each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Steered(u32);

impl Steered {
    /// A tool's own body, where every call counts.
    pub(super) const OWN: Self = Self(u32::MAX);
    const RECEIVER: u32 = 1 << 30;
}

pub(super) struct Steering<'p> {
    names: FxHashSet<&'p str>,
    by_receiver: bool,
    /// A branch of a dispatch, or a tool with no arguments, is steered by being chosen.
    is_whole: bool,
}

impl<'p> Steering<'p> {
    pub(super) fn of(body: Node<'p>, steered: Steered) -> Self {
        let given = body.params().enumerate().filter(|(position, _)| steered.0 >> position.min(&29) & 1 == 1);
        let names: FxHashSet<_> = given.flat_map(|(_, param)| param.all(Kind::Bind)).map(Node::name).collect();
        let is_own = steered == Steered::OWN;
        let mut steering = Self {
            is_whole: is_own && names.is_empty(),
            by_receiver: !is_own && steered.0 & Steered::RECEIVER != 0,
            names,
        };
        for node in body.walk() {
            let (source, target) = match node.kind() {
                Kind::Assign | Kind::Each => (node.value().or(node.collection()), node.target()),
                Kind::Param if node.owner() != body => {
                    (node.owner().passed_to().and_then(Node::receiver), node.target())
                }
                Kind::Call if crate::words::ADDS.is(node.verb()) => (node.arguments().last(), node.receiver()),
                _ => continue,
            };
            if source.is_some_and(|it| steering.reaches(it)) {
                steering.names.extend(
                    target
                        .into_iter()
                        .flat_map(Node::walk)
                        .filter(|it| matches!(it.kind(), Kind::Bind | Kind::Name))
                        .map(Node::name),
                );
            }
        }
        steering
    }

    pub(super) fn reaches(&self, node: Node<'p>) -> bool {
        self.is_whole
            || node
                .walk()
                .any(|it| it.is(Kind::Name) && self.names.contains(it.name()) || self.by_receiver && it.is(Kind::This))
    }

    /// What a call passes on to a function.
    pub(super) fn passed(&self, call: Node<'p>, function: Node<'p>) -> Steered {
        let bit = |argument: Node<'p>| {
            let pattern = parameter_for(function, argument).filter(|_| !argument.is(Kind::Spread));
            pattern
                .and_then(|it| function.params().position(|param| param.contains(it)))
                .map_or(Steered::RECEIVER - 1, |it| 1 << it.min(29))
        };
        let receiver =
            if self.is_whole || call.receiver().is_some_and(|it| self.reaches(it)) { Steered::RECEIVER } else { 0 };
        Steered(each_argument(call).filter(|&it| self.reaches(it)).map(bit).fold(receiver, |all, bit| all | bit))
    }
}
