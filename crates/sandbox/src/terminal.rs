//! The program's own terminal, and the relay between it and the owner's, which the program never holds.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, retry_on_intr};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios};

/// The first standard stream that is a terminal.
fn owners_terminal() -> Option<OwnedFd> {
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    let streams = [output.as_fd(), errors.as_fd(), input.as_fd()];
    streams.into_iter().find(IsTerminal::is_terminal)?.try_clone_to_owned().ok()
}

pub(crate) struct Pair {
    outer: OwnedFd,
    inner: OwnedFd,
}

impl Pair {
    /// A terminal like the owner's, if there is one.
    pub(crate) fn open() -> io::Result<Option<Self>> {
        let Some(owners) = owners_terminal() else { return Ok(None) };
        let outer = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        rustix::io::fcntl_setfd(&outer, FdFlags::CLOEXEC)?;
        pty::grantpt(&outer).and_then(|()| pty::unlockpt(&outer))?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let inner = rustix::fs::open(pty::ptsname(&outer, Vec::new())?, flags, Mode::empty())?;
        termios::tcsetattr(&inner, OptionalActions::Now, &termios::tcgetattr(&owners)?)?;
        termios::tcsetwinsize(&inner, termios::tcgetwinsize(&owners)?)?;
        Ok(Some(Self { outer, inner }))
    }

    pub(crate) fn outer(&self) -> BorrowedFd<'_> {
        self.outer.as_fd()
    }

    /// Puts it in place of each standard stream that is a terminal. Pipes and files are passed on as they are.
    pub(crate) fn attach(self, command: &mut Command) -> io::Result<OwnedFd> {
        if io::stdin().is_terminal() {
            command.stdin(self.inner.try_clone()?);
        }
        if io::stdout().is_terminal() {
            command.stdout(self.inner.try_clone()?);
        }
        if io::stderr().is_terminal() {
            command.stderr(self.inner.try_clone()?);
        }
        Ok(self.inner)
    }
}

/// Relays until it is dropped, and then restores the owner's terminal.
pub struct Terminal {
    owners: Arc<File>,
    programs: Arc<File>,
    keyboard: Arc<Mutex<Keyboard>>,
    /// Held while a question is open, so that the program cannot draw over it.
    screen: Arc<Mutex<()>>,
    output: JoinHandle<()>,
}

#[derive(Default)]
struct Keyboard {
    /// The owner's settings, while keys are being relayed.
    cooked: Option<Termios>,
    last_key: Option<Instant>,
    /// A key has sent the program SIGINT.
    interrupted: bool,
}

