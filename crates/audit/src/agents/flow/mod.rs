//! What does a model's reply decide? It is followed forwards, to where it picks what is called or supplies what is
//! carried out.

mod follow;
mod graph;
mod mark;
mod seeds;
mod sinks;

use std::collections::BTreeMap;

use program::{Kind, Language, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use self::follow::Step;
use self::graph::{Context, Graph, State};
use self::mark::Mark;
pub(super) use self::mark::Part;
pub(super) use self::sinks::is_remote;
use super::code::Code;
use super::inventory::Inventory;
use super::syntax::{around, is_statement, routine};

/// How many expressions one reply is followed through.
const MAX_STATES: usize = 2500;
/// How many functions a tool call, and any other part of a reply, is followed through.
const MAX_CROSSINGS: u8 = 10;
const MAX_TEXT_CROSSINGS: u8 = 7;

/// How a reply decides at a site, from the plainest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Choice {
    /// It names a tool, which is looked up and run.
    Lookup,
    /// It names a tool, and code branches on the name.
    Tool,
    /// Code branches on a field of its answer.
    Action,
    /// It is run as a command, a statement or an order.
    Command,
    /// Its answer is given to a call that acts, which may or may not be the model's choice.
    Input,
}

/// Calls, outermost first, each with the function that it runs.
pub(super) type Route<'p> = Vec<(Node<'p>, Node<'p>)>;

pub(super) struct Sink<'p> {
    /// A call, an `If` or a `Switch`.
    pub(super) site: Node<'p>,
    pub(super) choice: Choice,
    pub(super) routes: Vec<Route<'p>>,
    /// The model calls whose replies get here. With none, the link is the providers' format, or a name.
    pub(super) models: Vec<Node<'p>>,
    pub(super) is_guessed: bool,
}

pub(super) struct Flow<'p> {
    pub(super) sinks: Vec<Sink<'p>>,
    /// The model calls whose replies go further than the limit.
    pub(super) cut_short: FxHashSet<Node<'p>>,
    parts: FxHashMap<Node<'p>, Part>,
    /// The expressions that hold a tool's name or call under a key of the project's own.
    holders: FxHashSet<Node<'p>>,
    /// The sinks at which a provider's tool call picks the tool, so that the model's prose says nothing of it.
    by_name: FxHashSet<Node<'p>>,
    model_calls: FxHashSet<Node<'p>>,
}

impl<'p> Flow<'p> {
    pub(super) fn follow(code: &Code<'p>, inventory: &Inventory<'p>) -> Self {
        let mut run = Run { code, graph: Graph::default(), deferred: Vec::new() };
        let (mut models, mut cut_short) = (FxHashMap::default(), FxHashSet::default());
        let calls = inventory.calls.iter().map(|it| (it.call, if it.is_structured { Part::Data } else { Part::Reply }));
        let agent_runs = inventory.handovers.iter().flat_map(|it| it.uses(code)).filter(|it| it.is(Kind::Call));
        // A function that starts a host gives back what the host wrote.
        let starters = inventory.hosts.iter().map(|it| routine(it.0)).filter(|it| it.is(Kind::Function));
        let outputs = starters.flat_map(|it| code.link.calls_of(it)).filter(|&it| !is_statement(it));
        for (call, part) in
            calls.chain(agent_runs.map(|it| (it, Part::Reply))).chain(outputs.map(|it| (it, Part::Text)))
        {
            let (state, is_whole) = run.spread((call, part));
            models.insert(state, call);
            cut_short.extend((!is_whole).then_some(call));
        }
        seeds::by_format(code).into_iter().for_each(|seed| _ = run.spread(seed));
        let first_guess = run.graph.states.len();
        // Guesses are for the packages in which nothing was seen to run a tool.
        let program = |file| (code.sources.package_of(file), code.sources.file(file).language == Language::Python);
        let known: FxHashSet<_> =
            run.graph.sinks.iter().filter(|it| it.1 == Choice::Lookup).map(|it| program(it.0.file())).collect();
        seeds::by_name(code, &|file| !known.contains(&program(file))).into_iter().for_each(|seed| _ = run.spread(seed));
        run.follow_arguments();

        let graph = run.graph;
        let mut sites: BTreeMap<Node, (Choice, Vec<usize>)> = BTreeMap::new();
        for &(site, choice, state) in &graph.sinks {
            let (plainest, states) = sites.entry(site).or_insert((choice, Vec::new()));
            *plainest = choice.min(*plainest);
            states.push(state);
        }
        let sink = |(site, (choice, states)): (Node<'p>, (Choice, Vec<usize>))| {
            let sources = graph.leading_to(states.iter().copied());
            let mut models: Vec<_> = sources.iter().filter_map(|it| models.get(it).copied()).collect();
            models.sort_unstable();
            let routes = longest(states.iter().flat_map(|&state| graph.routes_to(state)).collect(), site);
            Sink { site, choice, routes, models, is_guessed: sources.iter().all(|&it| it >= first_guess) }
        };
        let mut parts = FxHashMap::default();
        for state in &graph.states {
            if let Some(part) = state.mark.bare().filter(|&it| it != Part::NameTest) {
                parts.entry(state.node).and_modify(|it: &mut Part| *it = part.max(*it)).or_insert(part);
            }
        }
        let names_a_tool = |it: &State| matches!(it.mark.part, Part::Call | Part::Name | Part::NameTest | Part::Tool);
        let holders = graph.states.iter().filter(|it| it.mark.bare().is_none() && names_a_tool(it)).map(|it| it.node);
        let by_name = graph.sinks.iter().filter(|it| names_a_tool(&graph.states[it.2])).map(|it| it.0);
        Self {
            sinks: sites.into_iter().map(sink).collect(),
            cut_short,
            parts,
            holders: holders.collect(),
            by_name: by_name.collect(),
            model_calls: inventory.calls.iter().map(|it| it.call).collect(),
        }
    }

