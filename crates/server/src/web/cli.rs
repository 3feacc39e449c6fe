//! Undoing, and wording a grant, are left to sayso's own commands, so that the browser and the terminal cannot differ.

use std::path::Path;
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;

/// What the command printed as JSON, else its error.
pub(super) fn ask<T: DeserializeOwned>(folder: &Path, arguments: &[String]) -> Result<T, String> {
    let run = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).current_dir(folder).stdin(Stdio::null()).env("NO_COLOR", "1");
        // A relative `SAYSO_HOME` must go on meaning the same folder.
        let home = std::env::var_os("SAYSO_HOME").and_then(|home| std::path::absolute(home).ok());
        command.envs(home.map(|home| ("SAYSO_HOME", home))).env_remove("SAYSO_SERVER").output()
    };
    let output = run().map_err(|error| format!("sayso cannot be started in {}: {error}", folder.display()))?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let said = String::from_utf8_lossy(&output.stderr);
        said.lines().find_map(|line| line.strip_prefix("error: ")).unwrap_or("sayso failed").to_owned()
    })
}
