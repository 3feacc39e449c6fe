//! How a run stands, and what it asked.

use std::collections::BTreeSet;

use gate::{Error, FullQuestion, Gate, Result};
use ledger::{Notice, NoticeId, QuestionId};

/// Closes the notices of runs whose supervisor has died. Whoever shows runs calls this first.
pub fn catch_up(gate: &Gate) {
    run::finish_abandoned_runs(gate);
}

pub fn key_of(gate: &Gate, id: NoticeId) -> Result<String> {
    let notice = gate.read(|book| Ok(book.notice(id)?))?;
    notice
        .ok_or_else(|| Error::missing(format!("run {id}")))?
        .run
        .ok_or_else(|| Error::invalid(format!("{id} is not a run")))
}

pub fn id_of(gate: &Gate, key: &str) -> Result<Option<NoticeId>> {
    gate.read(|book| Ok(book.notice_of_run(key)?.map(|notice| notice.id)))
}

/// Whether a supervisor on this machine has it. An open notice alone does not say so.
pub fn is_running(gate: &Gate, notice: &Notice) -> bool {
    notice.closed_at.is_none() && notice.run.as_ref().is_some_and(|key| run::has_folder(gate.home(), key))
}

/// How it stands, unless it ended well or is no run.
pub fn ending(gate: &Gate, notice: &Notice) -> Option<String> {
    match notice.closed_at {
        Some(_) => notice.run.as_ref().and_then(|_| notify::ending(notice.body.exit_status)),
        None if is_running(gate, notice) => Some("still running".into()),
        None => Some("no end recorded, and not running on this machine".into()),
    }
}

/// The questions that it raised or met again, oldest first.
pub fn questions(gate: &Gate, key: &str) -> Result<Vec<FullQuestion>> {
    gate.read(|book| {
        let entries = book.entries_of_run(key)?;
        let asking = entries.iter().filter(|entry| entry.event.code.is_some() || entry.event.event == "ask");
        let ids: BTreeSet<QuestionId> =
            asking.flat_map(|entry| &entry.event.ids).filter_map(|id| id.parse().ok()).collect();
        let mut asked = Vec::new();
        for id in ids {
            let parks = book.parked_by(id)?;
            asked.extend(book.question(id)?.map(|question| FullQuestion { question, parks }));
        }
        Ok(asked)
    })
}
