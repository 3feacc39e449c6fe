//! `sayso run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use consent::{Capability, Grant, Limit, Meter, Period, Time};
use gate::{Gate, text, time};
use ledger::{Question, QuestionId, State};
use run::schedule::Armed;
use run::{Confinement, Options, Report};

use super::terms::{self, ScopeArgs, WantedScope};
use crate::terminal::{self, Confirm, bold, dim, good, notable, remark, say, typed};

/// No grant can be made to this name, so a run that names no job borrows nobody's.
const UNNAMED: &str = "(unnamed)";
const MOST_ITEMS: usize = 20;

const ABOUT: &str = "\
Examples:
  sayso run -- npm test
  sayso run overnight -- claude -p --dangerously-skip-permissions \"work through the open issues\"
  sayso run --grant git.push,pull.create --branch 'agent/*' -- ./fix.sh

Exit status:
  75  stopped at a limit; its work is kept
  76  the program succeeded, but actions were held
  77  stopped by the owner, or refused to start
  Any other is the program's own. --check gives 1 if something is lacking.";

#[derive(clap::Args)]
#[command(after_help = ABOUT)]
pub(crate) struct RunArgs {
    /// The line of work whose grants apply. With none, nothing is granted
    #[arg(value_parser = super::job_name)]
    job: Option<String>,
    /// The program and its arguments, after `--`
    #[arg(last = true, required_unless_present_any = ["armed", "check", "apparmor_profile", "container_profile", "approved"])]
    command: Vec<OsString>,
    /// Lower the limit on dollars spent by API key [default: the grant's, else 20]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_spend: Option<u64>,
    /// Lower the limit on time [default: the grant's, else 12h]
    #[arg(long, value_name = "TIME", value_parser = time::parse_span)]
    max_time: Option<Time>,
    /// Read only from these hosts. Model calls still pass
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    read_hosts: Vec<String>,
    /// Also show this folder, read-only
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Also pass these variables on, unless they are secrets
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    env: Vec<String>,
    /// Start nothing. Say what the job will lack, and offer one grant for that and for --grant
    #[arg(long, conflicts_with = "armed")]
    check: bool,
    /// How long the grant that --check offers lasts [default: 7d]
    #[arg(long = "for", value_name = "TIME", value_parser = time::parse_span, requires = "check")]
    life: Option<Time>,
    /// Run with the hook and the proxy alone. The program can go around both
    #[arg(long)]
    unconfined: bool,
    /// Print the AppArmor profile that Ubuntu 24.04 and later need
    #[arg(long, exclusive = true)]
    apparmor_profile: bool,
    /// Print a profile that lets runs start inside a container
    #[arg(long, exclusive = true, value_name = "KIND")]
    container_profile: Option<Profile>,
    /// Run the command that `sayso arm` recorded for this job and folder
    #[arg(long, requires = "job", conflicts_with_all = ["command", "grant"])]
    armed: bool,
    /// How `sayso approve --run` carries out an action that has just been signed for
    #[arg(long, hide = true, exclusive = true)]
    approved: Option<QuestionId>,
    /// Sign these capabilities for this run alone
    #[arg(long, value_name = "CAP", value_parser = terms::capability, value_delimiter = ',', help_heading = "A grant for this run")]
    grant: Vec<Capability>,
    /// Most things affected
    #[arg(long, value_name = "CAP=N", value_parser = terms::count_limit, value_delimiter = ',', requires = "grant", help_heading = "A grant for this run")]
    max: Vec<Limit>,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    scope: ScopeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Profile {
    Seccomp,
    Apparmor,
}

fn dollars(text: &str) -> Result<u64, String> {
    let limit = terms::spend_limit(text).ok().filter(|limit| matches!(limit.per, Period::Grant | Period::Run));
    limit.map(|limit| limit.max).ok_or("write US dollars, like 5 or 2.50".into())
}

pub(super) fn run(args: RunArgs) -> ExitCode {
    let armed = args.job.clone().filter(|_| args.armed);
    try_run(args).unwrap_or_else(|error| {
        // Nobody reads a scheduled run's output.
        if let (Some(job), Ok(gate)) = (armed, super::open_gate()) {
            let _ = gate.leave_notice(&job, &format!("A scheduled run did not start: {error:#}"));
        }
        terminal::report(&error);
        ExitCode::from(run::STOPPED)
    })
}

fn try_run(args: RunArgs) -> Result<ExitCode> {
    let profile = match args.container_profile {
        Some(Profile::Seccomp) => Some(run::CONTAINER_SECCOMP_PROFILE.into()),
        Some(Profile::Apparmor) => Some(run::CONTAINER_APPARMOR_PROFILE.into()),
        None => args.apparmor_profile.then(std::env::current_exe).transpose()?.map(|path| run::apparmor_profile(&path)),
    };
    if let Some(profile) = profile {
        profile.lines().for_each(|line| say!(line));
        return Ok(ExitCode::SUCCESS);
    }
    let gate = super::open_gate()?;
    let mut options = Options {
        run: gate::unique_id(),
        job: args.job.clone().unwrap_or(UNNAMED.into()),
        command: args.command.clone(),
        folder: std::env::current_dir().context("the current folder cannot be read")?,
        confinement: if args.unconfined { Confinement::Unconfined } else { Confinement::Confined },
        max_spend: args.max_spend,
        max_seconds: args.max_time,
        read_hosts: args.read_hosts.clone(),
        read: args.read.clone(),
        env: args.env.clone(),
        replay: None,
    };
    if let Some(id) = args.approved {
        let question = gate.question(id)?;
        ensure!(question.state == State::Approved, "{id} is not approved");
        let action = run::check_replayable(&question)?;
        options.command = vec!["bash".into(), "-c".into(), action.text.clone().into()];
        options.folder = action.cwd.clone().unwrap_or_default().into();
        options.job.clone_from(&question.job);
        options.replay = Some(question);
    }
    let _turn = args.armed.then(|| take_armed_command(&gate, &mut options)).transpose()?;
    let (is_check, life, confirm) = (args.check, args.life, args.confirm);
    let grant = wanted_grant(args, &options)?;
    if is_check {
        let grant = Grant { expires: owner::terms::expiry(None, life.unwrap_or(7 * time::DAY))?, run: None, ..grant };
        return super::run_check::check(&gate, &options, grant, options.job != UNNAMED, confirm);
    }
    let signed = (!grant.rules.is_empty())
        .then(|| super::signing::sign_grant(&gate, grant, None, confirm.if_attended()))
        .transpose()?;
    if signed.is_none() && options.replay.is_none() && options.job != UNNAMED {
        mention_likely_job(&gate, &options.job);
    }
    let report = supervise(&gate, &options);
    if let Some(grant) = signed {
        let _ = gate.revoke(grant);
    }
    report.inspect(Report::pass_on_interrupt).map(|report| report.status.into())
}

/// A job needs no grant, so a slip of the finger or of the folder would otherwise show only in the morning.
fn mention_likely_job(gate: &Gate, job: &str) {
    let grants = if gate.is_remote() { Vec::new() } else { gate.current_grants().unwrap_or_default() };
    let here = super::here().ok().filter(|_| !grants.is_empty()).and_then(|world| gate::repository_of(&world));
    let (near, far): (Vec<_>, Vec<_>) =
        grants.iter().map(|listed| &listed.grant).partition(|grant| grant.holds_in(here.as_deref()));
    let jobs: Vec<_> = near.iter().map(|grant| grant.job.as_str()).collect();
    let elsewhere = far.iter().filter(|grant| grant.job == job).find_map(|grant| grant.repository.as_ref());
    let hint = match (similar::get_close_matches(job, &jobs, 1, 0.8).first(), elsewhere) {
        _ if jobs.contains(&job) => return,
        (_, Some(repository)) => format!("its grant is for {}", terminal::place(repository)),
        (Some(likely), _) => format!("did you mean {likely}?"),
        _ => return,
    };
    remark!(dim("sayso: "), notable(format!("{job} has no grant here; {hint}")));
}

fn take_armed_command(gate: &Gate, options: &mut Options) -> Result<std::fs::File> {
    let found = Armed::all(gate.home())
        .into_iter()
        .find(|armed| (&armed.job, &armed.folder) == (&options.job, &options.folder));
    let mut armed = found.with_context(|| format!("{} is not armed in this folder", options.job))?;
    // Even with nothing granted, a run spends money, so it ends with its grants.
    let Some(expires) = armed.lasts_until(gate)? else {
        armed.remove(gate.home())?;
        bail!("its grant has ended, so it has been disarmed in {}", terminal::place(&armed.folder));
    };
    // It may have been renewed.
    armed.expires = expires;
    options.command = armed.command.iter().map(Into::into).collect();
    armed.start(gate)
}

/// What the flags ask for, as a grant for this run alone.
fn wanted_grant(args: RunArgs, options: &Options) -> Result<Grant> {
    let (wanted, world) = (WantedScope::from(args.scope), super::here()?);
    ensure!(
        !args.grant.is_empty() || (wanted.scope.is_empty() && !wanted.own),
        "scope flags narrow only --grant; to narrow a job's grant, make a new one"
    );
    let rules = wanted.rules(&args.grant, &world)?;
    for limit in &args.max {
        let is_granted =
            matches!(limit.meter, Meter::Count(counted) if rules.iter().any(|rule| rule.speaks_of(counted)));
        ensure!(is_granted, "--max counts {}, which this does not grant", limit.meter.name());
    }
    Ok(Grant {
        job: options.job.clone(),
        repository: gate::repository_of(&world),
        rules,
        limits: args.max,
        expires: time::now() + time::DAY,
        run: Some(options.run.clone()),
        unconfined: args.unconfined,
        ..Grant::default()
    })
}

/// Each approved action gets a supervisor of its own. One that fails stops the rest, which may build on it.
pub(super) fn carry_out(gate: &Gate, approved: &[Question]) -> Result<ExitCode> {
    for question in approved {
        let (id, status) = (question.id, owner::carry_out::supervisor(gate, question)?.status()?);
        if !owner::carry_out::has_succeeded(gate, question, status)? {
            let why = if status.success() { "it sent nothing".into() } else { status.to_string() };
            remark!(notable(format!("{id} did not succeed ({why}), so nothing after it was run.")));
            return Ok(ExitCode::from(status.code().unwrap_or(1).max(1) as u8));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn supervise(gate: &Gate, options: &Options) -> Result<Report> {
    let report = run::run(gate, options, &|line| remark!(dim("sayso: "), terminal::with_tildes(line)))?;
    show(&report);
    super::notify::after_run(gate, report.told.as_ref().ok(), &report.questions);
    Ok(report)
}

/// On standard error, since standard output is the program's. A run that did nothing worth telling says nothing.
fn show(Report { told, questions, .. }: &Report) {
    let told = match told {
        Ok(told) => told,
        Err(error) => {
            return remark!(terminal::bad("sayso: "), format!("the run's notice could not be recorded: {error}"));
        }
    };
    let (notice, items) = (&told.notice, &told.items);
    let spend = notice.body.spend_micros.map(consent::dollars);
    if items.is_empty() && questions.is_empty() && notice.body.remarks.is_empty() && spend.is_none() {
        return;
    }
    terminal::fresh_line();
    let counts = [(items.len(), "action"), (questions.len(), "question")].into_iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = counts.map(|(count, noun)| text::count(count, noun)).chain(spend).collect();
    remark!(
        dim("sayso: "),
        bold(format!("run {} ended", notice.id)),
        if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) }
    );
    for item in items.iter().take(MOST_ITEMS) {
        let note = match (item.body.outcome, &item.body.inverse) {
            (ledger::Outcome::Failed, _) => " (it failed)",
            (_, None) => " (cannot be undone)",
            (_, Some(_)) => "",
        };
        remark!(good(format!("  {:5} ", item.id)), text::line(&item.body.summary, 200), dim(note));
    }
    for question in questions.iter().take(MOST_ITEMS) {
        let held = question.body.action.as_ref().map(|_| format!("held: {}", text::list(&question.body.effects, 3)));
        remark!(
            notable(format!("  {:5} ", question.id)),
            text::line(&held.unwrap_or(format!("asks: {}", question.body.text)), 200)
        );
    }
    notice.body.remarks.iter().for_each(|line| remark!("  ", terminal::with_tildes(line)));
    if !questions.is_empty() || items.len() > MOST_ITEMS {
        remark!(dim("  To read it all and answer: "), typed("sayso inbox"));
    }
    if items.iter().any(|item| item.body.inverse.is_some()) {
        remark!(dim("  To take it back: "), typed(format!("sayso undo {}", notice.id)));
    }
}

/// There is no daemon, so each of the owner's commands first catches up on runs that died or never started.
pub(super) fn catch_up() {
    let Ok(gate) = super::open_gate() else { return };
    for told in run::finish_abandoned_runs(&gate) {
        remark!(
            dim("sayso: "),
            format!("tidied up after run {}, whose supervisor died; see ", told.notice.id),
            typed("sayso inbox")
        );
    }
    undo::Store::new(gate.home()).tidy(&gate);
    run::schedule::report_missed_runs(&gate);
    let _ = gate.keep_within_bounds();
    notify::catch_up(&gate);
}
