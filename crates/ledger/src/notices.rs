//! What was done while nobody watched, and the way back from each thing.

use std::collections::BTreeMap;

use consent::{Capability, Effect, Time};
use serde::{Deserialize, Serialize};

use crate::sql::{Row, Value};
use crate::table::Table;
use crate::{Book, GrantId, ItemId, NoticeId, Origin, QuestionId, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NoticeBody {
    /// The action, the run's command, or a message.
    pub title: String,
    pub origin: Origin,
    /// Further lines for the owner.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spend_micros: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    /// The names of the credentials that a run used.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
    /// Things affected, set when the notice closes.
    pub counts: BTreeMap<Capability, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unusual: Vec<Unusual>,
}

/// A count that is over three times its job's median.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unusual {
    pub capability: Capability,
    pub count: u64,
    pub median: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Notice {
    pub id: NoticeId,
    pub job: String,
    /// Set on a run's own notice.
    pub run: Option<String>,
    #[serde(flatten)]
    pub body: NoticeBody,
    pub created_at: Time,
    /// `None` while its run goes on.
    pub closed_at: Option<Time>,
}

/// One thing done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemBody {
    pub summary: String,
    /// `None` for a change inside the workspace.
    pub effect: Option<Effect>,
    pub grant: Option<GrantId>,
    /// What it took from that grant's limits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub charged: Vec<crate::Charged>,
    /// The question whose yes allowed it.
    pub question: Option<QuestionId>,
    /// `None` when it cannot be undone.
    pub inverse: Option<Inverse>,
    pub outcome: Outcome,
    /// Why it would have been held, had the server not been only observing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_hold: Option<consent::Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// What came of the last attempt to undo it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_undo: Option<UndoResult>,
    /// Set when it is itself an undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<ItemId>,
}

impl ItemBody {
    /// Its effect, unless that is known to have failed.
    pub fn counted(&self) -> Option<&Effect> {
        self.effect.as_ref().filter(|_| self.outcome != Outcome::Failed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "result")]
pub enum UndoResult {
    /// `redo` is the action that takes the undo back.
    Whole {
        redo: Option<ItemId>,
    },
    /// `left` names what was not put back, and is empty when only some paths were asked for.
    Partial {
        put_back: String,
        left: String,
        redo: Option<ItemId>,
    },
    /// It opened a pull request, which undoes nothing until it is merged.
    Proposed {
        url: String,
    },
    Failed {
        why: String,
    },
    /// The undo was itself undone.
    TakenBack {
        is_whole: bool,
    },
}

/// One item of an application's batch, which has a way back of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub of: ItemId,
    pub item: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It was let through, and nobody has said how it went.
    #[default]
    Allowed,
    Done,
    Failed,
}

/// The way back. `kind` says which undoer understands `data`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inverse {
    pub kind: String,
    pub data: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Item {
    pub id: ItemId,
    pub notice: NoticeId,
    #[serde(flatten)]
    pub body: ItemBody,
    pub undone_at: Option<Time>,
}

pub(crate) const NOTICE: &str =
    "SELECT id, job, run, body, created_at, closed_at FROM notices WHERE owner = $1 AND id = $2";
const NOTICES: &str = "SELECT id, job, run, body, created_at, closed_at FROM notices WHERE owner = $1";
const ITEMS: &str = "SELECT id, notice, body, undone_at FROM items WHERE owner = $1";

pub(crate) fn notice(row: &mut Row) -> Result<Notice> {
    Ok(Notice {
        id: NoticeId(row.integer()?),
        job: row.text()?,
        run: row.optional_text()?,
        body: row.json()?,
        created_at: row.integer()?,
        closed_at: row.optional_integer()?,
    })
}

fn item(row: &mut Row) -> Result<Item> {
    let (id, notice) = (ItemId(row.integer()?), NoticeId(row.integer()?));
    Ok(Item { id, notice, body: row.json()?, undone_at: row.optional_integer()? })
}

