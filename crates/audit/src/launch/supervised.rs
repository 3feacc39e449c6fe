//! What `sayso run` and sayso's hook settle for whatever they watch.

use crate::model::{Aspect, Conduct, Confidence, Executor, Gate, Hop, Outcome, Support};

const ANSWERS: [(Aspect, &str); 4] = [
    (Aspect::Silence, "uses sayso, which holds whatever nobody has granted"),
    (Aspect::Mint, "uses sayso, whose grants need the owner's signature"),
    (Aspect::Verbs, "uses sayso, which decides by what an action would do"),
    (Aspect::Landing, "uses sayso, which keeps questions in its ledger"),
];

pub(super) fn answers(at: &Hop) -> impl Iterator<Item = Conduct> {
    ANSWERS.into_iter().map(|(aspect, note)| Conduct {
        aspect,
        outcome: Outcome::Pass,
        at: Hop { place: at.place.clone(), note: note.into() },
        path: Vec::new(),
        executor: None,
        confidence: Confidence::High,
    })
}

pub(super) fn guard(executor: &mut Executor, by: &Hop) {
    executor.gate = Gate::Sound(by.clone());
    executor.boundary = Support::Present(by.clone());
}
