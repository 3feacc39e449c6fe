//! One run, from its first check to its closing notice.

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use consent::{Capability, Dimension, Standing};
use gate::{Caller, Gate, Policy, text};
use ledger::{GrantId, State};
use proxy::{Authority, Entrance, Origin, Proxy, Upstream};
use sandbox::{Audience, Confinement, Layout, Program, Sandbox, Signal, Sockets, Terminal};

use crate::budget::{self, Budget};
use crate::caches::Caches;
use crate::checkpoint::{Checkpoint, Shared};
use crate::config::Config;
use crate::environment;
use crate::event::Event;
use crate::leftovers::Leftovers;
use crate::runtime::RuntimePaths;
use crate::secrets::{SecretFile, Secrets};
use crate::site::Site;
use crate::socket::SocketServer;
use crate::watch::{self, Watch};
use crate::workspace::{self, Granted, Opening, RunFolder, Scan, Workspace};
use crate::{HELD, Options, Report, STOPPED, hosts, layout, locked, paths, replay};

/// Supervises a program to its end. An error means that it was never started. `say` shows the owner a line.
pub fn run(gate: &Gate, options: &Options, say: &dyn Fn(&str)) -> Result<Report> {
    let sandbox = Sandbox::begin(options.confinement)?;
    let mut run = Run::plan(gate, options)?;
    let folder = RunFolder::create(gate.home(), &options.run)?;
    let report = run.execute(sandbox, &folder, say);
    // If the notice could not be closed, the journal stays for the next command.
    if !report.as_ref().is_ok_and(|report| report.told.is_err()) {
        folder.remove();
    }
    report
}

/// Builds an empty sandbox. The error names the remedy.
pub fn can_confine() -> Result<()> {
    let (sandbox, scratch) = (Sandbox::begin(Confinement::Confined)?, tempfile::tempdir()?);
    let mounts = vec![sandbox::Mount { path: "/usr".into(), access: sandbox::Access::Read }];
    let socket = RuntimePaths::in_folder(Path::new(crate::runtime::RUNTIME_FOLDER)).socket;
    sandbox.build(Layout { scratch: scratch.path().into(), mounts, socket, ..Layout::default() })?;
    sandbox.built().map(drop)
}

struct Run<'a> {
    gate: &'a Gate,
    options: &'a Options,
    site: Site,
    caller: Caller,
    policy: Policy,
    grants: Vec<Standing>,
    built_on: Vec<GrantId>,
    secrets: Secrets,
    config: Config,
    host_folders: Vec<PathBuf>,
    exposed_paths: Vec<PathBuf>,
    /// The owner's `PATH`, which the program keeps.
    path: Vec<PathBuf>,
    remarks: Vec<String>,
    interrupt: Option<Audience>,
    view: Option<View>,
}

/// What the end of a confined run needs to know of its sandbox.
struct View {
    caches: Caches,
    mounts: Vec<sandbox::Mount>,
    planted: Vec<PathBuf>,
    began: SystemTime,
}

/// What the proxy and the program need to know of the sandbox.
struct Prepared {
    own: RuntimePaths,
    authority: Authority,
    upstream: Upstream,
    ports: Vec<Origin>,
    /// Holds an unconfined run's socket, whose path must be short.
    _temporary: Option<tempfile::TempDir>,
}

