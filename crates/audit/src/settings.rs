//! The `[audit]` table of a project's `sayso.toml`: what to leave out, and statements about what the audit cannot see.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::model::Stakes;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    /// Paths to leave out, as in `.gitignore`.
    pub(crate) exclude: Vec<String>,
    /// The project's own functions that run an agent.
    executors: Vec<String>,
    /// Its own permission checks, which count as gates and as boundaries.
    gates: Vec<String>,
    /// Its own functions that tell the owner.
    notices: Vec<String>,
    /// Functions that something starts with nobody there, and those that only a user does.
    triggers: Vec<String>,
    user_started: Vec<String>,
    /// Files, or `FILE:FUNCTION`, whose model calls give only text.
    text_only: Vec<String>,
    /// Programs that are an agent host under another name.
    hosts: BTreeMap<String, String>,
    tools: BTreeMap<String, StatedStakes>,
    #[serde(skip)]
    relied_on: RefCell<BTreeSet<Statement>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StatedStakes {
    Read,
    Memory,
    Draft,
    Reversible,
    OneWay,
}

/// Something that the audit took on the project's word.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Statement {
    pub(crate) key: &'static str,
    pub(crate) name: String,
}

/// The file's other tables belong to the gate.
#[derive(Deserialize)]
struct Project {
    #[serde(default)]
    audit: Settings,
}

pub(crate) enum Fault {
    Unreadable(io::Error),
    Malformed { line: usize, message: String },
}

impl Settings {
    pub(crate) fn load(path: &Path) -> Result<Self, Fault> {
        let bytes = match fs::read(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.map_err(Fault::Unreadable)?,
        };
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        toml::from_str::<Project>(&text).map(|project| project.audit).map_err(|fault| {
            let before = text.bytes().take(fault.span().map_or(0, |span| span.start));
            Fault::Malformed { line: before.filter(|&byte| byte == b'\n').count() + 1, message: fault.message().into() }
        })
    }

    /// Notes a statement as relied on, if there is one.
    fn rely_on(&self, key: &'static str, name: Option<&String>) -> bool {
        self.relied_on.borrow_mut().extend(name.map(|name| Statement { key, name: name.clone() }));
        name.is_some()
    }

    fn lists(&self, key: &'static str, list: &[String], name: &str) -> bool {
        self.rely_on(key, list.iter().find(|it| *it == name))
    }

    pub(crate) fn relied_on(&self) -> Vec<Statement> {
        self.relied_on.take().into_iter().collect()
    }

    pub(crate) fn executors(&self) -> &[String] {
        &self.executors
    }

    pub(crate) fn names_an_executor(&self, name: &str) -> bool {
        self.lists("executors", &self.executors, name)
    }

    pub(crate) fn names_a_gate(&self, function: &str) -> bool {
        self.lists("gates", &self.gates, function)
    }

    pub(crate) fn names_a_notice(&self, function: &str) -> bool {
        self.lists("notices", &self.notices, function)
    }

    pub(crate) fn names_a_trigger(&self, function: &str) -> bool {
        self.lists("triggers", &self.triggers, function)
    }

    pub(crate) fn says_user_started(&self, function: &str) -> bool {
        self.lists("user-started", &self.user_started, function)
    }

    pub(crate) fn says_text_only(&self, file: &str, function: &str) -> bool {
        let is_it = |it: &&String| *it == file || it.rsplit_once(':') == Some((file, function));
        self.rely_on("text-only", self.text_only.iter().find(is_it))
    }

    pub(crate) fn host_programs(&self) -> impl Iterator<Item = &str> {
        self.hosts.keys().map(String::as_str)
    }

    pub(crate) fn host_behind(&self, program: &str) -> Option<&str> {
        let (program, host) = self.hosts.get_key_value(program)?;
        self.rely_on("hosts", Some(program)).then_some(host.as_str())
    }

    pub(crate) fn stakes_of(&self, tool: &str) -> Option<Stakes> {
        let (tool, stakes) = self.tools.get_key_value(tool)?;
        self.rely_on("tools", Some(tool)).then_some(match stakes {
            StatedStakes::Read => Stakes::Read,
            StatedStakes::Memory => Stakes::Memory,
            StatedStakes::Draft => Stakes::Draft,
            StatedStakes::Reversible => Stakes::Reversible,
            StatedStakes::OneWay => Stakes::OneWay,
        })
    }
}
