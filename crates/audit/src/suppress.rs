//! `ax-audit-ignore:RULE, reason` comments.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use program::Language;

use crate::finding::Finding;
use crate::model::{Hop, Outcome, Place};
use crate::rule::Rule;
use crate::sources::Sources;

const MARK: &str = "ax-audit-ignore";
/// The last two are the keys that stand for comments in strict JSON.
const COMMENT_OPENERS: [&str; 9] = ["//", "#", "/*", "<!--", "--", ";", "\"\"\"", "\"//\"", "\"$comment\""];
/// A name that shares this many leading bytes with a rule's is a slip. Others belong to the rest of the checklist.
const SLIP_PREFIX: usize = 13;

struct Suppression {
    place: Place,
    rule: Rule,
    is_misspelt: bool,
    reason: String,
    lines: RangeInclusive<u32>,
}

/// Marks what is suppressed, and adds a warning for each suppression that is unused or gives no reason.
pub(crate) fn apply(sources: &Sources, findings: &mut Vec<Finding>) {
    let on_paths = findings.iter().flat_map(|finding| finding.path.iter().chain([&finding.at]));
    let mut files: BTreeSet<&str> = on_paths.map(|hop| hop.place.file.as_str()).collect();
    files.extend(sources.mentioning(MARK).map(|number| sources.file(number).path.as_str()));
    let texts = files.into_iter().filter_map(|file| Some((file, sources.text(file).ok()?)));
    let suppressions: Vec<Suppression> = texts.flat_map(|(file, text)| parse(file, &text)).collect();

    let mut used = vec![false; suppressions.len()];
    for finding in findings.iter_mut().filter(|finding| finding.result != Outcome::Pass) {
        let mut uncovered = finding.tool_files.clone();
        for (suppression, used) in suppressions.iter().zip(&mut used) {
            if suppression.rule != finding.rule || suppression.is_misspelt {
                continue;
            }
            let defines = |file: &Option<String>| file.as_ref() == Some(&suppression.place.file);
            let (covers, covers_a_tool) =
                (suppression.covers(&finding.at.place), finding.tool_files.iter().any(defines));
            uncovered.retain(|file| !defines(file));
            *used |= covers || covers_a_tool;
            if covers || (covers_a_tool && uncovered.is_empty()) {
                finding.suppressed.get_or_insert_with(|| suppression.reason.clone());
            }
        }
    }
    findings.extend(suppressions.iter().zip(used).filter_map(|(suppression, used)| suppression.warning(used)));
}

impl Suppression {
    fn covers(&self, place: &Place) -> bool {
        let mut lines = place.enclosing_lines.iter().chain([&place.line]);
        place.file == self.place.file && (self.rule == Rule::NoGate || lines.any(|line| self.lines.contains(line)))
    }

    fn warning(&self, used: bool) -> Option<Finding> {
        let (variant, observed, fix) = if self.is_misspelt {
            ("suppression-unused", "this suppression misspells its rule", "Copy the name from `sayso rules`.")
        } else if !used {
            ("suppression-unused", "this suppression matches nothing", "Delete it, or move it to the finding's line.")
        } else if self.reason.is_empty() {
            ("suppression-no-reason", "this suppression gives no reason", "After the rule, add a comma and say why.")
        } else {
            return None;
        };
        let at = Hop { place: self.place.clone(), note: String::new() };
        Some(Finding {
            variant: Some(variant),
            fix: fix.into(),
            ..Finding::new(self.rule, Outcome::Warn, &at, observed)
        })
    }
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start().trim_start_matches('{');
    line.starts_with('*') || COMMENT_OPENERS.iter().any(|opener| line.starts_with(opener))
}

/// Which lines hold only a comment. In a shell or in YAML, `/*` is a pattern and opens none.
fn comment_lines(file: &str, lines: &[&str]) -> Vec<bool> {
    let ending = file.rsplit('.').next().unwrap_or(file);
    let has_blocks = ending == "json" || Language::of_extension(ending).is_some_and(|it| it != Language::Python);
    let mut in_block = false;
    let read = |line: &&str| {
        let is_inside = in_block || (has_blocks && line.trim_start().trim_start_matches('{').starts_with("/*"));
        in_block = is_inside && !line.contains("*/");
        is_inside || is_comment(line)
    };
    lines.iter().map(read).collect()
}

/// The lines that a comment at `index` covers. Decorators and what they decorate count as one line of code.
fn reach(code: &[(usize, &str)], index: usize) -> RangeInclusive<u32> {
    let at = code.partition_point(|it| it.0 < index);
    let Some(&(own, line)) = code.get(at) else {
        return if at == 0 { 0..=u32::MAX } else { index as u32 + 1..=index as u32 + 1 };
    };
    if at == 0 && own > index {
        return 0..=u32::MAX;
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let opens = |it: &str| indent(it) == indent(line) && it.trim_start().starts_with('@');
    let decorates = |it: &&(usize, &str)| {
        let goes_on = opens(it.1) || it.1.trim_start().starts_with([')', ']', '}']);
        indent(it.1) > indent(line) || (goes_on && !it.1.trim_end().ends_with([';', '}']))
    };
    // A crontab's `@daily` decorates nothing.
    let is_decorator =
        |it: &str| opens(it) && it.trim().split('(').next().is_some_and(|name| !name.contains([' ', '\t']));
    let above = code[..at].iter().rev().take_while(decorates).filter(|it| is_decorator(it.1)).last();
    let below = code[at..].iter().find(|it| !decorates(it)).filter(|_| is_decorator(line));
    above.map_or(index, |it| it.0) as u32 + 1..=below.map_or(own, |it| it.0) as u32 + 1
}

fn parse(file: &str, text: &str) -> Vec<Suppression> {
    if !text.contains(MARK) {
        return Vec::new();
    }
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let comments = comment_lines(file, &lines);
    let code: Vec<(usize, &str)> = lines
        .iter()
        .copied()
        .enumerate()
        .filter(|&(index, line)| !comments[index] && !line.trim().is_empty())
        .collect();
    let (mut found, mut offset) = (Vec::new(), 0);
    for (index, line) in lines.iter().enumerate() {
        let number = index as u32 + 1;
        for (start, _) in line.match_indices(MARK) {
            let (before, after) = (line[..start].trim_end_matches([' ', '\t', '*']), &line[start + MARK.len()..]);
            let in_comment =
                comments[index] || before.ends_with('/') || before.contains(" #") || before.contains(" //");
            let Some(after) = after.strip_prefix(':').filter(|_| in_comment).map(str::trim_start) else { continue };
            let (name, rest) =
                after.split_at(after.find(|c: char| !c.is_alphanumeric() && c != '-').unwrap_or(after.len()));
            let Some(rule) = Rule::from_name(name).or_else(|| misspelt(name)) else { continue };
            let lines = reach(&code, index);
            let range = offset + start..offset + line.len() - rest.len();
            let place = Place { file: file.into(), line: number, range, ..Place::default() };
            let reason = ["*/", "-->", MARK].iter().fold(rest, |rest, end| rest.split(end).next().unwrap_or(rest));
            let reason = reason.trim_matches(|c: char| c.is_whitespace() || "\",:;-\u{2014}".contains(c)).into();
            found.push(Suppression { place, rule, is_misspelt: Rule::from_name(name).is_none(), reason, lines });
        }
        offset += line.len();
    }
    found
}

fn misspelt(name: &str) -> Option<Rule> {
    let start = name.get(..SLIP_PREFIX)?;
    Rule::ALL.iter().copied().find(|rule| rule.name().starts_with(start))
}