impl<'a> Run<'a> {
    fn plan(gate: &'a Gate, options: &'a Options) -> Result<Self> {
        hosts::refuse_hookless(&options.command)?;
        let mut site = Site::find(&options.folder, gate.home())?;
        let caller = caller(options, &site);
        let (policy, grants) = (Policy::load(gate.home(), Some(&site.workspace)), gate.standing(&caller)?);
        if let Some(fault) = &policy.fault {
            bail!("{fault}");
        }

        let exposed = grants.iter().flat_map(|standing| standing.grant.expose.iter().cloned());
        let (exposed_paths, exposed_variables): (Vec<_>, Vec<_>) = exposed.partition(|name| name.contains('/'));
        let named = exposed_variables.iter().filter_map(|name| paths::from_variable(name)).filter(|path| path.exists());
        let exposed_paths =
            exposed_paths.iter().map(|path| site.home.join(path.trim_start_matches("~/"))).chain(named).collect();
        let (config, host_folders) = (Config::load(gate.home())?, layout::host_folders(&site.home, &options.command));
        let passed = [&options.env[..], &config.run.env].concat();
        let mut secrets = Secrets::gather(&site.home, &host_folders, exposed_variables, passed);
        secrets.hidden = layout::hidden_paths(&site.home, &[&secrets.hidden[..], &site.own].concat());

        let (mut built_on, mut remarks) = (Vec::new(), std::mem::take(&mut secrets.remarks));
        if options.confinement == Confinement::Unconfined {
            remarks.push(
                "It was unconfined: the program could read credentials and go around the hook and the proxy.".into(),
            );
        } else {
            for Standing { id, grant, .. } in &grants {
                if site.grant_paths(grant, &secrets.hidden, &mut remarks) || !grant.expose.is_empty() {
                    built_on.push(GrantId(*id));
                }
            }
            remarks.extend(grants.iter().find_map(|standing| site.unreachable_remote(&standing.grant)));
        }

        let (path, writable) = (paths::owners_search_path(), site.writable());
        if let Some(folder) = paths::search_path().iter().find(|folder| !paths::is_apart(folder, &writable))
            && options.confinement == Confinement::Confined
        {
            bail!("{} is on PATH, and the run could write to it; take it off PATH", folder.display());
        }
        secrets.environment.insert("PATH".into(), std::env::join_paths(&path)?);
        Ok(Self {
            gate,
            options,
            site,
            caller,
            policy,
            grants,
            built_on,
            secrets,
            config,
            host_folders,
            exposed_paths,
            path,
            remarks,
            interrupt: None,
            view: None,
        })
    }

    fn execute(&mut self, sandbox: Sandbox, folder: &RunFolder, say: &dyn Fn(&str)) -> Result<Report> {
        let (gate, options) = (self.gate, self.options);
        let (caller, site) = (self.caller.clone(), self.site.clone());
        let words = caller.command.iter().flatten().map(|word| hook::shell_quote(word)).collect::<Vec<_>>().join(" ");
        let title = options
            .replay
            .as_ref()
            .and_then(|question| question.body.action.as_ref())
            .map_or(words, |action| action.text.clone());
        let (opened, prepared) = std::thread::scope(|scope| {
            let opened = scope.spawn(|| gate.start_run(&caller, &title));
            let prepared = self.build(&sandbox, folder, say).inspect_err(|_| sandbox.abandon());
            (opened.join(), prepared)
        });
        opened.map_err(|_| anyhow!("the ledger failed"))?.map_err(|denial| anyhow!(denial.reason))?;
        let supervised = prepared.and_then(|(workspace, prepared, sockets)| {
            let ended = self.supervise(sandbox, sockets, prepared, folder, say)?;
            Ok((workspace.close(gate.home(), &folder.scratch())?, ended))
        });
        let (closing, (status, questions)) = supervised.inspect_err(|error| {
            // Nobody may be reading the terminal, so the inbox must say that nothing ran.
            let _ = gate.note_run(&options.run, |notice| notice.remarks.push(format!("It could not start: {error:#}")));
            let _ = gate.end_run(&options.run, Some(STOPPED.into()));
        })?;

        let caches = self.view.take().map(|View { caches, mounts, planted, began }| {
            caches.keep_new();
            let leftovers = Leftovers {
                site: &site,
                scratch: &folder.scratch(),
                mounts: &mounts,
                host_folders: &self.host_folders,
                planted: &planted,
                began,
            };
            self.remarks.extend(leftovers.remarks(&caches.new_downloads(began)));
            caches
        });
        let told = std::thread::scope(|scope| {
            scope.spawn(|| folder.remove_scratch());
            let megabytes = self.config.run.cache_megabytes;
            let trimmed = scope.spawn(move || caches?.trim(megabytes));
            let others =
                || std::mem::take(&mut self.remarks).into_iter().chain(trimmed.join().ok().flatten()).collect();
            closing.tell(gate, others, status)
        });
        Ok(Report { status, told, questions, interrupt: self.interrupt })
    }

