//! The name of a line of work, to which grants are made.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A name that a grant can be made to. Whatever a person or a client gives as a job is read as this first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Job(String);

impl TryFrom<String> for Job {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let is_name = is_plain && name.len() <= 64 && name.starts_with(char::is_alphanumeric);
        is_name
            .then_some(Self(name))
            .ok_or("a job is up to 64 letters, digits and -_. and starts with a letter or digit")
    }
}

impl FromStr for Job {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}

impl From<Job> for String {
    fn from(job: Job) -> Self {
        job.0
    }
}

impl Deref for Job {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}
