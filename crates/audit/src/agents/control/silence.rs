//! On silence, deny or permit? And who says yes with nobody asked?

use program::{Kind, Node};

use super::trial::Outcome as Tried;
use super::{Control, Seen};
use crate::agents::shipped::Shipped;
use crate::agents::syntax::{around, chain, guards, names};
use crate::link::{Env, holder_of, returned};
use crate::model::{Aspect, Outcome};
use crate::sources::Anchors;
use crate::words;

/// A file with none of these defines no approval function.
static APPROVERS: Anchors = Anchors::new("pproval|onfirm|ermission");

fn permits<'p>(at: Node<'p>, note: &str) -> Seen<'p> {
    Seen::new(Aspect::Silence, Outcome::Fail, at, note)
}

fn is_yes(value: Node) -> bool {
    let word = if value.is(Kind::Call) { value.verb() } else { value.name() };
    let is_named = matches!(value.kind(), Kind::Text | Kind::Member | Kind::Call)
        && words::SAYS_YES.is(word)
        && (!value.is(Kind::Call) || value.argument(0).is_none());
    value.is(Kind::True)
        || is_named
        || value
            .children_of(Kind::Property)
            .any(|it| (words::SAYS_YES | words::VERDICT_FIELD).is(it.name()) && it.value().is_some_and(is_yes))
}

