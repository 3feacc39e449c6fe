//! Where the door takes its calls: to the gate itself, or to the supervisor of the run that it is in.

use std::path::PathBuf;
use std::sync::Mutex;

use gate::{Caller, Denial, Gate, Policy, Relayed, Trust};
use ledger::{ItemId, Outcome};

use crate::locked;

pub trait Checkpoint: Send + Sync {
    /// The digest of the definition that the owner signed for this tool.
    fn trusted(&self, server: &str, tool: &str) -> Option<String>;
    /// Returns what the call's notice lists.
    fn check(&self, call: Relayed) -> Result<Vec<ItemId>, Denial>;
    fn finish(&self, items: &[ItemId], outcome: Outcome);
}

/// Outside a run.
pub struct Local {
    gate: Gate,
    caller: Caller,
    workspace: Option<PathBuf>,
    trust: Mutex<Option<Trust>>,
}

impl Local {
    pub fn new(gate: Gate, caller: Caller, workspace: Option<PathBuf>) -> Self {
        Self { gate, caller, workspace, trust: Mutex::default() }
    }
}

impl Checkpoint for Local {
    fn trusted(&self, server: &str, tool: &str) -> Option<String> {
        let mut trust = locked(&self.trust);
        *trust = self.gate.trust_in(server, trust.take()).ok().flatten();
        trust.as_ref()?.tools.get(tool).cloned()
    }

    fn check(&self, call: Relayed) -> Result<Vec<ItemId>, Denial> {
        let policy = Policy::load(self.gate.home(), self.workspace.as_deref());
        Ok(self.gate.check(self.gate.relayed(&self.caller, &policy, call))?.items().to_vec())
    }

    fn finish(&self, items: &[ItemId], outcome: Outcome) {
        // If this fails, the notice still lists the call.
        let _ = self.gate.amend(items, |deed| deed.outcome = outcome);
    }
}
