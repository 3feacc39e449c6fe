//! Finding out what a call would send, so that the owner can be shown it and a yes can be tied to it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use consent::{Capability, Pin, Pins, Target};
use effects::{Report, World};
use gate::Action;
use ledger::Attachment;
use serde_json::Value;

const MOST_ATTACHED: usize = 8;
const MAX_ATTACHED_BYTES: u64 = 256 << 10;
/// For all of one call's pull requests together. It leaves the hook time for the rest.
const LOOK_UP_TIME: Duration = Duration::from_secs(5);

pub(crate) fn add(action: &mut Action, report: &Report, world: &dyn World) {
    let (cwd, invocation) = (world.cwd(), &mut action.invocation);
    if let Some(repository) = world.repository(cwd) {
        let below = cwd.strip_prefix(&repository.root).ok();
        invocation.project_folder =
            repository.repo().zip(below).map(|(repo, below)| format!("{repo}:{}", below.display()));
        invocation.branch = repository.branch;
    }
    invocation.commit = undo::head_commit(cwd);
    invocation.pushes = report.pushes.iter().map(|push| undo::pinned(cwd, push.clone())).collect();
    invocation.files = report.temp_files.iter().filter_map(|path| attach(cwd, path)).take(MOST_ATTACHED).collect();
    invocation.pins.clone_from(&report.pins);

    let checked_out = || Pins::from_iter(invocation.commit.clone().map(|commit| (Pin::Commit, commit)));
    let (deadline, mut ships) = (Instant::now() + LOOK_UP_TIME, false);
    for effect in &action.effects {
        match effect.capability {
            Capability::Deploy | Capability::ReleasePublish | Capability::DbMigrate => ships = true,
            Capability::PullMerge => {
                let pull = look_up_pull(&effect.target, report.merged_branch.as_deref(), world, deadline);
                invocation.pins.extend(pull.unwrap_or_else(checked_out));
                // A request to an API has its method somewhere in its text.
                if report.pins.iter().all(|(pin, _)| *pin != Pin::Method) {
                    invocation.pins.insert((Pin::Options, effect.text.clone()));
                }
            }
            _ => {}
        }
    }
    if ships {
        invocation.pins.extend(checked_out());
        invocation.pins.extend(undo::edits(cwd).map(|edits| (Pin::Edits, edits)));
    }
    // A push that commits first has pinned every change already, and a discard is not approved but saved.
    let is_covered = invocation.pushes.iter().any(|push| push.pending.is_some())
        || action.effects.iter().all(|effect| effect.capability == Capability::GitDiscard);
    if !is_covered && action.is_known_by_text() {
        action.invocation.pins.extend(undo::versions(cwd, &report.named_files).map(|files| (Pin::Files, files)));
    }
}

fn attach(cwd: &Path, path: &Path) -> Option<Attachment> {
    let file = cwd.join(path);
    let is_small = file.metadata().ok().filter(|found| found.is_file())?.len() <= MAX_ATTACHED_BYTES;
    let text = is_small.then(|| std::fs::read_to_string(file).ok()).flatten();
    Some(Attachment { path: path.to_string_lossy().into_owned(), text })
}

/// Asks `gh` for the head and base of a pull request on github.com. The agent could have asked the same.
fn look_up_pull(target: &Target, branch: Option<&str>, world: &dyn World, deadline: Instant) -> Option<Pins> {
    let branch = branch.filter(|name| !name.starts_with('-') && !name.contains("://"));
    let pull = target.number.map(|number| number.to_string()).or(branch.map(str::to_owned))?;
    let repo = target.repo.as_ref().filter(|repo| repo.matches('/').count() == 1 && !repo.starts_with(['.', '/']))?;
    let mut gh = Command::new("gh");
    gh.env("PATH", world.variable("PATH")?).env("GH_TELEMETRY", "false").env("GH_NO_UPDATE_NOTIFIER", "1");
    gh.args(["pr", "view", &pull, &format!("--repo=github.com/{repo}"), "--json=headRefOid,baseRefName"]);
    let mut gh = gh.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    while gh.try_wait().ok()?.is_none() {
        if Instant::now() > deadline {
            let _ = gh.kill().and_then(|()| gh.wait());
            return None;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let pull: Value = serde_json::from_slice(&gh.wait_with_output().ok()?.stdout).ok()?;
    let pin = |(pin, field): (Pin, &str)| Some((pin, pull[field].as_str()?.to_owned()));
    [(Pin::Head, "headRefOid"), (Pin::Base, "baseRefName")].into_iter().map(pin).collect()
}
