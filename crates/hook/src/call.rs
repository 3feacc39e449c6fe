//! A tool call as the checkpoint takes it: an action, and its effects.

use std::path::{Path, PathBuf};

use consent::{Capability, Effect};
use effects::{Classifier, World};
use gate::{Denial, Policy};
use ledger::{Action, Attachment};

use crate::Payload;
use crate::tools::Tool;

const MOST_ATTACHED: usize = 8;
const MAX_ATTACHED_BYTES: u64 = 256 << 10;

/// One tool call, classified.
#[derive(Clone, Debug)]
pub struct Call {
    pub action: Action,
    pub effects: Vec<Effect>,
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
        let mut action = Action { cwd: Some(world.cwd().to_string_lossy().into_owned()), ..Action::default() };
        if !report.effects.is_empty() || !report.at_risk.is_empty() {
            action.tool = if command.is_some() { Action::SHELL.into() } else { tool.name.clone() };
            action.text = command.unwrap_or_else(|| tool.text());
        }
        if !report.effects.is_empty() {
            action.commit = undo::head_commit(world.cwd());
            action.branch = world.repository(world.cwd()).and_then(|repository| repository.branch);
            action.pushes = report.pushes.into_iter().map(|push| undo::pinned(world.cwd(), push)).collect();
            action.files = report
                .temp_files
                .iter()
                .filter(|path| path.is_file())
                .take(MOST_ATTACHED)
                .map(|path| attach(path))
                .collect();
        }
        Ok(Self { action, effects: report.effects, at_risk: report.at_risk })
    }
}

fn attach(path: &Path) -> Attachment {
    let is_small = path.metadata().is_ok_and(|file| file.len() <= MAX_ATTACHED_BYTES);
    Attachment {
        path: path.to_string_lossy().into_owned(),
        text: is_small.then(|| std::fs::read_to_string(path).ok()).flatten(),
    }
}
