//! `sayso questions`, and how a question is shown.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use consent::{Code, Route};
use gate::{FullQuestion, text};
use ledger::{Invocation, Question, QuestionId, State};
use owner::questions::PushContents;
use owner::triage;

use crate::terminal::{self, Format, ago, bold, dim, notable, say, typed};

const INDENT: &str = "      ";
const MOST_PUSHES_READ: usize = 10;
const MOST_GROUPS: usize = 10;
const MIRROR_HEAD: &str =
    "<!-- Written by `sayso questions --write`. Editing it answers nothing, and it is never read as consent. -->";

#[derive(clap::Args)]
pub(crate) struct QuestionsArgs {
    /// Only these, open or not
    #[arg(value_name = "QUESTION")]
    ids: Vec<QuestionId>,
    /// Only this job's
    #[arg(long)]
    job: Option<String>,
    /// Include those that have been dealt with
    #[arg(long)]
    all: bool,
    /// Write this repository's questions and their defaults to a Markdown file
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    write: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn questions(args: &QuestionsArgs) -> Result<()> {
    let gate = super::open_gate()?;
    let mut asked = match run::inside::supervisor() {
        Some(_) => {
            let (checkpoint, caller) = super::checkpoint(gate::Door::Ask)?;
            let is_wanted = |question: &Question| match args.ids.is_empty() {
                true => args.all || question.state == State::Open,
                false => args.ids.contains(&question.id),
            };
            checkpoint.questions(&caller)?.into_iter().filter(|asked| is_wanted(&asked.question)).collect()
        }
        None if args.ids.is_empty() => {
            let states: &[_] = if args.all { &State::ALL } else { &[State::Open] };
            owner::questions::list(&gate, states, args.job.as_deref(), u64::MAX)?
        }
        None => args.ids.iter().map(|&id| owner::questions::find(&gate, id)).collect::<Result<_, _>>()?,
    };
    if let Some(file) = &args.write {
        let repository = gate::repository_of(&super::here()?);
        asked.retain(|asked| asked.question.body.origin.repository == repository);
        return mirror(file, &asked);
    }
    if args.format.json {
        return terminal::json(&serde_json::json!({ "questions": asked }));
    }
    if asked.is_empty() {
        say!("No question waits for you.");
    }
    for (index, FullQuestion { question, parks }) in asked.iter().enumerate() {
        if index > 0 {
            say!();
        }
        show(question, parks, usize::MAX);
        if !args.ids.is_empty() {
            show_warnings(question);
        }
        show_next_step(question);
    }
    if run::inside::supervisor().is_none() {
        show_shortcuts(&asked);
    }
    Ok(())
}

/// At most `most_lines` of the agent's text, each behind a bar so that it cannot pass for sayso's own.
pub(super) fn show(question: &Question, parks: &[String], most_lines: usize) {
    let Question { id, job, body, state, reply, .. } = question;
    let about = owner::questions::circumstances(question);
    say!(notable(format!("{id:5} ")), bold(job), dim(format!(" · {}", about.join(" · "))));

    let quote = |agents_text: &str| {
        let lines: Vec<_> =
            agents_text.trim().lines().flat_map(|line| terminal::fold(line, INDENT.len() + 2)).collect();
        let width = if most_lines == usize::MAX { usize::MAX } else { 240 };
        for line in lines.iter().take(most_lines) {
            say!(INDENT, dim("│ "), bold(if line.len() > width { text::line(line, width) } else { line.clone() }));
        }
        if lines.len() > most_lines {
            let more = text::count(lines.len() - most_lines, "more line");
            say!(INDENT, dim(format!("│ … {more}: ")), typed(format!("sayso questions {id}")));
        }
    };
    match &body.action {
        None => {
            quote(&body.text);
            field("assumes", &body.default);
        }
        Some(Invocation { text: action, files, .. }) => {
            quote(&if most_lines == usize::MAX { action.clone() } else { owner::questions::gist(question) });
            let fields = body.action.iter().flat_map(owner::questions::fields);
            for (name, text) in fields.filter(|_| most_lines == usize::MAX) {
                say!(INDENT, dim(name));
                quote(&text);
            }
            for file in files {
                field("with", &file.path);
                file.text.iter().filter(|_| most_lines == usize::MAX).for_each(|contents| quote(contents));
            }
            field("needs", &terminal::with_tildes(&text::list(owner::questions::needs(question), most_lines)));
            let pins = owner::questions::pins(question);
            pins.iter().take(most_lines).for_each(|(name, value)| field(name, value));
            let name = if body.code == Some(Code::OverLimit) { "limit" } else { "told" };
            owner::questions::remarks(question).inspect(|why| field(name, &terminal::with_tildes(why)));
        }
    }
    if !parks.is_empty() {
        field("parks", &text::list(parks, 10));
    }
    if *state != State::Open {
        field(state.name(), reply.as_deref().unwrap_or(&ago(question.updated_at)));
    }
}

/// Reading commits starts git, so this is for a question that was named.
pub(super) fn show_warnings(question: &Question) {
    for (_, sent) in owner::questions::pushes(question).take(MOST_PUSHES_READ) {
        if let PushContents::Commits(outgoing, new) = sent {
            owner::questions::secret_warning(&outgoing, new.as_ref()).inspect(|warning| field("warning", warning));
        }
    }
}

fn field(name: &str, value: &str) {
    terminal::paragraph(dim(format!("{INDENT}{name:9}")), value);
}

pub(super) fn show_next_step(question @ Question { id, body, state, .. }: &Question) {
    match (state, &body.action) {
        (State::Open, Some(_)) if gate::Approval::of(question).is_err() => {
            let why = "It does not show what it would push, so it cannot be approved: ";
            say!(INDENT, dim(why), typed(format!("sayso deny {id}")))
        }
        (State::Open, Some(_)) => {
            say!(INDENT, typed(format!("sayso approve {id}")), dim("  or  "), typed(format!("sayso deny {id}")))
        }
        (State::Open, None) => say!(INDENT, typed(format!("sayso answer {id} \"…\""))),
        _ => {}
    }
}

/// As they are typed in a command.
pub(super) fn spaced<'a>(ids: impl IntoIterator<Item = &'a QuestionId>) -> String {
    ids.into_iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

/// The commands that deal with several open questions at once, and the one that carries an action out.
pub(super) fn show_shortcuts(asked: &[FullQuestion]) {
    let open: Vec<_> = asked.iter().filter(|asked| asked.question.state == State::Open).collect();
    let (held, own): (Vec<&FullQuestion>, Vec<_>) = open.iter().partition(|asked| asked.question.body.action.is_some());
    let mut hints = Vec::new();
    let approvable = held.iter().copied().filter(|asked| gate::Approval::of(&asked.question).is_ok());
    for group in triage::groups(approvable).iter().filter(|group| group.asked.len() > 1).take(MOST_GROUPS) {
        let ids = spaced(group.asked.iter().rev().map(|asked| &asked.question.id));
        hints.push((
            format!("{} alike in {} ({})", group.asked.len(), group.job, group.likeness),
            format!("approve {ids}"),
        ));
    }
    let may_run =
        |asked: &&FullQuestion| asked.question.body.effects.iter().any(|effect| effect.route() != Route::Local);
    let hint = ("To carry one out as you approve it".into(), "approve QUESTION --run".into());
    hints.extend(held.iter().any(may_run).then_some(hint));
    hints.extend((own.len() > 1).then(|| ("To accept every default".into(), "answer --defaults".into())));
    hints.extend((held.len() > 1).then(|| ("To deny all that is open".into(), "deny --all".into())));
    if !hints.is_empty() {
        say!();
    }
    hints.into_iter().for_each(|(what, command)| say!(dim(format!("{what}: ")), typed(format!("sayso {command}"))));
}

fn mirror(file: &Path, asked: &[FullQuestion]) -> Result<()> {
    // Agents may run this, so it must be no way to overwrite anything else.
    let is_ours = |text: String| text.trim().is_empty() || text.trim_start_matches('\u{feff}').starts_with(MIRROR_HEAD);
    let is_free =
        file.symlink_metadata().map_or(true, |found| found.is_file() && fs::read_to_string(file).is_ok_and(is_ours));
    ensure!(is_free, "{} exists and is not a mirror of questions; choose another name", file.display());
    ensure!(
        file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")),
        "the mirror's name must end in .md"
    );

    let mut page = format!("{MIRROR_HEAD}\n\n# Questions for the owner\n");
    if asked.is_empty() {
        page += "\nNone is open.\n";
    }
    // An indented block is plain text in Markdown, whatever it holds.
    let block = |agents_text: &str| {
        text::printable(agents_text.trim()).lines().map(|line| format!("    {line}\n")).collect::<String>()
    };
    for FullQuestion { question: Question { id, job, body, state, reply, .. }, parks } in asked.iter().rev() {
        let (kind, subject) = body.action.as_ref().map_or(("Asked", &body.text), |action| ("Held", &action.text));
        page += &format!("\n## {id} ({})\n\n{kind} in the job `{job}`:\n\n{}", state.name(), block(subject));
        let parks = (!parks.is_empty()).then(|| parks.join(", "));
        for (name, value) in
            [("Assumed meanwhile", Some(&body.default)), ("Parks", parks.as_ref()), ("Reply", reply.as_ref())]
        {
            page.extend(value.map(|value| format!("\n{name}:\n\n{}", block(value))));
        }
    }
    fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?;
    say!(format!("Wrote {} to {}.", text::count(asked.len(), "question"), file.display()));
    Ok(())
}
