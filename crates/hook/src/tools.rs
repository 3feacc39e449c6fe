//! The effects of a host's own tools, by the rules in its data file.

use std::path::{Path, PathBuf};

use catalog::{Action, Verb};
use consent::{Capability, Effect, Target};
use effects::{Classifier, Report, World};
use gate::Denial;
use serde_json::Value;

use crate::fields::{expand_home, sources, texts};
use crate::{Host, Payload, servers, shell_quote};

const PATCH_START: &str = "*** Begin Patch";

pub(crate) struct Tool<'a> {
    /// An MCP tool is `mcp__SERVER__TOOL`, whatever its host calls it.
    pub(crate) name: String,
    host: Host,
    pub(crate) input: &'a Value,
    /// What the host's rules say that it does.
    action: Option<&'static Action>,
    classifier: Classifier<'a>,
}

impl<'a> Tool<'a> {
    pub(crate) fn new(payload: &'a Payload, world: &dyn World, classifier: Classifier<'a>) -> Self {
        let action = payload.action;
        let as_mcp = action.is_none().then(|| servers::tool_name(payload, world.workspace())).flatten();
        let name = as_mcp.or_else(|| payload.tool_name.clone()).unwrap_or_default();
        Self { name, host: payload.host, input: &payload.tool_input, action, classifier }
    }

    /// The shell text that it runs, if it is a shell.
    pub(crate) fn command(&self) -> Result<Option<String>, Denial> {
        let Some(action) = self.action.filter(|action| action.verb == Verb::Shell) else { return Ok(None) };
        let texts = self.required(action)?;
        if let Some(interpreter) = sources(action, "by=").next() {
            return Ok(Some(format!("{interpreter} -c {}", shell_quote(&texts.join("\n")))));
        }
        let is_one_command_in_words = self.input["command"].is_array();
        Ok(Some(match is_one_command_in_words {
            true => texts.into_iter().map(shell_quote).collect::<Vec<_>>().join(" "),
            false => texts.join("\n"),
        }))
    }

    /// Codex carries out `[cd DIR &&] apply_patch <<EOF` itself, as a patch.
    pub(crate) fn shell(&self, command: &str) -> Report {
        let mut report = self.classifier.shell(command);
        if let Some((head, patch)) = command.split_once(PATCH_START)
            && let Some((before, _)) = head.split_once("apply_patch").or_else(|| head.split_once("applypatch"))
        {
            let folder = before.trim().strip_prefix("cd ").and_then(|rest| rest.strip_suffix("&&"));
            if folder.is_some() || before.trim().is_empty() {
                let folder = folder.unwrap_or_default().trim().trim_matches(['"', '\'']);
                report.merge(self.patch(patch, Path::new(folder)));
            }
        }
        report
    }

    pub(crate) fn report(&self, cwd: &Path) -> Result<Report, Denial> {
        let Some(action) = self.action else {
            return Ok(self.effect(Capability::ToolCall, Target { tool: Some(self.name.clone()), ..Target::default() }));
        };
        let each = |judge: &dyn Fn(&str) -> Report| Ok(merged(self.required(action)?.into_iter().map(judge)));
        match action.verb {
            Verb::Free => Ok(Report::default()),
            Verb::Edit | Verb::Patch if let Some(patch) = self.input.as_str() => Ok(self.patch(patch, Path::new(""))),
            Verb::Patch => each(&|patch| self.patch(patch, Path::new(""))),
            Verb::Write => each(&|path| self.classifier.write(&self.path(path))),
            Verb::Edit => each(&|path| self.classifier.edit(&self.path(path))),
            Verb::Delete => each(&|path| self.classifier.delete(&self.path(path))),
            Verb::Show => each(&|path| self.classifier.read(&self.path(path))),
            Verb::Fetch => each(&|text| self.fetch(text)),
            Verb::Search => Ok(self.search(action)),
            Verb::Effect(Capability::GitDiscard) => {
                let tree = Target { path: Some(cwd.to_string_lossy().into_owned()), ..Target::default() };
                Ok(self.effect(Capability::GitDiscard, tree))
            }
            Verb::Effect(capability) => {
                let name = texts(self.input, action, "").first().map(|name| (*name).to_owned());
                Ok(self.effect(capability, Target { name, ..Target::default() }))
            }
            _ => Ok(self.effect(Capability::Opaque, Target::default())),
        }
    }

