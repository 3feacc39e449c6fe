//! Closes the few ways out that namespaces leave open, and steers direct TCP connections to the supervisor, and
//! notes which files the program changes.
//!
//! The steering is a convenience for programs that ignore `HTTPS_PROXY`. Nothing rests on it: a connection that is not
//! steered finds no route.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddrV4, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, mpsc};

use libc::{seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SocketType, connect, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::file_calls::{self, Kind};
use super::ports::Ports;
use super::write_log::WriteLog;
use super::{Processes, sys};
use crate::network::DIRECT;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
const FIRST_X32_CALL: u32 = 0x4000_0000;

/// Filters the calling thread and all that it starts.
pub(super) fn install(processes: Processes, ports: Arc<Ports>, log: Option<WriteLog>) -> io::Result<()> {
    // Started first, so that its own connections are not filtered.
    let (hand_over, handed) = mpsc::channel();
    log.iter().for_each(WriteLog::follow_closes);
    let shared = log.clone();
    std::thread::spawn(move || handed.recv().map(|listener| listen(&listener, &ports, shared.as_ref())));
    rustix::thread::set_no_new_privs(true)?;
    match sys::filter_with_listener(&filter(libc::SECCOMP_RET_USER_NOTIF, processes, log.is_some())) {
        Ok(listener) => hand_over.send(listener).map_err(io::Error::other),
        // A process can have one listener, and WSL and some container runtimes have taken it.
        Err(_) => {
            log.iter().for_each(WriteLog::note_missed);
            sys::filter(&filter(libc::SECCOMP_RET_ALLOW, processes, false))
        }
    }
}

fn filter(on_connect: u32, processes: Processes, notes_writes: bool) -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip_unless = |value, count| step(libc::BPF_JMP | libc::BPF_JEQ, value, 0, count);
    let answer = |action| step(libc::BPF_RET, action, 0, 0);
    let fail = |errno: i32| answer(libc::SECCOMP_RET_ERRNO | errno as u32);
    let (call, architecture, first_argument) = (0, 4, 16);

    let mut program = vec![
        load(architecture),
        step(libc::BPF_JMP | libc::BPF_JEQ, ARCHITECTURE, 1, 0),
        fail(libc::ENOSYS),
        load(call),
        step(libc::BPF_JMP | libc::BPF_JGE, FIRST_X32_CALL, 0, 1),
        fail(libc::ENOSYS),
    ];
    // The kernel's key rings hold the owner's credentials, and io_uring opens sockets without a system call.
    for denied in [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup] {
        program.extend([skip_unless(denied as u32, 1), fail(libc::ENOSYS)]);
    }
    if processes == Processes::Shared {
        // A limit that is lowered to nothing ends a process as surely as a signal does.
        let for_itself = [load(first_argument), skip_unless(0, 1), answer(libc::SECCOMP_RET_ALLOW), fail(libc::EPERM)];
        program.extend([skip_unless(libc::SYS_prlimit64 as u32, 4)].into_iter().chain(for_itself));
    }
    for &(number, kind, _) in file_calls::all().filter(|_| notes_writes) {
        let notify = answer(libc::SECCOMP_RET_USER_NOTIF);
        match kind {
            Kind::Open(flags) => program.extend([
                skip_unless(number as u32, 4),
                load(first_argument + 8 * flags),
                step(libc::BPF_JMP | libc::BPF_JSET, file_calls::WRITING, 0, 1),
                notify,
                answer(libc::SECCOMP_RET_ALLOW),
            ]),
            _ => program.extend([skip_unless(number as u32, 1), notify]),
        }
    }
    program.extend([
        skip_unless(libc::SYS_connect as u32, 1),
        answer(on_connect),
        // A socket to the hypervisor belongs to no network namespace.
        skip_unless(libc::SYS_socket as u32, 3),
        load(first_argument),
        skip_unless(libc::AF_VSOCK as u32, 1),
        fail(libc::EAFNOSUPPORT),
        answer(libc::SECCOMP_RET_ALLOW),
    ]);
    program
}

fn listen(listener: &OwnedFd, ports: &Ports, log: Option<&WriteLog>) {
    sys::wake_on_one_core(listener);
    loop {
        match sys::next_call(listener) {
            Ok(call) if call.data.nr == libc::SYS_connect as i32 => {
                sys::answer_call(listener, call.id, steer(&call, ports).is_some())
            }
            Ok(call) => {
                // A caller that has been killed cannot be read, and changes nothing.
                let missed = log.filter(|log| !log.note(&call) && sys::is_waiting(listener, call.id));
                missed.into_iter().for_each(WriteLog::note_missed);
                sys::answer_call(listener, call.id, false);
            }
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => {}
            Err(_) => return,
        }
    }
}

/// Connects the caller's own socket to the supervisor and says where it was meant to go. `None` leaves the call alone.
fn steer(call: &seccomp_notif, ports: &Ports) -> Option<()> {
    let [descriptor, address, length, ..] = call.data.args;
    let mut raw = [0; size_of::<libc::sockaddr_in6>()];
    let raw = raw.get_mut(..length as u32 as usize)?;
    std::fs::File::open(format!("/proc/{}/mem", call.pid)).ok()?.read_exact_at(raw, address).ok()?;
    let (wanted, is_mapped) = address_in(raw)?;
    if wanted.ip().is_loopback() || wanted.ip().is_unspecified() {
        ports.tried(wanted.port());
        return None;
    }

    let status = std::fs::read_to_string(format!("/proc/{}/status", call.pid)).ok()?;
    let leader = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()?;
    let process = pidfd_open(Pid::from_raw(leader)?, PidfdFlags::empty()).ok()?;
    let socket = pidfd_getfd(process, descriptor as i32, PidfdGetfdFlags::empty()).ok()?;
    if sockopt::socket_type(&socket) != Ok(SocketType::STREAM) {
        return None;
    }
    let connected = if is_mapped {
        connect(&socket, &std::net::SocketAddrV6::new(DIRECT.ip().to_ipv6_mapped(), DIRECT.port(), 0, 0))
    } else {
        connect(&socket, &DIRECT)
    };
    if !matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
        return None;
    }
    poll(&mut [PollFd::new(&socket, PollFlags::OUT)], Some(&Timespec { tv_sec: 2, tv_nsec: 0 })).ok()?;
    TcpStream::from(socket).write_all(&[&wanted.ip().octets()[..], &wanted.port().to_be_bytes()].concat()).ok()
}

/// The IPv4 address in a `sockaddr`, and whether it was written as IPv6.
fn address_in(raw: &[u8]) -> Option<(SocketAddrV4, bool)> {
    let family = i32::from(u16::from_ne_bytes(*raw.first_chunk()?));
    let port = u16::from_be_bytes(*raw.get(2..)?.first_chunk()?);
    let address = match family {
        libc::AF_INET => Ipv4Addr::from(*raw.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => match Ipv6Addr::from(*raw.get(8..)?.first_chunk::<16>()?) {
            Ipv6Addr::LOCALHOST => Ipv4Addr::LOCALHOST,
            other => other.to_ipv4_mapped()?,
        },
        _ => return None,
    };
    Some((SocketAddrV4::new(address, port), family == libc::AF_INET6))
}
