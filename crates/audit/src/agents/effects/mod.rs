//! What can each tool do? Its body is followed to the calls that leave the project. It reads only if every one of
//! them is known to read.

mod branches;
mod definitions;
mod steering;
mod toolbox;
mod tools;

use std::cell::{Cell, RefCell};

use program::{Kind, Node};
use rustc_hash::FxHashMap;

use self::steering::{Steered, Steering};
pub(super) use self::toolbox::{Tool, Toolbox};
use super::code::Code;
use super::inventory::{Handover, Inventory};
use super::syntax::{chain, is_statement, links, option_of};
use crate::facts::Effect;
use crate::link::{Env, External, is_abstract};
use crate::model::Stakes;
use crate::tool_names::stakes_by_name;
use crate::words;

/// How many calls deep a body is followed. What lies deeper is assumed to act.
const MAX_CALLS: u8 = 10;

/// The gravest thing that some code does.
#[derive(Clone, Copy)]
pub(super) struct Deed<'p> {
    pub(super) stakes: Stakes,
    pub(super) effect: Effect,
    pub(super) call: Option<Node<'p>>,
    /// How many of the project's functions lie between.
    pub(super) distance: u8,
}

impl Deed<'_> {
    pub(super) fn assumed(stakes: Stakes) -> Self {
        Self {
            stakes,
            effect: if stakes > Stakes::Reversible { Effect::Unknown } else { Effect::Reads },
            call: None,
            distance: 0,
        }
    }

    /// Whether it is known to reach past the project's own files, rows and chat.
    pub(super) fn is_outward(self) -> bool {
        matches!(self.effect, Effect::Mails | Effect::Runs | Effect::Pays | Effect::Drives | Effect::Acts)
    }

    /// Whether it is outward by more than a guess at what a library's `create` or `update` does.
    pub(super) fn is_plain(self) -> bool {
        let verbs = words::SENDS | words::DESTROYS | words::COMMITS;
        self.is_grave()
            && (self.effect != Effect::Acts
                || self.call.is_some_and(|it| verbs.within(it.verb()) || it.verb() == "fetch"))
    }

    /// Whether it is outward, or deletes something then and there.
    pub(super) fn is_grave(self) -> bool {
        let deletes = self.call.is_some_and(|it| words::DESTROYS.starts(it.verb()) || it.verb() == "move");
        self.is_outward()
            || self.stakes == Stakes::OneWay && self.effect == Effect::Writes && self.distance <= 1 && deletes
    }

    pub(super) fn or(self, other: Self) -> Self {
        if (other.stakes, other.is_outward()) > (self.stakes, self.is_outward()) { other } else { self }
    }
}

pub(super) struct Effects<'c, 'p> {
    code: &'c Code<'p>,
    inventory: &'c Inventory<'p>,
    deeds: RefCell<FxHashMap<(Node<'p>, Steered), Deed<'p>>>,
    /// Whether the function being judged has a call that its own arguments may settle, such as a request's method.
    depends_on_caller: Cell<bool>,
}

impl<'c, 'p> Effects<'c, 'p> {
    pub(super) fn new(code: &'c Code<'p>, inventory: &'c Inventory<'p>) -> Self {
        Self { code, inventory, deeds: RefCell::default(), depends_on_caller: Cell::new(false) }
    }

