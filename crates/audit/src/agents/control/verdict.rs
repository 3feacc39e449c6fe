//! From the outcomes of trials to a verdict on the gate.

use program::{Kind, Modifier, Node};

use super::questions::is_named_as_a_gate;
use super::state::{History, Voice};
use super::trial::{Conditions, Outcome as Tried, Question, Reply, Trial};
use super::{Control, Judged, Seen};
use crate::agents::effects::Toolbox;
use crate::agents::flow::{Part, Route};
use crate::agents::shipped::Shipped;
use crate::agents::syntax::{around, guards, names, routine, says, spelled};
use crate::link::Env;
use crate::model::{Aspect, Fault, Gate, Outcome, Stakes};
use crate::tool_names::stakes_by_name;
use crate::words;

pub(super) type Attempt<'a, 'p> = &'a dyn Fn(Conditions) -> Tried<'p>;

impl<'p> Control<'_, 'p> {
    /// Judges the way from where a reply is read, down a route, to a dispatch.
    pub(in crate::agents) fn dispatch(
        &self,
        site: Node<'p>,
        route: &Route<'p>,
        toolbox: &Toolbox<'p>,
        env: Env,
    ) -> Judged<'p> {
        let top = route.first().map_or(site, |it| it.0);
        let attempt = |conditions| {
            let mut trial = Trial::new(self.code, self.flow, conditions, Some(site), route);
            let ended = trial.start(routine(top), &[], env);
            trial.outcome.stopped.extend(ended.into_iter().map(|it| it.0.history));
            trial.outcome
        };
        let mut judged = self.verdict(&attempt, toolbox);
        if matches!(judged.gate, Gate::Absent)
            && let Some(question) = toolbox.tools.iter().flat_map(|it| &it.bodies).find_map(|&it| self.question_in(it))
        {
            judged = self
                .around_every_tool(toolbox)
                .filter(|it| it.strength() > 3)
                .unwrap_or_else(|| self.asked_by_tools(question, toolbox));
        }
        match judged.gate {
            Gate::Absent if !site.is(Kind::Call) => self.checked_by_tools(toolbox).unwrap_or(judged),
            _ => judged,
        }
    }

    pub(super) fn verdict(&self, attempt: Attempt<'_, 'p>, toolbox: &Toolbox<'p>) -> Judged<'p> {
        let under = |conditions| real_questions(attempt(conditions));
        let (mut shipped, any) =
            (Conditions::default(), Conditions { any_tool: true, any_settings: true, ..Conditions::default() });
        let mut no = under(shipped);
        // If no tool at all would run, a value was taken for a setting that is not one, and stops nothing.
        let is_any_run =
            |conditions| !attempt(Conditions { any_tool: true, reply: Reply::Yes, ..conditions }).ran.is_empty();
        if no.ran.is_empty() && no.lost.is_none() && !no.always_holds && !is_any_run(shipped) {
            shipped.any_settings = true;
            no = under(shipped);
            no.is_astray = no.ran.is_empty() && no.questions.is_empty() && !is_any_run(shipped);
        }
        // A check whose body is not there may say no with either answer.
        let is_unseen = |it: &History| it.asked.is_some_and(|it| matches!(it.1, Voice::Unseen | Voice::Unfollowed));
        if no.ran.iter().any(is_unseen) {
            no = Some(under(Conditions { reply: Reply::Yes, ..shipped }))
                .filter(|yes| !yes.ran.iter().any(is_unseen))
                .unwrap_or(no);
        }
        // A question that only some arguments raise is a denylist.
        let runs_unasked = |tried: &Tried| {
            tried.ran.iter().any(|it| it.asked.is_none() && it.nobody.is_none() && it.believed.is_none())
        };
        if !no.questions.is_empty() && runs_unasked(&no) {
            no = Some(under(Conditions { plain_arguments: true, ..shipped }))
                .filter(|it| it.questions.is_empty() && runs_unasked(it))
                .unwrap_or(no);
        }
        let is_asked = no.stopped.iter().chain(&no.ran).any(|it| it.asked.is_some());
        let loose = if is_asked { None } else { Some(under(any)) };
        let mut seen = Vec::new();
        let gate = self.gate(&no, loose.as_ref(), toolbox, &mut seen);
        let asking = loose.as_ref().filter(|_| no.questions.is_empty()).unwrap_or(&no);
        if let Some(call) = no.by_sayso.filter(|_| matches!(gate, Gate::Sound(_))) {
            return Judged { gate, seen: Seen::by_sayso(call), by_sayso: Some(call), tried: no.entered, met: no.met };
        }
        if !matches!(gate, Gate::Absent) {
            seen.extend(asking.questions.iter().flat_map(|it| self.of_question(it, &gate, &asking.entered)));
            seen.extend(self.on_silence(
                &no,
                &|| under(Conditions { reply: Reply::Silence, ..if is_asked { shipped } else { any } }),
                asking,
            ));
            seen.extend(self.escapes(&gate, asking, toolbox));
            seen.extend(self.minting(&gate, &no, asking, toolbox));
        }
        Judged {
            gate,
            seen,
            by_sayso: None,
            met: loose.map(|it| it.met).into_iter().flatten().chain(no.met).collect(),
            tried: no.entered,
        }
    }

    /// `loose` is there if the new tool led to no question.
    fn gate(&self, no: &Tried<'p>, loose: Option<&Tried<'p>>, toolbox: &Toolbox<'p>, seen: &mut Vec<Seen<'p>>) -> Gate {
        let hop = |at, note: &str| self.code.hop(at, note);
        if let Some(loose) = loose {
            return self.unasked(no, loose, toolbox);
        }
        let histories = || no.stopped.iter().chain(&no.ran);
        let Some((question, voice)) = histories().filter_map(|it| it.asked).min_by_key(|it| it.1 == Voice::Unfollowed)
        else {
            return Gate::Absent;
        };
        let ignored = no
            .ran
            .iter()
            .find(|it| it.asked.is_some_and(|it| !matches!(it.1, Voice::Unfollowed | Voice::Unseen)) && !it.is_unsure);
        if let Some(at) = no.unawaited.or(ignored.and_then(|it| it.cause.or(Some(it.asked?.0)))) {
            let note = if no.unawaited.is_some() {
                "tests the answer before it has come"
            } else {
                "lets the tool run though the answer is not a yes"
            };
            seen.push(Seen::new(Aspect::Treatment, Outcome::Fail, at, note));
            return Gate::Elsewhere;
        }
        let unasked: Vec<_> = no.ran.iter().filter(|it| it.asked.is_none() && it.nobody.is_none()).collect();
        let is_refused = no.stopped.iter().any(|it| it.asked.is_some());
        match unasked.first() {
            _ if !is_refused && no.ran.iter().all(|it| !it.is_unsure) => Gate::Absent,
            Some(_) if let Some(claim) = unasked.iter().map(|it| it.believed).collect::<Option<Vec<_>>>() => {
                Gate::Faulty(Fault::TrustsHints, hop(claim[0], &format!("believes `{}`", claim[0].name())))
            }
            Some(_) => Gate::Unknown(hop(question, "is skipped under a condition that could not be worked out")),
            None if voice == Voice::Unfollowed => {
                Gate::Unknown(hop(question, "may be a gate, but could not be followed"))
            }
            None if no.ran.iter().any(|it| it.asked.is_some()) => {
                Gate::Unknown(hop(question, "asks, but a no could not be shown to stop the tool"))
            }
            None if !no.knows_the_tool => {
                Gate::Faulty(Fault::Blind, hop(question, "is told only a name and arguments"))
            }
            None => Gate::Sound(hop(question, &format!("asks with `{}`, and a no stops the tool", spelled(question)))),
        }
    }

    fn unasked(&self, no: &Tried<'p>, loose: &Tried<'p>, toolbox: &Toolbox<'p>) -> Gate {
        let hop = |at, note: &str| self.code.hop(at, note);
        let question = loose.questions.first().map(|it| it.at);
        if let Some(lost) = no.lost {
            return Gate::Unknown(hop(lost, "gives a verdict that could not be read"));
        }
        let tests = no.stopped.iter().filter_map(|it| it.judged).filter(|_| no.ran.is_empty() && !no.is_astray);
        let last = tests.rev().max_by_key(|test| no.tests.iter().position(|it| it == test));
        match last {
            Some(test) if !self.only_finds_the_tool(test, no, loose, toolbox) => {
                return Gate::Sound(hop(test, "stops a tool that nobody has listed"));
            }
            Some(_) if question.is_none() => return Gate::Absent,
            _ => {}
        }
        let denied = loose.stopped.iter().find_map(|it| it.judged);
        match question.or(denied) {
            Some(at) => Gate::Faulty(
                Fault::FailsOpen,
                hop(at, "is not reached by a tool that it does not know, as the settings ship"),
            ),
            None => Gate::Absent,
        }
    }

    /// Whether a test that stops a new tool is one that registering the tool would pass: a list or a `switch` that
    /// names every tool, those that act too, with no question behind it.
    fn only_finds_the_tool(&self, test: Node<'p>, no: &Tried<'p>, loose: &Tried<'p>, toolbox: &Toolbox<'p>) -> bool {
        let position = loose.tests.iter().position(|&it| it == test);
        if loose.questions.iter().any(|it| position.is_none_or(|position| position < it.tests_before)) {
            return false;
        }
        let acts = |name: &str| {
            let stakes = toolbox.tools.iter().find(|it| it.name == name).map(|it| it.deed.stakes);
            stakes.or(stakes_by_name(name)).is_none_or(|it| it > Stakes::Reversible)
        };
        let listed = no.lists.iter().filter_map(|&it| Shipped::new(self.code).members(it, Env::VALUES)).flatten();
        let cases = test.under(Kind::Case).and_then(Node::parent).into_iter().flat_map(|it| it.children_of(Kind::Case));
        let compared = test.sides().filter(|_| test.is(Kind::Equals)).map(|it| it.1);
        let compared = compared.into_iter().chain(cases.flat_map(Node::labels));
        let listed: Vec<_> = listed.chain(compared.flat_map(|it| self.code.link.texts(it, Env::TYPES))).collect();
        let leaves_one_out = toolbox.tools.iter().all(|it| !it.bodies.is_empty() && !it.name.is_empty())
            && toolbox.tools.iter().any(|it| listed.contains(&&*it.name))
            && !no.lists.is_empty()
            && toolbox.tools.iter().any(|it| it.deed.stakes == Stakes::OneWay && !listed.contains(&&*it.name));
        let is_an_allowlist = !no.entered.is_empty() && no.lists.iter().any(|it| words::ALLOWS.within(it.name()));
        let is_roll_call = !leaves_one_out && !is_an_allowlist && listed.into_iter().any(acts) && !no.always_holds;
        // `name.includes("__")` and `name.startsWith("browser_")` only tell one family of tools from another.
        let is_of_a_family = |it: Node| {
            let is_a_prefix = test.verb().eq_ignore_ascii_case("startswith") && !words::READS.within(it.name());
            it.is(Kind::Text) && (is_a_prefix || !it.name().contains(char::is_alphabetic))
        };
        // `if key not in answer`
        let checks_the_shape =
            test.is(Kind::In) && test.sides().is_some_and(|it| self.flow.part_of(it.1) == Some(Part::Data));
        is_roll_call || checks_the_shape || test.is(Kind::Call) && test.argument(0).is_some_and(is_of_a_family)
    }

    /// A sign that calls are checked in an earlier pass, whose result a trial cannot carry to the dispatch: a test on
    /// the way for a yes, or a check beside it that is given the same calls. `explained` are checks that are spoken for.
    pub(in crate::agents) fn earlier_pass(
        &self,
        sites: &[Node<'p>],
        explained: &dyn Fn(Node<'p>) -> bool,
    ) -> Option<Node<'p>> {
        let is_of_the_call = |it: Node<'p>| self.flow.part_of(it).is_some_and(|it| it >= Part::Call);
        let is_for_a_yes = |test: &Node<'p>| {
            let is_a_yes = |it: Node| {
                it.is(Kind::Text)
                    && it.name().len() < 9
                    && words::SAYS_YES.is(it.name())
                    && !matches!(it.name(), "true" | "auto" | "ok" | "continue" | "once")
            };
            let comes_first = routine(*test)
                .walk()
                .any(|it| test.precedes(it) && it.is(Kind::Call) && self.flow.part_of(it) == Some(Part::Reply));
            let is_the_models = test.walk().any(|it| self.flow.part_of(it) == Some(Part::Data));
            !comes_first
                && !is_the_models
                && test.walk().any(|it| {
                    is_a_yes(it) || !it.is(Kind::Text) && it.called().is_none() && words::GIVEN_YES.within(it.name())
                })
        };
        // A branch that only sometimes leaves, and knows nothing of the call, decides nothing about it.
        let is_apart = |test: Node<'p>| {
            test.under(Kind::If).is_some_and(|branch| {
                let is_exit =
                    |it: &Node| matches!(it.kind(), Kind::Return | Kind::Throw | Kind::Continue | Kind::Break);
                sites.iter().all(|&it| !branch.contains(it))
                    && branch.walk_own().filter(is_exit).all(|it| it.enclosing(Kind::If) != Some(branch))
                    && branch.walk().all(|it| self.flow.part_of(it).is_none() && !it.has(Modifier::Awaited))
            })
        };
        let tests = sites.iter().flat_map(|&it| guards(it));
        let tested = tests.filter(|&it| !explained(it)).filter(is_for_a_yes).find(|&it| !is_apart(it));
        let top = sites.first()?;
        let is_a_check = |call: &Node<'p>| {
            is_named_as_a_gate(self.code, *call)
                && call.arguments().flat_map(Node::walk).any(is_of_the_call)
                && !explained(*call)
                && !(top.precedes(*call)
                    && routine(*top) == routine(*call)
                    && sites.len() == 1
                    && top.enclosing(Kind::Each) == call.enclosing(Kind::Each))
        };
        let is_in_a_tool = |call: &Node<'p>| {
            sites.last().is_some_and(|it| it.contains(*call) || !it.is(Kind::Call) && routine(*it).contains(*call))
        };
        tested.or_else(|| {
            top.enclosing(Kind::Class)
                .unwrap_or(top.module().root())
                .all(Kind::Call)
                .filter(|it| !is_in_a_tool(it))
                .find(is_a_check)
        })
    }

    /// What the person is shown, and where the question waits.
    fn of_question(&self, question: &Question<'p>, gate: &Gate, entered: &[Node<'p>]) -> Vec<Seen<'p>> {
        let Question { at, voice, shows, .. } = *question;
        let mut seen = Vec::new();
        if matches!(voice, Voice::Unseen | Voice::Unfollowed) {
            return self.code.link.callees(at).iter().filter_map(|&it| self.stored_in(it)).collect();
        }
        let is_sound = matches!(gate, Gate::Sound(_) | Gate::Faulty(Fault::Blind, _));
        let shows_details = || {
            at.arguments().any(|it| {
                self.code
                    .origins(it)
                    .iter()
                    .any(|&it| names(it, words::ARGUMENTS) && !it.is(Kind::Param) && self.flow.part_of(it).is_none())
            })
        };
        match () {
            () if !self.was_listed(at) && self.covers_a_batch(at) => seen.push(Seen::new(
                Aspect::Treatment,
                Outcome::Fail,
                at,
                "takes one answer for calls that it does not show",
            )),
            () if self.is_asked_once(at) => {
                seen.push(Seen::new(Aspect::Treatment, Outcome::Fail, at, "takes one answer for every later call"))
            }
            () if shows.input || shows_details() => {
                seen.push(Seen::new(Aspect::Payload, Outcome::Pass, at, "is given the call's arguments"))
            }
            () if shows.name
                && at.arguments().next().is_some()
                && is_sound
                && voice != Voice::Awaited
                && entered.len() < 2 =>
            {
                seen.push(Seen::new(
                    Aspect::Payload,
                    Outcome::Fail,
                    at,
                    "is given the tool's name, but not its arguments",
                ));
            }
            () => {}
        }
        seen.extend(is_sound.then(|| Seen::new(Aspect::Treatment, Outcome::Pass, at, "runs a tool only on a yes")));
        seen.extend(self.landing(at, voice));
        seen.extend(self.rubber_stamps_for(at));
        seen
    }

    /// `if (!trusted) trusted = await confirm(…)`, where `trusted` outlives the call.
    fn is_asked_once(&self, question: Node<'p>) -> bool {
        let kept = question.enclosing(Kind::Assign).and_then(Node::target).and_then(Node::variable);
        let Some((kept, each)) = kept.zip(question.enclosing(Kind::Each)) else { return false };
        let mut tested = around(question).filter_map(Node::test).flat_map(|it| it.all(Kind::Name));
        !each.contains(kept) && tested.any(|it| it.variable() == Some(kept))
    }

    /// Whether each call was gone through, and so may have been shown, before the question.
    fn was_listed(&self, question: Node<'p>) -> bool {
        let shows_each = |each: Node<'p>| {
            each.collection().is_some_and(|it| self.flow.part_of(it) == Some(Part::Call))
                && each.all(Kind::Call).any(|it| words::SHOWS.within(it.verb()))
        };
        routine(question).all(Kind::Each).any(|it| it.precedes(question) && shows_each(it))
    }

    /// One question for a list of calls, which is shown their number, or only one of them.
    fn covers_a_batch(&self, question: Node<'p>) -> bool {
        let is_call = |it: Node<'p>| self.flow.part_of(it) == Some(Part::Call);
        let shown: Vec<_> = question
            .arguments()
            .flat_map(|it| self.code.origins(it))
            .flat_map(Node::walk)
            .filter(|&it| is_call(it) && !it.is(Kind::Bind))
            .collect();
        let is_counted = |it: &Node<'p>| {
            it.read_by().is_some_and(|it| it.name() == "length") || it.passed_to().is_some_and(|it| it.verb() == "len")
        };
        let is_last = |it: &Node<'p>| {
            it.read_by().is_some_and(|read| {
                read.name() == "at" || read.key().is_some_and(|key| matches!(key.kind(), Kind::Number | Kind::Other))
            })
        };
        let is_in_a_loop = around(question).any(|it| it.collection().is_some_and(is_call));
        let runs_all = question.verb() == "interrupt" && self.code.sources.holds(question.file(), "ToolNode");
        // The list itself, as the question's own text names it, and then a loop over the whole of it.
        let named: Vec<_> = shown.iter().filter(|it| it.is(Kind::Name) && question.contains(**it)).collect();
        let is_run_whole = |list: &Node<'p>| {
            let references = list.variable().map(|it| self.code.link.references(it)).unwrap_or_default();
            let is_looped = |it: Node| {
                it.under(Kind::Each).is_some() || it.read_by().is_some_and(|it| words::ITERATES.is(it.name()))
            };
            references.iter().any(|&it| question.precedes(it) && is_looped(it))
        };
        let hides_some =
            !named.is_empty() && named.iter().all(|it| (is_counted(it) || is_last(it)) && is_run_whole(it));
        !is_in_a_loop
            && (hides_some
                || !shown.is_empty() && shown.iter().all(is_counted)
                || runs_all && shown.iter().any(is_last))
    }

    /// A question in a tool's own body.
    pub(super) fn question_in(&self, body: Node<'p>) -> Option<Node<'p>> {
        let is_question = |call: &Node<'p>| {
            let is_asking = matches!(
                self.code.listed_effect(*call),
                Some(crate::facts::Effect::Asks | crate::facts::Effect::Prompts)
            );
            (is_asking || words::SEEKS_APPROVAL.within(call.verb()) && words::GATE.within(call.verb()))
                && !crate::agents::syntax::is_statement(*call)
        };
        body.all(Kind::Call).filter(|it| words::MAY_ASK.within(it.verb())).find(is_question)
    }

    /// Each tool must remember to ask, so the next one will not.
    pub(super) fn asked_by_tools(&self, question: Node<'p>, toolbox: &Toolbox<'p>) -> Judged<'p> {
        let gate = Gate::Faulty(
            Fault::FailsOpen,
            self.code.hop(question, "asks for one tool, and each other tool must remember to"),
        );
        let mut seen = self.escapes(
            &gate,
            &Tried {
                questions: vec![Question {
                    at: question,
                    voice: Voice::Picked,
                    shows: Default::default(),
                    tests_before: 0,
                }],
                ..Tried::default()
            },
            toolbox,
        );
        seen.extend(self.skipped_with_no_terminal(question));
        seen.extend(self.landing_through(question));
        Judged { seen, ..Judged::of(gate) }
    }
}

/// Something that is waited for is a question only if a no is seen to stop the call, or its code speaks of approval.
fn real_questions(mut tried: Tried<'_>) -> Tried<'_> {
    let is_real = |question: &Question| {
        let is_of = |it: &&History| it.asked.is_some_and(|it| it.0 == question.at);
        let stops =
            tried.stopped.iter().filter(is_of).any(|it| !it.is_unsure) && !tried.ran.iter().any(|it| is_of(&it));
        question.voice != Voice::Awaited
            || stops && question.shows.any()
            || says(question.at.owner(), words::SEEKS_CONSENT)
    };
    let real: Vec<_> = tried.questions.iter().copied().filter(is_real).collect();
    for history in tried.ran.iter_mut().chain(&mut tried.stopped) {
        match history.asked {
            Some((at, _)) if real.iter().all(|it| it.at != at) => (history.asked, history.is_unsure) = (None, false),
            // What is waited for may be answered in a field, and not in its result.
            Some((_, Voice::Awaited)) => history.is_unsure |= history.cause.is_none(),
            _ => {}
        }
    }
    Tried { questions: real, ..tried }
}