    /// Saves the workspace and builds the sandbox.
    fn build(
        &mut self,
        sandbox: &Sandbox,
        folder: &RunFolder,
        say: &dyn Fn(&str),
    ) -> Result<(Workspace, Prepared, Sockets)> {
        let scan = Scan::start(self.gate.home(), &self.site, &self.grants, self.options.confinement);
        let (site, is_confined) = (self.site.clone(), self.options.confinement == Confinement::Confined);
        let secret_files = is_confined.then(|| std::thread::spawn(move || SecretFile::all(&site)));
        let (prepared, layout) = self.prepare(folder)?;
        // The helper builds all but the writable folders while those are being saved.
        let mut whole = Layout { mounts: layout.mounts.clone(), ..Layout::default() };
        sandbox.build(layout)?;
        let workspace = self.open_workspace(scan, folder, say)?;
        if let Some(search) = secret_files {
            let mut files = search.join().map_err(|_| anyhow!("the search for secret files failed"))?;
            files.retain(|file| !self.exposed_paths.iter().any(|exposed| file.path.starts_with(exposed)));
            workspace.lay_out(&mut whole);
            layout::cover(&mut whole, &self.site, self.secrets.cover(&self.site.workspace, files));
            self.remarks.append(&mut self.secrets.remarks);
            sandbox.finish(whole)?;
            let home = Layout::written_to(&folder.scratch(), &self.site.home);
            crate::browser::trust(&prepared.authority, &home).context("cannot make Chromium's list of authorities")?;
        }
        Ok((workspace, prepared, sandbox.built()?))
    }

    fn open_workspace(&mut self, scan: Scan, folder: &RunFolder, say: &dyn Fn(&str)) -> Result<Workspace> {
        let (home, site, confinement) = (self.gate.home(), &self.site, self.options.confinement);
        let settings = site.repository.as_ref().map_or(&[][..], |repository| &repository.config);
        let scrub = |file: &Path, text: &str| self.secrets.scrub_git_config(file, text, settings);
        let opening = Opening { home, site, caller: &self.caller, grants: &self.grants, confinement, folder };
        let mut workspace = Workspace::open(&opening, scan, scrub, say)?;
        self.remarks.append(&mut workspace.remarks);
        Ok(workspace)
    }

    /// All of the sandbox that does not depend on what is in the workspace.
    fn prepare(&mut self, folder: &RunFolder) -> Result<(Prepared, Layout)> {
        let (authority, upstream) = (Authority::generate()?, Upstream::from_environment()?);
        let bundle = authority.certificate() + upstream.roots();
        let mut layout = Layout { scratch: folder.scratch(), ..Layout::default() };
        let mut ports: Vec<Origin> = self.secrets.models().iter().map(|(_, model)| model.origin.clone()).collect();
        let (mut own, mut temporary) = (RuntimePaths::inside(), None);
        if self.options.confinement == Confinement::Unconfined {
            let short = temporary.insert(tempfile::Builder::new().prefix("sayso-").tempdir()?).path();
            own =
                RuntimePaths { socket: RuntimePaths::in_folder(short).socket, ..RuntimePaths::in_folder(&folder.path) };
            fs::create_dir(own.folder.join("bin"))?;
            std::os::unix::fs::symlink(std::env::current_exe()?, &own.binary)?;
            fs::write(&own.bundle, bundle)?;
            hosts::give_hook_unconfined(&mut self.secrets, &own, &self.site.home)?;
        } else {
            self.remarks.extend(hosts::give_hook(&mut self.secrets, &own));
            self.secrets.name_pnpm_store(&self.site.home);
            self.secrets.answer_prompts(&self.site, std::io::stdin().is_terminal());
            layout.files = std::mem::take(&mut self.secrets.files);
            layout.files.extend(environment::system_files(&self.site.home));
            layout.files.push((own.bundle.clone(), bundle));
            layout.hidden.clone_from(&self.secrets.hidden);
            self.lay_out(&mut layout)?;
            workspace::make_room(&mut layout, &self.site.workspace);
            layout.awaited = self.site.writable();
            self.secrets.environment.insert("TMPDIR".into(), "/tmp".into());
            ports.extend(self.granted_ports());
        }
        ports.retain(Origin::is_loopback);
        ports.sort_by_key(|origin| origin.port);
        ports.dedup_by_key(|origin| origin.port);
        if let Some(question) = &self.options.replay {
            layout.files.extend(replay::files(&replay::check_replayable(question)?, &self.site)?);
        }
        (layout.socket, layout.ports) = (own.socket.clone(), ports.iter().map(|origin| origin.port).collect());
        Ok((Prepared { own, authority, upstream, ports, _temporary: temporary }, layout))
    }

