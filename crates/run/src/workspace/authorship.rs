//! Whose each change is, going by the sandbox's log of what the run wrote to.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sandbox::{FileState, Write, file_state};
use undo::{Attribution, Author, Stamp};

/// In nanoseconds. A run that is killed may have gone on for this long after its last sign of life.
const LAST_MOMENT: i64 = 2_000_000_000;

pub(super) struct Authorship {
    log: PathBuf,
    read: u64,
    /// Some or all of the run's calls were not watched.
    is_blind: bool,
    /// If it is not, as after a power cut, its end may be missing.
    is_closed: bool,
    intervals: HashMap<PathBuf, Vec<Interval>>,
    /// Every state that the run left a file in. It can turn up under another name.
    left: HashSet<FileState>,
    /// The name of every file that it wrote to. One that it moves with its folder is logged under no other sign.
    names: HashSet<OsString>,
    /// When the run's snapshot was begun.
    began: SystemTime,
    /// The versions that it found, and that somebody else had written since then.
    others: HashSet<FileState>,
    /// If the supervisor died, its last sign of life.
    died: Option<i64>,
    /// What the supervisor changed for the run, with all beneath. A state is what the file was in just before.
    claimed: HashMap<PathBuf, Option<FileState>>,
}

/// A time in which the run had its hands on a path.
struct Interval {
    found: Option<FileState>,
    renames: bool,
    /// How it left the path, and when. `None` while it may still be writing.
    end: Option<(Option<FileState>, i64)>,
}

fn state(Stamp { inode, mode, size, modified }: Stamp) -> FileState {
    (inode, mode, size, modified)
}

impl Authorship {
    pub(super) fn new(log: PathBuf, is_watched: bool, began: SystemTime) -> Self {
        let (read, is_closed, intervals, left, names, others, died, claimed) = Default::default();
        Self { log, read, is_blind: !is_watched, is_closed, intervals, left, names, began, others, died, claimed }
    }

    /// Reads what has been logged since the last call.
    pub(super) fn catch_up(&mut self) {
        let mut bytes = Vec::new();
        let _ = File::open(&self.log)
            .and_then(|mut log| log.seek(SeekFrom::Start(self.read)).and_then(|_| log.read_to_end(&mut bytes)));
        for record in bytes.split_inclusive(|&byte| byte == 0).filter_map(|record| record.strip_suffix(b"\0")) {
            self.read += record.len() as u64 + 1;
            self.note(Write::decode(record).unwrap_or(Write::Missed));
        }
    }

    fn note(&mut self, write: Write) {
        match write {
            Write::Missed => self.is_blind = true,
            Write::Closed => self.is_closed = true,
            Write::Began(path, found) => {
                self.others.extend(found.filter(|&file| self.is_anothers(&path, file)));
                self.names.extend(path.file_name().map(Into::into));
                self.intervals.entry(path).or_default().push(Interval { found, renames: false, end: None });
            }
            Write::Renames(path) => {
                self.intervals.entry(path).or_default().last_mut().into_iter().for_each(|it| it.renames = true)
            }
            Write::Ended(path, left, time) => {
                let intervals = self.intervals.entry(path).or_default();
                // A call that failed, or a file that was opened and not written to, changed nothing.
                if intervals
                    .pop_if(|interval| {
                        interval.found == left && (!interval.renames || left.is_some_and(|it| !is_folder(it)))
                    })
                    .is_none()
                {
                    intervals.last_mut().into_iter().for_each(|interval| interval.end = Some((left, time)));
                    self.left.extend(left);
                }
            }
        }
    }

    /// Call it once no process of the run is left. `died` is the last sign of life of a supervisor that did.
    pub(super) fn finish(&mut self, died: Option<i64>) {
        self.catch_up();
        let logged = file_state(&self.log).map(|(.., modified)| modified);
        self.died = died.map(|died| died.max(logged.unwrap_or(0)));
    }

    pub(super) fn claim(&mut self, path: &Path, found: Option<FileState>) {
        self.claimed.insert(path.to_owned(), found);
    }

    pub(super) fn may_have_written(&self) -> bool {
        self.is_blind || !self.is_closed || !self.intervals.is_empty() || !self.claimed.is_empty()
    }

    pub(super) fn is_claimed(&self, path: &Path) -> bool {
        self.claimed.contains_key(path)
    }

    /// Whether a path was last changed after the run had died.
    pub(super) fn is_later(&self, path: &Path) -> bool {
        let changed = path.ancestors().find_map(|path| path.symlink_metadata().ok());
        let changed = changed.map(|file| file.ctime().saturating_mul(1_000_000_000).saturating_add(file.ctime_nsec()));
        self.died.zip(changed).is_some_and(|(died, changed)| changed > died)
    }

    /// Whether the run, and nobody after it, made `path` what it is now. Where the log cannot tell, it may have.
    pub(super) fn wrote_last(&self, path: &Path) -> bool {
        let is_claimed = path.ancestors().skip(1).any(|above| self.claimed.contains_key(above));
        is_claimed || self.left_so(path, file_state(path)) || self.is_blind && !self.is_later(path)
    }

