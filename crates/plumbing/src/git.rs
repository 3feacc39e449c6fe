//! Starting git where an agent may have written the repository and its configuration.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Runs no hook and no monitor. Everything else is as the owner has set it up, their way to a remote included.
pub fn as_owner(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C")
        .arg(folder)
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .stdin(Stdio::null());
    git
}

/// The same, for reading what is on this machine: it fetches nothing, and takes no word from the environment.
pub fn offline(folder: &Path) -> Command {
    let mut git = as_owner(folder);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    let switches = ["GIT_NO_LAZY_FETCH", "GIT_LITERAL_PATHSPECS", "GIT_NO_REPLACE_OBJECTS"];
    git.envs(switches.map(|name| (name, "1"))).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_ALLOW_PROTOCOL", "");
    git
}
