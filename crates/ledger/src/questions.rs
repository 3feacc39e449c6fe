//! Held actions and agents' doubts, until the owner has dealt with them.

use consent::{Code, Effect, Pins, Push, Time};
use serde::{Deserialize, Serialize};

use crate::sql::{Row, Value};
use crate::{Book, Error, QuestionId, Result};

/// A command, request or tool call as it was made, with what it would send.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    /// [`Invocation::SHELL`], `http`, or the tool's own name.
    pub tool: String,
    /// The command, request or arguments.
    pub text: String,
    pub cwd: Option<String>,
    /// The same folder in every checkout: the repository, and the way down from the top of the work tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_folder: Option<String>,
    /// The commit that was checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The branch that was checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Where each ref that it pushes comes from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<Push>,
    #[serde(skip_serializing_if = "Pins::is_empty")]
    pub pins: Pins,
    /// Temporary files that it names, by absolute paths, and the texts that it posts, by paths from `cwd`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
    /// Secrets or excess length were taken out, so this is not enough to carry the action out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub altered: bool,
}

impl Invocation {
    pub const SHELL: &str = "shell";

    /// The text of a call to a tool is the tool's name, and then these.
    pub fn arguments(&self) -> Option<serde_json::Value> {
        serde_json::Deserializer::from_str(self.text.strip_prefix(&self.tool)?).into_iter().next()?.ok()
    }

    /// The text of a request is its method, address and body. `None` unless that is all of it: JSON, or no body.
    pub fn request(&self) -> Option<(&str, &str, &str)> {
        let (method, rest) = self.text.split_once(' ')?;
        let (url, body) = rest.split_once(' ').unwrap_or((rest, ""));
        (body.is_empty() || serde_json::from_str::<serde_json::Value>(body).is_ok_and(|json| json.is_object()))
            .then_some((method, url, body))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub path: String,
    /// `None` when it was too large or not text.
    pub text: Option<String>,
}

/// The way by which something reached the gate. It is stored as its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Door {
    /// An application, through the API.
    Http,
    Proxy,
    Mcp,
    Run,
    Ask,
    Approve,
    Undo,
    /// sayso's own doing, such as a reminder.
    #[default]
    #[serde(rename = "")]
    None,
    /// The hook of the agent host that has this name.
    #[serde(untagged)]
    Hook(String),
}

/// Where an action or question came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub door: Door,
    /// The agent host's own session.
    pub session: Option<String>,
    pub run: Option<String>,
    /// As in [`consent::Grant::repository`].
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Box<ApplicationCall>>,
}

impl Origin {
    pub fn is_paused(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.is_paused)
    }
}

/// What an application said of its call, beyond the action.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApplicationCall {
    pub key: Option<String>,
    pub label: Option<String>,
    pub trace_id: Option<String>,
    pub request_id: Option<String>,
    /// It comes from a conversation, which waits for any answer and then carries the action out.
    pub is_paused: bool,
    /// On the part of a batch: how many items the whole had, which its label may still speak of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_size: Option<u64>,
    /// On a batch that was divided: the question of the part that was wanted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<QuestionId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QuestionBody {
    /// The agent's own question, or why its action was held.
    pub text: String,
    /// For a held action, what `text` says beyond naming the effects. Format 1 has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remarks: Option<String>,
    /// What is assumed until the owner answers.
    pub default: String,
    /// `None` for an agent's own question.
    pub action: Option<Invocation>,
    pub effects: Vec<Effect>,
    pub code: Option<Code>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    /// Signed for, and not yet carried out.
    Approved,
    Denied,
    Answered,
    /// The action has gone ahead.
    Done,
    /// `sayso approve --run` started the action, and it did not succeed. Part of it may have been done.
    Failed,
    /// It was closed with no word from the owner, so its default stands.
    Lapsed,
    /// A runner says that it needs no answer, since a person dealt with it there.
    Withdrawn,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Open,
        Self::Approved,
        Self::Denied,
        Self::Answered,
        Self::Done,
        Self::Failed,
        Self::Lapsed,
        Self::Withdrawn,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Approved => "approved",
            Self::Denied => "denied",
            Self::Answered => "answered",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Lapsed => "lapsed",
            Self::Withdrawn => "withdrawn",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub id: QuestionId,
    pub job: String,
    /// The same for every retry of one action.
    #[serde(skip)]
    pub fingerprint: String,
    #[serde(flatten)]
    pub body: QuestionBody,
    pub state: State,
    pub attempts: u64,
    pub created_at: Time,
    pub updated_at: Time,
    /// The answer, or the reason for a no.
    pub reply: Option<String>,
    /// The digest of the statement that approves it.
    #[serde(skip)]
    pub statement: Option<String>,
}

const QUESTIONS: &str = "SELECT id, job, fingerprint, body, state, attempts, created_at, updated_at, reply, statement \
    FROM questions WHERE owner = $1";

fn question(row: &mut Row) -> Result<Question> {
    let state = |name: String| {
        let known = State::ALL.into_iter().find(|state| state.name() == name);
        known.ok_or_else(|| Error::Damaged("a question has an unknown state".into()))
    };
    Ok(Question {
        id: QuestionId(row.integer()?),
        job: row.text()?,
        fingerprint: row.text()?,
        body: row.json()?,
        state: state(row.text()?)?,
        attempts: row.count()?,
        created_at: row.integer()?,
        updated_at: row.integer()?,
        reply: row.optional_text()?,
        statement: row.optional_text()?,
    })
}