    pub(super) fn holds_a_call(&self, node: Node<'p>) -> bool {
        self.holders.contains(&node)
    }

    pub(super) fn is_by_name(&self, site: Node<'p>) -> bool {
        self.by_name.contains(&site)
    }

    pub(super) fn is_a_model_call(&self, call: Node<'p>) -> bool {
        self.model_calls.contains(&call)
    }

    /// The part of a reply that an expression holds.
    pub(super) fn part_of(&self, node: Node<'p>) -> Option<Part> {
        self.parts.get(&node).copied()
    }
}

struct Run<'a, 'p> {
    code: &'a Code<'p>,
    graph: Graph<'p>,
    /// A tool call's arguments wait until it is known which branches are the tools themselves.
    deferred: Vec<usize>,
}

impl<'p> Run<'_, 'p> {
    /// Gives the seed's state, and whether it was followed to the end.
    fn spread(&mut self, (node, part): seeds::Seed<'p>) -> (usize, bool) {
        let mark = Mark::whole(part);
        let from = self.graph.start(State { node, mark, context: Context::NONE });
        if matches!(node.kind(), Kind::Bind | Kind::Unpack) {
            Step { code: self.code, graph: &mut self.graph, from, context: Context::NONE }.store(node, Some(mark));
        }
        (from, self.drain(|state| state.mark.part == Part::Data && is_arguments(state.node)))
    }

    fn drain(&mut self, waits: impl Fn(State<'p>) -> bool) -> bool {
        let limit = self.graph.states.len() + MAX_STATES;
        let mut is_whole = true;
        while let Some(from) = self.graph.waiting.pop_front() {
            let state = self.graph.states[from];
            let is_over = self.graph.states.len() > limit && state.mark.part < Part::Call
                || self.graph.states.len() > limit + MAX_STATES;
            let is_far = self.graph.crossings[from]
                > if state.mark.part < Part::Call { MAX_TEXT_CROSSINGS } else { MAX_CROSSINGS };
            is_whole &= !(is_far && state.mark.bare() == Some(Part::Data));
            if is_far {
                continue;
            } else if waits(state) {
                self.deferred.push(from);
            } else if !is_over && self.code.link.step() {
                Step { code: self.code, graph: &mut self.graph, from, context: state.context }
                    .follow(state.node, state.mark);
            }
        }
        is_whole && self.graph.states.len() <= limit
    }

    /// A model with one tool may have its arguments carried out with no look at the name.
    fn follow_arguments(&mut self) {
        let branches: FxHashSet<_> = self.graph.sinks.iter().filter(|it| it.1 == Choice::Tool).map(|it| it.0).collect();
        let is_dispatched = |node: Node<'p>| around(node).any(|it| branches.contains(&it));
        for from in std::mem::take(&mut self.deferred) {
            self.graph.waiting.push_back(from);
            self.drain(|state| is_dispatched(state.node));
        }
    }
}

fn is_arguments(node: Node) -> bool {
    let key = if node.is(Kind::Call) { node.argument(0).map_or("", Node::name) } else { node.name() };
    !node.is(Kind::Name) && matches!(key, "input" | "arguments" | "args" | "parameters")
}

/// One route for each outermost call, without those that start partway down another.
fn longest<'p>(mut routes: Vec<Route<'p>>, site: Node<'p>) -> Vec<Route<'p>> {
    // A site that is reached only round a circle of calls still counts.
    if routes.is_empty() {
        return vec![Route::new()];
    }
    routes.sort_by_key(|route| (route.first().map(|it| it.0), route.len()));
    routes.dedup_by_key(|route| route.first().map(|it| it.0));
    let entered: FxHashSet<_> = routes.iter().flatten().map(|it| it.1).collect();
    let starts_inside =
        |route: &Route<'p>| route.first().map_or(site, |it| it.0).ancestors().any(|it| entered.contains(&it));
    if routes.iter().all(starts_inside) {
        routes.sort_by_key(Vec::len);
        routes.truncate(1);
    } else {
        routes.retain(|route| !starts_inside(route));
    }
    routes
}
