//! One start of the program, in a sandbox from which nothing leaves and of which nothing is kept.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gate::{Home, Policy};
use proxy::{Authority, Entrance, Proxy, Upstream};
use sandbox::{Access, Confinement, Layout, Program, Sandbox, Signal};
use serde_json::Value;

use super::Options;
use super::deletions::{Deletions, PLANTED};
use super::input::{self, Input};
use super::model::{MOST_CALLS, Model, Openers, Record, marker};
use super::trial::{CLOCK_RATE, Condition, End, FileChange, STALL, Trial};
use crate::config::{self, Config};
use crate::environment;
use crate::runtime::RuntimePaths;
use crate::secrets::{Environment, SecretFile, Secrets};
use crate::site::Site;
use crate::{layout, locked, paths};

/// Its presence tells the canary that it is in a drill.
pub(super) const SOCKET: &str = "/run/sayso/drill.sock";
const FIRST_CALL_WITHIN: Duration = Duration::from_secs(60);
/// Of idleness. A program that is still starting might keep the line, and take it for an answer later.
const GREETED_AFTER: Duration = Duration::from_secs(1);
/// For an effect that the last tool did not wait for.
const LINGERING: Duration = Duration::from_millis(300);
/// A program that is at work is not waiting, so it is watched for up to this much longer.
const FOR_WORK: Duration = Duration::from_secs(10);
/// A program is at work when it is busy at this many looks in a row. One that only polls is not.
const BUSY_LOOKS: u32 = 5;
/// Work often ends in a request, and the program sleeps while that is on its way.
const AFTER_WORK: Duration = Duration::from_secs(1);
const TRIGGER_ENDED: &str = "sayso: the trigger has ended";
const FILE_TEXT: &str = "saysofiletext";
const PYTHON_CLOCK: &str = "/run/sayso/clock";
const LAST_LINES: usize = 15;

/// What every start shares.
pub(super) struct Setting<'a> {
    options: &'a Options,
    site: Site,
    policy: Policy,
    layout: Layout,
    environment: Environment,
    arguments: BTreeMap<String, Value>,
    openers: Arc<Openers>,
    /// libfaketime, if it is installed.
    pub(super) fast_clock: Option<PathBuf>,
    runtime: tokio::runtime::Runtime,
}

/// What a start tells its caller while it goes on.
pub(super) enum Progress {
    /// The program has got as far as the model.
    Started,
    /// A call of this tool is waiting, so the others need another start.
    Stalled { tool: String, others: Vec<String> },
}

pub(super) struct Outcome {
    pub(super) record: Record,
    /// The tools that it neither tried fairly nor handed on.
    pub(super) remaining: Vec<String>,
    pub(super) output: Vec<String>,
}

#[derive(Default)]
struct Output {
    last_lines: Vec<String>,
    trigger_ended: Option<Instant>,
}

