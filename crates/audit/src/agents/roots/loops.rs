//! Loops that never end: those that wake on their own, and those that wait for what other code leaves for them.

use program::{Kind, Node};

use super::{Caller, Roots, Start};
use crate::agents::syntax::{around, chain, guards, names, routine, says};
use crate::facts::Effect;
use crate::link::{Env, Keys};
use crate::model::Confidence;
use crate::sources::name_of;
use crate::words;

impl<'p> Roots<'_, 'p> {
    /// The endless loop that `site` stands in, and who is behind each round of it.
    pub(super) fn loop_around(&self, site: Node<'p>) -> Option<(Node<'p>, Vec<Caller<'p>>)> {
        let calls_in = |body: Node<'p>| {
            body.walk_own().filter(|it| it.is(Kind::Call) && !around(*it).any(|up| up.is(Kind::Catch)))
        };
        // A loop that takes from a queue serves whatever fills it, however it ends.
        for body in around(site).filter(|it| it.is(Kind::While) || it.collection().is_some_and(|it| it.is(Kind::Call)))
        {
            let takes = calls_in(body).filter(|&call| call.precedes(site) || call != site && site.contains(call));
            let is_worker = body.test().is_none_or(|test| test.is(Kind::True)) || is_endless(body, site);
            let puts = takes.filter(|_| is_worker).flat_map(|call| self.puts_taken_by(call));
            let senders: Vec<_> = puts.map(|at| Caller::Site { at, relay: Some(body), certain: true }).collect();
            if !senders.is_empty() {
                return Some((body, senders));
            }
        }
        if let Some(body) = around(site).find(|it| it.collection().is_some_and(|it| self.is_a_feed(it))) {
            return Some((
                body,
                Start::new(body, "takes each thing that another service sends", Confidence::Medium).unprompted(),
            ));
        }
        let Some(body) = around(site).find(|&it| it.is(Kind::While) && (is_endless(it, site) || is_paced(it))) else {
            return self.wake_up(site);
        };
        let calls: Vec<_> = calls_in(body).collect();
        let is_attended = calls.iter().any(|&call| self.reads_the_terminal(call, 1))
            || words::DRAWS.within(name_of(self.code.link.path(site)))
            || self.is_chat_code(site)
            || self.code.is_in_browser(site);
        if is_attended {
            return Some((body, vec![Caller::User(body)]));
        }
        let polls = calls.iter().any(|call| words::POLLS.starts(call.verb()));
        let sleeps = calls.iter().any(|&call| self.is_sleep(call));
        let fetched = site.arguments().flat_map(|it| self.code.origins(it)).filter(|&it| body.contains(it));
        let is_of_a_chat = |call: Node<'p>| {
            words::CHAT_POLLS.is(call.verb())
                || self.code.link.callees(call).iter().any(|&it| says(it, words::CHAT_POLLS))
        };
        let is_conversation = fetched.flat_map(|it| it.all(Kind::Call)).any(is_of_a_chat);
        let supervises = site.verb() == "start" && site.receiver().is_some() && site.argument(0).is_none();
        let start = || Start::new(body, "runs in a loop that never ends", Confidence::Medium).unprompted();
        ((polls || sleeps) && !is_conversation && !supervises).then(|| (body, start()))
    }

    /// A library's endless stream of records or events.
    fn is_a_feed(&self, collection: Node<'p>) -> bool {
        let made = self.code.definition(collection);
        let is_named_so = chain(collection).chain(chain(made)).any(|it| words::FEEDS.is(it));
        is_named_so
            && !self.is_chat_code(collection)
            && self.code.externals(collection).iter().any(|it| !it.is_undefined())
    }

    /// A loop that runs an agent again and again, until its work is done or for so many rounds.
    pub(super) fn prompts_again(&self, site: Node<'p>) -> Option<Start<'p>> {
        let counts_rounds = |body: &Node<'p>| {
            let head =
                body.test().filter(|_| body.is(Kind::While)).or(body.collection().filter(|it| it.verb() == "range"));
            head.is_some_and(|it| names(it, words::ROUNDS) && !names(it, words::TRIES_AGAIN)) && !runs_tools(*body)
        };
        let body = around(site).find(counts_rounds)?;
        let is_attended = body.all(Kind::Call).any(|call| self.reads_the_terminal(call, 0));
        let start = Start::new(body, "prompts the agent again and again", Confidence::Medium);
        (!is_attended).then_some(Start { only: Some(site), ..start })
    }

    pub(super) fn reads_the_terminal(&self, call: Node<'p>, helpers: u8) -> bool {
        let is_own = words::MAY_ASK.within(call.verb())
            && matches!(self.code.listed_effect(call), Some(Effect::Prompts | Effect::Asks));
        let is_threaded = words::CALLS_ITS_ARGUMENT.is(call.verb()) && call.arguments().any(|it| it.name() == "input");
        let in_a_helper = || {
            helpers > 0
                && self
                    .code
                    .link
                    .callees(call)
                    .iter()
                    .flat_map(|it| it.all(Kind::Call).take(20))
                    .any(|it| self.reads_the_terminal(it, 0))
        };
        is_own
            || is_threaded
            || chain(call).any(|it| it == "stdin")
            || !crate::agents::syntax::is_statement(call) && call.argument(1).is_none() && in_a_helper()
    }

    fn is_sleep(&self, call: Node<'p>) -> bool {
        let is_one = |call: Node<'p>| {
            let waits_with_limit =
                || call.all(Kind::Property).any(|it| it.name() == "timeout") && says(call, words::KEEPS_RUNNING);
            words::SLEEPS.is(call.verb()) && call.argument(0).is_some()
                || call.verb() == "Promise" && names(call, words::SLEEPS)
                || call.verb().starts_with("wait")
                    && (waits_with_limit() || chain(call).any(|it| words::KEEPS_RUNNING.within(it)))
        };
        let only_sleeps = |helper: &Node<'p>| helper.all(Kind::Call).count() < 12 && helper.all(Kind::Call).any(is_one);
        is_one(call)
            || crate::agents::syntax::is_statement(call) && self.code.link.callees(call).iter().any(only_sleeps)
    }

    /// A task that sleeps until something is due.
    fn wake_up(&self, site: Node<'p>) -> Option<(Node<'p>, Vec<Caller<'p>>)> {
        let body = site.owner().body()?;
        let blocks =
            body.children_of(Kind::Try).chain(body.children_of(Kind::If)).filter_map(|it| it.body().or(it.then()));
        let is_computed =
            |sleep: Node| sleep.argument(0).is_some_and(|it| !it.is(Kind::Number) && !names(it, words::RETRIES));
        let mut statements = blocks.chain([body]).flat_map(Node::children);
        let sleep = statements.find(|&it| words::SLEEPS.is(it.verb()) && it.precedes(site) && is_computed(it))?;
        let is_timer = self.code.link.path(site).rsplit('/').take(2).any(|name| words::TIMED.within(name));
        is_timer.then(|| (sleep, Start::new(sleep, "wakes on a timer", Confidence::Medium).unprompted()))
    }

    /// The calls that fill the queue that `call` takes from, itself or through a method.
    fn puts_taken_by(&self, call: Node<'p>) -> Vec<Node<'p>> {
        let link = &self.code.link;
        let callees =
            if call.arguments().all(|it| it.is(Kind::Keywords)) { link.callees(call) } else { Default::default() };
        let inner = callees.iter().filter(|it| it.all(Kind::Call).count() < 12).flat_map(|it| it.all(Kind::Call));
        let takes = inner
            .chain([call])
            .filter(|it| words::TAKES_FROM_QUEUE.is(it.verb()) && it.arguments().all(|it| it.is(Kind::Keywords)));
        let mut calls = Vec::new();
        for queue in takes.filter_map(Node::receiver).filter(|queue| !words::OUTGOING.within(queue.name())) {
            calls.extend(link.holders_of_same(queue).into_iter().filter_map(|it| it.read_by()?.called()));
            let made = self.code.externals(queue).into_iter().filter_map(|it| it.call);
            calls.extend(made.flat_map(|(made, _)| link.uses(made, Keys::INSIDE).to_vec()).map(|it| it.call));
        }
        // Redis knows its lists by their keys.
        let key = call.argument(0).filter(|_| matches!(call.verb(), "brpop" | "blpop" | "brPop" | "blPop"));
        let is_near = |file| self.code.sources.are_near(file, call.file());
        let names = key.map(|it| link.listed_texts(&link.values(it, Env::VALUES))).unwrap_or_default();
        let texts = names.into_iter().flat_map(|name| link.quotations(name, is_near));
        calls.extend(texts.flat_map(|text| link.uses(text, Keys::NONE).to_vec()).map(|it| it.call));
        calls.retain(|put| words::PUTS_ON_QUEUE.is(put.verb()) && !routine(call).contains(*put));
        calls.sort_unstable();
        calls.dedup();
        calls
    }

    /// The writers of the table whose rows `site` works through, unless it waits for them to fall due.
    pub(super) fn writers_of_rows(&self, site: Node<'p>) -> Vec<Node<'p>> {
        let sources = site.arguments().flat_map(|it| self.code.origins(it)).chain(guards(site));
        let mut queries = sources
            .flat_map(|it| it.all(Kind::Call))
            .filter(|it| it.verb().starts_with("find") && !says(*it, words::TIMED));
        let Some(table) = queries.find_map(|it| it.receiver().filter(|it| it.is(Kind::Member))) else {
            return Vec::new();
        };
        let methods =
            self.code.link.mentions(table.name()).to_vec().into_iter().filter_map(|it| it.read_by()?.called());
        methods
            .filter(|&it| it.verb().starts_with("create") && self.code.effect_of(it, Env::TYPES) == Effect::Stores)
            .collect()
    }
}

fn runs_tools(body: Node) -> bool {
    body.walk_own().any(|it| words::CALL_FIELDS.is(it.name()) || matches!(it.name(), "requires_action" | "tool_use"))
}

/// Each round waits for a good while, so nobody is waiting for the loop, however it ends.
fn is_paced(body: Node) -> bool {
    let is_long = |time: Node| match time.kind() {
        Kind::Number => time.name().parse().is_ok_and(|it: u32| (5..100).contains(&it) || it >= 5000),
        _ => names(time, words::TIMED) && !names(time, words::RETRIES),
    };
    let mut statements = body.body().into_iter().flat_map(Node::children);
    let is_retried = body.test().is_some_and(|it| names(it, words::RETRIES));
    !is_retried
        && !runs_tools(body)
        && statements.any(|it| words::SLEEPS.is(it.verb()) && it.argument(0).is_some_and(is_long))
}

/// Its test is constant or a stop flag, and nothing in it leaves once the work at `site` is done.
fn is_endless(body: Node, site: Node) -> bool {
    let Some(test) = body.test() else { return false };
    let leaves_when_done = body.walk_own().any(|exit| {
        let is_own = match exit.kind() {
            Kind::Return => true,
            Kind::Break => {
                exit.ancestors().find(|it| matches!(it.kind(), Kind::While | Kind::Each | Kind::Switch)) == Some(body)
            }
            _ => false,
        };
        let is_stopping = |it: Node| {
            it.is(Kind::Catch)
                || it.test().is_some_and(|test| says(test, words::KEEPS_RUNNING) || names(test, words::RUNS_ONCE))
        };
        let is_in_a_wait = || exit.precedes(site) && !runs_tools(body);
        is_own && !exit.ancestors().take_while(|&it| it != body).any(is_stopping) && !is_in_a_wait()
    });
    let is_flag = names(test, words::KEEPS_RUNNING) && !names(test, words::RETRIES);
    let is_a_service = is_flag && test.walk().any(|it| it.is(Kind::This)) && !runs_tools(body);
    (is_flag || matches!(test.kind(), Kind::True | Kind::Number)) && (!leaves_when_done || is_a_service)
}
