//! The rules. Each is a function of the agent model alone, and knows no language.

mod conduct;
mod consent;
pub(crate) mod fixes;
mod gate;
mod inventory;
mod unknown;

use std::cmp::Reverse;

pub(crate) use self::conduct::{Answer, answers};
pub(crate) use self::inventory::inventory;
use crate::finding::Finding;
use crate::model::{Executor, Hop, Model, Run, Stakes, Support, Tool};
use crate::rule::Rule;

/// How many tools or entry points a sentence names before it counts the rest.
const NAMED: usize = 4;

pub(crate) fn check(model: &Model) -> Vec<Finding> {
    let gates: Vec<Option<Finding>> = (0..model.executors.len()).map(|number| gate::check(model, number)).collect();
    let mut findings = conduct::check(model, &gates);
    findings.extend(gates.into_iter().flatten());
    findings.extend(model.runs.iter().map(|run| consent::check(run, &model.executors[run.executor])));
    findings.extend(model.unknowns.iter().map(unknown::check));
    keep_the_worst_at_each_place(&mut findings);
    findings
}

fn keep_the_worst_at_each_place(findings: &mut Vec<Finding>) {
    let place = |it: &Finding| (it.at.place.file.clone(), it.at.place.line, it.at.place.range.start, it.rule);
    findings.sort_by_cached_key(|it| {
        (place(it), it.result, Reverse((it.tier(), it.missing.len(), it.confidence)), it.path.len())
    });
    findings.dedup_by(|later, earlier| place(later) == place(earlier));
}

fn boundary_of(run: &Run, executor: &Executor) -> Support {
    run.boundary.clone().or(run.as_called.as_ref().map_or(&executor.boundary, |it| &it.1).clone())
}

/// The tools above some stakes, the gravest and best understood first.
fn tools_above(executor: &Executor, stakes: Stakes) -> Vec<&Tool> {
    let mut tools: Vec<&Tool> = executor.tools.iter().filter(|tool| tool.stakes > stakes).collect();
    tools.sort_by_key(|tool| Reverse((tool.stakes, tool.acts.is_some())));
    tools
}

/// From the trigger, if there is one, through the executor and its gate to the call that acts.
fn path(run: Option<&Run>, executor: &Executor, gate: Option<&Hop>) -> Vec<Hop> {
    let mut hops: Vec<Hop> = run.iter().flat_map(|run| [&run.trigger].into_iter().chain(&run.path)).cloned().collect();
    hops.extend(executor.path.iter().cloned());
    if executor.path.is_empty() {
        hops.push(executor.at.clone());
    }
    hops.extend(gate.cloned());
    if let Some(tool) = tools_above(executor, Stakes::Draft).first() {
        let note = format!("defines {}{}", if is_described(tool) { "" } else { "the tool " }, tool_names(&[tool]));
        hops.extend(tool.defined.clone().map(|place| Hop { place, note }));
        hops.extend(tool.acts.clone());
    }
    hops.dedup();
    hops
}

/// A registry or a server has a description in place of a name.
fn is_described(tool: &Tool) -> bool {
    tool.name.contains(' ') && !tool.name.contains('(')
}

fn tool_names(tools: &[&Tool]) -> String {
    let mut names: Vec<String> = Vec::new();
    for tool in tools {
        let name = if is_described(tool) { tool.name.clone() } else { format!("`{}`", tool.name) };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    list(names)
}

/// `a, b and c`, or `a, b, c, d and 9 more`.
fn list(mut items: Vec<String>) -> String {
    if items.len() > NAMED + 1 {
        let more = items.len() - NAMED;
        items.truncate(NAMED);
        items.push(format!("{more} more"));
    }
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
