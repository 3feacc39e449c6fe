//! Carrying out an approved action: at its commit, with its temporary files, and with only its own effects allowed.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use consent::{Capability, Pin, Route};
use effects::{Classifier, Disk, Push, Source, World};
use gate::{Action, Door, Request};
use ledger::{Attachment, Invocation, Question};

use crate::checkpoint::Checkpoint;
use crate::site::Site;

/// Makes a private copy of the repository as it was, and runs the action there. `$1` is the commit, `$2` the branch
/// that was checked out, and `$3` the action. The rest are the names and texts of the files that it posts.
const AT_COMMIT: &str = r#"set -e
common=$(git rev-parse --path-format=absolute --git-common-dir) below=$(git rev-parse --show-prefix) copy=$(mktemp -d)
git clone --quiet --shared --mirror "$common" "$copy/.git"
cp "$common/config" "$copy/.git/config"
cd "$copy"
if [ -n "$2" ]; then git checkout --quiet --force -B "$2" "$1"; else git checkout --quiet --force --detach "$1"; fi
cd "./$below"
action=$3
shift 3
while [ $# -gt 0 ]; do mkdir -p -- "$(dirname -- "$1")"; printf %s "$2" >"./$1"; shift 2; done
exec bash -c "$action""#;

/// The action that a question holds, if it is one that can be carried out as it was recorded.
pub fn check_replayable(question: &Question) -> gate::Result<Invocation> {
    const PLAINLY: &str = "approve it without --run";
    const AGAIN: &str = "let the agent ask again";
    let id = question.id;
    let refuse = |why: String, hint: &str| Err(gate::Error::conflict(why).hint(hint));
    let Some(action) = question.body.action.as_ref().and_then(|action| crate::resend::as_command(question, action))
    else {
        let why =
            format!("{id} is not a shell command, a push to one of the repository's remotes or a call of GitHub's API");
        return refuse(why, &format!("{PLAINLY}, and its retry will go through"));
    };
    if action.altered {
        return refuse(format!("{id} was stored without a secret or cut short"), PLAINLY);
    }
    let Some(cwd) = action.cwd.as_deref().map(Path::new).filter(|folder| folder.is_dir()) else {
        return refuse(format!("the folder that {id} ran in is gone"), PLAINLY);
    };
    if gate::repository_of(&Disk::new(cwd)) != question.body.origin.repository {
        return refuse(format!("{id} ran outside its own repository"), PLAINLY);
    }
    // What was checked out is put back in a copy, so it alone may have moved.
    let stands = |push: &Push| {
        push.folder.is_none() && push.pending.is_none() && push.source == Source::Revision("HEAD".into())
            || undo::pinned(cwd, push.clone()) == *push
    };
    if !action.pushes.iter().all(stands) {
        return refuse(format!("what {id} would push has moved since it was asked"), AGAIN);
    }
    // A copy would lack those, and what a package is built from.
    let has_edits = action.pins.iter().any(|(pin, edits)| *pin == Pin::Edits && !edits.is_empty());
    if has_edits && !is_as_held(&action, cwd) {
        return refuse(format!("the uncommitted changes that {id} would ship are no longer those it showed"), AGAIN);
    }
    if action.commit.is_none() && in_workspace(&action).next().is_some() && !is_as_held(&action, cwd) {
        return refuse(format!("the text that {id} posts has changed since it was asked"), AGAIN);
    }
    let is_as_shown = |package| {
        is_as_held(&action, cwd) && Classifier::new(&Disk::new(cwd)).shell(&action.text).pins.contains(package)
    };
    if !action.pins.iter().filter(|(pin, _)| *pin == Pin::Package).all(is_as_shown) {
        return refuse(format!("the package that {id} publishes has changed since it was asked"), AGAIN);
    }
    if let Some((_, shown)) = action.pins.iter().find(|(pin, _)| *pin == Pin::Files)
        && undo::versions(cwd, &Classifier::new(&Disk::new(cwd)).shell(&action.text).named_files).as_ref()
            != Some(shown)
    {
        return refuse(format!("a file that {id} names has changed since it was asked"), AGAIN);
    }
    if let Some(file) = action.files.iter().find(|file| file.text.is_none()) {
        return refuse(format!("{id} needs {}, which could not be kept", file.path), PLAINLY);
    }
    let mut local = question.body.effects.iter().filter(|effect| effect.route() == Route::Local);
    match local.find(|effect| !matches!(effect.capability, Capability::GitDiscard | Capability::Opaque)) {
        Some(effect) => refuse(
            format!("{id} needs {effect}, which cannot be done from confinement"),
            &format!("{PLAINLY}, or run it yourself"),
        ),
        None => Ok(action),
    }
}

fn in_workspace(action: &Invocation) -> impl Iterator<Item = &Attachment> {
    action.files.iter().filter(|file| Path::new(&file.path).is_relative())
}

/// Whether all that the action takes from `folder` is as it was shown.
fn is_as_held(action: &Invocation, folder: &Path) -> bool {
    let branch = Disk::new(folder).repository(folder).and_then(|repository| repository.branch);
    let edits = action.pins.iter().find(|(pin, _)| *pin == Pin::Edits);
    let is_unchanged = |file: &Attachment| {
        let path = folder.join(&file.path);
        path.is_file() && std::fs::read_to_string(path).ok() == file.text
    };
    (undo::head_commit(folder), branch) == (action.commit.clone(), action.branch.clone())
        && edits.is_none_or(|(_, edits)| undo::edits(folder).as_ref() == Some(edits))
        && in_workspace(action).all(is_unchanged)
}

pub(crate) fn command(action: &Invocation, folder: &Path) -> Vec<OsString> {
    match &action.commit {
        Some(commit) if !is_as_held(action, folder) => {
            let branch = action.branch.as_deref().unwrap_or_default();
            let files = in_workspace(action).flat_map(|file| [&*file.path, file.text.as_deref().unwrap_or_default()]);
            let words = ["bash", "-c", AT_COMMIT, "sayso", commit, branch, &action.text];
            words.into_iter().chain(files).map(Into::into).collect()
        }
        _ => ["bash", "-c", &action.text].map(Into::into).into(),
    }
}

/// The action's temporary files, for the run's own temporary folders. Their paths are an agent's word.
pub(crate) fn files(action: &Invocation, site: &Site) -> Result<Vec<(PathBuf, String)>> {
    let world = Disk::new(&site.cwd);
    let provide = |file: &Attachment| {
        let path = PathBuf::from(&file.path);
        let is_temporary = world.temp_folders().iter().any(|folder| path.starts_with(folder))
            && path.components().all(|part| part != Component::ParentDir)
            && !site.writable().iter().chain([&site.home]).any(|real| path.starts_with(real));
        ensure!(is_temporary, "{} is not in a temporary folder, so it cannot be provided", file.path);
        Ok((path, file.text.clone().unwrap_or_default()))
    };
    action.files.iter().filter(|file| Path::new(&file.path).is_absolute()).map(provide).collect()
}

/// Uses the approval up, for a ticket that lets the recorded effects through the wire once.
pub(crate) fn use_approval(checkpoint: &Checkpoint, question: &Question) -> Result<()> {
    let (caller, action) = (checkpoint.caller_at(Door::Approve), Action::held_by(question).unwrap_or_default());
    let request = || {
        let mut request = Request::new(&caller, &checkpoint.policy, action.clone());
        request.retry_of = Some(question.id);
        request
    };
    checkpoint.begin(String::new(), request).map_err(|denial| anyhow!(denial.reason))
}

/// Ends every ticket as a run ends. Only of a command that it started itself does the supervisor know how it went.
pub(crate) fn close_tickets(checkpoint: &Checkpoint, status: u8) -> Option<String> {
    let was_held = !crate::locked(&checkpoint.state.holds).0.is_empty();
    let failure = match status {
        _ if !checkpoint.caller.approved_only => None,
        _ if was_held => Some("it needed more than was approved, and only part of it was done".to_owned()),
        0 => None,
        _ => Some(format!("it ended with status {status}, and part of it may have been done")),
    };
    let closed = checkpoint.tickets.close(&checkpoint.gate, &checkpoint.caller, None, failure.as_deref());
    closed.err().map(|error| format!("What came of its approvals could not be recorded: {error}."))
}