impl Book<'_> {
    /// Also queues it for the owner's channels.
    pub fn add_question(&self, job: &str, fingerprint: &str, body: &QuestionBody) -> Result<QuestionId> {
        let id = QuestionId(self.next_id("questions")?);
        let sql = "INSERT INTO questions (owner, id, job, fingerprint, body, state, attempts, created_at, updated_at) \
            VALUES ($1, $2, $3, $4, $5, 'open', 1, $6, $6)";
        self.execute(sql, &[id.0.into(), job.into(), fingerprint.into(), Value::json(body)?, self.now.into()])?;
        self.publish(job, "question.open", id)?;
        self.announce(id)?;
        Ok(id)
    }

    /// Counts a retry. While the question is open, it takes the latest details.
    pub fn repeat_question(&self, id: QuestionId, body: &QuestionBody) -> Result<()> {
        let sql = "UPDATE questions SET attempts = attempts + 1, updated_at = $4, \
            body = CASE WHEN state = 'open' THEN $3 ELSE body END WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.0.into(), Value::json(body)?, self.now.into()]).map(drop)
    }

    pub fn update_question(&self, id: QuestionId, body: &QuestionBody) -> Result<()> {
        let sql = "UPDATE questions SET body = $3 WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.0.into(), Value::json(body)?]).map(drop)
    }

    pub fn set_state(&self, id: QuestionId, state: State, reply: Option<&str>, statement: Option<&str>) -> Result<()> {
        let sql = "UPDATE questions SET state = $3, reply = $4, statement = $5, updated_at = $6 \
            WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.0.into(), state.name().into(), reply.into(), statement.into(), self.now.into()])?;
        if !self.is_local() {
            let job =
                self.first("SELECT job FROM questions WHERE owner = $1 AND id = $2", &[id.0.into()], Row::text)?;
            self.publish(&job.unwrap_or_default(), &format!("question.{}", state.name()), id)?;
        }
        self.changes.has_replied.set(self.changes.has_replied.get() || state != State::Done);
        if state == State::Open { self.announce(id) } else { Ok(()) }
    }

    pub fn question(&self, id: QuestionId) -> Result<Option<Question>> {
        self.first(&format!("{QUESTIONS} AND id = $2"), &[id.0.into()], question)
    }

    pub fn latest_question(&self, job: &str, fingerprint: &str) -> Result<Option<Question>> {
        let sql = format!("{QUESTIONS} AND job = $2 AND fingerprint = $3 ORDER BY id DESC LIMIT 1");
        self.first(&sql, &[job.into(), fingerprint.into()], question)
    }

    /// Spares a check the work of its fingerprint. False where it would take a query to know.
    pub fn recalls_no_waiting_question(&self) -> bool {
        self.recall(|account| Some(account.asked.is_empty())) == Some(true)
    }

    /// Those with this fingerprint whose action has not gone ahead, newest first.
    pub fn waiting_questions(&self, job: &str, fingerprint: &str) -> Result<Vec<Question>> {
        if self.recall(|account| Some(account.is_unasked(job, fingerprint))) == Some(true) {
            return Ok(Vec::new());
        }
        let sql = format!(
            "{QUESTIONS} AND job = $2 AND fingerprint = $3 AND state NOT IN ('done', 'answered', 'failed', 'lapsed', 'withdrawn') \
             ORDER BY id DESC LIMIT 100"
        );
        self.all(&sql, &[job.into(), fingerprint.into()], question)
    }

    /// The job's questions that are open, or that have stood otherwise since no earlier than `since`. Newest first.
    pub fn recent_questions(&self, job: &str, since: Time, limit: u64) -> Result<Vec<Question>> {
        let sql = format!(
            "{QUESTIONS} AND job = $2 AND state NOT IN ('done', 'withdrawn') \
             AND (state = 'open' OR updated_at >= $3) ORDER BY id DESC LIMIT $4"
        );
        self.all(&sql, &[job.into(), since.into(), limit.into()], question)
    }

    /// Every customer's that are approved, each with its owner, longest waiting first.
    pub fn everyones_approved(&self, owner: Option<&str>, job: Option<&str>) -> Result<Vec<(String, Question)>> {
        let sql = "SELECT owner, id, job, fingerprint, body, state, attempts, created_at, updated_at, reply, statement \
            FROM questions WHERE state = 'approved' AND owner <> $2 AND owner = COALESCE($3, owner) \
            AND job = COALESCE($4, job) ORDER BY updated_at";
        self.all(sql, &[crate::LOCAL_OWNER.into(), owner.into(), job.into()], |row| Ok((row.text()?, question(row)?)))
    }

    /// Newest first, of one job or of all.
    pub fn questions(&self, states: &[State], job: Option<&str>, limit: u64) -> Result<Vec<Question>> {
        let sql = format!("{QUESTIONS} AND state = $2 AND job = COALESCE($3, job) ORDER BY id DESC LIMIT $4");
        let mut found = Vec::new();
        for state in states {
            found.extend(self.all(&sql, &[state.name().into(), job.into(), limit.into()], question)?);
        }
        found.sort_by_key(|question| std::cmp::Reverse(question.id));
        found.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
        Ok(found)
    }
}
