//! The program's own terminal, and the relay between it and the owner's, which the program never holds.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};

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
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let outer = pty::openpt(flags)?;
        pty::unlockpt(&outer)?;
        let inner = pty::ioctl_tiocgptpeer(&outer, flags)?;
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
    /// The owner's settings, if keys are being relayed.
    cooked: Option<Termios>,
    /// While a question is open, keys go here and the program gets none.
    asking: Arc<Mutex<Option<mpsc::Sender<Vec<u8>>>>>,
    /// Held while a question is open, so that the program cannot draw over it.
    screen: Arc<Mutex<()>>,
    output: Option<JoinHandle<()>>,
}

impl Terminal {
    pub fn relay(programs: OwnedFd) -> io::Result<Self> {
        let owners = Arc::new(File::from(owners_terminal().ok_or(io::ErrorKind::NotFound)?));
        // A job in the background must leave the keyboard alone.
        let in_front = termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp());
        let cooked = in_front.then(|| termios::tcgetattr(io::stdin())).transpose()?;
        let programs = Arc::new(File::from(programs));
        let mut terminal =
            Self { owners, programs, cooked, asking: Arc::default(), screen: Arc::default(), output: None };
        terminal.make_raw();

        let (from, to, screen) = (terminal.programs.clone(), terminal.owners.clone(), terminal.screen.clone());
        terminal.output = Some(std::thread::spawn(move || {
            each_chunk(&*from, |chunk| {
                let _turn = screen.lock();
                let _ = (&*to).write_all(chunk);
            });
        }));
        if in_front {
            let (to, asking) = (terminal.programs.clone(), terminal.asking.clone());
            std::thread::spawn(move || {
                each_chunk(io::stdin(), |chunk| {
                    let question = asking.lock().unwrap_or_else(PoisonError::into_inner).clone();
                    match question {
                        Some(question) => drop(question.send(chunk.to_vec())),
                        None => drop((&*to).write_all(chunk)),
                    }
                });
            });
        }
        Ok(terminal)
    }

    pub fn resize(&self) {
        if let Ok(size) = termios::tcgetwinsize(&self.owners) {
            let _ = termios::tcsetwinsize(&self.programs, size);
        }
    }

    /// Asks the person at the keyboard. Only a typed `y` or `yes` is a yes, and only while `still_wanted` holds.
    pub fn confirm(&self, question: &str, still_wanted: impl Fn() -> bool) -> bool {
        let Some(cooked) = &self.cooked else { return false };
        let _turn = self.screen.lock();
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, cooked);
        let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
        let (keys, typed) = mpsc::channel();
        *self.asking.lock().unwrap_or_else(PoisonError::into_inner) = Some(keys);
        let _ = write!(&*self.owners, "\n{question} [y/N] ");
        let mut line = Vec::new();
        while !line.contains(&b'\n') && still_wanted() {
            line.extend(typed.recv_timeout(Duration::from_millis(100)).unwrap_or_default());
        }
        *self.asking.lock().unwrap_or_else(PoisonError::into_inner) = None;
        self.make_raw();
        line.ends_with(b"\n") && matches!(line.trim_ascii().to_ascii_lowercase().as_slice(), b"y" | b"yes")
    }

    fn make_raw(&self) {
        let Some(cooked) = &self.cooked else { return };
        let mut raw = cooked.clone();
        raw.make_raw();
        if !io::stdout().is_terminal() {
            // The next program in the pipeline still writes plain newlines to this terminal.
            raw.output_modes = cooked.output_modes;
        }
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // The last output is still on its way. A process that escaped an unconfined run could keep it open for ever.
        for _ in 0..1000 {
            if self.output.as_ref().is_none_or(JoinHandle::is_finished) {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        if let Some(cooked) = &self.cooked {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Flush, cooked);
        }
    }
}

fn each_chunk(mut source: impl Read, mut handle: impl FnMut(&[u8])) {
    let mut buffer = [0; 16 * 1024];
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return,
            Ok(length) => handle(&buffer[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => return,
        }
    }
}