impl Book<'_> {
    pub fn open_notice(&self, job: &str, run: Option<&str>, body: &NoticeBody) -> Result<NoticeId> {
        self.add_notice(job, run, body, None)
    }

    fn add_notice(&self, job: &str, run: Option<&str>, body: &NoticeBody, closed_at: Option<Time>) -> Result<NoticeId> {
        let (id, job, run) = (self.transaction.new_id(Table::Notices)?, job.to_owned(), Value::from(run).owned());
        let [closed_at, previous] = [closed_at, None].map(Value::Integer);
        self.put(
            Table::Notices,
            [id.into(), job.into(), run, Value::json(body)?, self.now.into(), closed_at, previous],
        );
        Ok(NoticeId(id))
    }

    /// Opens and closes one in a single step.
    pub fn add_closed_notice(&self, job: &str, body: &NoticeBody) -> Result<NoticeId> {
        let id = self.add_notice(job, None, body, Some(self.now))?;
        self.changes.notice.set((!self.is_local()).then_some(id));
        self.tally(id, body)?;
        self.publish(job, "notice.created", id)?;
        self.announce(id).map(|()| id)
    }

    pub fn update_notice(&self, id: NoticeId, body: &NoticeBody) -> Result<()> {
        let sql = "UPDATE notices SET body = $3 WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.0.into(), Value::json(body)?]).map(drop)
    }

    /// Also queues it for the owner's channels.
    pub fn close_notice(&self, id: NoticeId, body: &NoticeBody) -> Result<()> {
        let sql = "UPDATE notices SET body = $3, closed_at = $4 WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.0.into(), Value::json(body)?, self.now.into()])?;
        self.tally(id, body)?;
        self.announce(id)
    }

    /// Takes closed notices out of the inbox, up to one that the owner has seen. Returns how many.
    pub fn clear_notices(&self, job: Option<&str>, newest: NoticeId) -> Result<u64> {
        let sql = "UPDATE notices SET cleared = 1 WHERE owner = $1 AND cleared = 0 AND job = COALESCE($2, job) \
            AND id <= $3 AND closed_at IS NOT NULL AND previous IS NULL";
        self.execute(sql, &[job.into(), newest.0.into()])
    }

    /// Takes one closed notice out of the inbox. False if it was not there.
    pub fn clear_notice(&self, id: NoticeId) -> Result<bool> {
        let sql =
            "UPDATE notices SET cleared = 1 WHERE owner = $1 AND id = $2 AND cleared = 0 AND closed_at IS NOT NULL";
        Ok(self.execute(sql, &[id.0.into()])? > 0)
    }

    pub fn notice(&self, id: NoticeId) -> Result<Option<Notice>> {
        self.first(NOTICE, &[id.0.into()], notice)
    }

    pub fn notice_of_run(&self, run: &str) -> Result<Option<Notice>> {
        self.first(&format!("{NOTICES} AND run = $2"), &[run.into()], notice)
    }

    /// The notices of runs, newest first.
    pub fn runs(&self, limit: u64) -> Result<Vec<Notice>> {
        self.all(&format!("{NOTICES} AND run IS NOT NULL ORDER BY id DESC LIMIT $2"), &[limit.into()], notice)
    }

    pub fn add_item(&self, notice: NoticeId, body: &ItemBody) -> Result<ItemId> {
        let id = self.transaction.new_id(Table::Items)?;
        self.put(Table::Items, [id.into(), notice.0.into(), Value::json(body)?]);
        Ok(ItemId(id))
    }

    pub fn update_item(&self, id: ItemId, body: &ItemBody) -> Result<()> {
        let sql = "UPDATE items SET body = $3 WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.0.into(), Value::json(body)?]).map(drop)
    }

    pub fn mark_undone(&self, id: ItemId) -> Result<()> {
        let sql = "UPDATE items SET undone_at = $3 WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.0.into(), self.now.into()]).map(drop)
    }

    pub fn mark_not_undone(&self, id: ItemId) -> Result<()> {
        self.execute("UPDATE items SET undone_at = NULL WHERE owner = $1 AND id = $2", &[id.0.into()]).map(drop)
    }

    pub fn item(&self, id: ItemId) -> Result<Option<Item>> {
        self.first(&format!("{ITEMS} AND id = $2"), &[id.0.into()], item)
    }

    /// In the order that they were done.
    pub fn items(&self, notice: NoticeId) -> Result<Vec<Item>> {
        let mut items = self.all(&format!("{ITEMS} AND notice = $2"), &[notice.0.into()], item)?;
        items.sort_by_key(|item| item.id);
        Ok(items)
    }
}
