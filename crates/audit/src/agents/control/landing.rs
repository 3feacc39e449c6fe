//! Where does the question land?

use program::{Kind, Modifier, Node};

use super::state::Voice;
use super::{Control, Seen};
use crate::agents::syntax::{chain, given_name, routine, says};
use crate::facts::Effect;
use crate::link::{Env, Keys, Use};
use crate::model::{Aspect, Outcome};
use crate::sources::{Anchors, name_of};
use crate::words;

static WAITS: Anchors = Anchors::new(
    "create_future|Future(|asyncio.Event|threading.Event|new Promise|withResolvers|input(|prompt(|awaitMessage",
);
static APPROVALS: Anchors = Anchors::new("pproval|onfirm|ermission");
static PARKED: Anchors = Anchors::new(
    "endingApproval|ending_approval|endingConfirm|ending_confirm|class Approval|class Permission|class Confirmation",
);
const STORED_CHECKPOINTS: [&str; 6] =
    ["PostgresSaver", "AsyncPostgresSaver", "SqliteSaver", "AsyncSqliteSaver", "MongoDBSaver", "RedisSaver"];

fn seen<'p>(outcome: Outcome, at: Node<'p>, note: &str) -> Seen<'p> {
    Seen::new(Aspect::Landing, outcome, at, note)
}

