//! How a gate behaves: the two control rules, and the four questions.

use serde::Serialize;

use super::{Rule, fixes};
use crate::finding::{Feature, Finding};
use crate::model::{Aspect, Conduct, Executor, Gate, Model, Outcome};

struct Wording {
    rule: Rule,
    fails: &'static str,
    warns: &'static str,
    passes: &'static str,
}

fn wording(aspect: Aspect) -> Wording {
    match aspect {
        Aspect::Treatment => Wording {
            rule: Rule::IllFittingGate,
            fails: "the gate's treatment does not fit the stakes",
            warns: "the gate's treatment may not fit the stakes",
            passes: "the gate's treatment fits the stakes",
        },
        Aspect::Payload => Wording {
            rule: Rule::ThinPayload,
            fails: "the person is asked to approve a tool without seeing its arguments",
            warns: "the person sees only part of what they approve",
            passes: "the person sees the arguments that they approve",
        },
        Aspect::Silence => Wording {
            rule: Rule::PermitsOnSilence,
            fails: "silence permits: when no answer comes, the tool runs",
            warns: "silence may permit",
            passes: "silence denies",
        },
        Aspect::Mint => Wording {
            rule: Rule::Mintable,
            fails: "something other than the owner can write the yes",
            warns: "the yes is a switch or a record that others can change",
            passes: "only the owner can say yes",
        },
        Aspect::Verbs => Wording {
            rule: Rule::WrongVerbs,
            fails: "a one-way action escapes the gate",
            warns: "the gate may miss a one-way action",
            passes: "every one-way action needs a yes",
        },
        Aspect::Landing => Wording {
            rule: Rule::NotDurable,
            fails: "a pending question is lost when the process ends",
            warns: "a pending question is stored, but not what happens if nobody answers",
            passes: "a pending question outlives the process",
        },
    }
}

/// `gates` holds the gate finding of each executor.
pub(super) fn check(model: &Model, gates: &[Option<Finding>]) -> Vec<Finding> {
    model.conduct.iter().filter(|seen| !is_outranked(seen, model, gates)).map(|seen| finding(seen, model)).collect()
}

/// One gate gets one finding: absent, else ill-fitting, else unreadable.
fn is_outranked(seen: &Conduct, model: &Model, gates: &[Option<Finding>]) -> bool {
    let gate = seen.executor.and_then(|number| gates[number].as_ref());
    let absent = gate.is_some_and(|gate| gate.result == Outcome::Fail);
    let ill_fitting = |other: &Conduct| {
        // A handler that is installed in another file serves another path.
        let is_beside =
            seen.executor.is_some() && other.executor == seen.executor && other.at.place.file == seen.at.place.file;
        let same_gate = is_beside || other.at.place == seen.at.place;
        same_gate && other.aspect == Aspect::Treatment && other.outcome == Outcome::Fail
    };
    match seen.aspect {
        Aspect::Treatment => absent,
        Aspect::Payload => absent || model.conduct.iter().any(ill_fitting),
        // Where nobody is there to ask, a list that names a one-way tool is the standing yes for it.
        Aspect::Verbs => {
            let is_bounded = |it: &Executor| !it.attended && matches!(it.gate, Gate::Sound(_));
            seen.outcome == Outcome::Fail && seen.executor.is_some_and(|number| is_bounded(&model.executors[number]))
        }
        _ => false,
    }
}

fn finding(seen: &Conduct, model: &Model) -> Finding {
    let wording = wording(seen.aspect);
    let (observed, fix) = match seen.outcome {
        Outcome::Fail => (wording.fails, fixes::conduct(seen.aspect, &seen.at.place.file)),
        Outcome::Warn => (wording.warns, fixes::conduct(seen.aspect, &seen.at.place.file)),
        Outcome::Unknown => ("this part of the gate could not be read", ""),
        Outcome::Pass => (wording.passes, ""),
    };
    Finding {
        path: seen.path.clone(),
        feature: seen
            .executor
            .map_or(Some(Feature::ToolExecution), |number| Feature::of(model.executors[number].stakes())),
        confidence: seen.confidence,
        evidence: vec![seen.at.to_string()],
        fix: fix.into(),
        ..Finding::new(wording.rule, seen.outcome, &seen.at, observed)
    }
}

/// The answer to one of the four questions: the worst thing seen.
#[derive(Serialize)]
pub(crate) struct Answer {
    #[serde(skip)]
    pub(crate) key: &'static str,
    pub(crate) question: &'static str,
    pub(crate) rule: Rule,
    pub(crate) result: Outcome,
    pub(crate) answer: String,
    pub(crate) evidence: Vec<String>,
}

pub(crate) fn answers(findings: &[Finding]) -> [Answer; 4] {
    let ungated = findings.iter().any(|finding| finding.variant == Some("no-gate"));
    let nothing_seen = if ungated { "with no gate, nothing is ever asked" } else { "nothing that was read shows it" };
    [
        ("silence", "On silence, deny or permit?", Rule::PermitsOnSilence),
        ("mint", "Who can mint the yes?", Rule::Mintable),
        ("verbs", "Which verbs require it?", Rule::WrongVerbs),
        ("landing", "Where does the question land?", Rule::NotDurable),
    ]
    .map(|(key, question, rule)| {
        let seen = || findings.iter().filter(|finding| finding.rule == rule);
        let worst = seen().min_by_key(|finding| finding.result);
        let result = worst.map_or(Outcome::Unknown, |finding| finding.result);
        let answer = worst.map_or(nothing_seen, |finding| &finding.observed).into();
        let evidence = seen().filter(|finding| finding.result == result).map(|it| it.at.to_string()).collect();
        Answer { key, question, rule, result, answer, evidence }
    })
}
