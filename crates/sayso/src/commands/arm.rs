//! `sayso arm` and `sayso disarm`.

use anyhow::{Context, Result, ensure};
use consent::Grant;
use gate::{GrantState, ListedGrant, time};
use run::schedule::{Armed, Cron, Scheduler, due_times, granted_until};

use super::terms::Expiry;
use crate::terminal::{Confirm, bold, dim, good, place, say, typed};

const EXAMPLE: &str = "\
Example:
  sayso grant train pull.merge issue.close checks.rerun --base main --max pull.merge=10/day
  sayso arm train --cron '0 2 * * 1-5' --for 30d -- ~/bin/train.sh

The job's grants are signed again, for that command alone. Scheduled runs have no terminal, and none of the tokens in
your shell's variables: they use what `gh auth login` and your agent's login have stored.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct ArmArgs {
    /// A job that has a grant in this repository
    #[arg(value_parser = super::job_name)]
    job: String,
    /// When to run, in this machine's time zone: minute, hour, day, month and weekday
    #[arg(long, value_name = "EXPR")]
    cron: Cron,
    #[command(flatten)]
    expiry: Expiry,
    #[command(flatten)]
    confirm: Confirm,
    /// The program and its arguments, after `--`
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub(super) fn arm(args: ArmArgs) -> Result<()> {
    let (gate, job, now) = (super::open_gate()?, &args.job, time::now());
    let repository = gate::repository_of(&super::here()?);
    ensure!(repository.is_some(), "a run cannot work in the home folder or above it; arm it in a project's folder");
    // A server's grants are not this machine's to sign again, and they bind every run that has its token anyway.
    let served = gate.is_remote().then(|| granted_until(&gate, job, &args.command)).transpose()?;
    let mut grants = if gate.is_remote() { Vec::new() } else { gate.current_grants()? };
    grants.retain(|ListedGrant { state, grant, .. }| {
        *state == GrantState::Active && (&grant.job, &grant.repository) == (job, &repository) && grant.run.is_none()
    });
    let latest = grants.iter().map(|listed| listed.grant.expires).chain(served.flatten()).max();
    let latest =
        latest.with_context(|| format!("{job} has no grant here to bind; make one first, with `sayso grant {job}`"))?;
    let expires = args.expiry.or_after(latest - now)?;
    let first = due_times(&args.cron, now + 1, expires.min(now + 366 * time::DAY)).next();
    let first = first.with_context(|| {
        format!("`{}` does not come round before {}; give a longer --for", args.cron, time::moment(expires))
    })?;
    let armed = Armed {
        job: job.clone(),
        folder: std::env::current_dir()?,
        command: args.command,
        cron: args.cron.to_string(),
        scheduler: Scheduler::available()?,
        expires,
        accounted_until: now + 1,
    };
    super::notify::require_working_channel(&gate)?;
    if gate.is_remote() {
        args.confirm.ask(&format!("Run it under the server's grants until {}?", time::moment(expires)))?;
    }
    for ListedGrant { id, grant, .. } in grants {
        let mut statement =
            gate.grant_statement(Grant { command: Some(armed.command.clone()), expires, ..grant }, Some(id));
        statement.sentence +=
            &format!(" It starts by itself, on the schedule `{}`, first {}.", args.cron, time::moment(first));
        super::signing::sign(&gate, &statement, args.confirm)?;
    }
    for earlier in Armed::all(gate.home()).iter().filter(|other| (&other.job, &other.folder) == (job, &armed.folder)) {
        earlier.remove(gate.home())?;
    }
    armed.install(gate.home())?;
    say!(
        good("Armed "),
        bold(job),
        format!(". Its first run is {}. To end it: ", time::moment(first)),
        typed(format!("sayso disarm {job}"))
    );
    say!(dim("The latest run's output will be in "), place(armed.log(gate.home())));
    if armed.scheduler == Scheduler::Systemd {
        say!(dim("For it to run while you are logged out: "), typed("loginctl enable-linger"));
    }
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "It needs no signature. A run that has already started goes on with nothing granted.")]
pub(crate) struct DisarmArgs {
    /// A job that `sayso arm` has scheduled
    job: String,
}

pub(super) fn disarm(args: &DisarmArgs) -> Result<()> {
    let gate = super::open_gate()?;
    let all: Vec<_> = Armed::all(gate.home()).into_iter().filter(|armed| armed.job == args.job).collect();
    ensure!(!all.is_empty(), "{} is not armed", args.job);
    for armed in all {
        let bound = if gate.is_remote() { Vec::new() } else { armed.bound_grants(&gate)? };
        bound.iter().try_for_each(|listed| gate.revoke(listed.id).map(drop))?;
        armed.remove(gate.home())?;
        let revoked = if bound.is_empty() { "" } else { ", and revoked its grant" };
        say!("Disarmed ", bold(&args.job), format!(" in {}{revoked}.", place(&armed.folder)));
    }
    Ok(())
}
