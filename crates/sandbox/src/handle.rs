//! The supervisor's end of a sandbox.

use std::io::ErrorKind;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;

use crate::channel::{Order, Report};
use crate::plan::MEMORY;
use crate::{Confinement, Ending, HELPER_ARGUMENT, Layout, Program, Sockets, channel, system, unix};

/// Dropping it ends the program.
pub struct Sandbox {
    helper: Child,
    confinement: Confinement,
    reports: UnixStream,
    signaller: Signaller,
}

/// Signals the program, from any thread.
#[derive(Clone)]
pub struct Signaller(Arc<Mutex<UnixStream>>);

impl Sandbox {
    /// Starts making the namespaces, which goes on while the caller prepares the layout.
    pub fn begin(confinement: Confinement) -> Result<Self> {
        Self::begin_with(confinement, [Stdio::inherit(), Stdio::inherit(), Stdio::inherit()])
    }

    /// The same, with these standard streams for the program.
    pub fn begin_with(confinement: Confinement, [input, output, errors]: [Stdio; 3]) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command =
            Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? });
        command.arg0("sayso").arg(HELPER_ARGUMENT).arg(theirs.as_raw_fd().to_string()).env_clear();
        command.stdin(input).stdout(output).stderr(errors);
        if confinement == Confinement::Unconfined {
            command.arg("unconfined");
        }
        unix::pass_on(&mut command, theirs.as_raw_fd());
        let helper = command.spawn().context("cannot start the sandbox's helper")?;
        Ok(Self { helper, confinement, reports: ours.try_clone()?, signaller: Signaller(Arc::new(Mutex::new(ours))) })
    }

    /// Starts building. [`Self::built`] waits for the result.
    pub fn build(&self, layout: Layout) -> Result<()> {
        self.order_layout(&Order::Build(layout))
    }

    /// Completes a layout that has awaited folders. It takes from `whole` the mounts in those, the covers and the log.
    pub fn finish(&self, whole: Layout) -> Result<()> {
        self.order_layout(&Order::Finish(whole))
    }

    /// Gives up before the program has started, and waits until the helper writes nothing more to the scratch folder.
    pub fn abandon(&self) {
        let _ = self.reports.shutdown(std::net::Shutdown::Write);
        let _ = std::io::copy(&mut &self.reports, &mut std::io::sink());
    }

    fn order_layout(&self, order: &Order) -> Result<()> {
        let is_encoded = self.signaller.order(order) != Some(ErrorKind::InvalidData);
        ensure!(is_encoded, "a file or folder that the sandbox must show or protect has a name that is not UTF-8");
        Ok(())
    }

    pub fn built(&self) -> Result<Sockets> {
        let (report, files) = channel::receive(&self.reports).context("the sandbox's helper died")?;
        let (has_terminal, scratch) = match report {
            Report::Built { terminal, scratch } => (terminal, scratch),
            Report::Failed { cause, .. } if self.confinement == Confinement::Unconfined => bail!(cause),
            Report::Failed { cause, errno } => {
                bail!(
                    "{cause}.\n{}To run with the hook and the proxy alone, pass --unconfined.",
                    system::remedies(errno)
                )
            }
            Report::Paused(_) | Report::Ended(_) => bail!("the sandbox's helper ended early"),
        };
        let mut files = files.into_iter();
        if let Some((scratch, memory)) = scratch.and_then(|scratch| Some((scratch, files.next_back()?))) {
            // It stays open for as long as this process lives, which keeps the layers after the helper has gone.
            let open = format!("/proc/{}/fd/{}", std::process::id(), memory.into_raw_fd());
            std::os::unix::fs::symlink(open, scratch.join(MEMORY))?;
        }
        let terminal = if has_terminal { files.next_back() } else { None };
        let mut next = || files.next().context("too many open files");
        Ok(Sockets {
            proxy: next()?.into(),
            direct: next()?.into(),
            names: next()?.into(),
            supervisor: next()?.into(),
            forwarded: files.map(Into::into).collect(),
            terminal,
        })
    }

    pub fn start(&self, program: Program) {
        self.signaller.order(&Order::Start(program));
    }

    /// The process above all of the program's.
    pub fn process(&self) -> u32 {
        self.helper.id()
    }

    pub fn signaller(&self) -> Signaller {
        self.signaller.clone()
    }

    /// Waits until no process of the run is left. `paused` hears of each signal that stops the program meanwhile.
    pub fn wait(mut self, paused: impl Fn(Signal)) -> Ending {
        loop {
            match channel::receive(&self.reports) {
                Ok((Report::Paused(number), _)) => Signal::from_named_raw(number).into_iter().for_each(&paused),
                Ok((Report::Ended(ending), _)) => return ending,
                _ => break,
            }
        }
        let _ = self.helper.wait();
        Ending { status: 128 + Signal::KILL.as_raw() as u8, fault: None, unserved_ports: Vec::new() }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.reports.shutdown(std::net::Shutdown::Both);
    }
}

impl Signaller {
    pub fn signal(&self, signal: Signal) {
        self.order(&Order::Signal(signal.as_raw()));
    }

    pub fn signal_all(&self, signal: Signal) {
        self.order(&Order::SignalAll(signal.as_raw()));
    }

    /// A helper that cannot be written to has gone, which `built` or `wait` reports.
    fn order(&self, order: &Order) -> Option<ErrorKind> {
        channel::send(&self.0.lock().unwrap_or_else(PoisonError::into_inner), order, &[])
            .err()
            .map(|error| error.kind())
    }
}
