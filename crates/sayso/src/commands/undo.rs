//! `sayso undo`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use gate::Gate;
use ledger::{Item, ItemId};
use owner::undo::{Step, StepResult, Undo, UndoOptions};
use serde_json::json;
use undo::{LeftAlone, Plan};

use crate::terminal::{Confirm, Format, bold, dim, good, notable, place, say, typed, with_tildes};

const MOST_PREVIEWED: usize = 60;

#[derive(clap::Args)]
#[command(after_help = "It shows what it would change first, leaves later work alone, and can itself be undone.")]
pub(crate) struct UndoArgs {
    /// An action such as a-31, or a whole notice such as n-4
    id: String,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also undo what has changed since, or may be your own work. It is saved first
    #[arg(long)]
    force: bool,
    /// Show what would change, and stop there
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
}

pub(super) fn undo(args: &UndoArgs) -> Result<ExitCode> {
    args.format.begin();
    let (gate, here) = (super::open_gate()?, std::env::current_dir()?);
    let told = owner::notices::named(&gate, &args.id)?;
    if told.items.iter().any(|item| owner::application::undo_token(item).is_some()) && args.paths.is_empty() {
        return ask_application(&gate, &told.items, args);
    }
    let only = args.paths.iter().map(|path| located(path, &here)).collect();
    let undo = Undo::plan(&gate, told, &UndoOptions { only, force: args.force })?;
    let mut previewed = Vec::new();
    for (item, step) in &undo.steps {
        say!(bold(item.id), "  ", with_tildes(&item.body.summary));
        match step {
            Step::Files(plan) => {
                preview(plan, &here);
                if plan.is_empty() && plan.left_alone.is_empty() {
                    let is_whole = args.paths.is_empty();
                    say!(dim(if is_whole { "  it is all as it was" } else { "  it has nothing to put back there" }));
                }
                previewed.push(as_json(item.id, plan));
            }
            Step::Remote(remote) => {
                say!(good("  "), remote);
                previewed.push(json!({ "id": item.id, "remote": remote.to_string() }));
            }
            Step::NoFile => say!(dim("  is no file")),
            Step::Foreign => say!(notable("  cannot be undone by this release")),
            Step::Impossible(why) => say!(notable(format!("  {why}"))),
        }
    }
    if previewed.is_empty() {
        let is_undone = undo.steps.iter().any(|(item, _)| item.undone_at.is_some());
        bail!("{} {}", args.id, if is_undone { "has already been undone" } else { "cannot be undone" });
    }
    let left_alone: Vec<_> = undo.plans().flat_map(|(_, plan)| &plan.left_alone).collect();
    if !args.force && left_alone.iter().any(|left| left.why.yields_to_force()) {
        say!(
            dim("To undo those too, or only the paths that you add: "),
            typed(format!("sayso undo {} --force", args.id))
        );
    }
    if args.dry_run || undo.changes_nothing() {
        say!("Nothing was changed.");
        args.format.finish(json!({ "applied": false, "items": previewed, "failed": [] }))?;
        return Ok(ExitCode::from(u8::from(!args.dry_run && !left_alone.is_empty())));
    }
    args.confirm.ask("Undo this?")?;
    let failed: Vec<_> = undo.apply(&gate)?.into_iter().flat_map(|(id, undone)| report(id, undone, &here)).collect();
    args.format.finish(json!({ "applied": true, "items": previewed, "failed": failed }))?;
    Ok(ExitCode::from(u8::from(!failed.is_empty())))
}

/// Says what came of one step, and returns what failed in it.
fn report(id: ItemId, undone: StepResult, here: &Path) -> Vec<serde_json::Value> {
    match undone {
        StepResult::Remote { opened } => {
            match opened {
                Some(url) => say!(notable(format!("{id} stands until you merge its revert: ")), url),
                None => say!(good(format!("Undid {id}."))),
            }
            Vec::new()
        }
        StepResult::Files { put_back, kept, failed, redo } => {
            kept.iter().for_each(|name| say!(dim("  Its commits stay reachable from "), name));
            failed.iter().for_each(|left| show_left(left, here));
            let done = good(format!("Put back {put_back}."));
            match redo {
                Some(redo) => say!(done, " To take that back: ", typed(format!("sayso undo {redo}"))),
                None => say!(done),
            }
            failed.iter().map(left_as_json).collect()
        }
        StepResult::Failed(why) => {
            say!(notable(&why));
            vec![json!({ "name": id, "why": why })]
        }
    }
}

/// Only an application can undo its own actions.
fn ask_application(gate: &Gate, items: &[Item], args: &UndoArgs) -> Result<ExitCode> {
    items.iter().for_each(|item| say!(bold(item.id), "  ", &item.body.summary));
    let mut requested = Vec::new();
    if !args.dry_run {
        args.confirm.ask("Ask the application to undo this?")?;
        for item in items {
            requested.extend(owner::application::request_undo(gate, item.id)?.then_some(item.id));
        }
        ensure!(!requested.is_empty(), "the application is undoing it already");
        say!(good("Asked."), " The application undoes it when one of its workers next looks.");
    }
    args.format.finish(json!({ "applied": false, "requested": requested })).map(|()| ExitCode::SUCCESS)
}

fn as_json(id: ItemId, plan: &Plan) -> serde_json::Value {
    let files: Vec<_> = plan
        .changes
        .iter()
        .map(|change| json!({ "change": change.verb(), "path": change.path.to_string_lossy() }))
        .collect();
    json!({ "id": id, "files": files, "refs": plan.refs, "staged": plan.staged, "left_alone": plan.left_alone.iter().map(left_as_json).collect::<Vec<_>>() })
}

fn left_as_json(left: &LeftAlone) -> serde_json::Value {
    json!({ "name": left.name.to_string_lossy(), "why": left.why })
}

/// As snapshots spell it: absolute, with the links above it followed, though it may no longer exist.
pub(super) fn located(path: &Path, here: &Path) -> PathBuf {
    let path = here.join(path);
    let mut above = path.ancestors().skip(usize::from(path.is_symlink()));
    above.find_map(|part| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?))).unwrap_or(path.clone())
}

fn name(path: &Path, here: &Path) -> String {
    path.strip_prefix(here).map_or_else(|_| place(path), |relative| relative.display().to_string())
}

fn preview(plan: &Plan, here: &Path) {
    let mut shown = plan.outline();
    for (verb, path) in shown.by_ref().take(MOST_PREVIEWED) {
        say!(good(format!("  {verb:9}")), name(path, here));
    }
    let rest = shown.count();
    if rest > 0 {
        say!(dim(format!("  … and {rest} more")));
    }
    plan.refs.iter().for_each(|change| say!(good(format!("  {:9}", change.verb())), change));
    for staged in plan.staged.iter().take(MOST_PREVIEWED) {
        say!(good("  stage    "), name(staged.path(), here), " as it was staged");
    }
    if plan.staged.len() > MOST_PREVIEWED {
        say!(dim(format!("  … and {} more", plan.staged.len() - MOST_PREVIEWED)));
    }
    plan.left_alone.iter().for_each(|left| show_left(left, here));
}

fn show_left(LeftAlone { name: path, why }: &LeftAlone, here: &Path) {
    say!(notable("  leave    "), name(path, here), dim(format!(": {why}")));
}