    /// `body` is a function, or a branch of a dispatch.
    pub(super) fn of(&self, body: Node<'p>) -> Deed<'p> {
        self.of_body(body, Steered::OWN, Env::TYPES, MAX_CALLS)
    }

    fn of_body(&self, body: Node<'p>, steered: Steered, env: Env, depth: u8) -> Deed<'p> {
        if let Some(&known) = self.deeds.borrow().get(&(body, steered)) {
            return known;
        }
        // Recursion adds nothing.
        let mut deed = Deed::assumed(Stakes::Read);
        self.deeds.borrow_mut().insert((body, steered), deed);
        let (outer, steering) = (self.depends_on_caller.replace(false), Steering::of(body, steered));
        let inside = body.body().filter(|_| body.is(Kind::Function)).unwrap_or(body);
        for call in inside.all(Kind::Call) {
            let own = self.of_call(call, &steering, env, depth);
            let is_housekeeping = steered != Steered::OWN
                && own.distance == 0
                && (!own.is_outward() || self.sets_up(call))
                && !steering.reaches(end_of_chain(call))
                && !self.destroys(call, env);
            if !is_housekeeping && !reports_progress(call, body, own) {
                deed = deed.or(own);
            }
            if deed.is_outward() {
                break;
            }
        }
        if self.depends_on_caller.replace(outer) && env.has_calls() {
            self.deeds.borrow_mut().remove(&(body, steered));
        } else {
            self.deeds.borrow_mut().insert((body, steered), deed);
        }
        deed
    }

    /// A client's setting, a database's schema, or a socket's ping or subscription.
    fn sets_up(&self, call: Node<'p>) -> bool {
        call.verb() == "send" && call.receiver().is_some_and(|it| words::USER_CHANNEL.is(it.name()))
            || words::split(call.verb()).next() == Some("set") && words::SETTINGS.within(call.verb())
            || self.code.listed_effect(call) == Some(Effect::Queries)
    }

    /// By its verb, or by the first word of its SQL.
    fn destroys(&self, call: Node<'p>, env: Env) -> bool {
        let statement = call.argument(0).filter(|_| self.code.listed_effect(call) == Some(Effect::Queries));
        let parts = statement.map(|it| self.code.text_parts(it, env)).unwrap_or_default();
        let first_word = parts.first().and_then(|it| it.split_whitespace().next());
        first_word.into_iter().chain([call.verb()]).any(|it| words::DESTROYS.within(it))
    }

    fn of_call(&self, call: Node<'p>, steering: &Steering<'p>, env: Env, depth: u8) -> Deed<'p> {
        let (link, verb) = (&self.code.link, call.verb());
        let asks_a_model =
            self.inventory.calls.binary_search_by_key(&call, |it| it.call).is_ok() && self.handover_at(call).is_none();
        if asks_a_model || chain(call).skip(1).any(|name| words::LOGS.is(name)) {
            return Deed::assumed(Stakes::Read);
        }
        // `mcp.callTool("stripe", "create_refund", …)` does what it asks for, whatever carries the request.
        let asks_to_act = |it: Node| it.is(Kind::Text) && stakes_by_name(it.name()) == Some(Stakes::OneWay);
        if matches!(verb, "callTool" | "call_tool") && call.arguments().take(2).any(asks_to_act) {
            return Deed { stakes: Stakes::OneWay, effect: Effect::Acts, call: Some(call), distance: 0 };
        }
        let mut callees = link.callees(call).to_vec();
        let is_indirect = callees.is_empty() && (words::CALLS_ITS_ARGUMENT | words::ITERATES).is(verb);
        if is_indirect {
            let named = call.arguments().take(2).filter(|it| matches!(it.kind(), Kind::Name | Kind::Member));
            callees = named.flat_map(|it| link.functions_in(&link.values(it, Env::TYPES))).collect();
        }
        if callees.is_empty() {
            let run = self.of_agent_run(call).or_else(|| self.of_tool_run(call));
            return run.unwrap_or_else(|| self.of_leaving_call(call, steering, env));
        }
        let Some(depth) = depth.checked_sub(1).filter(|_| link.step()) else {
            return Deed { call: Some(call), ..Deed::assumed(Stakes::Unresolved) };
        };
        let mut deed = Deed::assumed(Stakes::Read);
        for function in callees {
            let steered = if is_indirect { Steered::OWN } else { steering.passed(call, function) };
            deed = if deed.is_outward() {
                deed
            } else {
                deed.or(self.of_body(function, steered, link.enter(function, env, call, env), depth))
            };
        }
        // `save("memory.md", text)`
        let is_remembered = matches!(deed.effect, Effect::Writes | Effect::Stores) && self.is_on_memory(call, env);
        Deed {
            stakes: if is_remembered { Stakes::Memory } else { deed.stakes },
            distance: deed.distance.saturating_add(1),
            ..deed
        }
    }

    fn of_leaving_call(&self, call: Node<'p>, steering: &Steering<'p>, env: Env) -> Deed<'p> {
        if matches!(self.code.listed_effect(call), Some(Effect::Requests | Effect::Queries | Effect::Runs)) {
            let settled_by = option_of(call, "method").or(call.argument(0)).into_iter().chain(call.argument(1));
            let takes_a_parameter = settled_by.flat_map(|it| self.code.origins(it)).any(|it| it.is(Kind::Param));
            self.depends_on_caller.set(self.depends_on_caller.get() || takes_a_parameter);
        }
        let effect = self.code.effect_of(call, env);
        let recipient = || {
            ["channel", "chat_id", "chatId", "to"]
                .iter()
                .find_map(|key| option_of(call, key))
                .or(call.argument(0).filter(|_| call.argument(1).is_some()))
                .or(call.receiver())
        };
        let stakes = match effect {
            Effect::Reads | Effect::Asks | Effect::Prompts => Stakes::Read,
            Effect::Drafts => Stakes::Draft,
            // A message to a place that the code chose tells the owner, and reaches nobody else.
            Effect::Tells
                if recipient().is_some_and(|it| !steering.reaches(it))
                    && !words::OUTWARD.within(call.verb())
                    && !chain(call).any(|it| words::PUBLIC.within(it)) =>
            {
                Stakes::Draft
            }
            Effect::Stores if files_a_draft(call) => Stakes::Draft,
            Effect::Labels => Stakes::Reversible,
            Effect::Writes | Effect::Stores | Effect::Unknown if self.is_on_memory(call, env) => Stakes::Memory,
            Effect::Unknown => Stakes::Unresolved,
            _ => Stakes::OneWay,
        };
        Deed { stakes, effect, call: Some(call), distance: 0 }
    }

