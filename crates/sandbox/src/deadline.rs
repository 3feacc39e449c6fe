//! A time limit for this whole process. A thread that watched the clock would take a tenth of a hook's time to start.

use std::sync::OnceLock;
use std::time::Duration;

static LAST_WORDS: OnceLock<(&str, i32)> = OnceLock::new();

/// After `limit`, whatever the process is doing, it prints `message` as an error and exits with `status`.
pub fn exit_after(limit: Duration, message: &'static str, status: u8) {
    LAST_WORDS.get_or_init(|| (message, status.into()));
    // SAFETY: a set of signals is plain bits, and none set is the empty set.
    let mut alarm: libc::sigset_t = unsafe { std::mem::zeroed() };
    // SAFETY: the set is valid.
    unsafe { libc::sigaddset(&raw mut alarm, libc::SIGALRM) };
    // SAFETY: the handler calls only what a handler may.
    unsafe { libc::signal(libc::SIGALRM, give_up as *const () as libc::sighandler_t) };
    // SAFETY: the set is valid. Whoever started this process may have blocked the signal.
    unsafe { libc::sigprocmask(libc::SIG_UNBLOCK, &raw const alarm, std::ptr::null_mut()) };
    // SAFETY: it takes no pointer.
    unsafe { libc::alarm(limit.as_secs().try_into().unwrap_or(u32::MAX)) };
}

extern "C" fn give_up(_: libc::c_int) {
    let (message, status) = LAST_WORDS.get().copied().unwrap_or(("", 1));
    // SAFETY: the text lives for ever.
    unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(status) }
}
