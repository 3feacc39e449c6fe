//! The helper's way into confinement.

use std::fs;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{self, DumpableBehavior, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use super::ports::Ports;
use super::write_log::WriteLog;
use super::{Processes, obstacles, root, seccomp, sys};
use crate::Layout;
use crate::plan::shell_status;

/// What root is called inside. Claude Code refuses to work as user 0, and Codex's own sandbox fails.
const ROOT_INSIDE: u32 = 1000;

/// The calling process is inside them, and can signal no process but the run's.
#[derive(Clone)]
pub(crate) struct Namespaces {
    processes: Processes,
    is_root: bool,
    ports: Arc<Ports>,
    write_log: Arc<OnceLock<WriteLog>>,
}

impl Namespaces {
    /// Call it before any thread is started. A process that only waits for the helper gets the helper's status instead.
    pub(crate) fn enter() -> Result<Result<Self, u8>> {
        let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
        let processes = if obstacles::is_proc_masked() { Processes::Shared } else { Processes::Own };
        let more = if processes == Processes::Own { UnshareFlags::NEWPID } else { UnshareFlags::empty() };
        sys::unshare(more).context("cannot make namespaces")?;
        let inside = |id| if id == 0 { ROOT_INSIDE } else { id };
        fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", format!("{} {user} 1", inside(user))))
            .and_then(|()| fs::write("/proc/self/gid_map", format!("{} {group} 1", inside(group))))
            .context("cannot set up a user namespace")?;
        if processes == Processes::Shared {
            keep_signals_in()?;
        } else if let Some(first) = sys::fork()? {
            let ended = rustix::io::retry_on_intr(|| process::waitpid(Some(first), WaitOptions::empty()))?;
            return Ok(Err(shell_status(ended.context("the helper is lost")?.1)));
        } else {
            ensure!(process::getpid().is_init(), "the helper is not process 1");
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            process::setsid()?;
        }
        sys::raise_loopback().context("cannot bring up the loopback interface")?;
        Ok(Ok(Self { processes, is_root: user == 0, ports: Arc::default(), write_log: Arc::default() }))
    }

    /// Gives the folder of the layers that are in memory. `whole` waits for what belongs in the awaited folders.
    pub(crate) fn build(&self, layout: &mut Layout, whole: impl FnOnce(&Layout) -> Result<Layout>) -> Result<OwnedFd> {
        if self.is_root {
            layout.files.extend(root::accounts_for_root(ROOT_INSIDE));
        }
        let memory = root::build(layout, self.is_root, self.processes, || {
            let mut whole = whole(layout)?;
            if let Some((file, roots)) = whole.write_log.take() {
                let _ = self.write_log.set(WriteLog::create(&file, roots).context("cannot start the log of writes")?);
            }
            Ok(whole)
        })?;
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Ok(memory)
    }

    pub(crate) fn filter(&self) -> Result<()> {
        seccomp::install(self.processes, self.ports.clone(), self.write_log.get().cloned())
            .context("cannot filter system calls")
    }

    /// In a domain inside the helper's, the program cannot signal the helper.
    pub(crate) fn drop_privileges(&self, command: &mut Command) -> std::io::Result<()> {
        sys::drop_privileges(command, (self.processes == Processes::Shared).then(sys::signal_scope).transpose()?);
        Ok(())
    }

    pub(crate) fn signal_all(&self, signal: Signal) {
        sys::signal_everyone(signal);
    }

    /// Once no process of the run is left.
    pub(crate) fn close_write_log(&self) {
        self.write_log.get().into_iter().for_each(WriteLog::close);
    }

    pub(crate) fn unserved_ports(&self) -> Vec<u16> {
        self.ports.unserved()
    }
}

/// The scope is proven before it is relied on: without it, a signal to everyone would reach all of the owner's processes.
fn keep_signals_in() -> Result<()> {
    let supervisor = process::getppid().context("the helper has no parent")?;
    process::test_kill_process(supervisor).context("cannot reach the supervisor")?;
    let scope = sys::signal_scope().ok().context("cannot mount /proc")?;
    sys::enter_domain(&scope).context("cannot keep signals inside the run")?;
    ensure!(process::test_kill_process(supervisor) == Err(Errno::PERM), "cannot keep signals inside the run");
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}
