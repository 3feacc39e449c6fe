//! The `unsafe` calls that every Unix has, each behind a safe function.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::c_long;
use rustix::process::{self, Signal};

use crate::Audience;

pub(crate) fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    let result = result.into();
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Lets the command inherit one descriptor.
pub(crate) fn pass_on(command: &mut Command, descriptor: RawFd) {
    // SAFETY: `fcntl` takes no pointer here, and a closed descriptor only makes it fail.
    let keep_open = move || checked(unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) }).map(drop);
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(keep_open) };
}

/// Takes the socket given by [`pass_on`], and keeps it and every other stray descriptor from the program.
pub(crate) fn inherited_socket(descriptor: RawFd) -> Option<UnixStream> {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|&other| other > 2);
    // SAFETY: `fcntl` takes no pointer here, and a closed descriptor only makes it fail.
    let close_on_exec =
        |descriptor: RawFd| checked(unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) });
    open.for_each(|other| drop(close_on_exec(other)));
    close_on_exec(descriptor).ok()?;
    // SAFETY: it is open, and this process has opened nothing yet, so nothing else owns it.
    (descriptor > 2).then(|| unsafe { UnixStream::from_raw_fd(descriptor) })
}

/// Changes this process's own `PATH`. It fails unless Linux shows that no second thread has been started.
pub fn set_search_path(path: &std::ffi::OsStr) -> io::Result<()> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("PATH cannot be changed once threads have started"));
    }
    // SAFETY: there is no other thread to read the environment meanwhile.
    unsafe { std::env::set_var("PATH", path) };
    Ok(())
}

/// Sets what a signal does to `SIG_DFL` or `SIG_IGN`, for as long as `work` takes.
fn with_disposition<T>(signal: Signal, disposition: libc::sighandler_t, work: impl FnOnce() -> T) -> T {
    // SAFETY: `sigaction` is plain data, for which zeroes are valid.
    let [mut wanted, mut earlier]: [libc::sigaction; 2] = unsafe { std::mem::zeroed() };
    wanted.sa_sigaction = disposition;
    // SAFETY: both outlive the call, and no handler of ours is named.
    unsafe { libc::sigaction(signal.as_raw(), &raw const wanted, &raw mut earlier) };
    let outcome = work();
    // SAFETY: this is the action that was in force a moment ago.
    unsafe { libc::sigaction(signal.as_raw(), &raw const earlier, std::ptr::null_mut()) };
    outcome
}

/// Sends a signal, and lets it end or suspend this process as if it had no handler. Call it on the main thread.
pub fn obey(signal: Signal, audience: Audience) {
    let _ = with_disposition(signal, libc::SIG_DFL, || match audience {
        Audience::Itself => process::kill_process(process::getpid(), signal),
        Audience::Job => process::kill_current_process_group(signal),
    });
}

/// The program's terminal closes with the supervisor, and the helper must then live to end the program.
pub(crate) fn outlive_hang_up() {
    // SAFETY: no handler is named.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
}

/// Puts the command in front at its terminal, else in a session of its own.
pub(crate) fn detach(command: &mut Command, terminal: Option<OwnedFd>) {
    let prepare = move || {
        let Some(terminal) = &terminal else { return Ok(process::setsid().map(drop)?) };
        process::setpgid(None, None)?;
        Ok(with_disposition(Signal::TTOU, libc::SIG_IGN, || rustix::termios::tcsetpgrp(terminal, process::getpid()))?)
    };
    // SAFETY: the closure makes only system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}
