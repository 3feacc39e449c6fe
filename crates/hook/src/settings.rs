//! Reading a host's settings file, and changing one.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use gate::{Error, Result};
use serde_json::Value;

use crate::jsonc;

/// A change to a settings file, not yet made.
#[derive(Clone, Debug)]
pub struct Edit {
    pub file: PathBuf,
    pub before: String,
    /// Empty to remove the file.
    pub after: String,
}

pub(crate) fn read(file: &Path) -> Result<String> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(Error::file(file)),
    }
}

/// A file of settings in JSON or TOML. One that is missing or does not parse holds nothing.
pub(crate) fn settings_in(file: &Path) -> Value {
    let text = fs::read_to_string(file).unwrap_or_default();
    if file.extension().is_some_and(|extension| extension == "toml") {
        toml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
    } else {
        jsonc::value(&text).unwrap_or_default()
    }
}

impl Edit {
    pub fn apply(&self) -> Result<()> {
        if read(&self.file)? != self.before {
            return Err(Error::conflict(format!(
                "{} has just been changed by something else; try again",
                self.file.display()
            )));
        }
        // Settings are often links into a folder of dotfiles.
        let file = fs::canonicalize(&self.file).unwrap_or_else(|_| self.file.clone());
        match self.after.as_str() {
            "" if self.file.is_symlink() => gate::write_atomically(
                &file,
                if self.file.extension() == Some("json".as_ref()) { b"{}\n" } else { b"" },
            ),
            "" => fs::remove_file(&file).map_err(Error::file(&file)),
            after => gate::write_atomically(&file, after.as_bytes()),
        }
    }
}
