//! Telling the owner what was done.

use std::collections::BTreeMap;
use std::fs;

use consent::{Capability, Effect, Time};
use ledger::{Book, Event, Item, ItemBody, ItemId, Notice, NoticeBody, Origin, Unusual};
use serde::{Deserialize, Serialize};

use crate::home::json_files;
use crate::{Backup, Error, Gate, Request, Result, redact, time, unique_id, write_atomically};

/// How many of a job's notices its medians look back over.
const HISTORY: u64 = 20;

#[derive(Clone, Debug)]
pub struct FullNotice {
    pub notice: Notice,
    pub items: Vec<Item>,
}

impl FullNotice {
    /// Whether it tells only of a snapshot, taken before ordinary work.
    pub fn is_snapshot(&self) -> bool {
        self.notice.run.is_none() && !self.items.is_empty() && self.items.iter().all(|item| item.body.effect.is_none())
    }

    /// A sentence on each count that stands out.
    pub fn unusual(&self) -> impl Iterator<Item = String> {
        self.notice.body.unusual.iter().map(|Unusual { capability, count, median }| {
            format!("Unusual: {}, where this job's median is {median}.", capability.tally(*count))
        })
    }
}

/// The notice of a call with no effects. It waits in a file, because such a call does not open the ledger.
#[derive(Serialize, Deserialize)]
struct Spooled {
    at: Time,
    job: String,
    origin: Origin,
    title: String,
    #[serde(rename = "deeds")]
    bodies: Vec<ItemBody>,
}

/// One item for each effect that `authority` accounts for, then those for the workspace.
pub(crate) fn bodies(
    effects: &[Effect],
    mut backup: Backup,
    authority: impl Fn(usize) -> Option<ItemBody>,
) -> Vec<ItemBody> {
    let saved = backup.failure.is_none();
    let listed =
        effects.iter().enumerate().filter(|(_, effect)| !(saved && effect.capability == Capability::GitDiscard));
    let bodies = listed.filter_map(|(index, effect)| {
        let effect = redact::effect(effect);
        Some(ItemBody {
            summary: effect.to_string(),
            effect: Some(effect),
            inverse: backup.inverses.remove(&index),
            ..authority(index)?
        })
    });
    bodies.chain(backup.workspace).collect()
}

/// Adds to the run's notice, or outside a run leaves one of their own.
pub(crate) fn record(
    book: &Book<'_>,
    job: &str,
    origin: &Origin,
    title: &str,
    bodies: &[ItemBody],
) -> Result<Vec<ItemId>> {
    if bodies.is_empty() {
        return Ok(Vec::new());
    }
    let of_run = origin.run.as_deref().map(|run| book.notice_of_run(run)).transpose()?.flatten();
    let notice = match of_run.filter(|notice| notice.closed_at.is_none()) {
        Some(notice) => notice.id,
        None => {
            let body = NoticeBody { title: redact::excerpt(title), origin: origin.clone(), ..NoticeBody::default() };
            book.add_closed_notice(job, &counted(book, job, body, bodies.iter())?)?
        }
    };
    bodies.iter().map(|body| Ok(book.add_item(notice, body)?)).collect()
}

pub(crate) fn counted<'a>(
    book: &Book<'_>,
    job: &str,
    mut body: NoticeBody,
    bodies: impl Iterator<Item = &'a ItemBody>,
) -> Result<NoticeBody> {
    body.counts = BTreeMap::new();
    for effect in bodies.filter_map(ItemBody::counted) {
        let count = body.counts.entry(effect.capability).or_default();
        *count = count.saturating_add(effect.count());
    }
    // A median is at least 1, so small counts need no look at the past.
    if body.counts.values().any(|&count| count > 3) {
        let earlier = book.notices(Some(job), HISTORY)?;
        for (&capability, &count) in &body.counts {
            let mut counts: Vec<u64> =
                earlier.iter().filter_map(|notice| notice.body.counts.get(&capability).copied()).collect();
            counts.sort_unstable();
            let median = counts.get(counts.len() / 2).filter(|median| count > median.saturating_mul(3));
            body.unusual.extend(median.map(|&median| Unusual { capability, count, median }));
        }
    }
    Ok(body)
}

impl Gate {
    /// Tells the owner of things that needed no consent, such as an undo, or what a run did to its workspace.
    pub fn tell(&self, job: &str, origin: &Origin, title: &str, bodies: &[ItemBody]) -> Result<Vec<ItemId>> {
        self.write(|book| record(book, job, origin, title, bodies))
    }

    /// Leaves a notice that is only words.
    pub fn leave_notice(&self, job: &str, text: &str) -> Result<()> {
        let body = NoticeBody { title: redact::excerpt(text), ..NoticeBody::default() };
        self.write(|book| Ok(book.add_closed_notice(job, &body).map(drop)?))
    }

    pub(crate) fn spool(&self, request: Request<'_>) -> Result<()> {
        let bodies = request.backup.unwrap_or_default().workspace;
        if bodies.is_empty() {
            return Ok(());
        }
        let (job, origin) = (request.caller.job.clone(), request.caller.origin.clone());
        let spooled =
            Spooled { at: time::now(), job, origin, title: redact::excerpt(&request.action.invocation.text), bodies };
        let file = self.folder("spool").join(unique_id()).with_extension("json");
        write_atomically(&file, &serde_json::to_vec(&spooled)?)
    }

    pub(crate) fn record_spooled(&self) -> Result<()> {
        if self.batch().is_some() || !self.has_files() {
            return Ok(());
        }
        let files = json_files(&self.folder("spool"))?;
        if files.is_empty() {
            return Ok(());
        }
        let recorded = self.ledger()?.write(&self.owner, time::now(), |book| {
            let mut recorded = Vec::new();
            for file in &files {
                // Another process may have taken it since the folder was listed.
                let spooled = fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
                let Some(Spooled { at, job, origin, title, bodies }) = spooled else { continue };
                let key = format!("spool:{}", file.file_stem().unwrap_or_default().display());
                if book.at(at).log_once(&job, &key, &Event::new("snapshot", &title, [""; 0]))? {
                    record(&book.at(at), &job, &origin, &title, &bodies)?;
                }
                recorded.push(file);
            }
            Ok::<_, Error>(recorded)
        })?;
        // One that stays behind is skipped next time, by its key.
        recorded.into_iter().for_each(|file| drop(fs::remove_file(file)));
        Ok(())
    }
}