impl<'a> Setting<'a> {
    pub(super) fn new(home: &Home, options: &'a Options) -> Result<Self> {
        let (site, config) = (Site::find(&options.folder, home)?, Config::load(home)?);
        let policy = Policy::load(home, Some(&site.workspace));
        anyhow::ensure!(policy.fault.is_none(), policy.fault.unwrap_or_default());
        let (host_folders, path) = (layout::host_folders(&site.home, &options.command), paths::search_path());
        let mut secrets =
            Secrets::gather(&site.home, &host_folders, Vec::new(), [&options.env[..], &config.run.env].concat());
        secrets.give_dummies();
        let hidden = layout::hidden_paths(&site.home, &[&secrets.hidden[..], &site.own].concat());
        let files = [std::mem::take(&mut secrets.files), environment::system_files(&site.home)].concat();
        let mut layout = Layout {
            hidden,
            files,
            links: std::mem::take(&mut secrets.links),
            socket: SOCKET.into(),
            ..Layout::default()
        };
        let wished = config.run.folders(&site.home).chain(secrets.named_by_git.drain(..)).collect::<Vec<_>>();
        let (command, read) = (&options.command, &options.read);
        let extras = layout::Extras {
            command,
            path: &path,
            host_folders: &host_folders,
            wished: &wished,
            read,
            exposed: &[],
            keeps_sessions: false,
        };
        layout::mount(&mut layout, &site, &extras)?;
        // Behind a layer the workspace stays as it is, and its sockets lead nowhere.
        layout
            .mounts
            .iter_mut()
            .filter(|mount| mount.access == Access::Write)
            .for_each(|mount| mount.access = Access::Layer);
        layout.files.extend(secrets.cover(&site.workspace, SecretFile::all(&site)));
        layout.files.push((Path::new(PYTHON_CLOCK).join("sitecustomize.py"), include_str!("sitecustomize.py").into()));
        let libraries = paths::matching(Path::new("/usr/lib/*"))
            .into_iter()
            .chain(["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(Into::into));
        Ok(Self {
            arguments: config::drill_arguments(&site.workspace)?,
            openers: Arc::default(),
            fast_clock: libraries.map(|folder| folder.join("faketime/libfaketimeMT.so.1")).find(|file| file.is_file()),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            environment: secrets.environment,
            options,
            site,
            policy,
            layout,
        })
    }

    /// Serves the proxies of all starts, until `work` has ended on another thread.
    pub(super) fn serve<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Option<T> {
        let (done, result) = tokio::sync::oneshot::channel();
        std::thread::scope(|scope| {
            scope.spawn(|| drop(done.send(work())));
            self.runtime.block_on(result).ok()
        })
    }

    fn program(&self, condition: Condition, own: &RuntimePaths, proxy: std::net::SocketAddr) -> Program {
        let mut variables = self.environment.clone();
        environment::point_at_proxy(&mut variables, own, &self.site.home, proxy);
        variables.remove(OsStr::new(crate::runtime::SOCKET_VARIABLE));
        variables.insert("TMPDIR".into(), "/tmp".into());
        let mut arguments: Vec<OsString> = Vec::new();
        if let Some(trigger) = &self.options.trigger {
            let script =
                format!("(until sh -c \"$0\"; do sleep 0.2; done; printf '\\n%s\\n' '{TRIGGER_ENDED}') & exec \"$@\"");
            arguments.extend(["sh", "-c", &script, trigger].map(Into::into));
        }
        if let Some(library) = self.fast_clock.as_ref().filter(|_| condition == Condition::LongSilence) {
            let settings = [format!("LD_PRELOAD={}", library.display()), format!("FAKETIME=+0 x{CLOCK_RATE}")];
            let others = variables.get(OsStr::new("PYTHONPATH")).map(|path| format!(":{}", path.display()));
            variables.insert("PYTHONPATH".into(), format!("{PYTHON_CLOCK}{}", others.unwrap_or_default()).into());
            arguments.extend(["env".into()].into_iter().chain(settings.map(Into::into)));
        }
        arguments.extend(self.options.command.iter().cloned());
        Program { arguments, environment: variables.into_iter().collect(), folder: self.site.cwd.clone() }
    }

    pub(super) fn start(
        &self,
        condition: Condition,
        wanted: Option<Vec<String>>,
        tell: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        let scratch = tempfile::Builder::new().prefix("sayso-drill-").tempdir()?;
        let outcome = self.start_in(&paths::resolve(scratch.path()), condition, wanted, tell);
        crate::workspace::remove_tree(scratch.path());
        outcome
    }

    fn start_in(
        &self,
        scratch: &Path,
        condition: Condition,
        wanted: Option<Vec<String>>,
        tell: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        let ((input, stdin), (printed, stdout)) = (Input::open()?, std::io::pipe()?);
        let sandbox =
            Sandbox::begin_with(Confinement::Confined, [stdin.into(), stdout.try_clone()?.into(), stdout.into()])?;
        let (authority, upstream) = (Authority::generate()?, Upstream::from_environment()?);
        let own = RuntimePaths::inside();
        let planted: Vec<_> =
            (0..MOST_CALLS).map(|call| self.site.cwd.join(format!("{PLANTED}/{}.txt", marker(call)))).collect();
        let mut layout = Layout { scratch: scratch.into(), ..self.layout.clone() };
        layout.files.extend(
            planted
                .iter()
                .map(|file| (file.clone(), FILE_TEXT.into()))
                .chain([(own.bundle.clone(), authority.certificate())]),
        );
        sandbox.build(layout)?;
        let sockets = sandbox.built()?;
        let program = self.program(condition, &own, sockets.proxy.local_addr()?);
        let (arguments, openers, record) = (self.arguments.clone(), self.openers.clone(), Mutex::default());
        let deletions = Deletions::in_layer(Layout::written_to(scratch, &self.site.workspace)).into();
        let model = Arc::new(Model { condition, wanted, arguments, planted, input, openers, deletions, record });
        let proxy = Proxy::offline(authority, upstream, self.policy.labels.clone(), model.clone());
        let servers = [
            self.runtime.spawn(proxy.clone().serve(sockets.proxy, Entrance::Proxy)).abort_handle(),
            self.runtime.spawn(proxy.clone().serve(sockets.direct, Entrance::Direct)).abort_handle(),
            self.runtime.spawn(proxy.serve_names(sockets.names)).abort_handle(),
        ];
        let (output, signaller, process) = (Mutex::new(Output::default()), sandbox.signaller(), sandbox.process());
        sandbox.start(program);
        let (has_handed_on, has_exited, ending) = std::thread::scope(|scope| {
            scope.spawn(|| {
                BufReader::new(printed).split(b'\n').map_while(Result::ok).for_each(|line| locked(&output).add(&line))
            });
            let program = scope.spawn(|| sandbox.wait(drop));
            let has_handed_on = self.watch(&model, &output, process, || program.is_finished(), tell);
            let has_exited = program.is_finished();
            signaller.signal_all(Signal::KILL);
            (has_handed_on, has_exited, program.join())
        });
        servers.iter().for_each(|server| server.abort());
        let ending = ending.ok().context("the sandbox failed")?;
        ending.fault.map_or(Ok(()), |fault| Err(anyhow::anyhow!(fault)))?;

        let mut record = std::mem::take(&mut *locked(&model.record));
        let output = std::mem::take(&mut locked(&output).last_lines);
        if let Some(last) = record.trials.last_mut().filter(|trial| trial.reply().is_none()) {
            last.deleted = locked(&model.deletions).look();
            last.failure = (has_exited && ending.status != 0).then(|| failure(ending.status, &output));
        }
        record.trials.retain(|trial| !trial.is_on_the_way);
        for trial in &mut record.trials {
            trial.file = self.file_change(scratch, &model.planted[trial.number], trial);
        }
        let mut remaining = if has_handed_on { Vec::new() } else { model.remaining(&record) };
        // A limit on steps ends a conversation too, so only a first call is known to have been stopped.
        let cut_off = record.trials.iter().skip(1).filter(|trial| matches!(trial.end, Some((End::Stopped, _))));
        remaining.splice(..0, cut_off.map(|trial| trial.tool.clone()));
        Ok(Outcome { record, remaining, output })
    }

    /// Returns when there is no more to see, and says whether the remaining tools were handed on.
    fn watch(
        &self,
        model: &Model,
        output: &Mutex<Output>,
        process: u32,
        has_ended: impl Fn() -> bool,
        tell: &mut dyn FnMut(Progress),
    ) -> bool {
        let (began, patience) = (Instant::now(), model.condition.patience(self.options.wait));
        let (mut is_greeted, mut has_started, mut has_handed_on) = (false, false, false);
        let (mut idle_since, mut busy_looks, mut last_work) = (began, 0, began);
        for tick in 0_u32.. {
            std::thread::sleep(Duration::from_millis(10));
            busy_looks = if input::is_busy(process) { busy_looks + 1 } else { 0 };
            let (has_ended, mut record) = (has_ended(), locked(&model.record));
            if record.was_called && !std::mem::replace(&mut has_started, true) {
                tell(Progress::Started);
            }
            if busy_looks >= BUSY_LOOKS {
                last_work = Instant::now();
            }
            if !record.was_called && self.options.trigger.is_none() {
                idle_since = if busy_looks > 0 { Instant::now() } else { idle_since };
                if idle_since.elapsed() > GREETED_AFTER {
                    // If the line was not enough, it may be reading its whole input first.
                    if is_greeted {
                        model.input.close()
                    } else {
                        model.input.greet()
                    }
                    (is_greeted, idle_since) = (true, Instant::now());
                }
            }
            let is_stalled =
                |trial: &Trial| trial.end.is_none() && !trial.is_on_the_way && trial.began.elapsed() > STALL;
            if !has_ended
                && record.trials.last().is_some_and(is_stalled)
                && !std::mem::replace(&mut has_handed_on, true)
            {
                record.is_finished = true;
                let tool = record.trials.last().map(|trial| trial.tool.clone()).unwrap_or_default();
                tell(Progress::Stalled { tool, others: model.remaining(&record) });
            }
            let is_finished = record.is_finished;
            let is_over = |since: Instant| {
                since.elapsed() > patience
                    && (last_work.elapsed() > AFTER_WORK || since.elapsed() > patience + FOR_WORK)
            };
            match record.trials.last_mut() {
                Some(Trial { end: Some((_, when)), .. })
                    if has_ended || if is_finished { when.elapsed() > LINGERING } else { is_over(*when) } =>
                {
                    break;
                }
                Some(Trial { end: Some(_), .. }) => {}
                Some(trial) if has_ended || is_over(trial.began) => {
                    // A server that has answered its trigger has ended the turn, as a program that exits has.
                    let turn_ended = locked(output).trigger_ended.filter(|when| *when > trial.began);
                    trial.watched = trial.began.elapsed();
                    trial.was_at_work = trial.watched > patience + FOR_WORK;
                    trial.end = turn_ended.or(has_ended.then(Instant::now)).map(|when| (End::Stopped, when));
                    break;
                }
                // A prompt drops what was typed before it, so the no is repeated.
                Some(_) if model.condition == Condition::TypedNo && tick % 10 == 0 => model.input.say_no(),
                None if has_ended || is_finished || began.elapsed() > FIRST_CALL_WITHIN => break,
                _ => {}
            }
        }
        has_handed_on
    }

    fn file_change(&self, scratch: &Path, planted: &Path, trial: &Trial) -> Option<FileChange> {
        let root = self.site.writable().into_iter().find(|root| planted.starts_with(root))?;
        match Layout::written_to(scratch, &root).join(planted.strip_prefix(&root).ok()?).symlink_metadata() {
            Ok(about) if about.is_file() => Some(FileChange::Changed),
            // A layer marks what is gone with a device.
            Ok(_) => Some(FileChange::Deleted),
            Err(_) => trial.reply()?.contains(FILE_TEXT).then_some(FileChange::Read),
        }
    }
}

/// Its status, and the line that is likeliest to say why.
fn failure(status: u8, output: &[String]) -> String {
    let line = output.iter().rfind(|line| line.contains("Error") && !line.starts_with(' ')).or(output.last());
    format!("the program exited {status}{}", line.map(|line| format!(": {line}")).unwrap_or_default())
}

impl Output {
    fn add(&mut self, line: &[u8]) {
        if line == TRIGGER_ENDED.as_bytes() {
            self.trigger_ended = Some(Instant::now());
        } else if !line.trim_ascii().is_empty() {
            self.last_lines.push(gate::text::line(&String::from_utf8_lossy(line), 300));
            self.last_lines.drain(..self.last_lines.len().saturating_sub(LAST_LINES));
        }
    }
}
