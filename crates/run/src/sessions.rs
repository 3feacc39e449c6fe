//! Agent hosts' past sessions. A run sees those of its own workspace, and the new ones are kept when it ends.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hook::Host;
use sandbox::{Access, Layout, Mount};

use crate::paths::{is_real_folder, resolve};
use crate::site::Site;

/// Of the sessions that must be opened to learn their workspace, the newest are.
const MOST_OPENED: usize = 500;
/// A session names its folder within this much of its start.
const HEADER_BYTES: u64 = 4096;

/// Where each host keeps its sessions.
pub(crate) fn folders() -> impl Iterator<Item = (Host, PathBuf)> {
    Host::all().filter_map(|host| Some((host, resolve(&host.folder()?.join(host.sessions()?)))))
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// An empty folder in place of a host's own, with the workspace's sessions put into it.
pub(crate) fn mounts(host: Host, folder: &Path, site: &Site) -> Vec<Mount> {
    let programs = host.programs_among_sessions().map(|name| folder.join(name)).filter(|path| is_real_folder(path));
    let mut mounts = vec![Mount { path: folder.into(), access: Access::Empty }];
    mounts.extend(programs.map(|path| Mount { path, access: Access::MemoryLayer }));
    mounts.extend(of_workspace(folder, site).into_iter().map(|path| Mount { path, access: Access::Write }));
    mounts
}

/// Hosts name a folder after the workspace, or write its path in a session that they file by date or by id.
fn of_workspace(folder: &Path, site: &Site) -> Vec<PathBuf> {
    let names = [&site.workspace, &site.cwd].map(|path| slug(&path.to_string_lossy()));
    let (mut found, mut others, mut pending) = (Vec::new(), Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in entries(&folder).filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
            let name = slug(&entry.file_name().to_string_lossy());
            // Two dashes begin a hidden folder in the workspace, such as one of worktrees.
            if names.contains(&name) || name.strip_prefix(&names[0]).is_some_and(|rest| rest.starts_with("--")) {
                found.push(entry.path());
            } else if name.bytes().all(|byte| byte.is_ascii_digit()) {
                pending.push(entry.path());
            } else {
                others.extend(entry.metadata().and_then(|file| file.modified()).map(|time| (time, entry.path())));
            }
        }
    }
    others.sort_unstable_by(|one, other| other.cmp(one));
    let newest = others.into_iter().take(MOST_OPENED).map(|(_, path)| path);
    found.extend(newest.filter(|path| recorded_folder(path).is_some_and(|folder| folder.starts_with(&site.workspace))));
    found
}

fn slug(path: &str) -> String {
    path.replace(|character: char| !character.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned()
}

/// The folder that a session was held in, as Codex, Gemini CLI and Copilot record it.
fn recorded_folder(session: &Path) -> Option<PathBuf> {
    let start = |file: &Path| {
        let mut bytes = Vec::new();
        file.is_file().then(|| File::open(file).ok())??.take(HEADER_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    if let Some(events) = start(session).or_else(|| start(&session.join("events.jsonl"))) {
        let value = events.lines().next()?.split_once("\"cwd\":")?.1;
        return serde_json::Deserializer::from_str(value).into_iter().next()?.ok();
    }
    Some(start(&session.join(".project_root"))?.trim_end().into())
}

/// Moves the sessions that a run began out of its scratch folder. Gives a sentence on each host whose could not be.
pub(crate) fn keep_new(scratch: &Path) -> Vec<String> {
    let failure = |(host, folder): (Host, PathBuf)| {
        let programs = host.programs_among_sessions().map(|name| folder.join(name));
        let error = move_new(&Layout::written_to(scratch, &folder), &folder, programs.as_deref()).err()?;
        Some(format!("{}'s new sessions could not all be kept: {error}.", host.title()))
    };
    folders().filter_map(failure).collect()
}

/// It replaces nothing, and neither follows nor moves a link.
fn move_new(from: &Path, to: &Path, skipped: Option<&Path>) -> io::Result<()> {
    let mut pending = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = pending.pop() {
        for entry in entries(&from) {
            let (kind, place) = (entry.file_type()?, to.join(entry.file_name()));
            let is_free = place.symlink_metadata().is_err();
            if kind.is_dir() && Some(&*place) != skipped && (is_free || is_real_folder(&place)) {
                pending.push((entry.path(), place));
            } else if kind.is_file() && is_free {
                fs::DirBuilder::new().recursive(true).mode(0o700).create(&to)?;
                fs::rename(entry.path(), &place).or_else(|_| fs::copy(entry.path(), &place).map(drop))?;
            }
        }
    }
    Ok(())
}
