//! A server that is a child process, spoken to a line at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use crate::link::{Link, Sink};
use crate::locked;
use crate::message::Message;

pub(crate) struct Child {
    process: Mutex<std::process::Child>,
    input: Mutex<Option<ChildStdin>>,
    output_ended: Arc<OnceLock<()>>,
}

impl Child {
    pub(crate) fn start(words: &[String], variables: Vec<(String, String)>, sink: Sink) -> Result<Self> {
        let (program, arguments) = words.split_first().context("give the server's command after `--`")?;
        let started =
            Command::new(program).args(arguments).envs(variables).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = started.with_context(|| format!("the server `{program}` cannot be started"))?;
        let output = process.stdout.take().context("the server has no output")?;
        let output_ended = Arc::new(OnceLock::new());
        let ended = output_ended.clone();
        std::thread::spawn(move || {
            let lines = BufReader::with_capacity(64 << 10, output).split(b'\n');
            lines.map_while(Result::ok).for_each(|line| sink(Some(&line)));
            sink(None);
            ended.set(())
        });
        Ok(Self { input: Mutex::new(process.stdin.take()), process: Mutex::new(process), output_ended })
    }
}

impl Link for Child {
    fn send(&self, Message { mut bytes, value }: Message) {
        drop(value);
        // In one write, so that the server is woken once.
        bytes.reserve_exact(1);
        bytes.push(b'\n');
        // A server that has gone is noticed by the end of its output.
        let _ = locked(&self.input).as_mut().map(|input| input.write_all(&bytes));
    }

    fn pass_on_termination(&self) -> std::io::Result<()> {
        let server = Pid::from_child(&locked(&self.process));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut requests = runtime.block_on(async { signal(SignalKind::terminate()) })?;
        std::thread::spawn(move || {
            while runtime.block_on(requests.recv()).is_some() {
                let _ = kill_process(server, Signal::TERM);
            }
        });
        Ok(())
    }

    fn close(&self) {
        *locked(&self.input) = None;
    }

    fn wait(&self) -> u8 {
        self.output_ended.wait();
        let status = locked(&self.process).wait().ok().and_then(|status| status.code());
        status.and_then(|code| code.try_into().ok()).unwrap_or(1)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.close();
        let mut process = locked(&self.process);
        let _ = process.kill().and_then(|()| process.wait());
    }
}
