//! Finishing the record once a tool has run. A small file links the two calls, so that most calls find nothing to do.

use std::fs;
use std::path::PathBuf;

use consent::{Capability, Effect, Target};
use gate::{Backup, Ending, Gate, Home, Report};
use ledger::{ItemId, QuestionId};
use serde::{Deserialize, Serialize};
use undo::{Saved, Store};

use crate::{Payload, sessions};

/// Ends both `[rejected]` and `[remote rejected]`.
const REJECTED: &str = "rejected]";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pending {
    pub(crate) items: Vec<ItemId>,
    pub(crate) snapshots: Vec<Saved>,
    /// The question that was put to the person at the host's prompt.
    pub(crate) asked: Option<(QuestionId, Backup)>,
}

fn file(home: &Home, payload: &Payload) -> PathBuf {
    home.state.join(sessions::CALLS_FOLDER).join(payload.call_key())
}

impl Pending {
    /// Losing this loses only detail: the decision is on record already.
    pub(crate) fn leave(&self, home: &Home, payload: &Payload) {
        if !self.items.is_empty() || !self.snapshots.is_empty() || self.asked.is_some() {
            // ext4 writes a file out at once if it replaces another by truncation.
            let file = file(home, payload);
            let _ = fs::remove_file(&file);
            sessions::write_note(home, &file, &serde_json::to_vec(self).unwrap_or_default());
        }
    }
}

pub(crate) fn finish(gate: &Gate, payload: &Payload) -> Result<(), Box<dyn std::error::Error>> {
    let file = file(gate.home(), payload);
    let Pending { mut items, snapshots, asked } = serde_json::from_slice(&fs::read(&file)?)?;
    fs::remove_file(&file)?;
    // A command sent to the background has not finished, so how things stand now says nothing.
    let in_background = payload.is_in_background();
    if !in_background {
        snapshots.iter().for_each(|saved| drop(Store::new(gate.home()).settle(gate, saved)));
    }
    if let Some((question, kept)) = asked {
        items = gate.answered_at_prompt(question, kept)?.items().to_vec();
    }
    if items.is_empty() || in_background {
        return Ok(());
    }
    if payload.has_failed() {
        // A command that failed may have done half its work.
        return Ok(gate.report(&items, &[Ending::Failed.into()])?);
    }
    let output = payload.output();
    let made = created(&output);
    if made.is_none() && !output.contains(REJECTED) {
        return Ok(());
    }
    Ok(gate.report_by_effect(&items, |Effect { capability, target, .. }| match capability {
        Capability::PullCreate | Capability::IssueCreate => {
            let made = made.as_ref().filter(|made| made.repo == target.repo)?;
            Some(Report { created: made.object(), number: made.number, ..Report::default() })
        }
        _ => (capability.is_push() && was_rejected(&output, target.branch.as_ref()?)).then(|| Ending::Failed.into()),
    })?)
}

/// A pipe or a later command can hide git's status. Its last line on a ref is like `! [rejected] fix -> fix (stale)`.
fn was_rejected(output: &str, branch: &str) -> bool {
    let name = branch.strip_prefix("refs/tags/").unwrap_or(branch);
    let is_about_it =
        |line: &&str| line.split_once(" -> ").is_some_and(|(_, to)| to.split([' ', '"', '\\']).next() == Some(name));
    output.split("\\n").filter(is_about_it).last().is_some_and(|line| line.contains(REJECTED))
}

/// `gh` and `glab` print the address of what they create. With exactly one, it is known to be this job's own.
fn created(output: &str) -> Option<Target> {
    let addresses = output.split(|c: char| c.is_whitespace() || c == '"' || c == '\\').filter_map(|word| {
        let (rest, number) = word.strip_prefix("https://")?.rsplit_once('/')?;
        let repo =
            ["/pull", "/-/merge_requests", "/-/issues", "/issues"].iter().find_map(|kind| rest.strip_suffix(kind))?;
        Some((effects::repo_of_url(&format!("https://{repo}"))?, number.parse::<u64>().ok()?))
    });
    let mut addresses: Vec<_> = addresses.collect();
    addresses.dedup();
    let [(repo, number)] = &addresses[..] else { return None };
    Some(Target { repo: Some(repo.clone()), number: Some(*number), ..Target::default() })
}
