//! `sayso explain`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use consent::{Capability, Verdict};
use effects::{Classifier, Disk, World};
use gate::{Caller, Denial, Policy, text};
use serde_json::json;

use crate::terminal::{self, Format, bad, bold, dim, good, notable, say};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sayso explain -- 'npm test && git push --force'")]
pub(crate) struct ExplainArgs {
    /// A shell command, quoted as one argument
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// Judge it as if it ran in this folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    #[command(flatten)]
    format: Format,
}

pub(super) fn explain(args: &ExplainArgs) -> Result<()> {
    ensure!(args.cwd.is_dir(), "{} is not a folder", args.cwd.display());
    let command = match &args.command[..] {
        [text] => text.clone(),
        words => words.iter().map(|word| hook::shell_quote(word)).collect::<Vec<_>>().join(" "),
    };
    let gate = super::open_gate()?;
    let world = Disk::new(&args.cwd).with_state_paths(gate.home().paths());
    let policy = Policy::load(gate.home(), world.workspace());
    let mut report = Classifier::new(&world).with_labels(&policy.labels).shell(&command);
    policy.protect(&mut report, world.workspace());
    let caller = Caller::interactive(gate::Door::None, gate::repository_of(&world));
    let foreseen = gate.foresee(&caller, &policy, &report.effects);
    let denial = foreseen.as_ref().err();
    let verdict = denial.map_or(Verdict::Proceed, |denial| denial.code.verdict());
    if args.format.json {
        let (code, reason) = (denial.map(|denial| denial.code), denial.map(|denial| &denial.reason));
        return terminal::json(
            &json!({ "effects": report.effects, "verdict": verdict, "code": code, "reason": reason }),
        );
    }
    for effect in &report.effects {
        say!(bold(effect));
        say!(dim(format!("  {}", text::line(&effect.text, terminal::width().min(400) - 2))));
    }
    let saves = report.may_destroy() || report.effects.iter().any(|effect| effect.capability == Capability::GitDiscard);
    let after = if saves { ", after a snapshot of whatever git could not bring back" } else { "" };
    match foreseen {
        Ok(charges) if !charges.is_empty() => {
            let mut grants: Vec<_> = charges.iter().map(|charge| ledger::GrantId(charge.grant)).collect();
            grants.dedup();
            say!(good("proceed"), format!(": it is granted by {}{after}.", text::list(grants, 5)));
        }
        Ok(_) if saves => say!(good("proceed"), format!("{after}.")),
        Ok(_) => say!(good("proceed"), ": its text shows nothing that cannot be taken back."),
        Err(Denial { reason, .. }) if verdict == Verdict::Hold => terminal::paragraph(notable("hold: "), &reason),
        Err(Denial { reason, .. }) => terminal::paragraph(bad("refuse: "), &reason),
    }
    Ok(())
}
