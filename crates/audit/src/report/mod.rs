//! The five formats. Text from the audited code stays text in each of them.

mod github;
mod inventory;
mod json;
mod markdown;
mod sarif;
mod text;

use std::fmt::Write;

use crate::finding::Finding;
use crate::model::Outcome;
use crate::rule::Tier;
use crate::settings::Statement;
use crate::{Audit, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With colour, which the stream that prints it may strip.
    Text,
    Json,
    Sarif,
    Github,
    Markdown,
}

impl Audit {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => without_commands(&text::render(self)),
            Format::Json => pretty(&json::report(self)),
            Format::Sarif => pretty(&sarif::log(self)),
            Format::Github => github::render(self),
            Format::Markdown => without_commands(&markdown::render(self)),
        }
    }

    fn count(&self, wanted: impl Fn(&Finding) -> bool) -> usize {
        self.findings.iter().filter(|finding| wanted(finding)).count()
    }

    /// The verdict, and the counts behind it.
    fn headline(&self) -> (&'static str, String) {
        let open = |result| self.count(|it| it.is_open() && it.result == result);
        let failing = |tier| self.count(|it| it.is_open() && it.result == Outcome::Fail && it.tier() == tier);
        let unread = self.coverage.unreadable.iter().filter(|file| file.matters).count();
        let counts = [
            (failing(Tier::ReleaseBlocker), "release blocker", "release blockers"),
            (failing(Tier::FixThisSprint), "to fix this sprint", "to fix this sprint"),
            (failing(Tier::Backlog), "for the backlog", "for the backlog"),
            (open(Outcome::Warn), "warning", "warnings"),
            (open(Outcome::Unknown), "unknown", "unknown"),
            (unread, "file that matters was not read", "files that matter were not read"),
            (open(Outcome::Pass), "passed", "passed"),
            (self.count(|it| it.suppressed.is_some()), "suppressed", "suppressed"),
            (self.count(|it| it.baselined), "in the baseline", "in the baseline"),
            (self.unchanged, "not new", "not new"),
        ];
        let counts = counts.iter().filter(|count| count.0 > 0).map(|&(count, one, many)| counted(count, one, many));
        let counts = counts.collect::<Vec<_>>().join(", ");
        let verdict = match self.verdict() {
            Verdict::NotReady => "not-ready",
            Verdict::Incomplete => "incomplete",
            Verdict::ReadyWithFollowUp => "ready-with-follow-up",
            Verdict::NoAgents => "no-agents",
            Verdict::Ready => "ready",
        };
        let nothing = if self.coverage.executors == 0 { "nothing here hands tools to a model" } else { "no findings" };
        (verdict, if counts.is_empty() { nothing.into() } else { counts })
    }

    fn coverage_sentence(&self) -> String {
        let coverage = &self.coverage;
        format!(
            "Read {}: {}, {}, {} not followed.",
            counted(coverage.files, "file", "files"),
            counted(coverage.executors, "executor", "executors"),
            counted(coverage.entry_points, "entry point", "entry points"),
            counted(coverage.unresolved_calls, "call", "calls"),
        )
    }
}

impl Statement {
    fn sentence(&self) -> String {
        format!("sayso.toml lists `{}` under `{}`", self.name, self.key)
    }
}

impl Outcome {
    fn name(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Warn => "warn",
            Self::Unknown => "unknown",
            Self::Pass => "pass",
        }
    }
}

impl Finding {
    /// What heads it in a report: its tier if it fails.
    fn level(&self) -> &'static str {
        match self.result {
            Outcome::Fail => self.tier().name(),
            Outcome::Warn => "warning",
            other => other.name(),
        }
    }

    /// The evidence, without what only repeats the place.
    fn details(&self) -> impl Iterator<Item = &String> {
        self.evidence.iter().filter(|evidence| **evidence != self.at.to_string())
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn prose_and_code(fix: &str) -> (String, String) {
    let (prose, code) = fix.trim().split_once("\n\n").unwrap_or((fix.trim(), ""));
    (prose.replace('\n', " "), plain_lines(code))
}

/// A fix may quote the name of an audited file or function.
fn plain_lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n")
}

/// Control characters, and those that reorder or break a line.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that a terminal only displays.
pub(crate) fn plain(text: &str) -> String {
    text.replace(['\n', '\r'], " ").replace('\t', "    ").replace(is_unsafe, "\u{fffd}")
}

/// CI runners obey `##[…]` anywhere in a log, and `::` at the start of a line.
fn without_commands(report: &str) -> String {
    let line =
        |line: &str| if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line.into() };
    report.split_inclusive('\n').map(line).collect::<String>().replace("##[", "## [").replace("##vso[", "##vso [")
}

/// JSON that is also safe to print.
pub(crate) fn pretty(value: &impl serde::Serialize) -> String {
    let mut out = String::new();
    for c in serde_json::to_string_pretty(value).unwrap_or_default().chars() {
        if (c != '\n' && is_unsafe(c)) || (c == '[' && (out.ends_with("##") || out.ends_with("##vso"))) {
            let _ = write!(out, "\\u{:04x}", c as u32);
        } else {
            out.push(c);
        }
    }
    out + "\n"
}
