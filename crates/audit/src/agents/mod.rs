//! Reads source code into the agent model, in stages: inventory, flow, effects, roots and control. Nothing here knows
//! a language: it all works on summaries.

mod code;
mod control;
mod effects;
mod executors;
mod flow;
mod graphs;
mod inventory;
mod library;
mod roots;
mod runs;
mod shipped;
mod syntax;
mod unknowns;

use self::code::Code;
use self::control::{Control, Seen};
use self::effects::Effects;
use self::executors::Executors;
use self::flow::{Choice, Flow};
use self::inventory::Inventory;
use self::roots::Roots;
use crate::model::{Conduct, Confidence, Model};
use crate::settings::Settings;
use crate::sources::Sources;

pub(crate) fn read(sources: &Sources, settings: &Settings) -> Model {
    let code = Code::new(sources, settings);
    let inventory = Inventory::take(&code);
    let flow = Flow::follow(&code, &inventory);
    let effects = Effects::new(&code, &inventory);
    let control = Control::new(&code, &flow, &effects);
    let executors = Executors { code: &code, flow: &flow, effects: &effects, inventory: &inventory, control: &control };
    let mut found = executors.find();
    let roots =
        Roots::new(&code, flow.sinks.iter().filter(|it| it.choice == Choice::Lookup).map(|it| it.site).collect());

    let mut model = Model::default();
    let reaches = runs::add(&executors, &roots, &mut found, &mut model);
    let lost_replies = unknowns::calls::add(&executors, &inventory, &found, &reaches, &mut model);
    unknowns::roots::add(&executors, &roots, &found, &reaches, &lost_replies, &mut model);
    let conduct = |seen: Seen, executor| {
        let at = code.hop(seen.at, seen.note);
        Conduct {
            aspect: seen.aspect,
            outcome: seen.outcome,
            path: seen.from.map(|(from, note)| code.hop(from, note)).into_iter().chain([at.clone()]).collect(),
            at,
            executor,
            confidence: Confidence::Medium,
        }
    };
    let tried: Vec<_> = found.iter().flat_map(|it| it.judged.tried.iter().copied()).collect();
    let apart =
        if inventory.places().next().is_some() || !found.is_empty() { control.elsewhere(&tried) } else { Vec::new() };
    model.conduct = apart
        .into_iter()
        .chain(control.approval_dialogs())
        .chain(control.trust_writes())
        .map(|seen| conduct(seen, None))
        .collect();
    for (number, found) in found.into_iter().enumerate() {
        model.conduct.extend(found.judged.seen.into_iter().map(|seen| conduct(seen, Some(number))));
        model.executors.push(found.executor);
    }
    model.is_partial = code.link.is_exhausted();
    model.unresolved_calls = code.link.unresolved_calls();
    model
}