impl Terminal {
    pub fn relay(programs: OwnedFd) -> io::Result<Self> {
        let owners = Arc::new(File::from(owners_terminal().ok_or(io::ErrorKind::NotFound)?));
        let (programs, screen) = (Arc::new(File::from(programs)), Arc::<Mutex<()>>::default());
        let (from, to, turn) = (programs.clone(), owners.clone(), screen.clone());
        let output = std::thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            while let Ok(length @ 1..) = retry_on_intr(|| rustix::io::read(&from, &mut buffer)) {
                let _turn = turn.lock();
                let _ = (&*to).write_all(&buffer[..length]);
            }
        });
        let terminal = Self { owners, programs, keyboard: Arc::default(), screen, output };
        terminal.take_keyboard();
        if io::stdin().is_terminal() {
            let (keyboard, to) = (terminal.keyboard.clone(), terminal.programs.clone());
            std::thread::spawn(move || relay_keys(&keyboard, &to));
        }
        Ok(terminal)
    }

    pub fn resize(&self) {
        if let Ok(size) = termios::tcgetwinsize(&self.owners) {
            let _ = termios::tcsetwinsize(&self.programs, size);
        }
    }

    /// Starts relaying keys, unless this job is in the background.
    pub fn take_keyboard(&self) {
        let mut keyboard = locked(&self.keyboard);
        if keyboard.cooked.is_some() || !is_in_front(io::stdin()) {
            return;
        }
        let Ok(cooked) = termios::tcgetattr(io::stdin()) else { return };
        let mut raw = cooked.clone();
        raw.make_raw();
        if !io::stdout().is_terminal() {
            // The next program in the pipeline still writes plain newlines to this terminal.
            raw.output_modes = cooked.output_modes;
        }
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw);
        keyboard.cooked = Some(cooked);
    }

    /// Gives the owner their own settings back. Keys that were meant for the program are dropped.
    pub fn release_keyboard(&self) {
        let mut keyboard = locked(&self.keyboard);
        keyboard.last_key = None;
        if let Some(cooked) = keyboard.cooked.take() {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Flush, &cooked);
        }
    }

    pub fn was_just_typed_at(&self) -> bool {
        locked(&self.keyboard).last_key.is_some_and(|then| then.elapsed() < Duration::from_secs(5))
    }

    pub fn last_key(&self) -> Option<Instant> {
        locked(&self.keyboard).last_key
    }

    pub fn was_interrupted(&self) -> bool {
        locked(&self.keyboard).interrupted
    }

    /// Asks the person at the keyboard, even if standard input is a pipe. Only a typed `y` or `yes` is a yes, and only
    /// while `still_wanted` holds.
    pub fn confirm(&self, question: &str, still_wanted: impl Fn() -> bool) -> bool {
        let opened = File::options().read(true).write(true).open("/dev/tty");
        let Some(mut person) = opened.ok().filter(|terminal| is_in_front(terminal)) else { return false };
        let _turn = self.screen.lock();
        self.release_keyboard();
        let _ = termios::tcflush(&person, QueueSelector::IFlush);
        let _ = write!(person, "\n{question} [y/N] ");
        let (mut line, mut buffer) = (Vec::new(), [0; 256]);
        while !line.contains(&b'\n') && still_wanted() {
            if has_input(&person, Some(100)) {
                let Ok(length @ 1..) = rustix::io::read(&person, &mut buffer) else { break };
                line.extend(&buffer[..length]);
            }
        }
        self.take_keyboard();
        line.ends_with(b"\n") && matches!(line.trim_ascii().to_ascii_lowercase().as_slice(), b"y" | b"yes")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // The last output is still on its way. A process that escaped an unconfined run could keep it open for ever.
        for _ in (0..1000).take_while(|_| !self.output.is_finished()) {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.release_keyboard();
    }
}

/// It never waits in a read, which would take a key that is meant for a question or for the owner's shell.
fn relay_keys(keyboard: &Mutex<Keyboard>, mut programs: &File) {
    let mut buffer = [0; 4096];
    loop {
        has_input(io::stdin(), None);
        let mut keyboard = locked(keyboard);
        if keyboard.cooked.is_none() || !has_input(io::stdin(), Some(0)) {
            drop(keyboard);
            std::thread::sleep(Duration::from_millis(20));
            continue;
        }
        let keys = match rustix::io::read(io::stdin(), &mut buffer) {
            Ok(length @ 1..) => &buffer[..length],
            Err(Errno::INTR | Errno::AGAIN) => continue,
            _ => return,
        };
        keyboard.last_key = Some(Instant::now());
        keyboard.interrupted |= termios::tcgetattr(programs).is_ok_and(|settings| {
            settings.local_modes.contains(LocalModes::ISIG)
                && keys.contains(&settings.special_codes[SpecialCodeIndex::VINTR])
        });
        drop(keyboard);
        let _ = programs.write_all(keys);
    }
}

fn has_input(terminal: impl AsFd, milliseconds: Option<i64>) -> bool {
    let patience = milliseconds.map(|milliseconds| Timespec { tv_sec: 0, tv_nsec: milliseconds * 1_000_000 });
    poll(&mut [PollFd::new(&terminal, PollFlags::IN)], patience.as_ref()) == Ok(1)
}

fn is_in_front(terminal: impl AsFd) -> bool {
    termios::tcgetpgrp(terminal).is_ok_and(|group| group == rustix::process::getpgrp())
}

fn locked(keyboard: &Mutex<Keyboard>) -> MutexGuard<'_, Keyboard> {
    keyboard.lock().unwrap_or_else(PoisonError::into_inner)
}
