//! Keeping the ledger within bounds: questions lapse, and old records go.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use consent::Time;
use ledger::{Book, Event, NoticeBody};

use crate::time::{self, DAY};
use crate::{Gate, Result, text};

const QUESTION_DAYS: Time = 30;
const RECORD_DAYS: Time = 180;
/// So that no command waits long. The next one goes on.
const MOST_BATCHES: usize = 25;

impl Gate {
    /// Does its work once a day, for every owner. There is no daemon, so commands, sessions and servers all call it.
    pub fn keep_within_bounds(&self) -> Result<()> {
        let (file, now) = (self.home.state.join("pruned-at"), time::now());
        let last = fs::read_to_string(&file).ok().and_then(|time| time.parse::<Time>().ok());
        if last.is_some_and(|last| (0..DAY).contains(&(now - last))) || !self.has_ledger() {
            return Ok(());
        }
        // Ages count from the time before, so a clock that has just jumped ahead ends and deletes nothing.
        if let Some(last) = last.map(|last| last.min(now)) {
            self.write(|book| lapse_questions(book, last - QUESTION_DAYS * DAY))?;
            let before = last - RECORD_DAYS * DAY;
            let mut batches = (0..MOST_BATCHES).map(|_| self.write(|book| Ok(book.prune_oldest(before)?)));
            if batches.find(|has_pruned| !matches!(has_pruned, Ok(true))).transpose()?.is_none() {
                return Ok(());
            }
            self.write(|book| Ok(book.prune_the_rest(before)?))?;
            self.forget_old_sessions(Duration::from_hours(24 * QUESTION_DAYS.unsigned_abs()));
        }
        fs::write(&file, now.to_string()).map_err(crate::Error::file(&file))
    }
}

fn lapse_questions(book: &Book<'_>, before: Time) -> Result<()> {
    let why = format!("nothing came of it in {QUESTION_DAYS} days, so its default stands");
    let mut by_job = BTreeMap::<_, Vec<_>>::new();
    for (id, job) in book.lapse_questions(before, &why)? {
        by_job.entry(job).or_default().push(id);
    }
    for (job, ids) in by_job {
        book.log(Some(&job), None, &Event::new("lapse", &why, &ids))?;
        let title = format!(
            "{} lapsed after {QUESTION_DAYS} days. Each default stands, and no held action was done.",
            text::list(&ids, 20)
        );
        book.add_closed_notice(&job, &NoticeBody { title, ..NoticeBody::default() })?;
    }
    Ok(())
}