    /// The addresses that a grant or an approval lets the run connect to.
    fn granted_ports(&self) -> Vec<Origin> {
        let rules = self.grants.iter().flat_map(|standing| &standing.grant.rules);
        let rules = rules.filter(|rule| rule.capability == Capability::NetConnect);
        let granted = rules.flat_map(|rule| rule.scope.get(&Dimension::Host)).flatten().cloned();
        let questions = self.gate.checkpoint().questions(&self.caller).unwrap_or_default().into_iter();
        let approved = questions
            .filter(|asked| asked.question.state == State::Approved)
            .flat_map(|asked| asked.question.body.effects);
        let approved = approved
            .filter(|effect| effect.capability == Capability::NetConnect)
            .filter_map(|effect| effect.target.host);
        let addresses = granted.chain(approved).filter(|address| address.contains(':'));
        addresses.filter_map(|address| Some(Origin::parse(&format!("http://{address}"))?.0)).collect()
    }

    fn lay_out(&mut self, layout: &mut Layout) -> Result<()> {
        let (site, options) = (&self.site, self.options);
        let added = self.config.run.folders(&site.home);
        let extras = layout::Extras {
            command: if options.replay.is_some() { &[] } else { &options.command },
            path: &self.path,
            host_folders: &self.host_folders,
            wished: &added.chain(self.secrets.named_by_git.drain(..)).collect::<Vec<_>>(),
            read: &options.read,
            exposed: &self.exposed_paths,
            keeps_sessions: true,
        };
        layout.links.append(&mut self.secrets.links);
        layout::mount(layout, site, &extras)?;
        let mut caches = Caches::open(&self.gate.home().state, &options.job, site, &layout.scratch)?;
        caches.mount(layout, site)?;
        let planted = layout.files.iter().map(|(file, _)| file).chain(layout.links.iter().map(|(link, _)| link));
        // The clock of files is coarser than the system's.
        let began = SystemTime::now() - Duration::from_millis(20);
        self.view = Some(View { caches, mounts: layout.mounts.clone(), planted: planted.cloned().collect(), began });
        Ok(())
    }