    /// `text` is an address, or a request in words that holds some.
    fn fetch(&self, text: &str) -> Report {
        let urls = text.split_whitespace().filter(|word| word.contains("://"));
        merged(urls.map(|url| self.classifier.http(&effects::Request { method: "GET", url, body: None })))
    }

    /// Each host's search is ripgrep, or acts like it.
    fn search(&self, action: &Action) -> Report {
        let given = |role| texts(self.input, action, role);
        let mut words = ["rg", "--hidden"].map(String::from).to_vec();
        words.extend((self.input["-i"] != false).then(|| "-i".into()));
        words.extend(["-e", given("").first().unwrap_or(&"")].map(String::from));
        words.extend(given("glob=").into_iter().flat_map(globs).map(|glob| format!("--glob={glob}")));
        let shows_neighbours = ["-A", "-B", "-C", "context"].iter().any(|key| self.input[key].as_u64() > Some(0));
        words.extend(shows_neighbours.then(|| "--context=9".into()));
        words.push("--".into());
        let folders = given("in=").into_iter().filter(|folder| !folder.is_empty());
        words.extend(folders.map(|folder| self.path(folder).to_string_lossy().into_owned()));
        self.classifier.shell(&words.iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" "))
    }

    fn patch(&self, patch: &str, folder: &Path) -> Report {
        let (mut report, mut updated) = (Report::default(), None::<PathBuf>);
        // Codex trims each line before it looks for a header.
        for (header, path) in patch.lines().filter_map(|line| line.trim().strip_prefix("***")?.split_once(':')) {
            let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
            // Hermes names both ends of a move on one line.
            let moved = path.split_once("->").filter(|_| header == "Move File");
            updated = moved.map(|(from, _)| folder.join(from.trim())).or(updated);
            let path = &folder.join(expand_home(moved.map_or(path, |(_, to)| to)));
            match header.as_str() {
                "Add File" => report.merge(self.classifier.write(path)),
                "Update File" => report.merge(self.classifier.edit(path)),
                "Delete File" => report.merge(self.classifier.delete(path)),
                "Move to" | "Move File" => {
                    report.merge(self.classifier.write(path));
                    let gone = updated.map(|from| self.classifier.delete(&from));
                    report.merge(gone.unwrap_or_default());
                }
                _ => {}
            }
            updated = Some(path.clone());
        }
        report
    }

    fn effect(&self, capability: Capability, target: Target) -> Report {
        Report { effects: vec![Effect::once(capability, target, &self.name)], ..Report::default() }
    }

    /// The action as the owner will read it.
    pub(crate) fn text(&self) -> String {
        let patch = self.action.filter(|action| action.verb == Verb::Patch).map(|action| texts(self.input, action, ""));
        match self.input.as_str().or_else(|| patch?.first().copied()) {
            Some(patch) if patch.contains(PATCH_START) => patch.to_owned(),
            _ => format!("{} {}", self.name, self.input),
        }
    }

    fn required(&self, action: &Action) -> Result<Vec<&'a str>, Denial> {
        let found = texts(self.input, action, "");
        if found.is_empty() {
            let field = sources(action, "").next().unwrap_or_default();
            return Err(Denial::unavailable(format!("the call to {} has no text in `{field}`", self.name)));
        }
        Ok(found)
    }

    fn path(&self, written: &str) -> PathBuf {
        expand_home(self.host.fact("path-prefix").and_then(|prefix| written.strip_prefix(prefix)).unwrap_or(written))
    }
}

/// Several globs are set apart by spaces, or by commas outside braces.
fn globs(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let separates = move |next: char| {
        depth = (depth + usize::from(next == '{')).saturating_sub(usize::from(next == '}'));
        next.is_whitespace() || next == ',' && depth == 0
    };
    list.split(separates).filter(|glob| !glob.is_empty())
}

fn merged(reports: impl Iterator<Item = Report>) -> Report {
    let mut all = Report::default();
    reports.for_each(|report| all.merge(report));
    all
}
