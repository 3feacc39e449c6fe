//! Keeps the log of what the program writes to.
//!
//! No call says that a file is finished with, so a path counts as the program's from a call that names it until no
//! process has it open. Its state is noted at both ends, and any other state is somebody else's doing.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use libc::seccomp_notif;

use super::file_calls::{self, Kind};
use crate::writes::{Write, file_state};

const PAUSE: Duration = Duration::from_millis(20);
/// Between looks at files that stay open.
const LONG_PAUSE: Duration = Duration::from_millis(500);
/// A descriptor that passes from parent to child can be missed once.
const LOOKS: u8 = 2;

#[derive(Clone)]
pub(crate) struct WriteLog(Arc<Mutex<State>>);

struct State {
    file: File,
    roots: Vec<PathBuf>,
    open: HashMap<PathBuf, Open>,
    /// How many calls there have been, and the number of each thread's latest.
    calls: u64,
    latest: HashMap<u32, u64>,
    /// Something may have been closed since the last look.
    is_due: bool,
    has_missed: bool,
}

struct Open {
    thread: u32,
    call: u64,
    renames: bool,
    times_seen_closed: u8,
}

impl WriteLog {
    /// It stays locked for as long as it may grow.
    pub(crate) fn create(path: &Path, roots: Vec<PathBuf>) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        file.lock()?;
        let (open, latest) = Default::default();
        Ok(Self(Arc::new(Mutex::new(State { file, roots, open, calls: 0, latest, is_due: false, has_missed: false }))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call it before the filter is installed, which the thread that this starts must not be under.
    pub(crate) fn follow_closes(&self) {
        let log = self.clone();
        std::thread::spawn(move || {
            let (mut pause, mut looked) = (PAUSE, Instant::now());
            loop {
                std::thread::sleep(pause);
                let mut state = log.state();
                if state.is_due || !state.open.is_empty() && looked.elapsed() > LONG_PAUSE {
                    looked = Instant::now();
                    state.end_what_is_closed();
                    pause = (looked.elapsed() * 10).clamp(PAUSE, LONG_PAUSE);
                }
            }
        });
    }

    pub(crate) fn note_missed(&self) {
        let mut state = self.state();
        if !std::mem::replace(&mut state.has_missed, true) {
            state.append(&[Write::Missed]);
        }
    }

    /// Says whether the call could be read.
    pub(crate) fn note(&self, call: &seccomp_notif) -> bool {
        let mut state = self.state();
        let Some((kind, mut paths)) = file_calls::changed_by(call, &state.roots) else { return false };
        state.calls += 1;
        let number = state.calls;
        state.latest.insert(call.pid, number);
        paths.retain(|path| state.roots.iter().any(|root| path.starts_with(root)));
        let mut records = Vec::new();
        for path in paths {
            let earlier = state.open.get(&path).map(|open| open.renames);
            let renames = kind == Kind::Rename || earlier == Some(true);
            records.extend(earlier.is_none().then(|| Write::Began(path.clone(), file_state(&path))));
            records.extend((renames && earlier != Some(true)).then(|| Write::Renames(path.clone())));
            state.open.insert(path, Open { thread: call.pid, call: number, renames, times_seen_closed: 0 });
            state.is_due = true;
        }
        state.append(&records);
        true
    }

    /// Once no process is left.
    pub(crate) fn close(&self) {
        let mut state = self.state();
        let mut records: Vec<_> = std::mem::take(&mut state.open).into_keys().map(ended).collect();
        records.extend((!state.has_missed).then_some(Write::Closed));
        state.append(&records);
        let _ = state.file.unlock();
    }
}

impl State {
    /// On a full disk the log has gaps, and then it never says that it is whole.
    fn append(&mut self, records: &[Write]) {
        let bytes: Vec<u8> = records.iter().flat_map(Write::encode).collect();
        self.has_missed |= self.file.write_all(&bytes).is_err();
    }

    fn end_what_is_closed(&mut self) {
        let busy: HashSet<u64> =
            self.latest.iter().filter(|(thread, _)| may_be_in_a_call(**thread)).map(|(_, call)| *call).collect();
        self.latest.retain(|_, call| busy.contains(call));
        let being_written = being_written();
        self.is_due = false;
        for (path, open) in &mut self.open {
            let is_in_call = self.latest.get(&open.thread) == Some(&open.call);
            let is_held =
                !being_written.is_empty() && file_state(path).is_some_and(|(inode, ..)| being_written.contains(&inode));
            open.times_seen_closed = if is_in_call || is_held { 0 } else { open.times_seen_closed + 1 };
            self.is_due |= !is_held && open.times_seen_closed < LOOKS;
        }
        let closed = self.open.extract_if(|_, open| open.times_seen_closed >= LOOKS);
        let records: Vec<_> = closed.map(|(path, _)| ended(path)).collect();
        self.append(&records);
    }
}

fn ended(path: PathBuf) -> Write {
    let (state, now) =
        (file_state(&path), SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
    Write::Ended(path, state, now.as_nanos() as i64)
}

/// A thread that sleeps, or has gone, is past the call that was let through.
fn may_be_in_a_call(thread: u32) -> bool {
    let status = fs::read(format!("/proc/{thread}/stat")).unwrap_or_default();
    let state = status.iter().rposition(|&byte| byte == b')').and_then(|name_end| status.get(name_end + 2));
    state.is_some_and(|state| b"RD".contains(state))
}

/// The inodes of the files that a process of the run has open for writing.
fn being_written() -> HashSet<u64> {
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let own = std::process::id().to_string();
    let is_other = |name: &str| name != own && name.bytes().all(|byte| byte.is_ascii_digit());
    let processes = list(Path::new("/proc")).filter(|entry| entry.file_name().to_str().is_some_and(is_other));
    let descriptors = processes.flat_map(|process| list(&process.path().join("fd")));
    let for_writing = descriptors.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
    for_writing
        .filter_map(|link| link.path().metadata().ok())
        .filter(fs::Metadata::is_file)
        .map(|file| file.ino())
        .collect()
}
