//! Package scripts and task runners: the text that a named task would run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::guess::is_one_way;
use super::makefile::{Recipes, Syntax};
use super::{Command, catalogued};
use crate::shell::Walk;
use crate::text::{fits, has_hole, is_name, last_part, unknown};

const MAX_PACKAGES: usize = 128;

/// A script is one command or a list of them, or a table that has those under one of a few keys.
fn script_text(script: &Value) -> String {
    match script {
        Value::String(line) => line.trim_start_matches('@').trim_end().into(),
        Value::Array(lines) => lines.iter().map(script_text).collect::<Vec<_>>().join("\n"),
        _ => ["command", "cmd", "shell"].iter().find_map(|key| script.get(key)).map(script_text).unwrap_or_default(),
    }
}

impl Walk<'_> {
    pub(super) fn task(&mut self, kind: &str, call: &Command<'_>) -> String {
        let words = call.args.from(call.taken);
        self.in_subshell(|walk| match kind.split_once(' ').unwrap_or((kind, "")) {
            ("make", _) => walk.recipes(Syntax::Make, "GNUmakefile makefile Makefile", call),
            ("just", _) => walk.recipes(Syntax::Just, "justfile Justfile .justfile", call),
            ("taskfile", _) => walk.recipes(Syntax::Taskfile, "Taskfile.yml Taskfile.yaml taskfile.yml", call),
            ("mise", _) => walk.mise(call),
            ("python", _) => walk.python_task(words, call),
            ("each", _) => {
                call.operands().iter().map(|name| walk.package_script("package.json", name, &[], call)).collect()
            }
            (file, "") => match words.split_first() {
                Some((name, arguments)) => walk.package_script(file, name, arguments, call),
                None => unknown(),
            },
            (file, name) => walk.package_script(file, name, words, call),
        })
    }

    /// The nearest of some files, here or in a folder above, which becomes the current folder.
    pub(super) fn nearest(&mut self, names: &str, climbs: bool) -> Option<String> {
        let start = self.state.cwd.clone();
        for folder in std::path::Path::new(&start)
            .ancestors()
            .take(if climbs { 16 } else { 1 })
            .filter_map(|folder| folder.to_str())
        {
            if let Some(text) = names.split(' ').find_map(|name| self.file_text(&format!("{folder}/{name}"))) {
                folder.clone_into(&mut self.state.cwd);
                return Some(text);
            }
        }
        None
    }

    /// A task whose text cannot be found is judged by its name.
    pub(super) fn unread_task(&mut self, name: &str) -> String {
        if has_hole(name) && name.len() < 5 || is_one_way(name) {
            self.found.opaque("a task whose text was not found");
        }
        unknown()
    }

    /// The scripts of the project's own package that npm runs around one of its commands.
    pub(super) fn lifecycle(&mut self, names: &str, call: &Command<'_>) -> String {
        if call.args.shows("--ignore-scripts") {
            return unknown();
        }
        self.in_subshell(|walk| {
            let file = if call.program.name() == "composer" { "composer.json" } else { "package.json" };
            let package = walk.nearest(file, true).and_then(|text| serde_json::from_str::<Value>(&text).ok());
            let scripts =
                names.split(' ').filter_map(|name| Some((name, script_text(package.as_ref()?["scripts"].get(name)?))));
            let run = |(name, text): (&str, String)| {
                walk.unless_active(format!("{} {name}", walk.state.cwd), |walk| walk.new_shell(&text, &[], None))
            };
            scripts.map(run).collect::<String>() + &unknown()
        })
    }

    /// `pdm run NAME` and its kin: a task from the tool's own table, else a program.
    fn python_task(&mut self, words: &[String], call: &Command<'_>) -> String {
        let Some(name) = words.first() else { return unknown() };
        let script = catalog::list("python-tasks").words(last_part(call.name)).find_map(|place| {
            let (file, table) = place.split_once('#')?;
            toml::from_str::<Value>(&self.file_text(file)?).ok()?.pointer(table)?.get(name).map(script_text)
        });
        match script {
            Some(text) => self.unless_active(format!("{} {name}", call.name), |walk| {
                walk.new_shell(&(text + " \"$@\""), words, call.input)
            }),
            None if call.name == "poe" => self.unread_task(name),
            None => self.wrapped(words, call.input),
        }
    }

    fn package_script(&mut self, file: &str, name: &str, arguments: &[String], call: &Command<'_>) -> String {
        let (start, text) = (self.state.cwd.clone(), self.nearest(file, true));
        let root: Value = text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let filters = call.args.values(call.program.setting("packages"));
        let packages = if filters.is_empty()
            && !call.args.has(call.program.setting("all-packages"))
            && !fits("turbo|lerna", call.name)
        {
            vec![(self.state.cwd.clone(), root)]
        } else {
            self.member_packages(&root, &filters)
        };
        // npm keeps every flag before `--` for itself, so `npm run deploy --dry-run` deploys.
        let kept = if call.program.name() == "npm" {
            arguments.len().saturating_sub(call.args.after_dashes().len())
        } else {
            0
        };
        let passed =
            arguments.iter().enumerate().filter(|(at, word)| *word != "--" && !(*at < kept && word.starts_with('-')));
        let arguments: Vec<String> =
            [name.to_owned()].into_iter().chain(passed.map(|(_, word)| word.clone())).collect();
        let mut output = None::<String>;
        for (folder, package) in packages {
            let scripts = package.get("scripts").or(package.get("tasks")).and_then(Value::as_object);
            for (key, script) in scripts.into_iter().flatten() {
                let is_main = key == name || name.contains('*') && fits(name, key);
                let is_hook = key.strip_prefix("pre").or(key.strip_prefix("post")) == Some(name)
                    && scripts.is_some_and(|all| all.contains_key(name))
                    && !call.args.raw.iter().take_while(|word| *word != "--").any(|word| word == "--ignore-scripts");
                if !is_main && !is_hook {
                    continue;
                }
                let text = script_text(script);
                let text = if is_main && arguments.len() > 1 { text + " \"$@\"" } else { text };
                folder.clone_into(&mut self.state.cwd);
                let printed =
                    self.unless_active(format!("{folder} {key}"), |walk| walk.new_shell(&text, &arguments, call.input));
                output.get_or_insert_default().push_str(&printed);
            }
        }
        output.unwrap_or_else(|| {
            // Some runners fall back on an installed program.
            let runs_programs = call.program.setting("style").contains("runs-programs");
            if runs_programs && (catalogued(name).is_some() || name.contains(['/', '.'])) {
                self.state.cwd = start;
                return self.wrapped(&arguments, call.input);
            }
            // A script such as `with-env` starts the command that follows it.
            if arguments.len() > 2 && catalogued(&arguments[1]).is_some() && fits("with*|*env", name) {
                self.state.cwd = start;
                return self.wrapped(&arguments[1..], call.input);
            }
            self.unread_task(name)
        })
    }

    /// The members of a workspace that some filters choose, by name or folder.
    pub(super) fn member_packages(&mut self, root: &Value, filters: &[&str]) -> Vec<(String, Value)> {
        let listed = root["workspaces"].as_array().or(root["workspaces"]["packages"].as_array());
        let mut patterns: Vec<String> =
            listed.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect();
        let yaml = self.file_text("pnpm-workspace.yaml").unwrap_or_default();
        patterns.extend(
            yaml.lines().filter_map(|line| Some(line.trim().strip_prefix("- ")?.trim_matches(['"', '\'']).to_owned())),
        );
        let manifests: Vec<String> = patterns
            .iter()
            .take(MAX_PACKAGES)
            .flat_map(|pattern| self.matching_paths(format!("{pattern}/package.json")))
            .collect();
        let mut members = Vec::new();
        for manifest in manifests.iter().take(MAX_PACKAGES) {
            let Some(package) = self.file_text(manifest).and_then(|text| serde_json::from_str::<Value>(&text).ok())
            else {
                continue;
            };
            let (folder, name) =
                (manifest.trim_end_matches("/package.json"), package["name"].as_str().unwrap_or_default());
            let chooses = |filter: &&str| {
                let wanted = filter.trim_start_matches("./");
                filter.contains(['!', '[', '{'])
                    || filter.contains("...")
                    || [folder, name, last_part(name)].iter().any(|own| fits(wanted, own))
            };
            if filters.is_empty() || filters.iter().any(chooses) {
                members.push((format!("{}/{folder}", self.state.cwd), package));
            }
        }
        members
    }

    fn recipes(&mut self, syntax: Syntax, files: &str, call: &Command<'_>) -> String {
        let text = match call.args.value(call.program.setting("file")) {
            Some("-") => call.input.map(|input| self.with_file_texts(input)),
            Some(file) => self.file_text(file),
            None => self.nearest(files, syntax != Syntax::Make),
        };
        let mut recipes = Recipes::read(&text.unwrap_or_default(), syntax, self);
        let mut goals = Vec::new();
        for word in call.operands().into_iter().take(call.operands().len() - call.args.after_dashes().len()) {
            match word.split_once('=').filter(|(name, _)| is_name(name)) {
                Some((name, value)) => {
                    recipes.set(name, value);
                    self.state.export(name, value.to_owned());
                }
                None if word.parse::<u32>().is_ok() && syntax == Syntax::Make => {}
                None => goals.push(word.to_owned()),
            }
        }
        if goals.is_empty() {
            goals.extend(recipes.default_goal());
        }
        let (mut output, mut done, mut goals) = (String::new(), BTreeSet::new(), goals.as_slice());
        while let Some(goal) = goals.split_off_first() {
            let (arguments, rest) = goals.split_at(recipes.parameters(goal).min(goals.len()));
            goals = rest;
            let Some(scripts) = recipes.scripts(goal, arguments, &mut done, self) else {
                self.unread_task(goal);
                continue;
            };
            let run = |walk: &mut Self| scripts.iter().map(|script| walk.new_shell(script, &[], None)).collect();
            output += &self.unless_active(format!("{} {goal}", self.state.cwd), run);
        }
        output + &unknown()
    }
}
