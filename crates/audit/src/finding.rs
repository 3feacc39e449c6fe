//! What a rule says about one place, and how much it matters.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::{Confidence, Hop, Outcome, Place, Stakes};
use crate::rule::{Rule, Tier};
use crate::sources::Sources;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Feature {
    #[serde(rename = "agent-tool-execution")]
    ToolExecution,
    #[serde(rename = "agent-dashboard")]
    Dashboard,
}

impl Feature {
    pub(crate) fn of(stakes: Stakes) -> Option<Self> {
        (stakes > Stakes::Reversible).then_some(Self::ToolExecution)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Half {
    Boundary,
    Notice,
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) rule: Rule,
    pub(crate) result: Outcome,
    pub(crate) variant: Option<&'static str>,
    pub(crate) missing: Vec<Half>,
    pub(crate) at: Hop,
    pub(crate) path: Vec<Hop>,
    pub(crate) feature: Option<Feature>,
    pub(crate) confidence: Confidence,
    pub(crate) observed: String,
    pub(crate) evidence: Vec<String>,
    /// A paragraph of prose, then code.
    pub(crate) fix: String,
    /// For each tool that acts, the file that defines it. A suppression there covers the tool.
    pub(crate) tool_files: Vec<Option<String>>,
    /// The reason that a suppression gives.
    pub(crate) suppressed: Option<String>,
    pub(crate) baselined: bool,
    pub(crate) excerpt: Excerpt,
    pub(crate) fingerprint: String,
}

/// The line that a finding sits on, cut where its place starts and ends.
#[derive(Clone, Debug, Default)]
pub(crate) struct Excerpt {
    pub(crate) before: String,
    pub(crate) marked: String,
    pub(crate) after: String,
}

impl Finding {
    pub(crate) fn new(rule: Rule, result: Outcome, at: &Hop, observed: impl Into<String>) -> Self {
        Self {
            rule,
            result,
            variant: None,
            missing: Vec::new(),
            at: at.clone(),
            path: Vec::new(),
            feature: None,
            confidence: Confidence::High,
            observed: observed.into(),
            evidence: Vec::new(),
            fix: String::new(),
            tool_files: Vec::new(),
            suppressed: None,
            baselined: false,
            excerpt: Excerpt::default(),
            fingerprint: String::new(),
        }
    }

    pub(crate) fn is_fault(&self) -> bool {
        self.result <= Outcome::Warn
    }

    /// Whether nobody has accepted it.
    pub(crate) fn is_open(&self) -> bool {
        self.suppressed.is_none() && !self.baselined
    }

    pub(crate) fn tier(&self) -> Tier {
        self.tier_and_reason().0
    }

    pub(crate) fn tier_and_reason(&self) -> (Tier, &'static str) {
        let [default, on_execution, on_dashboard] = self.rule.tiers();
        match (self.result, self.feature) {
            (Outcome::Pass, _) => (Tier::Backlog, "there is nothing to fix"),
            (Outcome::Unknown, _) => (Tier::Backlog, "the audit could not tell"),
            (Outcome::Warn, _) => (Tier::Backlog, "a warning is always backlog"),
            (Outcome::Fail, Some(Feature::ToolExecution)) => {
                (on_execution, "a tool that may not be reversible is reachable")
            }
            (Outcome::Fail, Some(Feature::Dashboard)) => (on_dashboard, "only the notice is missing"),
            (Outcome::Fail, None) => (default, "the rule's default, as every tool is shown to be reversible"),
        }
    }
}

impl Excerpt {
    /// Gives each finding its line, reading each file once.
    pub(crate) fn add_to(findings: &mut [Finding], sources: &Sources) {
        let mut files = FxHashMap::default();
        for Finding { at, excerpt, .. } in findings {
            let (text, starts) = files.entry(&at.place.file).or_insert_with(|| {
                let text = sources.text(&at.place.file).unwrap_or_default();
                let ends = memchr::memchr_iter(b'\n', text.as_bytes());
                let starts: Vec<_> = std::iter::once(0).chain(ends.map(|end| end + 1)).collect();
                (text, starts)
            });
            let start = starts.get((at.place.line as usize).saturating_sub(1));
            *excerpt = Self::of(text, start.copied().unwrap_or(text.len()), &at.place);
        }
    }

    fn of(text: &str, offset: usize, place: &Place) -> Self {
        let line = text[offset..].lines().next().unwrap_or_default().trim_end();
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(offset));
        let (mut start, mut end) = (within(place.range.start), within(place.range.end));
        if start >= end {
            (start, end) = (line.len() - line.trim_start().len(), line.len());
        }
        Self { before: line[..start].into(), marked: line[start..end].into(), after: line[end..].into() }
    }

    /// Counted in characters, from 1.
    pub(crate) fn column(&self) -> usize {
        self.before.chars().count() + 1
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.place, self.note)
    }
}