    /// Whether the log was cut off while the run had its hands on a path, and nobody has written to it since.
    pub(super) fn died_writing(&self, path: &Path) -> bool {
        let is_open = self.intervals(path).last().is_some_and(|last| last.end.is_none());
        let times = self.died.zip(file_state(path));
        is_open && times.is_some_and(|(died, (.., modified))| modified <= died.saturating_add(LAST_MOMENT))
    }

    /// The paths at which there was nothing when the run last took hold of them.
    pub(super) fn made(&self) -> impl Iterator<Item = &Path> {
        let made = self.intervals.iter().filter(|(_, all)| all.last().is_some_and(|last| last.found.is_none()));
        made.map(|(path, _)| path.as_path())
    }

    /// The supervisor has changed a path that was in the state `was`. If the run had left it so, it is still the run's.
    pub(super) fn follow(&mut self, path: &Path, was: Option<FileState>) -> bool {
        let last = self.intervals.get_mut(path).and_then(|all| all.last_mut()?.end.as_mut());
        last.filter(|(left, _)| *left == was).map(|(left, _)| *left = file_state(path)).is_some()
    }

    /// The files in which the run changed or deleted a version that is newer than its snapshot, and not its own.
    pub(super) fn changed_unsaved(&self) -> impl Iterator<Item = &Path> {
        // One that it left somewhere was only moved.
        let is_gone = |file: FileState| !self.is_blind && self.others.contains(&file) && !self.left.contains(&file);
        let changed = self.intervals.iter().filter(move |(_, all)| all.iter().any(|it| it.found.is_some_and(is_gone)));
        changed.map(|(path, _)| path.as_path())
    }

    /// Whether somebody else wrote this version while the run lasted, going by the log so far.
    fn is_anothers(&self, path: &Path, file @ (inode, mode, size, modified): FileState) -> bool {
        let stamp = Stamp { inode, mode, size, modified };
        let is_new = stamp.is_file() && (self.began..SystemTime::now()).contains(&stamp.time());
        let has_moved_its_own =
            || path.file_name().is_some_and(|name| self.names.contains(name)) && self.moved_so(path, Some(file));
        is_new && !self.left.contains(&file) && !has_moved_its_own()
    }

    fn intervals(&self, path: &Path) -> &[Interval] {
        self.intervals.get(path).map_or(&[], Vec::as_slice)
    }

    fn moves_above<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Interval> {
        path.ancestors().skip(1).flat_map(|above| self.intervals(above)).filter(|interval| interval.renames)
    }

    /// Whether the run brought a file in that state to `path`, or took it away, by moving a folder.
    fn moved_so(&self, path: &Path, file: Option<FileState>) -> bool {
        let until = |interval: &Interval| interval.end.map(|(_, time)| time).or(self.died).unwrap_or(i64::MAX);
        self.moves_above(path).any(|interval| file.is_none_or(|(.., modified)| modified <= until(interval)))
    }

    fn left_so(&self, path: &Path, file: Option<FileState>) -> bool {
        let by_last_interval = self.intervals(path).last().is_some_and(|interval| match interval.end {
            Some((left, _)) => left == file,
            None => !self.is_later(path),
        });
        by_last_interval
            || file.is_some_and(|file| !is_folder(file) && self.left.contains(&file))
            || self.moved_so(path, file)
    }
}

fn is_folder((_, mode, ..): FileState) -> bool {
    Stamp { mode, ..Stamp::default() }.is_folder()
}

impl Attribution for Authorship {
    fn author(&self, path: &Path, before: Option<Stamp>, after: Option<Stamp>) -> Author {
        let (before, after) = (before.map(state), after.map(state));
        if let Some(found) = path.ancestors().find_map(|above| self.claimed.get(above)) {
            return if found.is_none() || *found == before { Author::Agent } else { Author::Either };
        }
        // It was written over and given its old time again, so the log shows only that the run opened it.
        if before.is_some() && before == after && self.intervals.contains_key(path) {
            return Author::Agent;
        }
        let is_known =
            |file| file == before || self.moved_so(path, file) || file.is_none_or(|file| self.left.contains(&file));
        let is_touched = !self.intervals(path).is_empty() || self.moves_above(path).next().is_some();
        if self.left_so(path, after) {
            // The run may only have moved it, and then an undo would remove the only copy.
            let was_brought = |file| self.intervals(path).is_empty() && self.is_anothers(path, file);
            let is_anothers = after.is_some_and(|file| self.others.contains(&file) || was_brought(file));
            if !is_anothers && self.intervals(path).iter().all(|interval| is_known(interval.found)) {
                Author::Agent
            } else {
                Author::Either
            }
        } else if is_touched {
            Author::Either
        } else if !self.is_blind && self.is_closed || after.is_some() && self.is_later(path) {
            Author::Other
        } else if after.is_none() && self.is_blind && self.died.is_none() {
            // Bringing a file back harms nobody's work.
            Author::Agent
        } else {
            Author::Either
        }
    }

    fn written(&self) -> Box<dyn Iterator<Item = &Path> + '_> {
        Box::new(self.intervals.iter().filter(|(_, intervals)| !intervals.is_empty()).map(|(path, _)| path.as_path()))
    }
}
