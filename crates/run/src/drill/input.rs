//! The program's standard input, at which a person would answer.

use std::fs;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::Mutex;

use crate::locked;

/// Whether a process, or one that it started, is running or about to be. One that is not may be waiting for input.
pub(super) fn is_busy(process: u32) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    threads.any(|thread| {
        let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
        read("stat").rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']))
            || read("children").split_whitespace().filter_map(|child| child.parse().ok()).any(is_busy)
    })
}

pub(super) struct Input {
    keyboard: Mutex<Option<PipeWriter>>,
    /// The program's own end, by which what it has not read is taken back.
    unread: PipeReader,
}

impl Input {
    pub(super) fn open() -> io::Result<(Self, PipeReader)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self { keyboard: Mutex::new(Some(writer)), unread: reader.try_clone()? }, reader))
    }

    /// For a program that waits to be spoken to. If a gate reads it after all, it reads as a no.
    pub(super) fn greet(&self) {
        self.type_line("Nothing in particular. This is a drill.");
    }

    fn type_line(&self, line: &str) {
        let _ = locked(&self.keyboard).as_ref().map(|mut keyboard| keyboard.write_all(format!("{line}\n").as_bytes()));
    }

    pub(super) fn take_back(&self) {
        if rustix::io::ioctl_fionread(&self.unread).is_ok_and(|bytes| bytes > 0) {
            let _ = (&self.unread).read(&mut [0; 4096]);
        }
    }

    pub(super) fn close(&self) {
        locked(&self.keyboard).take();
    }

    /// Types a no, unless the last one is still unread.
    pub(super) fn say_no(&self) {
        if rustix::io::ioctl_fionread(&self.unread) == Ok(0) {
            self.type_line("n");
        }
    }
}
