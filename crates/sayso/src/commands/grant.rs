//! `sayso grant` and `sayso renew`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use consent::{Capability, Grant, Limit, Time};
use gate::{Gate, INTERACTIVE, Key, time};
use ledger::{GrantId, NoticeId};
use owner::warnings::Warning;

use super::signing::{say_granted, sign_grant};
use super::terms::{self, Expiry, ScopeArgs, Terms, WantedScope};
use crate::terminal::{self, Confirm, Format, notable, remark, typed};

const EXAMPLES: &str = "\
Examples:
  sayso grant interactive git.push pull.create --branch 'agent/*' --for 8h
  sayso grant train pull.merge issue.close --base main --max pull.merge=10/day --for 30d
  sayso grant interactive db.write db.migrate --host localhost --everywhere --for 90d
  sayso grant overnight          fill in a form that lists every capability

A grant holds in this repository and its worktrees, and for 24 hours unless you say otherwise.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct GrantArgs {
    /// The line of work. Agents that you start yourself are the job `interactive`
    #[arg(value_parser = super::job_name, required_unless_present = "from")]
    job: Option<String>,
    /// What it may do, such as git.push. With none, a form lists them all
    #[arg(value_name = "CAPABILITY", value_parser = terms::capability, value_delimiter = ',')]
    capabilities: Vec<Capability>,
    /// Read the capabilities from TOML, each with its own scope
    #[arg(long, value_name = "FILE", conflicts_with_all = ["capabilities", "ScopeArgs"])]
    file: Option<PathBuf>,
    /// Propose the narrowest grant for what a run, such as n-4, was held for
    #[arg(long, value_name = "RUN", conflicts_with_all = ["capabilities", "ScopeArgs", "file"])]
    from: Option<NoticeId>,
    /// It is for calls to `sayso serve`, from wherever they come, and not for this repository's own agents
    #[arg(long)]
    server: bool,
    /// It holds in all of your repositories
    #[arg(long, conflicts_with_all = ["server", "from"])]
    everywhere: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitArgs {
    /// Most things affected, in all or per /run, /day, /week or /month
    #[arg(long, value_name = "CAP=N", value_parser = terms::count_limit, value_delimiter = ',')]
    max: Vec<Limit>,
    /// Most dollars spent on models in runs, in all or per /run, /day, /week or /month
    #[arg(long, value_name = "USD", value_parser = terms::spend_limit)]
    spend: Vec<Limit>,
    #[command(flatten)]
    expiry: Expiry,
    /// Show each action to this shell command, and hold it unless that prints `proceed`
    #[arg(long, value_name = "CMD")]
    review: Option<String>,
    /// The longest that one run may take
    #[arg(long, value_name = "TIME", value_parser = time::parse_span)]
    max_time: Option<Time>,
    /// Hand runs this credential or socket as it is
    #[arg(long, value_name = "PATH|VARIABLE")]
    expose: Vec<String>,
    /// Let runs that have no confinement use it
    #[arg(long)]
    unconfined: bool,
}

impl LimitArgs {
    /// Adds these flags to `terms`, whose own expiry and reviewer they replace.
    fn add_to(self, terms: Terms) -> Terms {
        Terms {
            limits: [terms.limits, self.max, self.spend].concat(),
            expires: self.expiry.given().or(terms.expires),
            review: self.review.or(terms.review),
            run_seconds: self.max_time.map(i64::unsigned_abs),
            expose: self.expose,
            unconfined: self.unconfined,
            ..terms
        }
    }

    fn allow_something(&self) -> bool {
        !self.spend.is_empty() || !self.expose.is_empty() || self.max_time.is_some()
    }
}

pub(super) fn grant(mut args: GrantArgs) -> Result<()> {
    let (gate, world) = (super::open_gate()?, super::here()?);
    let proposal = args.from.map(|run| owner::grants::propose(&gate, run)).transpose()?;
    proposal.iter().flat_map(|proposal| &proposal.left_out).for_each(|why| remark!(notable("Left out: "), why, "."));
    let (proposed, run) = proposal.map(|proposal| (proposal.terms, proposal.run)).unzip();
    ensure!(
        proposed.as_ref().is_none_or(|terms| !terms.rules.is_empty()),
        "that run was held for nothing that a grant can cover"
    );
    let of_run = run.as_ref().and_then(|run| super::job_name(&run.job).ok());
    let job =
        &args.job.or(of_run).context("that run had no job; name one, as in `sayso grant overnight --from RUN`")?;
    if job.contains('.') && Capability::from_name(job).is_some() {
        bail!("name the job first, as in `sayso grant {INTERACTIVE} {job}`");
    }
    Key::of(gate.home())?;
    let wanted = WantedScope { everywhere: args.everywhere, ..WantedScope::from(args.scope) };
    args.capabilities.sort();
    args.capabilities.dedup();
    let terms = match (proposed, &args.file) {
        (Some(proposed), _) => proposed,
        (_, Some(file)) => owner::terms_file::read(file, &world)?,
        _ if args.capabilities.is_empty() && !args.limits.allow_something() => {
            super::form::fill(job, &wanted, args.limits.expiry, &world)?
        }
        _ => Terms { rules: wanted.rules(&args.capabilities, &world)?, ..Terms::default() },
    };
    let repository = match run {
        _ if args.server => Some(gate::SERVED.into()),
        _ if args.everywhere => Some(Grant::EVERYWHERE.into()),
        Some(run) => run.body.origin.repository,
        None => gate::repository_of(&world),
    };
    let grant = owner::grants::draft(job, repository, args.limits.add_to(terms), &world)?;
    owner::warnings::of(&grant).into_iter().for_each(|warning| remark!(notable(words(warning))));
    let id = sign_grant(&gate, grant, None, args.confirm)?;
    announce(&gate, id, args.format)?;
    if job != INTERACTIVE && !args.server {
        remark!("It is for programs started with ", typed(format!("sayso run {job} -- COMMAND")));
    }
    Ok(())
}

fn words(warning: Warning) -> String {
    match warning {
        Warning::NoWorkspace => {
            "This folder is no workspace, so the grant holds only for agents started in such a folder.".into()
        }
        Warning::NeedsLookUp => {
            "The hook cannot see the base or author of `gh pr merge 12`, and will still hold it. Give \
            '*' for those, or grant a named job and use `sayso run`, which looks them up."
                .into()
        }
        Warning::Unlimited(capability) => {
            format!("There is no limit on how often it may {}; --max {capability}=N sets one.", capability.phrase())
        }
    }
}

fn announce(gate: &Gate, id: GrantId, format: Format) -> Result<()> {
    if format.json {
        return terminal::json(&gate.grant(id)?);
    }
    say_granted(id);
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "The new grant replaces the old. It lasts as long as that one did, and its counts start again.")]
pub(crate) struct RenewArgs {
    /// A grant, such as g-3
    grant: GrantId,
    #[command(flatten)]
    expiry: Expiry,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
}

pub(super) fn renew(args: &RenewArgs) -> Result<()> {
    let gate = super::open_gate()?;
    let grant = owner::grants::renewal(gate.grant(args.grant)?)?;
    let renewed = Grant { expires: args.expiry.or_after(grant.expires - time::now())?, ..grant };
    announce(&gate, sign_grant(&gate, renewed, Some(args.grant), args.confirm)?, args.format)
}
