//! Judges each root with its own constants: its tools, its boundary and its notice.

use program::{Kind, Node};

use super::control::Seen;
use super::executors::{Executors, Form, Found};
use super::roots::{Edge, Reach, Root, Roots};
use super::syntax::spelled;
use crate::link::Env;
use crate::model::{Confidence, Hop, Model, Run, Stakes, Support};
use crate::rules::fixes;

/// How many calls above an executor its tools and settings may be chosen.
const MAX_FRAMES: usize = 5;

/// Adds the unprompted runs, and drops the executors that nothing reaches. Gives the reach of each that is left.
pub(super) fn add<'p>(
    stages: &Executors<'_, 'p>,
    roots: &Roots<'_, 'p>,
    all: &mut Vec<Found<'p>>,
    model: &mut Model,
) -> Vec<Reach<'p>> {
    let mut reaches = Vec::new();
    all.retain_mut(|found| {
        let acts = found.executor.stakes() > Stakes::Draft;
        let consent = |site| {
            let (boundary, notice) = if acts { stages.control.consent_at(site) } else { Default::default() };
            (boundary.strength(), notice.strength())
        };
        let built = match &found.form {
            Form::Handed(handover, _) if !handover.constructor.ends_with("Text") => Some(found.starts[0]),
            // A host's SDK gives a thread, which is run later.
            Form::Opaque if found.site.verb().ends_with("Thread") => Some(found.site),
            _ => None,
        };
        let is_a_host = matches!(&found.form, Form::Opaque)
            || matches!(&found.form, Form::Handed(handover, _) if handover.facts.host);
        let mut reach = roots.reach(&found.starts, built, is_a_host, &consent);
        // A reply that was taken up again in dead code may still get to the dispatch by a way that was lost.
        if reach.is_unreachable() && found.models.is_empty() && matches!(found.form, Form::Written(..)) {
            reach = roots.reach(&[found.site], None, false, &consent);
        }
        if reach.is_unreachable() {
            model.inventory.push(crate::model::Listed::new("executor", "unreachable", found.executor.at.clone()));
            return false;
        }
        model.runs.extend(reach.unprompted.iter().map(|root| run(stages, found, reaches.len(), root)));
        let executor = &mut found.executor;
        executor.attended = !(reach.users.is_empty() && reach.programs.is_empty() && reach.lost.is_empty())
            || reach.is_a_tool
            || reach.unprompted.is_empty();
        executor.started_by = reach.users.first().map(|&it| stages.code.place(it));
        let whole_runs: Option<Vec<_>> = reach
            .unprompted
            .iter()
            .map(|root| root.edges.iter().find_map(|it| stages.control.sayso_around(it.site)))
            .collect();
        found.judged.seen.extend(
            whole_runs
                .filter(|_| !executor.attended && found.judged.by_sayso.is_none())
                .into_iter()
                .flatten()
                .flat_map(Seen::by_sayso),
        );
        reaches.push(reach);
        true
    });
    let mut entries: Vec<_> = reaches
        .iter()
        .flat_map(|it| it.users.iter().copied().chain(it.unprompted.iter().map(|it| it.start.at)))
        .collect();
    entries.sort_unstable();
    entries.dedup();
    model.entry_points = entries.len();
    reaches
}

fn run<'p>(stages: &Executors<'_, 'p>, found: &Found<'p>, executor: usize, root: &Root<'p>) -> Run {
    let (code, steps) = (stages.code, &root.edges[1..]);
    let acts = found.executor.stakes() > Stakes::Draft;
    let halves = steps.iter().filter(|_| acts).map(|edge| stages.control.consent_at(edge.site));
    let (boundary, notice) = halves
        .fold((Support::Missing, Support::Missing), |all, (boundary, notice)| (all.0.or(boundary), all.1.or(notice)));
    let is_direct = |edge: &&Edge<'p>| {
        edge.relay.is_none() && edge.into.is_some_and(|it| code.link.callees(edge.site).contains(&it))
    };
    let calls = steps
        .iter()
        .rev()
        .skip(1)
        .take_while(is_direct)
        .take(MAX_FRAMES)
        .filter_map(|edge| Some((edge.site, edge.into?)));
    let calls: Vec<_> = calls.collect();
    let env = code.link.through(Env::VALUES, calls.iter().rev().copied());
    let own =
        steps.last().filter(|_| acts && !calls.is_empty()).and_then(|last| stages.as_called(found, last.site, env));
    let is_step = |edge: &&Edge<'p>| {
        !found.starts.contains(&edge.site) && !edge.into.is_some_and(|into| edge.site.contains(into))
    };
    let inner = root.start.inner.map(|it| code.hop(it, "sets the timer or loop going"));
    let is_certain = root.edges.iter().all(|edge| edge.certain);
    Run {
        trigger: code.hop(root.start.at, root.start.note.clone()),
        executor,
        path: inner.into_iter().chain(steps.iter().filter(is_step).flat_map(|edge| hops(stages, edge))).collect(),
        as_called: own,
        boundary,
        notice: found.judged.by_sayso.map_or(notice, |at| Support::Present(code.hop(at, "has sayso send the notice"))),
        in_workflow: false,
        confidence: root.start.confidence.min(if is_certain { Confidence::High } else { Confidence::Medium }),
        consent_fix: fixes::consent(code.is_python(root.start.at)),
    }
}

fn hops<'p>(stages: &Executors<'_, 'p>, edge: &Edge<'p>) -> impl Iterator<Item = Hop> {
    let (code, site): (_, Node<'p>) = (stages.code, edge.site);
    let own = match (edge.relay, site.kind()) {
        (Some(_), _) => code.hop(site, format!("hands the work on with `{}`", spelled(site))),
        (_, Kind::Text) => code.hop(site, "starts the agent's program"),
        (_, Kind::Function) => code.hop(site, "defines the function that goes on"),
        _ => code.hop(site, format!("calls `{}`", spelled(site))),
    };
    [own].into_iter().chain(edge.relay.map(|consumer| code.hop(consumer, "takes the work up")))
}
