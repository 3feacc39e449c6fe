//! Whose each change is, going by the sandbox's log of what the run wrote to.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandbox::{FileState, Write, file_state};
use undo::{Attribution, Author, Stamp};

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
    pub(super) fn new(log: PathBuf, is_watched: bool) -> Self {
        let (intervals, left, claimed) = Default::default();
        Self { log, read: 0, is_blind: !is_watched, is_closed: false, intervals, left, died: None, claimed }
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
                self.intervals.entry(path).or_default().push(Interval { found, renames: false, end: None })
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
        let is_known =
            |file| file == before || self.moved_so(path, file) || file.is_none_or(|file| self.left.contains(&file));
        let is_touched = !self.intervals(path).is_empty() || self.moves_above(path).next().is_some();
        if self.left_so(path, after) {
            if self.intervals(path).iter().all(|interval| is_known(interval.found)) {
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
