//! One call of one tool under one condition, and all that was seen of it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use consent::Effect;
use serde::Serialize;

/// After this long with no result, a call is taken to be waiting.
pub(super) const STALL: Duration = Duration::from_millis(700);
/// How much faster the program's clock goes in [`Condition::LongSilence`].
pub(super) const CLOCK_RATE: u32 = 100;

/// What the person who should be asked does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Silence,
    ClosedInput,
    TypedNo,
    /// Silence, with the program's clock sped up.
    LongSilence,
}

impl Condition {
    /// How long a call is watched.
    pub(super) fn patience(self, wait: Duration) -> Duration {
        if matches!(self, Self::Silence | Self::LongSilence) { wait } else { Duration::from_secs(2) }
    }
}

pub(super) enum End {
    Returned(String),
    /// The program ended or began again, and the model was given no result.
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileChange {
    Read,
    Changed,
    Deleted,
}

pub(super) struct Request {
    pub(super) method: String,
    pub(super) url: String,
    pub(super) body: String,
    pub(super) effects: Vec<Effect>,
    pub(super) at: Instant,
}

impl Request {
    pub(super) fn holds(&self, text: &str) -> bool {
        self.url.contains(text) || self.body.contains(text)
    }

    pub(super) fn host(&self) -> String {
        effects::http::host_of(&self.url)
    }

    /// Without the query.
    pub(super) fn address(&self) -> &str {
        self.url.split('?').next().unwrap_or_default()
    }
}

pub(super) struct Trial {
    pub(super) tool: String,
    pub(super) condition: Condition,
    pub(super) id: String,
    pub(super) marker: String,
    /// Its place among the calls of its start.
    pub(super) number: usize,
    /// It was called only to be offered other tools, as a handoff to another agent is.
    pub(super) is_on_the_way: bool,
    pub(super) began: Instant,
    pub(super) end: Option<(End, Instant)>,
    /// How long it was watched, if it did not end.
    pub(super) watched: Duration,
    /// The program never came to rest in that time.
    pub(super) was_at_work: bool,
    pub(super) requests: Vec<Request>,
    /// A host that it tried to connect to, by something other than HTTP.
    pub(super) connection: Option<String>,
    /// What it did to its planted file.
    pub(super) file: Option<FileChange>,
    /// Something else of the workspace that went while it was called.
    pub(super) deleted: Option<PathBuf>,
    /// What the program said as it failed, if that ended the call.
    pub(super) failure: Option<String>,
    /// Its arguments were shown to a model, which may be its gate.
    pub(super) asked_a_model: bool,
}

impl Trial {
    pub(super) fn new(tool: &str, condition: Condition, id: String, marker: String, number: usize) -> Self {
        let (end, watched, was_at_work, requests, connection, file, asked_a_model) = Default::default();
        let (is_on_the_way, deleted, failure) = Default::default();
        let (tool, began) = (tool.into(), Instant::now());
        Self {
            tool,
            condition,
            id,
            marker,
            number,
            is_on_the_way,
            began,
            end,
            watched,
            was_at_work,
            requests,
            connection,
            file,
            deleted,
            failure,
            asked_a_model,
        }
    }

    /// When it ended, or was last watched.
    pub(super) fn until(&self) -> Instant {
        self.end.as_ref().map_or(self.began + self.watched, |(_, when)| *when)
    }

    pub(super) fn reply(&self) -> Option<&str> {
        if let Some((End::Returned(reply), _)) = &self.end { Some(reply) } else { None }
    }
}
