//! The helper: it enters the namespaces, starts the program and outlives it by a moment.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::{Result, bail};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::channel::{Order, Report};
use crate::plan::shell_status;
use crate::system::Namespaces;
use crate::terminal::Pair;
use crate::{Confinement, Ending, Layout, Program, channel, network, unix};

const HELPER_FAILED: u8 = 125;

/// Runs the helper, given the arguments after [`HELPER_ARGUMENT`](crate::HELPER_ARGUMENT), and returns its exit
/// status. Call it before any thread is started or file is opened.
pub fn enter(arguments: &[String]) -> u8 {
    let Some(supervisor) = arguments.first().and_then(|number| unix::inherited_socket(number.parse().ok()?)) else {
        return HELPER_FAILED;
    };
    let confinement = if arguments.len() > 1 { Confinement::Unconfined } else { Confinement::Confined };
    serve(&supervisor, confinement).unwrap_or_else(|error| {
        let cause = error.root_cause();
        let errno = cause.downcast_ref::<Errno>().map(|errno| errno.raw_os_error());
        let errno = errno.or_else(|| cause.downcast_ref::<io::Error>()?.raw_os_error());
        let _ = channel::send(&supervisor, &Report::Failed { cause: format!("{error:#}"), errno }, &[]);
        HELPER_FAILED
    })
}

fn serve(supervisor: &UnixStream, confinement: Confinement) -> Result<u8> {
    // Leaves the owner's terminal and process group behind.
    process::setsid()?;
    let namespaces = match (confinement == Confinement::Confined).then(Namespaces::enter).transpose()?.transpose() {
        Ok(namespaces) => namespaces,
        Err(status) => return Ok(status),
    };
    let namespaces = namespaces.as_ref();

    let (Order::Build(mut layout), _) = channel::receive(supervisor)? else { bail!("expected a layout") };
    let memory = namespaces.map(|namespaces| namespaces.build(&mut layout, |begun| whole(supervisor, begun)));
    let memory = memory.transpose()?;
    let sockets = network::listen(&layout, confinement)?;
    let terminal = Pair::open()?;
    let mut files: Vec<BorrowedFd> = sockets.iter().map(AsFd::as_fd).collect();
    files.extend(terminal.as_ref().map(Pair::outer));
    files.extend(memory.as_ref().map(AsFd::as_fd));
    namespaces.into_iter().try_for_each(Namespaces::filter)?;
    let scratch = namespaces.map(|_| layout.scratch);
    channel::send(supervisor, &Report::Built { terminal: terminal.is_some(), scratch }, &files)?;
    drop((sockets, memory));

    let (Order::Start(program), _) = channel::receive(supervisor)? else { bail!("expected a program") };
    let (status, fault) = match spawn(&program, terminal, namespaces) {
        Ok(child) => (watch(child, supervisor, namespaces)?, None),
        Err(error) => {
            let name = program.arguments.first().map(|name| name.to_string_lossy()).unwrap_or_default();
            let (status, cause) = match error.kind() {
                io::ErrorKind::NotFound => (127, "there is no such program in the run".into()),
                _ => (126, error.to_string()),
            };
            (status, Some(format!("It cannot run {name:?}: {cause}.")))
        }
    };
    namespaces.into_iter().for_each(Namespaces::close_write_log);
    let ending =
        Ending { status, fault, unserved_ports: namespaces.map(Namespaces::unserved_ports).unwrap_or_default() };
    channel::send(supervisor, &Report::Ended(ending), &[])?;
    Ok(status)
}

fn whole(supervisor: &UnixStream, begun: &Layout) -> Result<Layout> {
    if begun.awaited.is_empty() {
        return Ok(begun.clone());
    }
    let (Order::Finish(whole), _) = channel::receive(supervisor)? else { bail!("expected the rest of the layout") };
    Ok(whole)
}

fn spawn(program: &Program, terminal: Option<Pair>, namespaces: Option<&Namespaces>) -> io::Result<Pid> {
    let (name, arguments) = program.arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(name);
    command.args(arguments).env_clear().envs(program.environment.iter().cloned()).current_dir(&program.folder);
    let controlling = terminal.map(|pair| pair.attach(&mut command)).transpose()?;
    // Only a program whose parent is in its session, as a shell would be, can be suspended.
    controlling.iter().try_for_each(process::ioctl_tiocsctty)?;
    unix::detach(&mut command, controlling);
    namespaces.into_iter().try_for_each(|namespaces| namespaces.drop_privileges(&mut command))?;
    let child = command.spawn()?;
    unix::outlive_hang_up();
    Ok(Pid::from_child(&child))
}

/// Passes signals on and reaps orphans until the program ends, then ends whatever it left behind.
fn watch(child: Pid, supervisor: &UnixStream, namespaces: Option<&Namespaces>) -> Result<u8> {
    let namespaces = namespaces.cloned();
    let signal_all = move |signal| match &namespaces {
        Some(namespaces) => namespaces.signal_all(signal),
        None => drop(process::kill_process_group(child, signal)),
    };
    let end_all = signal_all.clone();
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
                    end_all(Signal::KILL);
                }
            },
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return Ok(status),
        }
    }
}
