//! What can go wrong outside a decision: its kind, its cause and the next step.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{0}")]
    Refused(Problem),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// What was asked for makes no sense.
    Invalid,
    /// The caller, or their signature, may not do that.
    Forbidden,
    Missing,
    /// It does not fit how things now stand.
    Conflict,
    /// Something that sayso needs is broken, or not set up.
    Unavailable,
}

/// An error as it is shown, or sent to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ErrorKind,
    pub message: String,
    /// What the owner can do about it at a terminal.
    pub hint: Option<String>,
}

impl Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(out, "; {hint}"))
    }
}

impl Error {
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self::Refused(Problem { kind, message: message.to_string(), hint: None })
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(ErrorKind::Forbidden, message)
    }

    /// `what` completes "there is no …".
    pub fn missing(what: impl Display) -> Self {
        Self::new(ErrorKind::Missing, format!("there is no {what}"))
    }

    pub fn conflict(message: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn file(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }

    #[must_use]
    pub fn hint(self, hint: impl Display) -> Self {
        Self::Refused(Problem { hint: Some(hint.to_string()), ..self.into() })
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(problem) => problem,
            Error::Ledger(_) | Error::File { .. } => {
                Self { kind: ErrorKind::Unavailable, message: error.to_string(), hint: None }
            }
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Ledger(error.into())
    }
}
