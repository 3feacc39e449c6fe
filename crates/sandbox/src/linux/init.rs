//! The helper: it enters the namespaces, becomes their process 1, starts the program and outlives it by a moment.

use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use rustix::io::Errno;
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions, WaitStatus};

use super::channel::{Order, Report};
use super::terminal::Pair;
use super::{channel, network, root, seccomp, sys};
use crate::{Confinement, Ending, Program};

/// What root is called inside. Claude Code refuses to work as user 0, and Codex's own sandbox fails.
const ROOT_INSIDE: u32 = 1000;
const HELPER_FAILED: u8 = 125;

/// Runs the helper, given the arguments after [`HELPER_ARGUMENT`](crate::HELPER_ARGUMENT), and returns its exit
/// status. Call it before any thread is started or file is opened.
pub fn enter(arguments: &[String]) -> u8 {
    let Some(supervisor) = arguments.first().and_then(|number| sys::inherited_socket(number.parse().ok()?)) else {
        return HELPER_FAILED;
    };
    let confinement = if arguments.len() > 1 { Confinement::Unconfined } else { Confinement::Confined };
    serve(&supervisor, confinement).unwrap_or_else(|error| {
        let _ = channel::send(&supervisor, &Report::Failed(format!("{error:#}")), &[]);
        HELPER_FAILED
    })
}

fn serve(supervisor: &UnixStream, confinement: Confinement) -> Result<u8> {
    // Leaves the owner's terminal and process group behind.
    process::setsid()?;
    let confined = confinement == Confinement::Confined;
    let is_root = process::geteuid().is_root();
    if confined {
        enter_namespaces().map_err(with_remedy)?;
        if let Some(first) = sys::fork()? {
            let ended = rustix::io::retry_on_intr(|| process::waitpid(Some(first), WaitOptions::empty()))?;
            return Ok(ended.map_or(HELPER_FAILED, |(_, status)| shell_status(status)));
        }
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        process::setsid()?;
        sys::raise_loopback().context("cannot bring up the loopback interface").map_err(with_remedy)?;
    }

    let (Order::Build(mut layout), _) = channel::receive(supervisor)? else { bail!("expected a layout") };
    let mut memory = None;
    if confined {
        if is_root {
            layout.files.extend(root::accounts_for_root(ROOT_INSIDE));
        }
        memory = Some(root::build(&layout, is_root)?);
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    }
    let sockets = network::listen(&layout, confinement)?;
    let terminal = Pair::open()?;
    let mut files: Vec<BorrowedFd> = sockets.iter().map(AsFd::as_fd).collect();
    files.extend(terminal.as_ref().map(Pair::outer));
    files.extend(memory.as_ref().map(AsFd::as_fd));
    if confined {
        seccomp::install().context("cannot filter system calls")?;
    }
    let scratch = confined.then_some(layout.scratch);
    channel::send(supervisor, &Report::Built { terminal: terminal.is_some(), scratch }, &files)?;
    drop((sockets, memory));

    let (Order::Start(program), _) = channel::receive(supervisor)? else { bail!("expected a program") };
    let ending = match spawn(&program, terminal, confinement) {
        Ok(child) => Ending { status: watch(child, supervisor, confinement)?, fault: None },
        Err(error) => {
            let name = program.arguments.first().map(|name| name.to_string_lossy()).unwrap_or_default();
            let (status, cause) = match error.kind() {
                io::ErrorKind::NotFound => (127, "there is no such program in the run".into()),
                _ => (126, error.to_string()),
            };
            Ending { status, fault: Some(format!("It cannot run {name:?}: {cause}.")) }
        }
    };
    let status = ending.status;
    channel::send(supervisor, &Report::Ended(ending), &[])?;
    Ok(status)
}

fn enter_namespaces() -> Result<()> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let inside = |id| if id == 0 { ROOT_INSIDE } else { id };
    sys::unshare().context("cannot make namespaces")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{} {user} 1", inside(user))))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{} {group} 1", inside(group))))
        .context("cannot set up a user namespace")
}

fn with_remedy(error: anyhow::Error) -> anyhow::Error {
    let setting = |name: &str| fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    anyhow!("{error:#}.\n{}\nOr pass --unconfined, to run with the hook and the proxy alone.", remedy(setting))
}

fn remedy(setting: impl Fn(&str) -> String) -> &'static str {
    if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        "AppArmor restricts user namespaces here. Install sayso's profile:\n  \
         sayso run --apparmor-profile | sudo tee /etc/apparmor.d/sayso && sudo apparmor_parser -r /etc/apparmor.d/sayso"
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "User namespaces are off. Turn them on: sudo sysctl kernel.unprivileged_userns_clone=1"
    } else if setting("user/max_user_namespaces").trim() == "0" {
        "User namespaces are off. Turn them on: sudo sysctl user.max_user_namespaces=15000"
    } else {
        "Allow user namespaces. In a container, its seccomp and AppArmor profiles must allow them. \
         On Ubuntu, install the profile that `sayso run --apparmor-profile` prints."
    }
}

fn spawn(program: &Program, terminal: Option<Pair>, confinement: Confinement) -> io::Result<Pid> {
    let (name, arguments) = program.arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(name);
    command.args(arguments).env_clear().envs(program.environment.iter().cloned()).current_dir(&program.folder);
    let controlling = terminal.map(|pair| pair.attach(&mut command)).transpose()?;
    // Only a program whose parent is in its session, as a shell would be, can be suspended.
    controlling.iter().try_for_each(process::ioctl_tiocsctty)?;
    sys::detach(&mut command, controlling, confinement);
    let child = command.spawn()?;
    sys::outlive_hang_up();
    Ok(Pid::from_child(&child))
}

/// Passes signals on and reaps orphans until the program ends, then ends whatever it left behind.
fn watch(child: Pid, supervisor: &UnixStream, confinement: Confinement) -> Result<u8> {
    let signal_all = move |signal| match confinement {
        Confinement::Confined => sys::signal_namespace(signal),
        Confinement::Unconfined => drop(process::kill_process_group(child, signal)),
    };
    let orders = supervisor.try_clone()?;
    std::thread::spawn(move || {
        let named = |number| Signal::from_named_raw(number).unwrap_or(Signal::KILL);
        loop {
            match channel::receive(&orders) {
                Ok((Order::Signal(number), _)) => drop(process::kill_process_group(child, named(number))),
                Ok((Order::SignalAll(number), _)) => signal_all(named(number)),
                // The supervisor has gone.
                _ => return signal_all(Signal::KILL),
            }
        }
    });
    let mut status = HELPER_FAILED;
    loop {
        match process::wait(WaitOptions::UNTRACED) {
            Ok(Some((changed, how))) if changed == child => match how.stopping_signal() {
                Some(signal) => drop(channel::send(supervisor, &Report::Paused(signal), &[])),
                None => {
                    status = shell_status(how);
                    signal_all(Signal::KILL);
                }
            },
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return Ok(status),
        }
    }
}

fn shell_status(status: WaitStatus) -> u8 {
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

#[cfg(test)]
mod tests {
    use super::remedy;

    #[test]
    fn the_remedy_fits_the_cause() {
        let with = |name: &'static str, value: &'static str| {
            remedy(move |asked| if asked.ends_with(name) { format!("{value}\n") } else { String::new() })
        };
        assert!(with("apparmor_restrict_unprivileged_userns", "1").contains("tee /etc/apparmor.d/sayso"));
        assert!(with("unprivileged_userns_clone", "0").contains("unprivileged_userns_clone=1"));
        assert!(with("max_user_namespaces", "0").contains("max_user_namespaces=15000"));
    }
}