impl<'p> Control<'_, 'p> {
    pub(super) fn landing(&self, question: Node<'p>, voice: Voice) -> Option<Seen<'p>> {
        let function = routine(question);
        match self.code.listed_effect(question) {
            _ if question.verb() == "interrupt" => Some(self.interruption(question)),
            _ if question.verb().to_lowercase().replace('_', "") == "waitforevent" => {
                Some(seen(Outcome::Pass, question, "waits in a stored workflow"))
            }
            Some(Effect::Prompts | Effect::Asks) if !matches!(voice, Voice::Named(_)) => {
                self.stored_in(function).or(Some(seen(Outcome::Fail, question, "asks only at a prompt")))
            }
            _ => self.stored_in(function).or_else(|| self.held_in(function)).or_else(|| {
                (voice == Voice::Awaited && waits_in_memory(question))
                    .then(|| seen(Outcome::Fail, question, "waits for the answer in memory"))
            }),
        }
    }

    pub(super) fn interruption(&self, at: Node<'p>) -> Seen<'p> {
        let sources = self.code.sources;
        let is_served = sources.documents.iter().any(|path| name_of(path) == "langgraph.json");
        let uses = |name: &str| sources.mentioning(name).next().is_some();
        let mut in_memory =
            ["MemorySaver", "InMemorySaver"].into_iter().flat_map(|it| self.code.calls_named(it, |_| true));
        match () {
            () if is_served || STORED_CHECKPOINTS.into_iter().any(uses) => {
                seen(Outcome::Pass, at, "waits in a stored checkpoint")
            }
            () if let Some(saver) = in_memory.next() => {
                let from = Some((saver, "keeps checkpoints in memory"));
                Seen { from, ..seen(Outcome::Fail, at, "waits in a checkpoint that is kept only in memory") }
            }
            () if uses("checkpointer") => {
                seen(Outcome::Unknown, at, "waits in a checkpoint, and where that is kept was not found")
            }
            () => seen(Outcome::Fail, at, "waits with no checkpointer to keep it"),
        }
    }

    /// A write of a pending question, in a function or in one that it calls.
    pub(super) fn stored_in(&self, function: Node<'p>) -> Option<Seen<'p>> {
        let is_write = |call: Node<'p>| {
            let callees = self.code.link.callees(call);
            let effect =
                callees.first().map_or_else(|| self.code.effect_of(call, Env::TYPES), |&it| self.effects.of(it).effect);
            matches!(effect, Effect::Stores | Effect::Writes)
                || matches!(call.verb(), "createComment" | "create_comment")
        };
        let is_of_a_question = |call: Node<'p>| {
            self.code.origins(call).iter().any(|&it| says(it, words::PENDING))
                || words::SEEKS_CONSENT.within(call.verb())
        };
        let call = function
            .all(Kind::Call)
            .find(|&it| !chain(it).any(|it| words::LOGS.within(it)) && is_of_a_question(it) && is_write(it))?;
        let has_default =
            call.arguments().flat_map(|it| self.code.origins(it)).any(|it| says(it, words::DEFAULT_ANSWER));
        Some(seen(if has_default { Outcome::Pass } else { Outcome::Warn }, call, "stores the question"))
    }

    /// The table in memory that a function adds a waiting question to.
    fn held_in(&self, function: Node<'p>) -> Option<Seen<'p>> {
        let (filing, table) = function.walk().find_map(|it| Some((it, self.pending_table(it)?)))?;
        let from = (filing != table).then_some((filing, "files a question"));
        Some(Seen { from, ..seen(Outcome::Fail, table, "holds pending questions in memory") })
    }

    /// Code about approval that keeps something to wait on. A gate often reaches it through a callback.
    pub(super) fn waiting_questions(&self) -> Vec<Seen<'p>> {
        let sources = self.code.sources;
        let may_hold_one = |&file: &u32| {
            let text = &sources.file(file).text;
            APPROVALS.any_in(text) && (WAITS.any_in(text) || PARKED.any_in(text))
        };
        let is_about_approval = |it: &Node<'p>| {
            let holders = it.ancestors().filter(|it| matches!(it.kind(), Kind::Function | Kind::Class)).map(Node::name);
            let names = holders.chain(it.walk().take(4).map(Node::name)).chain([name_of(self.code.link.path(*it))]);
            names.into_iter().any(|it| words::SEEKS_CONSENT.within(it))
                && (!self.code.is_in_browser(*it) || keeps_in_view_state(*it))
        };
        let in_module = |module: &'p program::Module| {
            let filing = module.root().walk().filter(|&it| self.pending_table(it).is_some()).filter(is_about_approval);
            let filed: Vec<_> =
                filing.filter_map(|it| self.stored_in(routine(it)).or_else(|| self.held_in(routine(it)))).collect();
            if filed.is_empty() {
                Vec::from_iter(module.root().all(Kind::Function).find_map(|it| self.wait_in(it)))
            } else {
                filed
            }
        };
        sources.all().filter(may_hold_one).filter_map(|file| sources.module(file)).flat_map(in_module).collect()
    }

    /// Where a function that seeks approval for a tool asks or waits, with no table of questions.
    fn wait_in(&self, function: Node<'p>) -> Option<Seen<'p>> {
        let functions = [function].into_iter().chain(function.enclosing(Kind::Function));
        let mut names = functions
            .flat_map(|it| [it.name(), given_name(it)])
            .chain([name_of(self.code.link.path(function))].into_iter().filter(|_| !function.name().is_empty()));
        let name = names.find(|it| words::SEEKS_CONSENT.within(it) && !words::NOT_GATE.within(it))?;
        let in_a_helper = |call: &Node<'p>| {
            words::MAY_ASK.within(call.verb())
                && self.code.link.callees(*call).iter().any(|&it| self.asks_in(it).is_some())
        };
        let by_helper = || function.all(Kind::Call).find(in_a_helper);
        let Some(wait) = self.prompt_in(function) else {
            let asking = by_helper().filter(|_| function.params().any(|it| says(it, words::OF_A_TOOL)))?;
            return Some(self.stored_in(function).unwrap_or(seen(Outcome::Fail, asking, "asks only at a prompt")));
        };
        let uses = self.code.link.uses(function, Keys::NONE);
        let is_for_a_tool = |it: &Use<'p>| {
            let is_a_callback = it.handed_to.is_some() && words::GIVEN_YES.within(name);
            is_a_callback
                || it.call.is(Kind::Call)
                    && it.call.arguments().flat_map(Node::walk).any(|it| {
                        self.flow.part_of(it).is_some() || words::OF_A_TOOL.within(it.name()) && !it.is(Kind::Text)
                    })
        };
        let takes_a_tool = function.params().any(|it| says(it, words::OF_A_TOOL)) && !uses.is_empty();
        (takes_a_tool || uses.iter().any(is_for_a_tool))
            .then(|| self.stored_in(function).unwrap_or(self.unstored(wait)))
    }

    /// The call with which a function itself asks a person.
    fn asks_in(&self, function: Node<'p>) -> Option<Node<'p>> {
        function.all(Kind::Call).find(|&call| {
            (words::MAY_ASK.within(call.verb()) || call.verb().starts_with("await"))
                && call.verb() != "interrupt"
                && matches!(self.code.listed_effect(call), Some(Effect::Asks | Effect::Prompts))
        })
    }

    /// The call with which a function itself asks a person, or waits for an answer.
    pub(super) fn prompt_in(&self, function: Node<'p>) -> Option<Node<'p>> {
        let waits = |call: Node| {
            waits_in_memory(call)
                || call.verb().starts_with("wait_for_") && call.has(Modifier::Awaited) && call.argument(0).is_none()
        };
        self.asks_in(function).or_else(|| function.all(Kind::Call).find(|&it| waits(it)))
    }

    fn unstored(&self, wait: Node<'p>) -> Seen<'p> {
        let is_a_prompt = matches!(self.code.listed_effect(wait), Some(Effect::Asks | Effect::Prompts));
        seen(Outcome::Fail, wait, if is_a_prompt { "asks only at a prompt" } else { "waits for the answer in memory" })
    }

    /// Where a tool's own question waits, which may be in the helper that it calls.
    pub(super) fn landing_through(&self, question: Node<'p>) -> Option<Seen<'p>> {
        match self.code.link.callees(question).first() {
            Some(&helper) => self
                .stored_in(helper)
                .or_else(|| self.held_in(helper))
                .or_else(|| Some(self.unstored(self.prompt_in(helper)?))),
            None => self.landing(question, Voice::Picked),
        }
    }

    /// The definition of the table that `node` adds a waiting question to.
    fn pending_table(&self, node: Node<'p>) -> Option<Node<'p>> {
        let table = match node.kind() {
            Kind::Index if node.assigned().is_some() => node.object()?,
            Kind::Call if keeps_in_view_state(node) => return Some(node),
            Kind::Call if node.verb() == "set" => node.receiver()?,
            _ => return None,
        };
        let is_awaited = |it: Node| {
            it.all(Kind::Call).any(|it| {
                matches!(it.verb(), "Promise" | "create_future" | "Future" | "Event" | "withResolvers" | "wait")
            })
        };
        let waits = || is_awaited(routine(node)) || node.enclosing(Kind::Class).is_some_and(is_awaited);
        // A later message may answer it, with nothing that waits.
        let keeps_approvals = node.enclosing(Kind::Class).is_some_and(|it| words::SEEKS_CONSENT.starts(it.name()));
        let is_parked = words::SEEKS_CONSENT.within(table.name()) || keeps_approvals;
        let is_of_questions =
            words::PENDING.within(table.name()) || keeps_approvals && words::ends_with(table.name(), "resolvers");
        if !is_of_questions || !(is_parked || waits()) {
            return None;
        }
        let field = node
            .enclosing(Kind::Class)
            .and_then(|class| node.module().mentions(table.name()).find(|&it| class.contains(it)));
        table.variable().filter(|_| table.is(Kind::Name)).and_then(Node::parent).or(field).or(Some(node))
    }
}

/// A future, or a promise that neither a timer nor other work settles.
fn waits_in_memory(call: Node) -> bool {
    let is_only_a_sleep = || {
        call.all(Kind::Call).nth(1).is_some_and(|it| {
            words::SLEEPS.is(it.verb()) && call.all(Kind::Call).skip(1).all(|inner| inner == it || it.contains(inner))
        })
    };
    let is_for_work = || {
        call.all(Kind::Call)
            .any(|it| it.verb() == "then" || words::STARTS_PROCESS.is(it.verb()) || it.verb().starts_with("exec"))
    };
    matches!(call.verb(), "create_future" | "Future" | "withResolvers" | "wait")
        || call.verb() == "Promise" && !is_only_a_sleep() && !is_for_work()
}

/// `new Promise((resolve) => setPendingApproval({ toolName, resolve }))`
fn keeps_in_view_state(call: Node) -> bool {
    words::split(call.verb()).next() == Some("set")
        && (words::PENDING | words::SEEKS_CONSENT).within(call.verb())
        && call.owner().passed_to().is_some_and(|it| it.verb() == "Promise")
        && says(call, words::OF_A_TOOL)
}
