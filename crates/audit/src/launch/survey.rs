//! Picks out the files that may lead to an agent, without parsing any. In most trees there are none.

use aho_corasick::AhoCorasick;
use catalog::Agent;

use super::kind::{Kind, is_shell_script, kind};
use super::tree::Tree;
use super::{holds_any, uncatalogued};
use crate::sources::{folder_of, name_of};

/// How many files may stand between a schedule and the script that starts the host.
const MAX_RELAYS: usize = 4;

pub(super) struct Survey<'s> {
    pub(super) relevant: Vec<(&'s str, Kind)>,
    pub(super) files: usize,
}

/// The part of a file that can start anything. A package's dependencies cannot.
fn commands_in(kind: Kind, text: &str) -> &str {
    match (kind, text.split_once("\"scripts\"")) {
        (Kind::Package, Some((_, scripts))) => scripts.split("ependencies\"").next().unwrap_or(scripts),
        (Kind::Package, None) => "",
        _ => text,
    }
}

/// Whether one of the names stands as a word outside a comment.
fn mentions(names: &AhoCorasick, text: &str) -> bool {
    let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric() && c != '&');
    names.find_overlapping_iter(text).any(|found| {
        let line = text[..found.start()].rsplit('\n').next().unwrap_or_default();
        is_edge(line.chars().next_back())
            && is_edge(text[found.end()..].chars().next())
            && !line.trim_start().starts_with('#')
    })
}

/// `has_programs` says whether the source code holds an agent, which any schedule might then start.
pub(super) fn survey<'s>(tree: &Tree<'s>, has_programs: bool) -> Survey<'s> {
    let mut rest = Vec::new();
    for (path, kind) in tree.sources.documents.iter().filter_map(|path| Some((path.as_str(), kind(path)?))) {
        let has_ending = name_of(path).contains('.');
        if !has_ending && kind == Kind::Script && !tree.sources.starts_with(path, b"#!") {
            continue;
        }
        let Some(text) =
            (if has_ending && kind != Kind::Manifest { tree.text(path) } else { tree.sources.text(path).ok() })
        else {
            continue;
        };
        match kind {
            _ if is_shell_script(path, &text) => rest.push((path, Kind::Script, text)),
            Kind::Script => {}
            Kind::Manifest if !text.contains("CronJob") => {}
            _ => rest.push((path, kind, text)),
        }
    }
    let (mut relevant, files) = (Vec::new(), rest.len());
    let mut names: Vec<&str> = Agent::all().flat_map(Agent::programs).collect();
    names.extend(["CLAUDE", "CODEX", "sayso", "dangerously", "bypassPermissions"]);
    for round in 0..=MAX_RELAYS {
        let Some(finder) = (!rest.is_empty() && !names.is_empty()).then(|| AhoCorasick::new(&names).ok()).flatten()
        else {
            break;
        };
        let runs_a_program = |kind, text: &str| {
            let has_a_loop = || {
                text.lines().any(|line| ["while ", "until ", "for "].iter().any(|it| line.trim_start().starts_with(it)))
            };
            let is_unprompted = match kind {
                Kind::Workflow => {
                    holds_any(text, "cron issue discussion pull_request_ workflow_run repository_dispatch")
                }
                Kind::Script => holds_any(text, "crontab OnCalendar StartInterval") || has_a_loop(),
                _ => matches!(kind, Kind::Crontab | Kind::Unit | Kind::Plist | Kind::Manifest),
            };
            let may_start = matches!(kind, Kind::Script | Kind::Workflow | Kind::Action) || is_unprompted;
            (is_unprompted && has_programs) || (may_start && uncatalogued::may_be_in(text))
        };
        let found = rest.extract_if(.., |(_, kind, text)| {
            mentions(&finder, commands_in(*kind, text))
                || (round == 0 && (*kind == Kind::Settings || runs_a_program(*kind, text)))
        });
        let found: Vec<(&str, Kind)> = found.map(|(path, kind, _)| (path, kind)).collect();
        names = found.iter().flat_map(|&(path, kind)| called_by(path, kind)).collect();
        names.sort_unstable();
        names.dedup();
        relevant.extend(found);
    }
    relevant.sort_by_key(|(path, _)| *path);
    Survey { relevant, files }
}

/// The words with which another file would start this one.
fn called_by(path: &str, kind: Kind) -> Vec<&str> {
    match kind {
        Kind::Script | Kind::Workflow => vec![name_of(path)],
        Kind::Action if path.contains('/') => vec![folder_of(path)],
        Kind::Package => vec!["npm", "pnpm", "yarn", "bun"],
        Kind::Makefile => vec!["make", "just"],
        _ => Vec::new(),
    }
}