    /// Whether the file, table or store that a call changes is the agent's own memory.
    fn is_on_memory(&self, call: Node<'p>, env: Env) -> bool {
        let target = call.receiver().into_iter().chain(call.argument(0));
        let texts = target
            .flat_map(|it| [it, self.code.definition(it)])
            .flat_map(Node::walk)
            .filter(|it| matches!(it.kind(), Kind::Text | Kind::Name | Kind::Member));
        // SQLite's `:memory:` says where a database is kept, and not what is in it.
        let texts = texts.flat_map(|it| self.code.link.texts(it, env)).filter(|it| *it != ":memory:");
        let mut words = texts.filter_map(store_named_in);
        words.any(|it| (words::MEMORY | words::RECORDS_USE).within(it))
            || chain(call).skip(1).any(|it| (words::MEMORY | words::RECORDS_USE).within(it))
            || call.all(Kind::Property).any(|it| words::ends_with(it.name(), "accessToken"))
    }

    pub(super) fn handover_at(&self, call: Node<'p>) -> Option<Handover<'p>> {
        self.inventory.handovers.iter().copied().find(|it| it.call == call)
    }

    /// A tool that runs another agent has that agent's effects.
    fn of_agent_run(&self, call: Node<'p>) -> Option<Deed<'p>> {
        if let Some((_, host)) = self.inventory.hosts.iter().find(|it| it.0 == call) {
            return Some(Deed { call: Some(call), ..Deed::assumed(host.stakes()) });
        }
        let holders =
            call.receiver().into_iter().chain(call.argument(0)).filter(|_| words::RUNS_AN_AGENT.within(call.verb()));
        let externals: Vec<External<'p>> = holders.flat_map(|it| self.code.externals(it)).collect();
        let mut built = [call].into_iter().chain(externals.iter().filter_map(|it| Some(it.call?.0)));
        let deed = match built.find_map(|made| self.handover_at(made)) {
            Some(handover) => self.of_agent(handover),
            None => self.of_graph(call, externals.iter().find(|it| it.package.contains("langgraph"))?),
        };
        Some(Deed { distance: MAX_CALLS, ..deed })
    }

    /// A graph does what its nodes do.
    fn of_graph(&self, run: Node<'p>, graph: &External<'p>) -> Deed<'p> {
        let link = &self.code.link;
        let module = graph.call.map(|it| it.0.module());
        let added = ["add_node", "addNode"]
            .into_iter()
            .flat_map(|verb| module.into_iter().flat_map(move |it| it.mentions(verb)));
        let nodes = added.filter_map(Node::called).filter_map(|it| it.argument(1).or(it.argument(0)));
        let unresolved = Deed { call: Some(run), ..Deed::assumed(Stakes::Unresolved) };
        let of_node = |node: Node<'p>| {
            let made: Vec<_> = self.code.externals(node).iter().filter_map(|it| Some(it.call?.0)).collect();
            let agents =
                self.inventory.handovers.iter().filter(|it| made.contains(&it.call)).map(|&it| self.of_agent(it));
            let functions = link.functions_in(&link.values(node, Env::TYPES));
            agents.chain(functions.into_iter().map(|it| self.of(it))).reduce(Deed::or).unwrap_or(unresolved)
        };
        nodes.map(of_node).reduce(Deed::or).unwrap_or(unresolved)
    }

