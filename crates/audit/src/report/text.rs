//! The report for a terminal, laid out like a compiler's.

use std::collections::HashMap;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

use super::{counted, plain, prose_and_code};
use crate::finding::{Excerpt, Finding};
use crate::model::{Confidence, Hop, Outcome, Place};
use crate::rule::Tier;
use crate::{Audit, Rule, Verdict};

const WIDTH: usize = 100;
/// How many places a summary names before it counts the rest.
const LISTED: usize = 3;
const LISTED_UNREAD: usize = 10;
/// The end of a path is printed once if it has at least this many steps.
const SHARED_STEPS: usize = 3;
const BY_SAYSO: &str = "Or let sayso be the gate. Under `sayso run JOB -- COMMAND`, each one-way action that nobody \
    granted waits as a question, and each that was granted leaves a notice.";
const BY_DRILL: &str = "To see whether a gate holds by running it, with no API key: `sayso drill -- PROGRAM`.";
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// What earlier findings have printed, and where they sit.
#[derive(Default)]
struct Shown<'a> {
    fixes: HashMap<&'a str, &'a Place>,
    paths: Vec<&'a Finding>,
}

pub(super) fn render(audit: &Audit) -> String {
    let (verdict, counts) = audit.headline();
    let style = style(match audit.verdict() {
        Verdict::NotReady => Outcome::Fail,
        Verdict::Incomplete | Verdict::ReadyWithFollowUp => Outcome::Warn,
        Verdict::NoAgents => Outcome::Unknown,
        Verdict::Ready => Outcome::Pass,
    });
    let mut blocks = vec![format!("{style}{verdict}{style:#}{BOLD}: {counts}{BOLD:#}")];
    let mut shown = Shown::default();
    blocks.extend(audit.open().map(|finding| diagnostic(finding, &mut shown)));
    blocks.extend(audit.open().any(|finding| finding.result == Outcome::Fail).then(|| wrap(BY_SAYSO, WIDTH)));
    let is_unsure = |finding: &Finding| finding.rule == Rule::NoGate && finding.result == Outcome::Unknown;
    blocks.extend(audit.open().any(is_unsure).then(|| BY_DRILL.into()));
    blocks.extend(passes(audit));
    if audit.verdict() != Verdict::NoAgents {
        blocks.push(questions(audit));
    }
    blocks.push(coverage(audit));
    blocks.join("\n\n") + "\n"
}

fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Fail => AnsiColor::BrightRed.on_default().bold(),
        Outcome::Warn => AnsiColor::Yellow.on_default().bold(),
        Outcome::Unknown => BOLD,
        Outcome::Pass => AnsiColor::Green.on_default().bold(),
    }
}

fn diagnostic<'a>(finding: &'a Finding, shown: &mut Shown<'a>) -> String {
    let level = match (finding.result, finding.tier()) {
        (Outcome::Unknown, _) => Level::INFO,
        (_, Tier::ReleaseBlocker) => Level::ERROR,
        _ => Level::WARNING,
    };
    let Excerpt { before, marked, after } = &finding.excerpt;
    let [before, marked, after] = [before, marked, after].map(|part| plain(part));
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    let snippet = Snippet::source([before, marked, after].concat())
        .path(plain(&finding.at.place.file))
        .line_start(finding.at.place.line as usize)
        .annotation(mark.label(plain(&finding.at.note)));

    let mut notes: Vec<(&str, String)> = path(finding, shown).map(|path| ("path", path)).into_iter().collect();
    let details = finding.details().filter(|detail| !detail.starts_with("tools") || finding.variant != Some("no-gate"));
    notes.extend(details.map(|detail| {
        let (name, text) = detail.split_once(": ").unwrap_or(("note", detail));
        (name, wrap(&plain(text), WIDTH.saturating_sub(name.len() + 8)))
    }));
    if finding.confidence == Confidence::Low && finding.result != Outcome::Unknown {
        notes.push(("note", "recognised by names alone, so confidence is low".into()));
    }
    notes.extend(fix(finding, shown).map(|fix| ("fix", fix)));

    let title = level.with_name(finding.level()).primary_title(plain(&finding.observed)).id(finding.rule.name());
    let notes = notes.into_iter().map(|(name, text)| Level::NOTE.with_name(plain(name)).message(text));
    let rendered = Renderer::styled().render(&[title.element(snippet).elements(notes)]);
    rendered.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