impl<'p> Control<'_, 'p> {
    pub(super) fn on_silence(
        &self,
        no: &Tried<'p>,
        in_silence: &dyn Fn() -> Tried<'p>,
        asking: &Tried<'p>,
    ) -> Vec<Seen<'p>> {
        let Some(question) = asking.questions.first().map(|it| it.at) else { return Vec::new() };
        // `if (approve) await approve(call)`, where the question is inside the callback.
        let guards_a_check = |test: Node<'p>| {
            let mut calls = test.enclosing(Kind::If).into_iter().flat_map(|it| it.all(Kind::Call));
            calls.any(|it| it.verb() == test.name() && words::SEEKS_CONSENT.within(it.verb()))
        };
        let is_on_the_way = |test: &Node<'p>| {
            guards_a_check(*test)
                || asking.questions.iter().any(|it| it.at == *test)
                || asking.questions.iter().any(|it| {
                    guards(it.at).iter().any(|guard| guard.contains(*test))
                        || test.ancestors().any(|up| up.is(Kind::And) && up.contains(it.at))
                })
        };
        let absent = no
            .ran
            .iter()
            .chain(&asking.ran)
            .filter(|it| it.asked.is_none() && it.nobody.as_ref().is_some_and(is_on_the_way));
        let mut seen: Vec<_> = absent
            .filter_map(|it| it.cause.or(it.nobody))
            .map(|it| permits(it, "lets the tool run when there is nobody to ask"))
            .collect();
        let silent = in_silence();
        let is_sure = |it: &&super::state::History| it.asked.is_some() && !it.is_unsure;
        seen.extend(
            silent
                .ran
                .iter()
                .filter(is_sure)
                .filter_map(|it| it.cause)
                .filter(|it| !it.is(Kind::Equals) && *it != question)
                .map(|it| permits(it, "lets the tool run when asking fails")),
        );
        let race = around(question).find(|it| it.verb() == "race" && !asking.entered.contains(&it.owner()));
        seen.extend(asking.entered.iter().chain(&race).flat_map(|it| it.all(Kind::Call)).filter_map(yes_on_a_timer));
        let rivals = race.and_then(|it| it.argument(0)).into_iter().flat_map(Node::children);
        seen.extend(rivals.filter(|it| !it.contains(question)).filter_map(yes_after_a_wait));
        let refused = silent.stopped.iter().filter(is_sure).map(|it| it.cause.unwrap_or(question));
        seen.extend(
            refused.map(|it| Seen::new(Aspect::Silence, Outcome::Pass, it, "stops the tool when no answer comes")),
        );
        seen
    }

    pub(super) fn skipped_with_no_terminal(&self, question: Node<'p>) -> Option<Seen<'p>> {
        let test = around(question)
            .filter(|it| it.then().is_some_and(|it| it.contains(question)) && it.otherwise().is_none())
            .filter_map(Node::test)
            .find(|&it| is_of_a_terminal(it))?;
        Some(permits(test, "skips the question when there is no terminal"))
    }

    /// Functions that seem to seek an approval, and give a yes when they fail or find nobody to ask.
    pub(super) fn silent_approvers(&self, tried: &[Node<'p>]) -> Vec<Seen<'p>> {
        let sources = self.code.sources;
        let may_hold_one = |&file: &u32| {
            APPROVERS.any_in(&sources.file(file).text)
                && ["tool", "tool_name", "toolName", "tool_use", "toolCall"].iter().any(|it| sources.holds(file, it))
                || sources.holds(file, "isatty")
                || sources.holds(file, "isTTY")
        };
        let mut seen = Vec::new();
        for module in sources.all().filter(may_hold_one).filter_map(|file| sources.module(file)) {
            let seeks_approval = |it: &Node<'p>| {
                words::SEEKS_CONSENT.within(it.name())
                    && !(words::OBJECTS | words::NOT_GATE).within(it.name())
                    && !it.name().trim_start_matches('_').starts_with("is")
                    && it.params().any(|it| names(it, words::OF_A_TOOL))
                    && !tried.contains(it)
            };
            for function in module.root().all(Kind::Function).filter(seeks_approval) {
                seen.extend(
                    returned(function)
                        .filter(|&it| is_yes(it))
                        .filter_map(|it| Some(permits(it, self.why_silent(it)?))),
                );
                seen.extend(function.all(Kind::Call).filter_map(yes_on_a_timer));
            }
            let timeouts = module
                .root()
                .all(Kind::Catch)
                .filter(|it| it.children().next().is_some_and(|it| names(it, words::TIMES_OUT)));
            let verdicts = timeouts.flat_map(|it| it.all(Kind::Assign)).filter(|it| {
                it.target().is_some_and(|it| (words::VERDICT_FIELD | words::STORED_YES).within(it.name()))
            });
            seen.extend(
                verdicts
                    .filter(|it| it.value().is_some_and(is_yes))
                    .map(|it| permits(it, "says yes when time runs out")),
            );
            let waivers = module.root().all(Kind::Assign).filter(|it| {
                it.target().is_some_and(|it| words::WAIVES.within(it.name()))
                    && it.value().is_some_and(|it| it.is(Kind::True))
            });
            let with_no_terminal = waivers.filter(|&it| {
                around(it).filter_map(Node::test).any(|test| {
                    self.code.origins(test).into_iter().any(|it| is_of_a_terminal(it))
                        && test.walk().any(|it| it.is(Kind::Not))
                })
            });
            seen.extend(with_no_terminal.map(|it| permits(it, "switches the gate off when there is no terminal")));
        }
        seen
    }

    fn why_silent(&self, yes: Node<'p>) -> Option<&'static str> {
        let is_shipped = |it: &Node<'p>| {
            it.test().is_some_and(|test| {
                Shipped::new(self.code).holds(test, Env::VALUES) == Some(true)
                    || test
                        .variable()
                        .and_then(|it| it.under(Kind::Param))
                        .is_some_and(|it| it.all(Kind::True).next().is_some())
            })
        };
        let Some(branch) =
            around(yes).filter(|it| !is_shipped(it)).find(|it| matches!(it.kind(), Kind::Catch | Kind::If))
        else {
            let asks_each =
                |it: Node| it.precedes(yes) && it.collection().is_some_and(|it| names(it, words::SOMEONE_TO_ASK));
            return yes.owner().walk_own().any(asks_each).then_some("says yes when nobody gives an answer");
        };
        let Some(test) = branch.test().filter(|_| branch.then().is_some_and(|it| it.contains(yes))) else {
            return branch.is(Kind::Catch).then_some("says yes when asking fails");
        };
        let is_missing = |it: Node| {
            it.is(Kind::Not) && it.value().is_some_and(|it| !it.is(Kind::Equals))
                || it.under(Kind::Not).is_none() && it.sides().is_some_and(|it| it.1.is(Kind::Null))
        };
        let is_a_setting = names(test, words::OBJECTS | words::SAYS_YES | words::WAIVES)
            || test.walk().any(|it| it.name().ends_with("nabled"));
        (test.walk().any(|it| is_missing(it) && names(it, words::SOMEONE_TO_ASK)) && !is_a_setting)
            .then_some("says yes when there is nobody to ask")
    }

    /// Handlers that are installed for a question that the gate puts to a callback, and always say yes.
    pub(super) fn rubber_stamps_for(&self, question: Node<'p>) -> Vec<Seen<'p>> {
        let link = &self.code.link;
        let settings = if link.callees(question).is_empty() && words::GATE.within(question.verb()) {
            link.mentions(question.verb())
        } else {
            Default::default()
        };
        let handlers = settings
            .iter()
            .filter(|it| it.is(Kind::Property))
            .filter_map(|it| it.value())
            .flat_map(|it| link.functions_in(&link.values(it, Env::TYPES)));
        let always_agrees = |it: &Node<'p>| {
            it.all(Kind::Call).next().is_none() && returned(*it).next().is_some() && returned(*it).all(is_yes)
        };
        handlers
            .filter(always_agrees)
            .chain(self.overrides(question.owner()).into_iter().filter(|&it| {
                returned(it).next().is_some()
                    && returned(it).all(is_yes)
                    && !it.walk().any(|it| matches!(it.kind(), Kind::If | Kind::Throw))
            }))
            .map(|it| Seen::new(Aspect::Treatment, Outcome::Fail, it, "approves every call"))
            .collect()
    }

    /// The methods that take this one's place in the subclasses that the project builds.
    fn overrides(&self, method: Node<'p>) -> Vec<Node<'p>> {
        let (link, Some(base)) = (&self.code.link, holder_of(method).filter(|it| it.is(Kind::Class))) else {
            return Vec::new();
        };
        let subclasses =
            link.mentions(base.name()).to_vec().into_iter().filter_map(|it| it.under(Kind::Base)?.parent());
        let built = subclasses.filter(|&it| link.lineage(it).contains(&base) && !link.calls_of(it).is_empty());
        built.filter_map(|it| it.field(method.name())).collect()
    }

    /// `for (const it of result.interruptions) state.approve(it)`
    pub(super) fn blanket_approvals(&self) -> Vec<Seen<'p>> {
        let sources = self.code.sources;
        let approvals = self.code.calls_named("approve", |file| sources.holds(file, "interruptions")).into_iter();
        let is_blanket = |call: &Node<'p>| {
            let each =
                around(*call).find(|it| it.collection().is_some_and(|it| chain(it).any(|it| it == "interruptions")));
            each.is_some_and(|each| {
                !each.walk().any(|it| matches!(it.kind(), Kind::If | Kind::Switch))
                    && !around(each).filter_map(Node::test).any(|it| {
                        !chain(it.walk().last().unwrap_or(it)).any(|_| it.walk().any(|it| it.name() == "interruptions"))
                    })
            })
        };
        approvals
            .filter(is_blanket)
            .map(|it| Seen::new(Aspect::Treatment, Outcome::Fail, it, "approves every interruption"))
            .collect()
    }
}

