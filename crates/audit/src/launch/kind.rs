//! What a file's name says: which kind of launch configuration it is, whose settings it holds, or what it was built from.

use catalog::Agent;

use super::holds_any;
use crate::sources::{folder_of, name_of};

pub(super) const INTERPRETERS: [&str; 7] = ["node", "tsx", "ts-node", "bun", "deno", "python", "python3"];
const BUILD_FOLDERS: [&str; 3] = ["dist/", "build/", "out/"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Script,
    Crontab,
    Unit,
    Plist,
    Package,
    Makefile,
    Dockerfile,
    Compose,
    /// Any other YAML, which may hold a Kubernetes `CronJob`.
    Manifest,
    Procfile,
    Workflow,
    Action,
    Settings,
}

/// By name alone. A file with no ending counts as a script until its first line is seen.
pub(super) fn kind(path: &str) -> Option<Kind> {
    let (name, folder) = (name_of(path), folder_of(path));
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    if matches!(ending, "md" | "png" | "svg" | "mdx") {
        return None;
    }
    let (stem, ending) = (stem.to_ascii_lowercase(), ending.to_ascii_lowercase());
    Some(match (stem.as_str(), ending.as_str()) {
        (_, "json" | "toml") if owner(path).is_some() => Kind::Settings,
        (_, "sh" | "bash" | "zsh" | "command") | ("", "bashrc" | "zshrc" | "bash_aliases") => Kind::Script,
        (_, "service") => Kind::Unit,
        (_, "plist") => Kind::Plist,
        (_, "template" | "tmpl" | "example" | "in" | "j2") if stem.contains('.') => {
            return kind(path.rsplit_once('.')?.0);
        }
        ("package", "json") => Kind::Package,
        ("makefile" | "gnumakefile" | "justfile", "") | (_, "mk") => Kind::Makefile,
        ("dockerfile" | "containerfile", _) | (_, "dockerfile") => Kind::Dockerfile,
        ("procfile", "") => Kind::Procfile,
        (_, "yml" | "yaml") if folder == ".github/workflows" || folder.ends_with("/.github/workflows") => {
            Kind::Workflow
        }
        ("action", "yml" | "yaml") => Kind::Action,
        (_, "yml" | "yaml") if stem.contains("compose") => Kind::Compose,
        (_, "yml" | "yaml") if holds_any(&path.to_ascii_lowercase(), "cron job k8s kube manifest deploy") => {
            Kind::Manifest
        }
        (_, "cron" | "crontab") => Kind::Crontab,
        (_, "" | "txt" | "conf" | "example" | "template")
            if stem.contains("cron") || name_of(folder).starts_with("cron") =>
        {
            Kind::Crontab
        }
        (_, "") => Kind::Script,
        _ => return None,
    })
}

pub(super) fn is_shell_script(path: &str, text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    let runs_a_shell = first.split(['/', ' ']).any(|word| matches!(word, "sh" | "bash" | "zsh" | "dash" | "ksh"));
    if first.starts_with("#!") { runs_a_shell } else { name_of(path).contains('.') && kind(path) == Some(Kind::Script) }
}

/// A host's files in a project, in the order that it applies them.
pub(super) fn files(agent: Agent) -> impl Iterator<Item = &'static str> {
    agent.config_files().filter(|file| !file.starts_with('/'))
}

/// The host whose settings a file holds, and the project's folder.
pub(super) fn owner(path: &str) -> Option<(Agent, &str)> {
    let above = |ending| path.strip_suffix(ending).filter(|above| above.is_empty() || above.ends_with('/'));
    Agent::all().find_map(|agent| {
        Some((agent, files(agent).chain(agent.plugin_hooks()).find_map(above)?.trim_end_matches('/')))
    })
}

/// The TypeScript that a built file comes from.
pub(super) fn source_of(built: &str) -> String {
    let source = BUILD_FOLDERS.iter().fold(built.to_owned(), |path, folder| path.replace(folder, "src/"));
    source.replace(".js", ".ts").replace(".mjs", ".mts")
}
