//! Every `unsafe` call that is particular to Linux, each behind a safe function.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use libc::{c_long, c_ulong, seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};
use rustix::process::{Pid, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets, UnshareFlags};

use crate::unix::checked;

/// `more` is for the process namespace, which not every run can have.
pub(crate) fn unshare(more: UnshareFlags) -> io::Result<()> {
    let flags = UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWIPC;
    // SAFETY: the danger lies in unsharing the descriptor table, which these flags leave alone.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags | (more & UnshareFlags::NEWPID)) }?)
}

/// Gives the child's number to the parent. Call it straight after [`unshare`].
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the process has one thread, or the kernel would have refused it a new user namespace.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() })? as i32))
}

/// Signals every process that the caller is able to, but itself.
pub(crate) fn signal_everyone(signal: Signal) {
    // SAFETY: `kill` takes no pointer.
    unsafe { libc::kill(-1, signal.as_raw()) };
}

/// A Landlock rule set that keeps signals inside its domain. It handles no rights to files, which would forbid mounting.
pub(crate) fn signal_scope() -> io::Result<OwnedFd> {
    const SCOPE_SIGNAL: u64 = 1 << 1;
    let handled: [u64; 3] = [0, 0, SCOPE_SIGNAL];
    // SAFETY: the kernel reads that many bytes of `handled`, which outlives the call.
    let rules =
        checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, &handled, size_of_val(&handled), 0) })?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(rules as RawFd) })
}

/// Puts the calling thread, and all that it starts, in a new domain inside its present one.
pub(crate) fn enter_domain(rules: &OwnedFd) -> io::Result<()> {
    // SAFETY: no pointer is passed.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) }).map(drop)
}

/// The command will have no capabilities, and a domain of its own if there are `rules`.
pub(crate) fn drop_privileges(command: &mut Command, rules: Option<OwnedFd>) {
    let prepare = move || {
        rules.iter().try_for_each(enter_domain)?;
        // The filter has set no_new_privs, so no `exec` brings them back.
        let none = CapabilitySet::empty();
        Ok(rustix::thread::set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?)
    };
    // SAFETY: the closure makes only system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

pub(crate) fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) }).map(drop)
}

pub(crate) enum Depth {
    One,
    All,
}

pub(crate) fn make_read_only(mount: &Path, depth: Depth) -> io::Result<()> {
    let flags = match depth {
        Depth::One => 0,
        Depth::All => libc::AT_RECURSIVE,
    };
    restrict(libc::AT_FDCWD, &CString::new(mount.as_os_str().as_bytes())?, flags, libc::MOUNT_ATTR_RDONLY)
}

/// bubblewrap, which Codex uses, remounts whatever lacks one of these by its path, and that fails on a link.
pub(crate) fn seal(mount: &OwnedFd) -> io::Result<()> {
    let all = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
    restrict(mount.as_raw_fd(), c"", libc::AT_EMPTY_PATH, all)
}

fn restrict(from: RawFd, path: &CStr, flags: i32, attr_set: u64) -> io::Result<()> {
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: the path ends in a NUL, the size is that of `change`, and both outlive the call.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &change, size) }).map(drop)
}

fn load_filter(program: &[sock_filter], flags: c_ulong) -> io::Result<c_long> {
    let program = sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // Older kernels would otherwise slow the program down with a mitigation that it does not have outside.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads `len` steps from `filter`, which outlives the call.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })
}

pub(crate) fn filter(program: &[sock_filter]) -> io::Result<()> {
    load_filter(program, 0).map(drop)
}

pub(crate) fn filter_with_listener(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let listener = load_filter(program, listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
        .or_else(|_| load_filter(program, listen))?;
    // SAFETY: with that flag the call returns a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}

/// Has a caller and its listener hand one core back and forth, which is quicker. Linux before 6.6 refuses.
pub(crate) fn wake_on_one_core(listener: &OwnedFd) {
    const SECCOMP_IOCTL_NOTIF_SET_FLAGS: u32 = 0x4008_2104;
    const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: c_ulong = 1;
    // SAFETY: this request takes its flags by value.
    unsafe {
        libc::ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SET_FLAGS as _, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
    };
}

pub(crate) fn next_call(listener: &OwnedFd) -> io::Result<seccomp_notif> {
    // SAFETY: `seccomp_notif` is plain data, and the kernel wants it zeroed.
    let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: this request writes one `seccomp_notif`, which outlives the call.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) })?;
    Ok(call)
}

pub(crate) fn is_waiting(listener: &OwnedFd, id: u64) -> bool {
    // SAFETY: this request reads one number, which outlives the call.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id) == 0 }
}

/// Makes the call return 0 if it is `done`, else lets the kernel carry it out.
pub(crate) fn answer_call(listener: &OwnedFd, id: u64, done: bool) {
    let flags = if done { 0 } else { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 };
    let mut answer = seccomp_notif_resp { id, val: 0, error: 0, flags };
    // SAFETY: this request reads one `seccomp_notif_resp`, which outlives the call. It fails if the caller has gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) };
}
