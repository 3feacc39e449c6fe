//! `sayso grants` and `sayso revoke`.

use anyhow::Result;
use consent::Period;
use gate::{GrantState, ListedGrant, text, time};
use ledger::GrantId;
use serde_json::json;

use crate::terminal::{self, Format, ago, bad, bold, dim, notable, place, say, typed};

#[derive(clap::Args)]
pub(crate) struct GrantsArgs {
    /// Only this job's
    job: Option<String>,
    /// Include those that have expired or been revoked
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn grants(args: &GrantsArgs) -> Result<()> {
    let gate = super::open_gate()?;
    let mut grants = if args.all { gate.grants()? } else { gate.current_grants()? };
    grants.retain(|listed| args.job.as_ref().is_none_or(|job| *job == listed.grant.job));
    if args.format.json {
        return terminal::json(&json!({ "grants": grants }));
    }
    if grants.is_empty() {
        say!("Nothing is granted. ", typed("sayso grant JOB"), " says yes in advance.");
    }
    for (index, listed) in grants.iter().enumerate() {
        if index > 0 {
            say!();
        }
        show(listed);
    }
    Ok(())
}

fn show(ListedGrant { id, state, grant, used, .. }: &ListedGrant) {
    let standing = match state {
        GrantState::Active => dim(format!("ends in {}", time::span(grant.expires - time::now()))),
        GrantState::Expired => notable(format!("expired {}", ago(grant.expires))),
        GrantState::Revoked => notable("revoked"),
        GrantState::Ignored(cause) => bad(format!("ignored, because {cause}")),
    };
    let repository =
        grant.repository.as_ref().map(|repository| format!(" · {}", place(repository))).unwrap_or_default();
    say!(bold(format!("{id:5} {}", grant.job)), dim(format!("{repository} · ")), standing);
    grant.clauses().iter().for_each(|clause| terminal::paragraph("      may ", &terminal::with_tildes(clause)));
    grant.command.iter().for_each(|command| say!("      only when it runs ", command.join(" ")));
    grant.review.iter().for_each(|reviewer| say!("      reviewed by ", reviewer));
    for (limit, &used) in grant.limits.iter().zip(used).filter(|(limit, _)| limit.per != Period::Run) {
        let (left, most) = (limit.meter.show(limit.max.saturating_sub(used)), limit.meter.show(limit.max));
        let line = format!("      {}: {left} of {most} left", limit.meter.name());
        say!(if used >= limit.max { notable(line) } else { dim(line) });
    }
}

#[derive(clap::Args)]
#[command(after_help = "A no needs no passphrase.")]
pub(crate) struct RevokeArgs {
    /// Grants, such as g-3
    #[arg(value_name = "GRANT", required_unless_present = "all")]
    grants: Vec<GrantId>,
    /// End every grant, approval and token, and list the credentials that runs have used
    #[arg(long, conflicts_with = "grants")]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn revoke(args: &RevokeArgs) -> Result<()> {
    args.format.begin();
    let gate = super::open_gate()?;
    for &id in &args.grants {
        gate.revoke(id)?;
        say!("Revoked ", bold(id), ".");
    }
    if args.all {
        let ended = owner::grants::revoke_all(&gate)?;
        match ended.is_empty() {
            true => say!("Nothing was in force."),
            false => say!("Revoked ", bold(text::list(&ended, 20)), ". Nothing is granted or approved now."),
        }
        let credentials = owner::history::credentials_used(&gate)?;
        match credentials.is_empty() {
            true => say!("No run has used a credential. An agent outside a run could use any that you can."),
            false => say!("Runs have used these credentials. Rotate them if you suspect a leak:"),
        }
        credentials.iter().for_each(|credential| say!("  ", credential));
        return args.format.finish(json!({ "revoked": ended, "credentials": credentials }));
    }
    args.format.finish(json!({ "revoked": args.grants, "credentials": [] }))
}
