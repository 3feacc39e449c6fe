//! A tool call as the checkpoint takes it.

use std::path::PathBuf;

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

    /// What it would delete or overwrite inside the workspace.
    pub at_risk: Vec<PathBuf>,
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
        // A discard of the whole tree stands for every path in it, yet spares ignored files that a deletion does not.
        if report.effects.iter().any(|effect| effect.capability == Capability::GitDiscard) {
            let lost = report.changed.iter().filter(|(change, path)| *change == Capability::FsDelete || path.is_file());
            report.at_risk.extend(lost.map(|(_, path)| path.clone()));
        }
        let mut invocation =
            Invocation { cwd: Some(world.cwd().to_string_lossy().into_owned()), ..Invocation::default() };
        if !report.effects.is_empty() || !report.at_risk.is_empty() {
            invocation.tool = if command.is_some() { Invocation::SHELL.into() } else { tool.name.clone() };
            invocation.text = command.unwrap_or_else(|| tool.text());
        }
        if !report.effects.is_empty() {
            pins::add(&mut invocation, &report, world);
        }
        Ok(Self { action: Action { effects: report.effects, invocation }, at_risk: report.at_risk })
    }
}