    fn of_agent(&self, handover: Handover<'p>) -> Deed<'p> {
        if let Some(&known) = self.deeds.borrow().get(&(handover.call, Steered::OWN)) {
            return known;
        }
        self.deeds.borrow_mut().insert((handover.call, Steered::OWN), Deed::assumed(Stakes::Read));
        let own = Deed::assumed(if handover.facts.host { Stakes::OneWay } else { Stakes::Read });
        let deed = self.handed_over(handover, Env::VALUES).tools.iter().map(|it| it.deed).fold(own, Deed::or);
        self.deeds.borrow_mut().insert((handover.call, Steered::OWN), deed);
        deed
    }

    /// A body that calls nothing but the language's own functions stands in for one that is still to be written.
    pub(super) fn is_stub(&self, body: Node<'p>) -> bool {
        let is_built_in = |call: Node<'p>| {
            self.code.link.callees(call).is_empty()
                && links(call).last().is_none_or(|it| !it.is(Kind::This) || words::BUILT_IN_METHODS.is(call.verb()))
                && self.code.effect_of(call, Env::TYPES) == Effect::Reads
                && self.code.libraries(call).iter().all(|it| it.package.is_empty() || it.package == "json")
        };
        body.is(Kind::Function) && is_abstract(body) || body.body().unwrap_or(body).all(Kind::Call).all(is_built_in)
    }
}

/// A callback that the code around a tool gave it, and whose result it drops, shows the user how far it has got.
fn reports_progress(call: Node, body: Node, deed: Deed) -> bool {
    let is_given = call.callee().and_then(Node::variable).is_some_and(|it| {
        it.enclosing(Kind::Param).is_some() && (!body.contains(it) || deed.effect == Effect::Unknown)
    });
    call.receiver().is_none()
        && is_given
        && is_statement(call)
        && matches!(deed.effect, Effect::Tells | Effect::Unknown)
}

/// A path or a key itself, and of an SQL statement its table.
fn store_named_in(text: &str) -> Option<&str> {
    const BEFORE_A_TABLE: [&str; 8] = ["insert", "or", "replace", "ignore", "into", "update", "delete", "from"];
    text.split_whitespace()
        .find(|word| !BEFORE_A_TABLE.iter().any(|it| it.eq_ignore_ascii_case(word)))?
        .split('(')
        .next()
}

/// `db.prepare(…).run(id)`, for its `prepare`.
fn end_of_chain(call: Node) -> Node {
    std::iter::successors(Some(call), |it| it.read_by()?.called()).last().unwrap_or(call)
}

/// A new row that waits for a person. Changing the drafts that are there is not drafting.
fn files_a_draft(call: Node) -> bool {
    let is_new = matches!(call.verb(), "add" | "create" | "insert");
    is_new
        && call
            .receiver()
            .into_iter()
            .chain(call.argument(0))
            .any(|it| (words::DRAFTS | words::PENDING).within(it.name()))
}
