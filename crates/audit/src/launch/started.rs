//! The agent that one command starts, with its host's settings and flags.

use super::invocation::Invocation;
use super::permissions::Permissions;
use super::shell::{Role, Step};
use super::tree::Tree;
use super::{hooks, kind, settings, signs, supervised};
use crate::model::{Confidence, Executor, Gate, Hop, Support};

/// An agent that one command starts.
pub(super) struct Launch {
    pub(super) executor: Executor,
    pub(super) boundary: Support,
    pub(super) notice: Support,
}

impl Launch {
    pub(super) fn new(
        tree: &Tree<'_>,
        invocation: &Invocation,
        at: Hop,
        prepare: impl FnOnce(&mut Permissions),
    ) -> Self {
        let mut permissions = settings::for_invocation(tree, invocation, &at);
        prepare(&mut permissions);
        permissions.add_flags(invocation, &at);
        let lifted_elsewhere = permissions.lifted.as_ref().is_some_and(|it| kind::owner(&it.place.file).is_some());
        let noted = |note: &str| Hop { place: at.place.clone(), note: note.into() };
        let budget = invocation.value(&["--max-budget-usd"]).map(|_| noted("limits only what the model may cost"));
        let notice = match &permissions.hook {
            Some(Gate::Sound(hook)) if hook.note == hooks::SAYSO_DECIDES => Support::Present(hook.clone()),
            _ => Support::Missing,
        };
        let confidence = if invocation.guessed { Confidence::Medium } else { Confidence::High };
        let mut executor = permissions.executor(invocation.agent, at, confidence);
        if lifted_elsewhere && !matches!(executor.gate, Gate::Sound(_)) {
            executor.gate = Gate::Elsewhere;
        }
        Self { executor, boundary: budget.map_or(Support::Missing, Support::Weak), notice }
    }

    /// `later` holds the commands that follow it.
    pub(super) fn of(tree: &Tree<'_>, step: &Step, later: &[Step]) -> Option<Self> {
        let invocation = Invocation::of(&step.words)?;
        let mut launch = Self::new(tree, &invocation, step.hop(super::starts(&invocation)), |_| {});
        launch.notice = launch.notice.or(signs::notice(later));
        if let Some(sandbox) = step.within(Role::Sandbox) {
            launch.boundary = Support::Present(sandbox.clone());
        }
        if let Some(sayso) = step.within(Role::Supervisor) {
            supervised::guard(&mut launch.executor, sayso);
            launch.notice = Support::Present(sayso.clone());
        }
        Some(launch)
    }
}
