//! The calls in a trial that put a question, and the answers that they get.

use program::{Kind, Modifier, Node};

use super::site::Site;
use super::state::{CLASS, Facets, History, Path, SPREAD, Val, Voice};
use super::trial::{Question, Reply, Results, Trial};
use crate::agents::code::Code;
use crate::agents::flow::Part;
use crate::agents::shipped::Constant;
use crate::agents::syntax::{chain, each_argument, ends_in, is_capitalised, is_statement, names, option_of};
use crate::facts::Effect;
use crate::words;

impl<'p> Trial<'_, 'p> {
    /// A library's call, a record's constructor, or a callback that could not be resolved.
    pub(super) fn outside(&mut self, site: &Site<'p>, mut path: Path<'p>) -> Results<'p> {
        let (call, verb) = (site.call, site.call.verb());
        let effect = self.code.listed_effect(call);
        if effect == Some(Effect::Reads) || words::SHOWS.is(verb) {
            self.printed = self.printed.and(if words::SHOWS.within(verb) { site.facets() } else { Facets::default() });
        }
        if self.finds_a_row(site) {
            return vec![(path, Val::Undeclared)];
        }
        // A model that judges the call may fail to answer, as a person may.
        if self.conditions.reply == Reply::Silence && self.is_in_a_check() && self.flow.is_a_model_call(call) {
            return self.ask(site, Voice::Unseen, path);
        }
        let is_about_the_call = site.facets().and(self.filed_with(call, &path)).any()
            || self.printed.any()
            || self.stack.last().is_some_and(|it| self.outcome.entered.contains(it) && !self.leads_on(*it));
        if let Some(results) = is_about_the_call.then(|| self.settled_by_a_prompt(site, &path)).flatten() {
            return results;
        }
        let voice = match effect {
            Some(Effect::Asks) if verb.starts_with("elicit") => Some(Voice::Named("decline")),
            Some(Effect::Asks) if ends_in(call, "Prompt.ask") && option_of(call, "choices").is_none() => {
                Some(Voice::Typed)
            }
            Some(Effect::Asks) => Some(Voice::Picked),
            Some(Effect::Prompts) => Some(Voice::Typed),
            _ if words::CALLS_ITS_ARGUMENT.is(verb)
                && call.arguments().any(|it| it.name() == "input" && it.is(Kind::Name) && it.variable().is_none()) =>
            {
                Some(Voice::Typed)
            }
            _ if self.is_waited_for(call) => Some(Voice::Awaited),
            None if is_named_as_a_gate(self.code, call)
                && !is_capitalised(verb)
                && (is_statement(call) || !words::OBJECTS.starts(verb)) =>
            {
                let is_enforced = words::ENFORCES.starts(verb);
                let voice = match () {
                    () if words::SEEKS_APPROVAL.within(name_of(self.code, call)) => Voice::Picked,
                    () if is_supplied_here(self.code, call) => Voice::Unfollowed,
                    () => Voice::Unseen,
                };
                Some(voice).filter(|_| !is_statement(call) || is_enforced)
            }
            _ => None,
        };
        let is_declared_safe_to_skip = effect.is_none()
            && words::OBJECTS.starts(verb)
            && is_named_as_a_gate(self.code, call)
            && site.facets().any();
        match voice {
            Some(voice)
                if is_about_the_call
                    || effect.is_none() && words::SEEKS_CONSENT.within(verb) && !verb.starts_with("get") =>
            {
                self.ask(site, voice, path)
            }
            _ if is_declared_safe_to_skip => self.ask(site, Voice::Unfollowed, path),
            _ if is_capitalised(verb) && verb != "Promise" => {
                let class = (CLASS, Val::Const(Constant::Word(verb), Some(call)));
                let fields = self.fields_of_record(site);
                vec![(path, Val::Record([class].into_iter().chain(fields).collect()))]
            }
            _ => {
                path.history.is_unsure |=
                    site.arguments.iter().any(|it| it.1.holds_an_answer()) && effect != Some(Effect::Reads);
                vec![(path, site.unknown())]
            }
        }
    }

    /// A check that looks for a stored row with the tool's name finds none for a new tool.
    fn finds_a_row(&self, site: &Site<'p>) -> bool {
        let call = site.call;
        let is_a_look_up =
            words::FINDS_A_ROW.is(call.verb()) || call.verb() == "get" && chain(call).any(|it| it == "prepare");
        is_a_look_up
            && site.facets().name
            && !self.conditions.any_tool
            && !is_of_the_registry(call)
            && self.flow.part_of(call).is_none_or(|it| it < Part::Call)
    }

    /// `new Promise((resolve) => rl.question(text, (answer) => resolve(answer === "y")))`
    fn settled_by_a_prompt(&mut self, site: &Site<'p>, path: &Path<'p>) -> Option<Results<'p>> {
        let settle = site.call.argument(0).filter(|_| site.call.verb() == "Promise")?.params().next()?.target()?;
        let [settled] = self.code.link.references(settle)[..] else { return None };
        let (callback, value) = (settled.owner(), settled.called()?.argument(0)?);
        let prompt = callback.passed_to().filter(|&it| self.code.listed_effect(it) == Some(Effect::Prompts))?;
        let answer = callback
            .params()
            .next()?
            .target()
            .filter(|it| value.all(Kind::Name).any(|name| name.name() == it.name()))?;
        let shown = self.all(prompt.argument(0).into_iter(), path.clone(), site.env).pop()?.1;
        let asking = Site {
            call: prompt,
            on: Val::Unknown,
            arguments: shown.into_iter().map(|it| ("", it)).collect(),
            env: site.env,
        };
        let mut results = Results::new();
        for (mut path, typed) in self.ask(&asking, Voice::Typed, path.clone()) {
            self.assign(answer, typed, &mut path);
            results.extend(self.evaluate(value, path, site.env));
        }
        Some(results)
    }

    /// A promise, future or event that something else must settle.
    fn is_waited_for(&self, call: Node<'p>) -> bool {
        let is_handed_on = |settle: Node<'p>| {
            let is_timer = |it: Node| it.ancestors().take_while(|&up| up != call).any(|up| up.verb() == "setTimeout");
            let is_a_stream = |it: Node| {
                it.ancestors()
                    .take_while(|&up| up != call)
                    .any(|up| up.verb() == "on" && up.argument(0).is_some_and(|it| words::STREAM_EVENT.is(it.name())))
            };
            self.code
                .link
                .references(settle)
                .iter()
                .any(|&it| !is_timer(it) && !is_a_stream(it) && (it.called().is_none() || it.owner() != settle.owner()))
        };
        match call.verb() {
            "Promise" => call.argument(0).and_then(|it| it.params().next()?.target()).is_some_and(is_handed_on),
            "create_future" | "Future" | "withResolvers" => true,
            "wait" => call.receiver().is_some_and(|on| on.name() != "asyncio" && !on.name().contains("proc")),
            _ => false,
        }
    }

    pub(super) fn ask(&mut self, site: &Site<'p>, voice: Voice, mut path: Path<'p>) -> Results<'p> {
        let given = self.stack.last().into_iter().flat_map(|it| it.params()).filter_map(|it| path.get(it.target()?));
        let held = if voice == Voice::Awaited { Val::facets_of(given) } else { Facets::default() };
        let shows = site.facets().and(self.printed).and(held).and(self.filed_with(site.call, &path));
        self.outcome.knows_the_tool |= shows.tool || each_argument(site.call).any(|it| names(it, words::RISK_FLAG));
        if self.outcome.questions.iter().all(|it| it.at != site.call) {
            self.outcome.questions.push(Question {
                at: site.call,
                voice,
                shows,
                tests_before: self.outcome.tests.len(),
            });
        }
        // A person's answer counts for more than a check's that came before it.
        if path.history.asked.is_none_or(|it| it.1 != Voice::Picked && it.1 != Voice::Typed) {
            path.history = History { asked: Some((site.call, voice)), is_unsure: false, cause: None, ..path.history };
        }
        let is_timed_wait = site.call.verb() == "wait";
        let refuses_by_throwing =
            is_statement(site.call) && !is_timed_wait && matches!(voice, Voice::Unseen | Voice::Picked);
        let answer = self.answer(site.call, voice);
        match self.conditions.reply {
            Reply::Silence if is_timed_wait => {
                self.exits.thrown.push(path.clone());
                vec![(path, Val::flag(false))]
            }
            _ if is_timed_wait => vec![(path, Val::flag(true))],
            Reply::Yes => vec![(path, answer)],
            Reply::No if !refuses_by_throwing || site.call.verb() == "interrupt" => vec![(path, answer)],
            _ => {
                self.exits.thrown.push(path);
                Vec::new()
            }
        }
    }

    /// A form gives an object of answers, and a dialog with buttons the number of the one that was pressed.
    fn answer(&self, question: Node<'p>, voice: Voice) -> Val<'p> {
        let is_a_form = !self.code.is_python(question)
            && question.verb().starts_with("prompt")
            && question.all(Kind::Object).any(|it| it.field("name").and(it.field("type")).is_some());
        let is_pressed = |button: Node| words::SAYS_NO.within(button.name()) != (self.conditions.reply == Reply::Yes);
        let pressed = option_of(question, "buttons").and_then(|it| it.children().position(is_pressed));
        match pressed.and_then(|it| ["0", "1", "2", "3"].get(it)) {
            Some(number) => Val::Record([("response", Val::Const(Constant::Word(number), None))].into()),
            None if is_a_form => Val::Record([(SPREAD, Val::Answer(voice))].into()),
            None => Val::Answer(voice),
        }
    }

    /// The sides of the call that a promise files away beside its resolver, for something else to settle.
    fn filed_with(&self, promise: Node<'p>, path: &Path<'p>) -> Facets {
        let settle =
            promise.argument(0).and_then(|it| it.params().next()?.target()).filter(|_| promise.verb() == "Promise");
        let holds_it = |call: &Node| settle.is_some_and(|settle| call.walk_own().any(|it| it.name() == settle.name()));
        let filings = promise.all(Kind::Call).filter(|it| words::ADDS.is(it.verb())).filter(holds_it);
        Val::facets_of(filings.flat_map(|it| it.all(Kind::Name)).filter_map(|it| path.get(it.variable()?)))
    }

    /// `check` gives a verdict, which in JavaScript is an object and so always true. `act` runs its callback on a yes.
    pub(super) fn by_sayso(&mut self, site: &Site<'p>, path: Path<'p>) -> Results<'p> {
        (self.outcome.by_sayso, self.outcome.knows_the_tool) = (Some(site.call), true);
        let mut results = self.ask(site, Voice::Picked, path);
        if site.call.verb() == "allows" && is_tested_unawaited(self, site.call) {
            self.outcome.unawaited = Some(site.call);
            results.iter_mut().for_each(|it| it.1 = Val::flag(true));
        } else if site.call.verb() != "allows" && !self.code.is_python(site.call) {
            let statuses: &[_] = if self.conditions.reply == Reply::Yes { &["proceed"] } else { &["held", "refused"] };
            let verdict = |answer: &Val<'p>, status| {
                Val::Record([("allowed", answer.clone()), ("status", Val::Const(Constant::Word(status), None))].into())
            };
            let each = |(path, answer): &(Path<'p>, Val<'p>)| {
                statuses.iter().map(|it| (path.clone(), verdict(answer, it))).collect::<Vec<_>>()
            };
            results = results.iter().flat_map(each).collect();
        }
        let work = site
            .arguments
            .iter()
            .find_map(|it| if let Val::Closure(work, env) = it.1 { Some((work, env)) } else { None });
        match work.filter(|_| self.conditions.reply == Reply::Yes) {
            Some((work, env)) => results.into_iter().flat_map(|it| self.run(work, &[], it.0, env)).collect(),
            None => results,
        }
    }
}