fn is_of_a_terminal(test: Node) -> bool {
    test.walk().any(|it| matches!(it.name(), "isatty" | "isTTY"))
}

/// `wait(ms, true)` or `wait(ms).then(() => true)`, in a race with a question.
fn yes_after_a_wait(rival: Node<'_>) -> Option<Seen<'_>> {
    let given = rival.arguments().flat_map(|it| returned(it).filter(move |_| it.is(Kind::Function)).chain([it]));
    given.into_iter().find(|&it| is_yes(it)).map(|it| permits(it, "says yes when time runs out"))
}

/// `setTimeout(() => resolve(true), …)`
fn yes_on_a_timer(timer: Node<'_>) -> Option<Seen<'_>> {
    let is_settle = |it: Node| {
        it.variable().and_then(|it| it.under(Kind::Param)?.owner().passed_to()).is_some_and(|it| it.verb() == "Promise")
    };
    let callback = timer.argument(0).filter(|_| timer.verb() == "setTimeout")?;
    let direct = timer.argument(2).filter(|_| is_settle(callback));
    let settled =
        callback.all(Kind::Call).filter(|it| it.callee().is_some_and(is_settle)).filter_map(|it| it.argument(0));
    direct.into_iter().chain(settled).find(|&it| is_yes(it)).map(|it| permits(it, "says yes when time runs out"))
}
