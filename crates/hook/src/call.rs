//! A tool call as the checkpoint takes it.

use consent::Capability;
use effects::{Classifier, World};
use gate::{Action, Denial, Policy};
use ledger::Invocation;

use crate::tools::Tool;
use crate::{Payload, pins};

/// One tool call, classified.
#[derive(Clone, Debug)]
pub struct Call {
    pub action: Action,
    /// What it would do to files that need no consent.
    pub at_risk: Vec<effects::Risk>,
}

impl Call {
    /// `world` stands in [`Payload::call_folder`].
    pub fn of(payload: &Payload, world: &dyn World, policy: &Policy) -> Result<Self, Denial> {
        let tool = Tool::new(payload, world, Classifier::new(world).with_labels(&policy.labels));
        let command = tool.command()?;
        let mut report = match &command {
            Some(command) => tool.shell(command),
            None => tool.report(world.cwd())?,
        };
        policy.protect(&mut report, world.workspace());
        if report.effects.iter().any(|effect| effect.capability == Capability::ToolCall) {
            report.effects.extend(policy.forbidden_by_tool(&tool.name, tool.input, world));
        }
        let mut invocation =
            Invocation { cwd: Some(world.cwd().to_string_lossy().into_owned()), ..Invocation::default() };
        if !report.effects.is_empty() || report.may_destroy() {
            invocation.tool = if command.is_some() { Invocation::SHELL.into() } else { tool.name.clone() };
            invocation.text = command.unwrap_or_else(|| tool.text());
        }
        let mut action = Action { effects: std::mem::take(&mut report.effects), invocation };
        if !action.effects.is_empty() {
            pins::add(&mut action, &report, world);
        }
        Ok(Self { action, at_risk: report.at_risk })
    }
}