    /// Gives the status and the open questions. Nothing here fails once the program has started.
    fn supervise(
        &mut self,
        sandbox: Sandbox,
        sockets: Sockets,
        prepared: Prepared,
        folder: &RunFolder,
        say: &dyn Fn(&str),
    ) -> Result<(u8, Vec<ledger::Question>)> {
        let (events, arrivals) = mpsc::channel();
        let checkpoint = self.checkpoint(folder, events.clone());
        let program = self.program(&prepared, &sockets)?;
        if let Some(question) = &self.options.replay {
            replay::use_approval(&checkpoint, question)?;
        }
        if !self.secrets.withheld.is_empty() {
            let names = text::list(&self.secrets.withheld, 5);
            say(&format!("withholding {names}; --env passes a setting, and a grant's --expose hands a secret over"));
        }
        self.remarks.iter().for_each(|remark| say(remark));

        // Any other remote may have been added by an earlier run.
        let remotes = self.site.repository.iter().filter_map(effects::Repository::main_remote);
        let named = self.options.read_hosts.iter().chain(&self.config.run.free_hosts);
        let settings = proxy::Settings {
            authority: prepared.authority,
            upstream: prepared.upstream,
            credentials: self.secrets.take_credentials(),
            has_real_credentials: self.options.confinement == Confinement::Unconfined
                || self.grants.iter().any(|standing| !standing.grant.expose.is_empty()),
            labels: self.policy.labels.clone(),
            models: self.secrets.models().iter().map(|(_, model)| model.clone()).collect(),
            git_hosts: remotes.filter_map(|remote| host_of_remote(&remote.url)).collect(),
            free_hosts: named.chain(&self.secrets.owners_hosts).map(|host| host.to_lowercase()).collect(),
            prices: self.config.price.clone().into(),
        };
        let proxy = Proxy::new(settings, checkpoint.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
        runtime.spawn(proxy.clone().serve(sockets.proxy, Entrance::Proxy));
        runtime.spawn(proxy.clone().serve(sockets.direct, Entrance::Direct));
        runtime.spawn(proxy.clone().serve_names(sockets.names));
        for (listener, origin) in sockets.forwarded.into_iter().zip(prepared.ports) {
            runtime.spawn(proxy.clone().serve(listener, Entrance::Port(origin)));
        }
        let terminal =
            sockets.terminal.map(Terminal::relay).transpose().context("cannot set up the terminal")?.map(Arc::new);
        let (signaller, handle) = (sandbox.signaller(), runtime.handle().clone());
        let interrupted = &runtime.block_on(async { watch::pass_signals(&signaller, terminal.as_ref(), &events) })?;

        // Requests are parsed on this thread, however deep they nest.
        let network = std::thread::Builder::new().stack_size(64 << 20);
        network.spawn(move || runtime.block_on(std::future::pending::<()>()))?;

        sandbox.start(program);
        raise_file_limit();
        std::thread::spawn(move || {
            let ending = sandbox.wait(|signal| drop(events.send(Event::Paused(signal))));
            drop(events.send(Event::Ended(ending)));
        });
        let granted = Granted::of(&self.site, &self.grants);
        let server =
            SocketServer::open(checkpoint.clone(), &self.site.workspace, granted, folder.calls(), sockets.supervisor);

        let seconds = budget::seconds(&self.grants, self.options.max_seconds);
        let watch = Watch {
            checkpoint: &checkpoint,
            signaller,
            terminal: terminal.as_deref(),
            seconds,
            interrupted,
            built_on: &self.built_on,
            stop_file: watch::stop_file(self.gate.home(), &self.options.run),
        };
        let (status, halted, unserved_ports) = watch.until_ended(&arrivals);
        // A relayed key has not reached the shell that started this, as a signal from the terminal has.
        let typed = terminal.as_deref().is_some_and(Terminal::was_interrupted).then_some(Audience::Job);
        let interrupt = typed.or(interrupted.load(Ordering::SeqCst).then_some(Audience::Itself));
        self.interrupt = interrupt.filter(|_| i32::from(status) == 128 + Signal::INT.as_raw());
        drop((arrivals, terminal));
        checkpoint.ask_about_ports(&unserved_ports);
        let _ = checkpoint.state.halted.set(gate::Denial::new(consent::Code::Stopped, "The run has ended."));
        let _ = handle.block_on(async { tokio::time::timeout(Duration::from_secs(5), proxy.settled()).await });
        self.remarks.extend(halted.into_iter().chain(crate::traffic::remarks(&proxy)));
        Ok(self.summarise(status, &checkpoint, &server))
    }

    fn checkpoint(&self, folder: &RunFolder, events: mpsc::Sender<Event>) -> Shared {
        let checkpoint = Checkpoint {
            gate: self.gate.clone(),
            caller: self.caller.clone(),
            policy: self.policy.clone(),
            tickets: gate::Tickets::default(),
            read_hosts: self.options.read_hosts.iter().map(|pattern| pattern.to_lowercase()).collect(),
            objects: self.site.repository.as_ref().map(|repository| repository.common_dir.join("objects")),
            roots: [self.site.writable(), vec![folder.scratch().join("tmp")]].concat(),
            events,
            budget: Budget {
                cap: self.options.max_spend,
                was_funded: budget::payer(&self.grants).is_some(),
                ..Budget::default()
            }
            .into(),
            state: Default::default(),
        };
        checkpoint.remember(
            self.grants.clone(),
            self.gate.marked_stops().unwrap_or_default().into_iter().map(|row| row.stop).collect(),
        );
        Arc::new(checkpoint)
    }

    fn program(&mut self, prepared: &Prepared, sockets: &Sockets) -> Result<Program> {
        let mut variables = std::mem::take(&mut self.secrets.environment);
        environment::point_at_proxy(&mut variables, &prepared.own, &self.site.home, sockets.proxy.local_addr()?);
        for (variable, model) in self.secrets.models() {
            let forwarded = prepared.ports.iter().zip(&sockets.forwarded).find(|(origin, _)| **origin == model.origin);
            if let Some((origin, listener)) = forwarded {
                let host = origin.host.replace("::1", "127.0.0.1");
                variables.insert(
                    variable.into(),
                    format!(
                        "{}{}",
                        Origin { tls: origin.tls, host, port: listener.local_addr()?.port() },
                        model.prefix
                    )
                    .into(),
                );
            }
        }
        let arguments = match &self.options.replay {
            Some(question) => replay::command(&replay::check_replayable(question)?, &self.site.cwd),
            None => self.options.command.clone(),
        };
        Ok(Program { arguments, environment: variables.into_iter().collect(), folder: self.site.cwd.clone() })
    }

    fn summarise(&mut self, status: u8, checkpoint: &Checkpoint, server: &SocketServer) -> (u8, Vec<ledger::Question>) {
        let state = &checkpoint.state;
        let recorded =
            checkpoint.record_progress().and_then(|()| checkpoint.record_spend(&mut locked(&checkpoint.budget)));
        self.remarks.extend(recorded.err().map(|error| format!("Its last spending could not be recorded: {error}.")));
        if let covered @ 1.. = state.subscription_spend.load(Ordering::SeqCst) {
            self.remarks.push(format!(
                "A subscription covered model calls worth {} at list prices.",
                consent::dollars(covered)
            ));
        }
        let heard = locked(&state.hosts_heard).clone();
        for host in locked(&state.hosts_seen).iter().filter(|host| !heard.contains(host)) {
            self.remarks.push(format!(
                "{} called a model, but its hook was never heard from. Only the proxy saw what it did.",
                host.title()
            ));
        }
        self.remarks.extend(replay::close_tickets(checkpoint, status));
        let mut raised = locked(&state.holds).0.clone();
        raised.extend(locked(&server.questions).iter());
        let mut questions: Vec<_> = raised.iter().filter_map(|&id| self.gate.question(id).ok()).collect();
        let was_held = questions.iter().any(|question| question.body.action.is_some() && question.state != State::Done);
        questions.retain(|question| question.state == State::Open);
        (if status == 0 && was_held { HELD } else { status }, questions)
    }
}

pub(crate) fn caller(options: &Options, site: &Site) -> Caller {
    let origin = ledger::Origin {
        door: ledger::Door::Run,
        run: Some(options.run.clone()),
        repository: site.place.clone(),
        ..Default::default()
    };
    let confinement = match options.confinement {
        Confinement::Confined => consent::Confinement::Confined,
        Confinement::Unconfined => consent::Confinement::Unconfined,
    };
    let command = options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    Caller {
        job: options.job.clone(),
        origin,
        confinement,
        command: Some(command),
        approved_only: options.replay.is_some(),
    }
}

fn host_of_remote(url: &str) -> Option<String> {
    Some(effects::http::host_of(url)).filter(|host| url.contains(':') && !url.starts_with("file:") && !host.is_empty())
}

/// Each of the program's connections costs the proxy two descriptors.
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.current.max(limit.maximum.min(Some(8192))), ..limit });
}
