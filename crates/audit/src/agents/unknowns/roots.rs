//! Where an agent may act, nothing that may start it unprompted goes unmentioned.

use program::Node;

use crate::agents::executors::{Executors, Found};
use crate::agents::roots::{Reach, Roots};
use crate::agents::syntax::{routine, spelled};
use crate::facts::Effect;
use crate::model::{Lost, Model, Stakes, Unknown};
use crate::rule::Rule;

/// `lost_replies` are the model calls that are neither tied to an executor nor shown to be text-only.
pub(in crate::agents) fn add<'p>(
    stages: &Executors<'_, 'p>,
    roots: &Roots<'_, 'p>,
    found: &[Found<'p>],
    reaches: &[Reach<'p>],
    lost_replies: &[Node<'p>],
    model: &mut Model,
) {
    if model.unknowns.is_empty() && found.iter().all(|it| it.executor.stakes() <= Stakes::Draft) {
        return;
    }
    let code = stages.code;
    let of_replies: Vec<_> = lost_replies.iter().map(|&call| roots.reach(&[call], None, false, &|_| (0, 0))).collect();
    let acting = found.iter().zip(reaches).filter(|it| it.0.executor.stakes() > Stakes::Reversible);
    let acting: Vec<_> = acting.filter(|it| it.0.judged.by_sayso.is_none()).map(|it| it.1).chain(&of_replies).collect();
    let mut all = Vec::new();
    let mut add = |at: Node<'p>, note: &str, next: Option<(Node<'p>, String)>, lost| {
        let at = code.hop(at, note);
        let path = next.map(|(next, note)| vec![at.clone(), code.hop(next, note)]).unwrap_or_default();
        all.push(Unknown { rule: Rule::NoConsent, at, path, lost });
    };

    let is_judged = |at: Node<'p>| reaches.iter().flat_map(|it| &it.unprompted).any(|it| it.start.at == at);
    for (&call, reach) in lost_replies.iter().zip(&of_replies) {
        for root in reach.unprompted.iter().filter(|it| !is_judged(it.start.at)) {
            let lost = Lost::Reply { file: code.link.path(call).into(), function: routine(call).name().into() };
            let note = "runs unprompted, and asks a model whose reply could not be followed";
            add(root.start.at, note, Some((call, "asks the model".into())), lost);
        }
    }
    for &function in acting.iter().flat_map(|it| &it.lost).filter(|&&it| roots.is_a_librarys_to_call(it)) {
        let note = "leads to an agent, and a library calls it at times that are not known";
        add(function, note, None, Lost::Root { function: function.name().into() });
    }
    for text in roots.installed_schedules() {
        let note = "writes a schedule for the system to run, and its command could not be followed";
        add(text, note, None, Lost::Program);
    }
    let asks_a_model = |call| stages.inventory.calls.iter().any(|it| it.call == call);
    let starts_a_process = |it| stages.effects.of(it).effect == Effect::Runs;
    let followed: Vec<_> = reaches.iter().chain(&of_replies).collect();
    for (trigger, call) in roots.untied(&followed, &acting, &asks_a_model, &starts_a_process) {
        let note = "runs unprompted and seems to wake an agent, but could not be followed to one";
        let calls = format!("calls `{}`", spelled(call));
        add(trigger, note, Some((call, calls)), Lost::Run { function: call.verb().into() });
    }
    all.sort_by_cached_key(|it| (it.at.place.file.clone(), it.at.place.line));
    all.dedup_by(|later, earlier| later.at.place == earlier.at.place);
    model.unknowns.extend(all);
}
