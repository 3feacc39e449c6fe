//! `sayso audit` and `sayso rules`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use audit::{Audit, Baseline, Format, Rule, Tier, Verdict};
use clap::builder::{PossibleValuesParser, TypedValueParser};

const FORMATS: [(&str, Format); 5] = [
    ("text", Format::Text),
    ("json", Format::Json),
    ("sarif", Format::Sarif),
    ("github", Format::Github),
    ("markdown", Format::Markdown),
];

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 to go ahead, 1 for findings, 2 for an error, 3 if the audit is incomplete.")]
pub(crate) struct AuditArgs {
    /// A folder, or one file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// How to write the report
    #[arg(long, default_value = "text", value_parser = one_of(FORMATS.to_vec()))]
    format: Format,
    /// Exit 1 on a finding of this tier or above
    #[arg(long, value_name = "TIER", default_value = "release-blocker",
          value_parser = one_of(Tier::ALL.map(|tier| (tier.name(), tier)).to_vec()))]
    fail_on: Tier,
    /// Exit 3 if no agent is found
    #[arg(long)]
    expect_agents: bool,
    /// Accept the findings recorded in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record today's findings in this file, and accept them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "diff"])]
    write_baseline: Option<PathBuf>,
    /// Report only what is new since this git commit
    #[arg(long, value_name = "REF")]
    diff: Option<String>,
    /// List every model call, executor, tool and root in place of the findings, as text or JSON
    #[arg(long, conflicts_with_all = ["baseline", "write_baseline", "diff"])]
    inventory: bool,
}

#[derive(clap::Args)]
pub(crate) struct RulesArgs {
    /// The rule to explain. Without one, all are listed
    #[arg(hide_possible_values = true, value_parser = one_of(Rule::ALL.iter().map(|&rule| (rule.name(), rule)).collect()))]
    rule: Option<Rule>,
}

fn one_of<T: Copy + Send + Sync + 'static>(choices: Vec<(&'static str, T)>) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0))
        .try_map(move |name| choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or("unknown"))
}

pub(crate) fn audit(args: &AuditArgs) -> Result<ExitCode> {
    let baseline = args.baseline.as_ref().map(|path| {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read the baseline {}", path.display()))?;
        Baseline::parse(&text).map_err(|fault| anyhow!("{}: {fault}", path.display()))
    });
    let mut baseline = baseline.transpose()?;
    args.write_baseline.as_deref().map(check_replaceable).transpose()?;
    let mut audit = Audit::run(&args.path, args.diff.as_deref())?;
    if let Some(path) = &args.write_baseline {
        let recorded = baseline.insert(audit.baseline());
        fs::write(path, recorded.to_json()).with_context(|| format!("cannot write the baseline {}", path.display()))?;
        let _ = writeln!(io::stderr(), "Findings recorded in {}: {}", path.display(), recorded.count());
    }
    if let Some(baseline) = &baseline {
        audit.accept(baseline);
    }
    print(&match (args.inventory, args.format) {
        (false, format) => audit.render(format),
        (true, Format::Text) => audit.inventory_as_text(),
        (true, Format::Json) => audit.inventory_as_json(),
        (true, _) => bail!("the inventory is written as text or json"),
    })?;
    Ok(ExitCode::from(match audit.verdict() {
        _ if audit.fails_at(args.fail_on) => 1,
        Verdict::Incomplete => 3,
        Verdict::NoAgents if args.expect_agents => 3,
        _ => 0,
    }))
}

/// A slip such as `--write-baseline package.json` must lose nothing.
fn check_replaceable(path: &Path) -> Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    match Baseline::parse(&String::from_utf8_lossy(&bytes)) {
        Err(fault) if !bytes.trim_ascii().is_empty() => {
            Err(anyhow!("will not overwrite {}: {fault}. Name another file, or delete this one", path.display()))
        }
        _ => Ok(()),
    }
}

pub(crate) fn rules(args: &RulesArgs) -> Result<ExitCode> {
    let entry = |rule: &Rule| format!("{} ({})\n    {}\n", rule.name(), rule.default_tier().name(), rule.summary());
    match args.rule {
        Some(rule) => print(rule.page())?,
        None => print(&Rule::ALL.iter().map(entry).collect::<String>())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A reader that has seen enough is no error.
fn print(text: &str) -> Result<()> {
    match anstream::stdout().lock().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause).context("cannot write the report"),
        _ => Ok(()),
    }
}
