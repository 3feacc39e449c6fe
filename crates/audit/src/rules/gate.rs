//! `comm-no-approval-gate`: is there one checkpoint that every tool call must pass?

use super::{Rule, boundary_of, list, path, tool_names, tools_above, unknown};
use crate::finding::{Feature, Finding};
use crate::model::{Executor, Fault, Gate, Hop, Model, Outcome, Run, Stakes, Support};

pub(super) fn check(model: &Model, number: usize) -> Option<Finding> {
    let executor = &model.executors[number];
    let runs: Vec<&Run> = model.runs.iter().filter(|run| run.executor == number).collect();
    let unbounded = runs.iter().copied().find(|run| matches!(boundary_of(run, executor), Support::Missing));
    let acting = tools_above(executor, Stakes::Reversible);
    let tools = tool_names(&acting);
    let pass = |observed: &str, evidence: Vec<String>| {
        let finding = Finding::new(Rule::NoGate, Outcome::Pass, &executor.at, observed);
        Some(Finding { evidence, confidence: executor.confidence, ..finding })
    };
    let (result, variant, observed, gate) = match &executor.gate {
        Gate::Elsewhere => return None,
        Gate::Sound(gate) => return pass("one checkpoint covers every tool", vec![gate.to_string()]),
        _ if acting.is_empty() => return pass("no tool does anything that cannot be taken back", harmless(executor)),
        _ if !executor.attended && !runs.is_empty() && unbounded.is_none() => {
            return pass("only unprompted paths with a boundary reach it", vec![entry_points(executor, &runs)]);
        }
        Gate::Absent => (Outcome::Fail, Some("no-gate"), format!("nothing stands between the model and {tools}"), None),
        Gate::Unknown(gate) => (Outcome::Unknown, None, "its gate could not be read".into(), Some(gate)),
        Gate::Faulty(fault, gate) => {
            let (result, variant, observed) = judge(*fault, &tools);
            (result, Some(variant), observed, Some(gate))
        }
    };
    let mut evidence: Vec<String> = gate.iter().map(|gate: &&Hop| format!("gate: {gate}")).collect();
    evidence.extend([format!("tools that act: {tools}"), entry_points(executor, &runs)]);
    Some(Finding {
        variant,
        path: path(unbounded.filter(|_| !executor.attended), executor, gate),
        feature: Feature::of(executor.stakes()),
        confidence: executor.confidence,
        evidence,
        fix: if result == Outcome::Unknown { unknown::gate_fix() } else { executor.gate_fix.into() },
        tool_files: acting.iter().map(|tool| tool.defined.as_ref().map(|place| place.file.clone())).collect(),
        ..Finding::new(Rule::NoGate, result, &executor.at, observed)
    })
}

fn judge(fault: Fault, tools: &str) -> (Outcome, &'static str, String) {
    use Outcome::{Fail, Warn};
    match fault {
        Fault::SecondPath => (Fail, "second-path", format!("a second route reaches {tools} without the gate")),
        Fault::SeveralPaths => (Warn, "second-path", "each of several routes must remember to ask the gate".into()),
        Fault::FailsOpen => (Fail, "fails-open", "the gate fails open: a tool runs unless it is told to check".into()),
        Fault::TrustsHints => (Fail, "trusts-hints", "the gate believes a hint from the party that it checks".into()),
        Fault::OffPath => (Fail, "off-path", "the check is off the path: other settings approve tools first".into()),
        Fault::Blind => (Warn, "blind", "the gate sees a name and arguments, but not what is at stake".into()),
    }
}

fn harmless(executor: &Executor) -> Vec<String> {
    let tools: Vec<_> = executor.tools.iter().collect();
    if tools.is_empty() { Vec::new() } else { vec![format!("tools: {}", tool_names(&tools))] }
}

fn entry_points(executor: &Executor, runs: &[&Run]) -> String {
    let mut starts: Vec<String> = runs.iter().map(|run| run.trigger.place.to_string()).collect();
    starts.sort();
    starts.dedup();
    let user = executor.started_by.iter().map(|place| format!("a user at {place}"));
    let unprompted = (!starts.is_empty()).then(|| format!("nobody, unprompted at {}", list(starts)));
    let all: Vec<_> = user.chain(unprompted).collect();
    format!("started by: {}", if all.is_empty() { "nothing that was seen".into() } else { all.join(", and by ") })
}