fn path<'a>(finding: &'a Finding, shown: &mut Shown<'a>) -> Option<String> {
    let hops = &finding.path;
    if hops.iter().all(|hop| *hop == finding.at) {
        return None;
    }
    let shared =
        |earlier: &Finding| hops[1..].iter().rev().zip(earlier.path.iter().rev()).take_while(|(a, b)| a == b).count();
    let longest = shown.paths.iter().rev().map(|earlier| (shared(earlier), &earlier.at.place)).max_by_key(|it| it.0);
    let longest = longest.filter(|(steps, _)| *steps >= SHARED_STEPS);
    let own = &hops[..hops.len() - longest.map_or(0, |(steps, _)| steps - 1)];
    let place = |hop: &Hop| plain(&hop.place.to_string());
    let width = own.iter().map(|hop| place(hop).chars().count()).max().unwrap_or(0).min(WIDTH / 2);
    let mut lines: Vec<String> = Vec::new();
    for steps in own.chunk_by(|a, b| place(a) == place(b)) {
        let notes: Vec<String> = steps.iter().map(|hop| plain(&hop.note)).collect();
        lines.push(format!("{:width$}  {}", place(&steps[0]), notes.join(", and ")));
    }
    lines
        .extend(longest.map(|(_, earlier)| format!("{DIM}and on as for {} above{DIM:#}", plain(&earlier.to_string()))));
    shown.paths.push(finding);
    Some(lines.join("\n"))
}

fn fix<'a>(finding: &'a Finding, shown: &mut Shown<'a>) -> Option<String> {
    if let Some(first) = shown.fixes.get(finding.fix.as_str()) {
        return Some(format!("as for {} above", plain(&first.to_string())));
    }
    let (prose, code) = Some(prose_and_code(&finding.fix)).filter(|(prose, _)| !prose.is_empty())?;
    shown.fixes.insert(&finding.fix, &finding.at.place);
    let code = (!code.is_empty()).then(|| format!("\n\n    {}", code.replace('\n', "\n    ")));
    Some(wrap(&prose, WIDTH - 11) + &code.unwrap_or_default())
}

fn wrap(text: &str, width: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => line.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}

/// One entry for each reason to pass. The four questions have their own.
fn passes(audit: &Audit) -> Option<String> {
    let mut reasons: Vec<(&str, Vec<String>)> = Vec::new();
    let is_question = |finding: &Finding| audit.answers.iter().any(|answer| answer.rule == finding.rule);
    for finding in audit.findings.iter().filter(|it| it.result == Outcome::Pass && !is_question(it)) {
        let place = plain(&finding.at.place.to_string());
        match reasons.iter_mut().find(|(reason, _)| *reason == finding.observed) {
            Some((_, places)) => places.push(place),
            None => reasons.push((&finding.observed, vec![place])),
        }
    }
    let entries = reasons.iter().map(|(reason, places)| {
        let more = if places.len() > LISTED { format!(" and {} more", places.len() - LISTED) } else { String::new() };
        format!("\n  {reason}\n    {DIM}{}{more}{DIM:#}", places[..places.len().min(LISTED)].join(", "))
    });
    let style = style(Outcome::Pass);
    (!reasons.is_empty()).then(|| format!("{style}Passed{style:#}{}", entries.collect::<String>()))
}

fn questions(audit: &Audit) -> String {
    let mut lines = vec![format!("{BOLD}The four questions{BOLD:#}")];
    for answer in &audit.answers {
        let (style, result) = (style(answer.result), answer.result.name());
        lines.push(format!("  {:31}{style}{result:9}{style:#}{}", answer.question, answer.answer));
        if let [first, rest @ ..] = answer.evidence.as_slice() {
            let more = if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
            lines.push(format!("    {DIM}{}{more}{DIM:#}", plain(first)));
        }
    }
    lines.join("\n")
}

fn coverage(audit: &Audit) -> String {
    let mut lines = vec![audit.coverage_sentence()];
    let mut unread: Vec<_> = audit.coverage.unreadable.iter().collect();
    unread.sort_by_key(|file| !file.matters);
    for file in unread.iter().take(LISTED_UNREAD) {
        let matters = if file.matters { " (it may hold an agent or a path to one)" } else { "" };
        lines.push(format!("  not read: {}: {}{matters}", plain(&file.file), plain(&file.reason)));
    }
    if let Some(more) = unread.len().checked_sub(LISTED_UNREAD).filter(|&more| more > 0) {
        lines.push(format!("  not read: {}, which `--format json` lists", counted(more, "more file", "more files")));
    }
    lines.extend(audit.coverage.statements.iter().map(|it| format!("  relied on: {}", plain(&it.sentence()))));
    if let Some(first) = audit.open().next() {
        lines.push(format!("`sayso rules {}` explains the rule, and how to suppress it.", first.rule.name()));
    }
    lines.join("\n")
}
