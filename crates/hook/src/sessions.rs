//! Remembering where each session started, which makes its workspace, and when each host was last heard from.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gate::{Denial, Home};

use crate::{Host, Payload};

const FOLDER: &str = "sessions";
/// Has a note on each call that is under way.
pub(crate) const CALLS_FOLDER: &str = "calls";
const KEPT_FOR: Duration = Duration::from_hours(60 * 24);

fn file(home: &Home, payload: &Payload) -> Option<PathBuf> {
    Some(home.state.join(FOLDER).join(gate::digest(payload.session_id.as_ref()?)))
}

/// Writes a note that the gate can do without.
pub(crate) fn write_note(home: &Home, file: &Path, bytes: &[u8]) {
    if fs::write(file, bytes).is_err() && home.create().is_ok() {
        let _ = file.parent().map(fs::create_dir_all).transpose().and_then(|_| fs::write(file, bytes));
    }
}

pub(crate) fn start(home: &Home, host: Host, payload: &Payload) {
    // A session starts again when it is resumed or compacted, wherever it has wandered to by then.
    if let (Some(file), Ok(folder)) = (file(home, payload), started_in(home, host, payload)) {
        write_note(home, &file, folder.as_os_str().as_bytes());
    }
    write_note(home, &home.state.join("heard").join(host.name()), b"\n");
    for folder in [FOLDER, CALLS_FOLDER] {
        gate::remove_older(&home.state.join(folder), KEPT_FOR);
    }
}

/// A payload's own folder follows the agent, which could otherwise make any folder its workspace.
pub(crate) fn started_in(home: &Home, host: Host, payload: &Payload) -> Result<PathBuf, Denial> {
    let noted = file(home, payload).and_then(|file| fs::read(file).ok()).map(OsString::from_vec);
    let known = [noted, host.project_variable().and_then(std::env::var_os)].into_iter().flatten().map(PathBuf::from);
    known.into_iter().find(|folder| folder.is_absolute()).map_or_else(|| payload.cwd(), Ok)
}

/// When the host last started a session with the hook in place.
pub fn last_heard(home: &Home, host: Host) -> Option<SystemTime> {
    fs::metadata(home.state.join("heard").join(host.name())).ok()?.modified().ok()
}
