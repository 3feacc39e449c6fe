//! The `[audit]` table of a project's `sayso.toml`.

use std::path::Path;
use std::{fs, io};

use serde::Deserialize;

use crate::Error;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Paths to leave out, as in `.gitignore`.
    pub(crate) exclude: Vec<String>,
    /// The project's own functions that run an agent.
    pub(crate) executors: Vec<String>,
    /// Its own permission checks, which count as gates and as boundaries.
    pub(crate) gates: Vec<String>,
    /// Its own functions that tell the owner.
    pub(crate) notices: Vec<String>,
}

/// The file's other tables belong to the gate.
#[derive(Deserialize)]
struct Project {
    #[serde(default)]
    audit: Settings,
}

impl Settings {
    pub(crate) fn load(folder: &Path) -> Result<Self, Error> {
        let path = folder.join("sayso.toml");
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.map_err(|cause| Error::Read { path: path.clone(), cause })?,
        };
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        toml::from_str::<Project>(&text).map(|project| project.audit).map_err(|fault| {
            let before = text.bytes().take(fault.span().map_or(0, |span| span.start));
            let line = before.filter(|&byte| byte == b'\n').count() + 1;
            Error::Settings { path, line, message: crate::report::plain(fault.message()) }
        })
    }
}
