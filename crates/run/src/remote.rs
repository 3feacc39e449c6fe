//! Undoing what a run did on a server.

use std::path::Path;

use anyhow::{Context, Result};
use proxy::{Undoer, Upstream};
use serde::Deserialize;

use crate::secrets::Secrets;

const KIND: &str = "remote";

/// The way back from one write. It displays as what it will do.
pub struct RemoteUndo(proxy::Inverse);

impl RemoteUndo {
    /// `None` for another undoer's inverse.
    pub fn of(inverse: &ledger::Inverse) -> Option<Self> {
        proxy::Inverse::deserialize(&inverse.data).ok().filter(|_| inverse.kind == KIND).map(Self)
    }
}

impl std::fmt::Display for RemoteUndo {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

pub(crate) fn stored(inverse: &proxy::Inverse) -> ledger::Inverse {
    ledger::Inverse { kind: KIND.into(), data: serde_json::json!(inverse) }
}

/// Acts with the owner's credentials, and gives the address of anything that it opened.
pub fn undo_remote(undo: &RemoteUndo, git_folder: Option<&Path>) -> Result<Option<String>> {
    let home = std::env::home_dir().context("there is no home folder; set HOME")?;
    let credentials = Secrets::gather(&home, &[], Vec::new(), Vec::new()).take_credentials();
    let objects = git_folder.map(|folder| folder.join("objects")).filter(|objects| objects.is_dir());
    let undoer =
        Undoer { upstream: &Upstream::from_environment()?, credentials: &credentials, objects: objects.as_deref() };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(undoer.apply(&undo.0))
}