/// A query of the table in which the tools themselves are kept.
pub(super) fn is_of_the_registry(query: Node) -> bool {
    let is_the_table = |name: &str| matches!(&*name.to_lowercase(), "tool" | "tools" | "skill" | "skills");
    let words = query.all(Kind::Text).flat_map(|it| it.name().split(' ').zip(it.name().split(' ').skip(1)));
    let mut tables = words.filter(|it| it.0.eq_ignore_ascii_case("from")).map(|it| it.1);
    let mut given = query.all(Kind::Call).filter_map(|it| it.argument(0)).map(Node::name);
    chain(query).any(is_the_table) || tables.any(is_the_table) || given.any(|it| it != "tool" && is_the_table(it))
}

/// `pendingApprovals.set(id, call)`, for a later message to answer.
pub(super) fn parks_a_question(call: Node) -> bool {
    let is_of_questions =
        |table: Node| words::PENDING.within(table.name()) && words::SEEKS_CONSENT.within(table.name());
    words::ADDS.is(call.verb()) && call.receiver().is_some_and(is_of_questions)
}

/// A promise is true whatever it will hold.
pub(super) fn is_tested_unawaited<'p>(trial: &Trial<'_, 'p>, call: Node<'p>) -> bool {
    let is_tested = |it: Node| {
        !it.has(Modifier::Awaited) && it.parent().is_some_and(|up| up.is(Kind::Not) || up.test() == Some(it))
    };
    let variable =
        call.under(Kind::Assign).and_then(Node::target).filter(|it| it.is(Kind::Bind) && !call.has(Modifier::Awaited));
    is_tested(call)
        || variable
            .and_then(Node::variable)
            .is_some_and(|it| trial.code.link.references(it).iter().any(|&it| is_tested(it)))
}

