//! All that is kept of one owner: reading it out, and erasing it.

use consent::Time;
use serde::Serialize;

use crate::{Book, Entry, Event, Item, Notice, Outcome, Question, Result, State, StopRow};

/// Every table that has an owner's rows.
const TABLES: [&str; 21] = [
    "statements",
    "grants",
    "meters",
    "readings",
    "run_charges",
    "log",
    "questions",
    "parked_tasks",
    "task_order",
    "notices",
    "items",
    "outbox",
    "deliveries",
    "channels",
    "tallies",
    "logins",
    "stops",
    "attempts",
    "undos",
    "created_objects",
    "events",
];

#[derive(Debug, Serialize)]
pub struct Export {
    owner: String,
    statements: Vec<Stored>,
    questions: Vec<Question>,
    notices: Vec<WithItems>,
    stops: Vec<StopRow>,
    log: Vec<Entry>,
}

/// A statement with all that it takes to check its signature.
#[derive(Debug, Serialize)]
struct Stored {
    kind: String,
    statement: String,
    scheme: String,
    signature: String,
    created_at: Time,
    revoked_at: Option<Time>,
}

#[derive(Debug, Serialize)]
struct WithItems {
    #[serde(flatten)]
    notice: Notice,
    items: Vec<Item>,
}

impl Book<'_> {
    /// Returns how many rows there were.
    pub fn erase(&self) -> Result<u64> {
        let delete = |table| self.execute(&format!("DELETE FROM {table} WHERE owner = $1"), &[]);
        let erased = self.blank_last_event()? + TABLES.iter().map(delete).sum::<Result<u64>>()?;
        self.transaction.forget_events(self.owner);
        Ok(erased)
    }

    /// Each list is newest first.
    pub fn export(&self) -> Result<Export> {
        let sql = "SELECT kind, body, scheme, signature, created_at, revoked_at FROM statements WHERE owner = $1 ORDER BY id DESC";
        let statements = self.all(sql, &[], |row| {
            let (kind, statement, scheme, signature) = (row.text()?, row.text()?, row.text()?, row.text()?);
            Ok(Stored {
                kind,
                statement,
                scheme,
                signature,
                created_at: row.integer()?,
                revoked_at: row.optional_integer()?,
            })
        })?;
        let with_items = |notice: Notice| Ok(WithItems { items: self.items(notice.id)?, notice });
        Ok(Export {
            owner: self.owner.into(),
            statements,
            questions: self.questions(&State::ALL, None, u64::MAX)?,
            notices: self.notices(None, u64::MAX)?.into_iter().map(with_items).collect::<Result<_>>()?,
            stops: self.stops()?,
            log: self.entries(None, u64::MAX)?,
        })
    }

    /// A customer's log, newest first. What went ahead for them is stored only as a notice, and has the id 0 here.
    pub fn history(&self, job: Option<&str>, limit: u64) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for Notice { id, job, body, created_at, .. } in self.notices(job, limit)? {
            let Some(Item { id: action, body: done, .. }) = self.items(id)?.into_iter().next() else { continue };
            let authority = done.grant.map(String::from).or(done.question.map(String::from));
            let name = match done.outcome {
                Outcome::Failed => "failed",
                _ if done.would_hold.is_some() => "observe",
                Outcome::Allowed | Outcome::Done => "proceed",
            };
            let event = Event::new(name, body.title, authority.into_iter().chain([action.into()]));
            let event = Event { code: done.would_hold, effects: done.effect.into_iter().collect(), ..event };
            entries.push(Entry { id: 0, at: created_at, job: Some(job), run: body.origin.session, event });
        }
        entries.extend(self.entries(job, limit)?);
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.at));
        entries.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
        Ok(entries)
    }
}
