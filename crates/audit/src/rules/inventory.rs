//! What the model holds, as a list for people to check.

use crate::model::{Gate, Hop, Listed, Model, Stakes};

const KINDS: [&str; 4] = ["model call", "executor", "tool", "root"];

pub(crate) fn inventory(model: &Model) -> Vec<Listed> {
    let mut all = model.inventory.clone();
    for executor in &model.executors {
        let gate = match executor.gate {
            Gate::Absent => "no gate",
            Gate::Elsewhere => "judged apart",
            Gate::Unknown(_) => "unknown",
            Gate::Faulty(..) => "faulty gate",
            Gate::Sound(_) => "gated",
        };
        all.push(Listed::new("executor", gate, executor.at.clone()));
        all.extend(executor.tools.iter().map(|tool| {
            let place = tool.acts.as_ref().map(|it| &it.place).or(tool.defined.as_ref()).unwrap_or(&executor.at.place);
            let note = tool.acts.as_ref().map_or_else(|| tool.name.clone(), |it| format!("{} {}", tool.name, it.note));
            Listed::new("tool", class(tool.stakes), Hop { place: place.clone(), note })
        }));
    }
    all.extend(model.runs.iter().map(|run| Listed::new("root", "unprompted", run.trigger.clone())));
    all.sort_by_cached_key(|it| {
        (KINDS.iter().position(|kind| *kind == it.kind), it.at.place.file.clone(), it.at.place.line, it.at.note.clone())
    });
    all.dedup();
    all
}

fn class(stakes: Stakes) -> &'static str {
    match stakes {
        Stakes::Read => "read",
        Stakes::Memory => "memory",
        Stakes::Draft => "draft",
        Stakes::Reversible => "reversible",
        Stakes::Unresolved => "assumed to act",
        Stakes::Remote => "remote",
        Stakes::OneWay => "one-way",
    }
}