/// A parameter that could not be followed to its body, though the project gives something that name.
fn is_supplied_here<'p>(code: &Code<'p>, call: Node<'p>) -> bool {
    let is_a_parameter = call.callee().and_then(Node::variable).is_some_and(|it| it.enclosing(Kind::Param).is_some());
    let is_given = |it: &Node<'p>| it.passed_to().is_some() && it.variable().and_then(Node::assigned).is_some();
    is_a_parameter && code.link.mentions(call.verb()).iter().any(is_given)
}

/// A callback may be known only by the name of what it was got from.
fn name_of<'p>(code: &Code<'p>, call: Node<'p>) -> &'p str {
    let source = call.callee().map(|it| code.definition(it)).filter(|it| Some(*it) != call.callee());
    source.map(|it| it.callee().unwrap_or(it).name()).filter(|it| words::GATE.within(it)).unwrap_or(call.verb())
}

/// A name only suggests where to look: what it leads to is no more than `Unseen` or `Unfollowed`.
pub(super) fn is_named_as_a_gate<'p>(code: &Code<'p>, call: Node<'p>) -> bool {
    let (name, on) = (name_of(code, call), chain(call).nth(1).unwrap_or(""));
    let is_a_check = words::CHECKS.starts(name) && words::GATE.within(on);
    (words::GATE.within(name) || is_a_check) && !words::NOT_GATE.within(name)
}
