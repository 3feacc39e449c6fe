//! Carrying out an approved shell action: at its commit, with its temporary files, and with only its own effects allowed.

use std::ffi::OsString;
use std::path::{Component, Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gate::Request;
use ledger::{Action, Question};

use crate::checkpoint::Checkpoint;
use crate::desk;

/// Makes a private copy of the repository as it was, and runs the action there. `$1` is the commit, `$2` the branch
/// that was checked out, and `$3` the action.
const AT_COMMIT: &str = r#"set -e
common=$(git rev-parse --path-format=absolute --git-common-dir) below=$(git rev-parse --show-prefix) copy=$(mktemp -d)
git clone --quiet --shared --mirror "$common" "$copy/.git"
cp "$common/config" "$copy/.git/config"
cd "$copy"
if [ -n "$2" ]; then git checkout --quiet --force -B "$2" "$1"; else git checkout --quiet --force --detach "$1"; fi
cd "./$below"
exec bash -c "$3""#;

/// The action that a question holds, if it is one that can be carried out as it was recorded.
pub fn check_replayable(question: &Question) -> Result<&Action> {
    let id = question.id;
    let action = question.body.action.as_ref().filter(|action| action.tool == Action::SHELL);
    let action = action.with_context(|| {
        format!("{id} is not a shell command; approve it without --run, and its retry will go through")
    })?;
    ensure!(!action.altered, "{id} was stored without a secret or cut short; approve it without --run");
    ensure!(
        action.cwd.as_ref().is_some_and(|folder| Path::new(folder).is_dir()),
        "the folder that {id} ran in is gone; approve it without --run"
    );
    if let Some(file) = action.files.iter().find(|file| file.text.is_none()) {
        bail!("{id} needs {}, which could not be kept; approve it without --run", file.path);
    }
    Ok(action)
}

pub(crate) fn command(action: &Action, folder: &Path) -> Vec<OsString> {
    match &action.commit {
        Some(commit) if undo::head_commit(folder).as_ref() != Some(commit) => {
            ["bash", "-c", AT_COMMIT, "sayso", commit, "", &action.text].map(Into::into).into()
        }
        _ => ["bash", "-c", &action.text].map(Into::into).into(),
    }
}

/// Puts the action's temporary files into the run's own `/tmp`.
pub(crate) fn restore_files(action: &Action, temporary: &Path) -> Result<()> {
    for file in &action.files {
        let relative = Path::new(&file.path).strip_prefix("/tmp").ok();
        let relative = relative.filter(|path| path.components().all(|part| matches!(part, Component::Normal(_))));
        let relative = relative.with_context(|| format!("{} is outside /tmp, so it cannot be provided", file.path))?;
        gate::write_atomically(&temporary.join(relative), file.text.as_deref().unwrap_or_default().as_bytes())?;
    }
    Ok(())
}

/// Uses the approval up, which lets the recorded effects through the wire once.
pub(crate) fn use_approval(checkpoint: &Checkpoint, question: &Question, action: &Action) -> Result<()> {
    let (effects, deferred) = desk::split(question.body.effects.clone());
    let caller = checkpoint.caller_at("approve");
    let request = Request::new(&caller, &checkpoint.policy, action.clone(), effects);
    checkpoint
        .pass(Request { deferred, retry_of: Some(question), ..request })
        .map(drop)
        .map_err(|denial| anyhow!(denial.reason))
}
