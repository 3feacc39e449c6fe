//! Where a reply has got to, and by which way. A function is followed once for each mark that enters it, and what it
//! returns goes back only to the calls that passed that mark.

use std::collections::VecDeque;

use program::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::mark::Mark;
use super::{Choice, Route};
use crate::agents::syntax::routine;

const MAX_ROUTES: usize = 256;
const MAX_ROUTE_LENGTH: usize = 10;

/// A function as one mark entered it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Context(Option<usize>);

impl Context {
    /// The value arose here, or came by a field or a return.
    pub(super) const NONE: Self = Self(None);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct State<'p> {
    pub(super) node: Node<'p>,
    pub(super) mark: Mark<'p>,
    pub(super) context: Context,
}

struct Entered<'p> {
    function: Node<'p>,
    calls: Vec<(Node<'p>, Context)>,
    results: Vec<Mark<'p>>,
}

#[derive(Default)]
pub(super) struct Graph<'p> {
    pub(super) states: Vec<State<'p>>,
    numbers: FxHashMap<State<'p>, usize>,
    /// For each state, those that lead to it.
    sources: Vec<Vec<usize>>,
    /// For each state, how many functions the value has gone through.
    pub(super) crossings: Vec<u8>,
    pub(super) waiting: VecDeque<usize>,
    entered: Vec<Entered<'p>>,
    contexts: FxHashMap<(Node<'p>, Mark<'p>), usize>,
    /// Each site that the reply decides, with the state that does so.
    pub(super) sinks: Vec<(Node<'p>, Choice, usize)>,
    dispatches: FxHashSet<Node<'p>>,
}

impl<'p> Graph<'p> {
    /// Gives the state's number.
    pub(super) fn start(&mut self, state: State<'p>) -> usize {
        *self.numbers.entry(state).or_insert_with(|| {
            self.waiting.push_back(self.states.len());
            self.states.push(state);
            self.sources.push(Vec::new());
            self.crossings.push(0);
            self.states.len() - 1
        })
    }

    pub(super) fn add(&mut self, state: State<'p>, from: usize) {
        let number = self.start(state);
        if self.sources[number].is_empty() && number > from {
            // Coming back from a call undoes the step into it.
            let (before, depth) = (self.states[from], self.crossings[from]);
            let is_back = state.context != before.context
                && self.function_of(before.context).is_some_and(|_| self.entered_by(before.context, state.node));
            self.crossings[number] = if is_back {
                depth.saturating_sub(1)
            } else {
                depth + u8::from(state.node.file() != before.node.file() || routine(state.node) != routine(before.node))
            };
        }
        self.sources[number].push(from);
    }

    pub(super) fn note_sink(&mut self, site: Node<'p>, choice: Choice, state: usize) {
        self.sinks.push((site, choice, state));
        if choice == Choice::Lookup {
            self.dispatches.insert(site);
        }
    }

    pub(super) fn is_dispatch(&self, call: Node<'p>) -> bool {
        self.dispatches.contains(&call)
    }

    /// Gives the context, and what the function is already known to return in it.
    pub(super) fn enter(
        &mut self,
        function: Node<'p>,
        way_in: Node<'p>,
        mark: Mark<'p>,
        call: Node<'p>,
        caller: Context,
    ) -> (Context, Vec<Mark<'p>>) {
        let number = *self.contexts.entry((way_in, mark)).or_insert_with(|| {
            self.entered.push(Entered { function, calls: Vec::new(), results: Vec::new() });
            self.entered.len() - 1
        });
        let entered = &mut self.entered[number];
        if !entered.calls.contains(&(call, caller)) {
            entered.calls.push((call, caller));
        }
        (Context(Some(number)), entered.results.clone())
    }

    /// Gives the calls that a new result goes back to.
    pub(super) fn leave(&mut self, context: Context, result: Mark<'p>) -> Vec<(Node<'p>, Context)> {
        let Some(entered) = context.0.map(|number| &mut self.entered[number]) else { return Vec::new() };
        if !entered.results.contains(&result) {
            entered.results.push(result);
        }
        entered.calls.clone()
    }

    fn entered_by(&self, context: Context, call: Node<'p>) -> bool {
        context.0.is_some_and(|number| self.entered[number].calls.iter().any(|it| it.0 == call))
    }

    pub(super) fn function_of(&self, context: Context) -> Option<Node<'p>> {
        context.0.map(|number| self.entered[number].function)
    }

    /// Every state that leads to one of these.
    pub(super) fn leading_to(&self, states: impl IntoIterator<Item = usize>) -> FxHashSet<usize> {
        let mut waiting: Vec<_> = states.into_iter().collect();
        let mut seen: FxHashSet<_> = waiting.iter().copied().collect();
        while let Some(state) = waiting.pop() {
            waiting.extend(self.sources[state].iter().filter(|&&source| seen.insert(source)));
        }
        seen
    }

    /// The chains of calls by which a state's value was passed down to it, the shortest for each outermost call.
    pub(super) fn routes_to(&self, state: usize) -> Vec<Route<'p>> {
        let (mut routes, mut seen) = (Vec::new(), FxHashSet::default());
        let mut waiting = VecDeque::from([(self.states[state].context, Route::new())]);
        while let Some((context, route)) = waiting.pop_front().filter(|_| routes.len() < MAX_ROUTES) {
            let Some(entered) = context.0.map(|it| &self.entered[it]).filter(|_| route.len() < MAX_ROUTE_LENGTH) else {
                routes.push(route);
                continue;
            };
            for &(call, caller) in entered.calls.iter().filter(|&&it| seen.insert(it)) {
                if route.iter().all(|step| step.1 != entered.function) {
                    waiting.push_back((caller, [&[(call, entered.function)], &route[..]].concat()));
                }
            }
        }
        routes
    }
}
