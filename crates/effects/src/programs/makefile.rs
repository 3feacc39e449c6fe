//! Reads the recipes of a Makefile, justfile or Taskfile, far enough to get their shell text.

use std::collections::{BTreeMap, BTreeSet};

use crate::shell::{MAX_BYTES, Walk};
use crate::text::{PLAIN, UNKNOWN, fits, is_name, unknown};

const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Make,
    Just,
    Taskfile,
}

#[derive(Default)]
struct Recipe {
    names: Vec<String>,
    /// Each with its default.
    parameters: Vec<(String, String)>,
    needs: Vec<String>,
    lines: Vec<String>,
}

pub(super) struct Recipes {
    syntax: Syntax,
    variables: BTreeMap<String, String>,
    recipes: Vec<Recipe>,
}

impl Recipes {
    pub(super) fn read(text: &str, syntax: Syntax, walk: &mut Walk<'_>) -> Self {
        let mut recipes = Self { syntax, variables: BTreeMap::new(), recipes: Vec::new() };
        match syntax {
            Syntax::Taskfile => recipes.read_taskfile(text),
            _ => recipes.read_rules(text, 0, walk),
        }
        recipes
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), value.to_owned());
    }

    fn read_rules(&mut self, text: &str, depth: usize, walk: &mut Walk<'_>) {
        let (is_make, mut defining) = (self.syntax == Syntax::Make, None::<&str>);
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        for line in text.lines() {
            if !walk.spend(1024) {
                return;
            }
            let trimmed = line.trim();
            if let Some(name) = defining {
                defining = defining.filter(|_| trimmed != "endef");
                let body = self.variables.entry(name.to_owned()).or_default();
                body.extend(defining.map(|_| format!("{}\n", trimmed.trim_start_matches(['@', '-']))));
            } else if line.starts_with('\t') || !is_make && line.starts_with(' ') {
                self.recipes.last_mut().into_iter().for_each(|recipe| recipe.lines.push(trimmed.to_owned()));
            } else if let Some(name) = trimmed.strip_prefix("define ") {
                defining = Some(name.trim_end_matches([' ', '=', ':']));
            } else if let Some((_, files)) =
                trimmed.split_once(' ').filter(|(word, _)| fits("include|-include|import", word))
            {
                for file in self.expand(files, 0, walk).split_whitespace().filter(|_| depth < 3) {
                    let included = walk.file_text(file.trim_matches(['"', '\''])).unwrap_or_default();
                    self.read_rules(&included, depth + 1, walk);
                }
            } else if !trimmed.starts_with(['#', '[']) {
                self.read_definition(trimmed.split(" #").next().unwrap_or_default(), walk);
            }
        }
    }

    fn read_definition(&mut self, line: &str, walk: &mut Walk<'_>) {
        let line = line.trim_start_matches("export ").trim_start_matches("override ");
        if let Some((left, value)) = line.split_once('=') {
            let (name, value) = (left.trim_end_matches([' ', '\t', ':', '?', '+', '!']), value.trim());
            if let Some(alias) = name.strip_prefix("alias ") {
                let recipe = self.recipes.iter_mut().find(|recipe| recipe.names.iter().any(|name| name == value));
                return match recipe {
                    Some(recipe) => recipe.names.push(alias.to_owned()),
                    None => self.recipes.push(Recipe {
                        names: vec![alias.into()],
                        needs: vec![value.into()],
                        ..Recipe::default()
                    }),
                };
            }
            if !name.contains([' ', ':']) {
                let before = self.variables.get(name).cloned();
                let value = match left.chars().last() {
                    _ if self.syntax == Syntax::Just => just_value(value),
                    Some('?') => before.or_else(|| walk.variable(name)).unwrap_or_else(|| value.to_owned()),
                    Some('+') => format!("{} {value}", before.unwrap_or_default()),
                    Some('!') => format!("$(shell {value})"),
                    Some(':') => self.expand(value, 0, walk).replace('$', "$$"),
                    _ => value.to_owned(),
                };
                if walk.spend(value.len()) {
                    self.set(name, &value);
                }
                return;
            }
        }
        let Some((head, tail)) = line.split_once(':').filter(|(_, tail)| !tail.starts_with('=')) else { return };
        let (needs, inline) =
            tail.trim_start_matches(':').split_once(';').unwrap_or((tail.trim_start_matches(':'), ""));
        let mut words = |text: &str| {
            self.expand(text, 0, walk)
                .split_whitespace()
                .map(|word| word.trim_matches(['@', '(', ')']).to_owned())
                .collect()
        };
        let mut recipe =
            Recipe { names: words(head), needs: words(needs), lines: vec![inline.to_owned()], ..Recipe::default() };
        if self.syntax == Syntax::Just && !recipe.names.is_empty() {
            let parameter = |word: &String| {
                let (name, default) = word.split_once('=').unwrap_or((word, "''"));
                (name.trim_start_matches('$').to_owned(), just_value(default))
            };
            recipe.parameters = recipe.names.split_off(1).iter().map(parameter).collect();
        }
        self.recipes.push(recipe);
    }

    /// The plain forms of a Taskfile: `vars`, and each task's `cmds` and `deps`.
    fn read_taskfile(&mut self, text: &str) {
        let (mut top, mut key, mut task_indent, mut in_block) = ("", "", None, false);
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#')) {
            let (trimmed, indent) = (line.trim(), line.len() - line.trim_start().len());
            let (name, value) = trimmed.split_once(": ").unwrap_or((trimmed.trim_end_matches(':'), ""));
            if indent == 0 {
                top = name;
            } else if top == "vars" {
                self.set(name, &if value.is_empty() { PLAIN.into() } else { unquoted(value).to_owned() });
            } else if top == "tasks" && indent <= *task_indent.get_or_insert(indent) {
                self.recipes.push(Recipe {
                    names: vec![unquoted(name).into()],
                    lines: vec![unquoted(value).into()],
                    ..Recipe::default()
                });
                key = "cmds";
            } else if let Some(recipe) = self.recipes.last_mut().filter(|_| top == "tasks") {
                let is_key = is_name(name) && name != trimmed && Some(indent) <= task_indent.map(|task| 2 * task);
                key = if is_key { name } else { key };
                let item = if is_key { Some(value) } else { trimmed.strip_prefix("- ") };
                match (key, item.map(|item| item.trim_start_matches("cmd: ").trim_start_matches("defer: "))) {
                    ("deps", Some(item)) => recipe.needs.extend(item.split([' ', ',', '[', ']']).map(str::to_owned)),
                    ("cmds", Some(item)) if let Some(task) = item.strip_prefix("task: ") => {
                        recipe.needs.push(task.into())
                    }
                    ("cmds" | "cmd", Some(item)) => {
                        in_block = item.starts_with(['|', '>']);
                        recipe.lines.push(if in_block { String::new() } else { unquoted(item).to_owned() });
                    }
                    ("cmds" | "cmd", None) if in_block => {
                        recipe.lines.last_mut().into_iter().for_each(|block| block.extend([trimmed, "\n"]))
                    }
                    _ => {}
                }
            }
        }
    }

    pub(super) fn default_goal(&self) -> Option<String> {
        let mut names = self.recipes.iter().flat_map(|recipe| &recipe.names);
        let first = names.find(|name| {
            if self.syntax == Syntax::Taskfile { *name == "default" } else { !name.starts_with(['.', '%']) }
        });
        self.variables.get(".DEFAULT_GOAL").or(first).cloned()
    }

    /// How many of the words after a goal are its arguments.
    pub(super) fn parameters(&self, goal: &str) -> usize {
        let recipe = self.recipes.iter().find(|recipe| recipe.names.iter().any(|name| name == goal));
        recipe.map_or(0, |recipe| match recipe.parameters.last() {
            Some((name, _)) if name.starts_with(['*', '+']) => usize::MAX,
            _ => recipe.parameters.len(),
        })
    }

    /// The shell text that a goal runs, after that of the goals it needs. Nothing, if no recipe makes it.
    pub(super) fn scripts(
        &mut self,
        goal: &str,
        arguments: &[String],
        done: &mut BTreeSet<String>,
        walk: &mut Walk<'_>,
    ) -> Option<Vec<String>> {
        let (mut scripts, mut pending, mut found) = (Vec::new(), vec![goal.to_owned()], done.contains(goal));
        while let Some(name) = pending.pop() {
            if !done.insert(name.clone()) || !walk.spend(64 + self.recipes.len() * 8) {
                continue;
            }
            let making = |makes: &dyn Fn(&String) -> bool| -> Vec<usize> {
                (0..self.recipes.len()).filter(|at| self.recipes[*at].names.iter().any(makes)).collect()
            };
            let exact = making(&|own| *own == name);
            let chosen = if exact.is_empty() && name == goal {
                making(&|own| own.contains('%') && fits(&own.replace('%', "*"), &name))
            } else {
                exact
            };
            for at in chosen {
                if !walk.spend(16 * (self.recipes.len() + scripts.len())) {
                    break;
                }
                found = true;
                pending.extend(self.recipes[at].needs.iter().cloned());
                for (position, (parameter, default)) in self.recipes[at].parameters.clone().iter().enumerate() {
                    let end = if parameter.starts_with(['*', '+']) { arguments.len() } else { position + 1 };
                    let given = arguments.get(position..end).filter(|given| name == goal && !given.is_empty());
                    self.set(
                        parameter.trim_start_matches(['*', '+']),
                        &given.map_or(default.clone(), |given| given.join(" ")),
                    );
                }
                self.set("@", &name);
                let lines = self.recipes[at].lines.iter().filter(|line| !line.is_empty());
                let lines: Vec<String> = lines
                    .map(|line| self.expand(line, 0, walk).trim_start_matches(['@', '-', '+', ' ']).to_owned())
                    .collect();
                let own = match lines.first() {
                    Some(first) if first.starts_with("#!") => {
                        first.ends_with("sh").then(|| lines.join("\n")).into_iter().collect()
                    }
                    _ if self.recipes.iter().any(|recipe| recipe.names == [".ONESHELL"]) => vec![lines.join("\n")],
                    _ => lines,
                };
                scripts.splice(0..0, own);
            }
        }
        found.then_some(scripts)
    }

    fn expand(&self, text: &str, depth: usize, walk: &mut Walk<'_>) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once(if self.syntax == Syntax::Make { "$" } else { "{{" }) {
            expanded += before;
            let (reference, after) = match after.chars().next() {
                _ if self.syntax != Syntax::Make => after.split_once("}}").unwrap_or((after, "")),
                Some('(' | '{') => {
                    let mut open = 0;
                    let close = after.bytes().position(|byte| {
                        open += i32::from(matches!(byte, b'(' | b'{')) - i32::from(matches!(byte, b')' | b'}'));
                        open == 0
                    });
                    close.map_or((after, ""), |close| (&after[1..close], &after[close + 1..]))
                }
                first => after.split_at(first.map_or(0, char::len_utf8)),
            };
            rest = after;
            if depth > MAX_DEPTH || expanded.len() > MAX_BYTES || !walk.spend(64 + reference.len()) {
                return unknown();
            }
            expanded += &self.reference(reference.trim().trim_start_matches('.'), depth + 1, walk);
        }
        walk.spend(expanded.len() + rest.len());
        expanded + rest
    }

    fn reference(&self, name: &str, depth: usize, walk: &mut Walk<'_>) -> String {
        if let Some(value) = self.variables.get(name) {
            return self.expand(value, depth, walk);
        }
        let (function, argument) = name.split_once(' ').unwrap_or((name, ""));
        match function {
            "$" => "$".into(),
            "CURDIR" | "ROOT_DIR" | "justfile_directory()" => walk.state.cwd.clone(),
            "MAKE" => "make".into(),
            "just_executable()" => "just".into(),
            "RM" => "rm -f".into(),
            "CC" | "CXX" | "AR" | "LD" | "CPP" | "AS" | "SHELL" => function.to_lowercase().replace("shell", "sh"),
            "shell" => format!("$({})", self.expand(argument, depth, walk)),
            "call" => self.expand(&format!("$({})", argument.split(',').next().unwrap_or_default()), depth, walk),
            "abspath" | "realpath" | "wildcard" | "strip" | "sort" => self.expand(argument, depth, walk),
            "info" | "warning" | "error" | "eval" | "if" | "foreach" | "CLI_ARGS" => String::new(),
            _ if name.parse::<u8>().is_ok() => PLAIN.into(),
            _ if is_name(name) && self.syntax == Syntax::Make => {
                let is_secret = crate::paths::is_credential(name, None);
                if is_secret { format!("${name}") } else { walk.variable(name).unwrap_or_default() }
            }
            _ if name.contains('/') && name.contains("..") => UNKNOWN.into(),
            _ => PLAIN.into(),
        }
    }
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// A string, or the default of `env("NAME", "default")`. Other expressions are not worked out.
fn just_value(value: &str) -> String {
    let value = if value.starts_with("env") {
        value.rsplit(',').next().unwrap_or(value).trim_matches([' ', ')'])
    } else {
        value
    };
    match unquoted(value) {
        text if text.len() < value.len() && !text.contains(['"', '\'']) => text.to_owned(),
        _ if let Some(command) = value.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) => {
            format!("$({command})")
        }
        _ => unknown(),
    }
}
