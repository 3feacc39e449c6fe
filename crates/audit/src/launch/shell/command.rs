//! Simple commands: builtins, and calls of functions, scripts and recipes.

use std::rc::Rc;

use effects::shell::syntax::{Kind, Node, Redirect, Word, bare};

use super::control::Input;
use super::variables::unknown;
use super::{MAX_CALLS, Origin, Role, SUPERVISES, Step, Walk, wrappers};
use crate::launch::invocation::agent_named;
use crate::launch::{recipes, survey};
use crate::sources::name_of;

/// How often one function or script is walked in each kind of context. Later calls seldom show anything new.
const MAX_VISITS: u8 = 8;
/// Longer text is a file's content, and nothing that a script builds a command from.
const MAX_OUTPUT: usize = 64 << 10;

const FORWARDS: &str = "$@";

/// One command as it is being run.
#[derive(Clone, Copy)]
struct Call<'a> {
    node: &'a Node,
    words: &'a [String],
    input: Input<'a>,
    writes: &'a [String],
}

impl Walk<'_, '_> {
    pub(super) fn node(&mut self, node: &Node, input: Input<'_>) -> String {
        let Some(fuel) = self.fuel.checked_sub(1) else { return unknown() };
        self.fuel = fuel;
        let (mut given, mut writes, mut is_silent) = (None, Vec::new(), false);
        for redirect in &node.redirects {
            match redirect {
                Redirect::Input(path) => given = Some(self.joined(path)).map(|path| self.contents(&path)),
                Redirect::Document(body) => given = body.get().map(|body| self.joined(body)),
                Redirect::HereString(word) => given = Some(self.joined(word)),
                Redirect::Output { to, takes_stdout: true, .. } => writes.push(self.joined(to)),
                Redirect::Duplicate => is_silent |= node.text.contains(" >&2"),
                Redirect::Output { .. } => {}
            }
        }
        let input = given.as_deref().or(input);
        let output = match &node.kind {
            Kind::Simple { assignments, words } => {
                assignments.iter().for_each(|assignment| self.assign(assignment, false));
                self.simple(node, words, input, &writes)
            }
            _ => self.compound(node, input),
        };
        if is_silent || !writes.is_empty() || output.len() > MAX_OUTPUT { String::new() } else { output }
    }

    fn contents(&self, path: &str) -> String {
        let text = self.tree.find(path, &self.origin.file).and_then(|file| self.tree.sources.text(file).ok());
        text.filter(|text| text.len() < MAX_OUTPUT).map_or_else(unknown, |text| text.to_string())
    }

    fn simple(&mut self, node: &Node, words: &[Word], input: Input<'_>, writes: &[String]) -> String {
        if let Some(keyword @ ("local" | "declare" | "typeset" | "export" | "readonly")) = words.first().and_then(bare)
        {
            let is_local = !matches!(keyword, "export" | "readonly") && !node.text.contains(" -g");
            words[1..].iter().for_each(|word| self.assign(word, is_local));
            self.status = None;
            return String::new();
        }
        let (words, route) = (self.fields(words), Rc::clone(&self.route));
        self.status = None;
        if words.is_empty() {
            return input.filter(|_| node.text.starts_with('<')).unwrap_or_default().into();
        }
        let output = self.run(Call { node, words: &words, input, writes });
        if words[0] != "read" {
            self.route = route;
        }
        output
    }

    fn run(&mut self, call: Call<'_>) -> String {
        let Call { node, words, input, .. } = call;
        let (program, operands) = (name_of(&words[0]), &words[1..]);
        if let Some(output) = self.function(call).or_else(|| self.builtin(call)) {
            return output;
        }
        if let Some(at) = wrappers::inner(words, |word| self.functions.contains_key(word)) {
            if program == "sayso" {
                self.push(node, Role::Supervisor, SUPERVISES);
            } else if wrappers::has_no_network(&words[..at]) {
                self.push(node, Role::Sandbox, "runs it in a container with no network");
            }
            return self.run(Call { words: &words[at..], ..call });
        }
        if wrappers::takes_text(program) {
            let texts = operands.iter().map(String::as_str).filter(|word| word.contains([' ', '/']));
            let piped = input.filter(|_| wrappers::SHELLS.contains(&program) && node.text.contains("<<"));
            return texts
                .chain(piped)
                .map(|text| self.apart(|walk| walk.text(text, walk.origin_at(node), None)))
                .collect();
        }
        if let Some(output) = self.recipe(call).or_else(|| self.script(call)) {
            return output;
        }
        self.record(call);
        match program {
            "echo" => {
                operands
                    .iter()
                    .skip_while(|it| matches!(it.as_str(), "-n" | "-e"))
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(" ")
                    + "\n"
            }
            "printf" if operands.first().is_some_and(|format| format.starts_with("%s")) => operands[1..].join("\n"),
            "cat" if !operands.is_empty() => operands.iter().map(|path| self.contents(path)).collect(),
            // These seldom change what matters in a name or a list of flags.
            "cat" | "tr" | "sed" | "tee" | "head" | "envsubst" => input.map_or_else(unknown, String::from),
            _ => unknown(),
        }
    }

    fn record(&mut self, Call { node, words, input, writes }: Call<'_>) {
        // A helper that runs whatever it is handed is not where the command was written.
        let is_handed =
            node.text.contains(FORWARDS) && self.variables.get("@").is_some_and(|it| it.contains(&words[0]));
        let site = self.caller.clone().filter(|_| is_handed).unwrap_or_else(|| self.site(node));
        let (words, input, writes) = (words.to_vec(), input.unwrap_or_default().into(), writes.to_vec());
        self.spend(String::len(&input));
        self.trace.steps.push(Step { words, input, writes, ..site });
    }

    pub(super) fn site(&self, node: &Node) -> Step {
        let (source, file, route) = (Rc::clone(&node.text), Rc::clone(&self.origin.file), Rc::clone(&self.route));
        Step { source, file, line: self.line(node), function_line: self.origin.function_line, route, ..Step::default() }
    }

    fn builtin(&mut self, call: Call<'_>) -> Option<String> {
        let (node, operands) = (call.node, &call.words[1..]);
        match call.words[0].as_str() {
            "true" | ":" | "false" => self.status = Some(call.words[0] != "false"),
            "[" | "test" => self.test(operands.iter().filter(|word| *word != "]").cloned().collect()),
            "which" | "type" => return Some(operands.last()?.clone()),
            "command" if operands.first()? == "-v" => return Some(operands.last()?.clone()),
            "return" => self.returned = true,
            "cd" | "exit" | "set" | "sleep" | "break" | "continue" => {}
            "shift" => {
                let (count, arguments) =
                    (operands.first().map_or(Ok(1), |it| it.parse()).ok()?, self.variables.get("@")?);
                let unknown_rest = arguments.last().filter(|last| **last == unknown() && count >= arguments.len());
                self.variables.set("@", arguments.iter().skip(count).chain(unknown_rest).cloned().collect());
            }
            "read" => self.read(call),
            "eval" => return Some(self.text(&operands.join(" "), self.origin_at(node), call.input)),
            "alias" => drop(self.text(operands.last()?.split_once('=')?.1, self.origin_at(node), None)),
            "trap" if !operands.iter().any(|it| it == "ERR") => {
                self.traps.push((operands.first()?.clone(), self.origin_at(node)))
            }
            "source" | "." => {
                let file = self.tree.find(operands.first()?, &self.origin.file)?;
                self.enter(file, file, 1, &self.tree.text(file)?, call)?;
            }
            _ => return None,
        }
        Some(String::new())
    }

    fn read(&mut self, call: Call<'_>) {
        self.record(call);
        let value = call.input.filter(|_| call.node.text.contains("<<<")).map_or_else(unknown, String::from);
        call.words.last().into_iter().for_each(|name| self.variables.set(name, vec![value.clone()]));
        // A loop that waits for a person each time round does not go on by itself.
        if call.input.is_none() && !call.words.iter().any(|word| word.starts_with('-') && word.contains('t')) {
            let loops = Rc::make_mut(&mut self.route).iter_mut().filter(|frame| frame.role == Role::Loop);
            loops.for_each(|frame| (frame.role, frame.hop.note) = (Role::Call, "asks a person each time round".into()));
        }
    }

    fn origin_at(&self, node: &Node) -> Origin {
        let last_line = self.line(node) + node.text.matches('\n').count() as u32;
        Origin { first_line: self.line(node), last_line, ..self.origin.clone() }
    }

    /// Shell text that a command holds.
    pub(super) fn text(&mut self, text: &str, origin: Origin, input: Input<'_>) -> String {
        let mut script = self.tree.script(text);
        // A prompt that is pasted into a command can spoil its quoting, but not the flags before it.
        if let (Some(_), Some(quote)) = (script.fault, text.find(['"', '\''])) {
            script = self.tree.script(&text[..quote]);
        }
        self.inside("", origin, |walk| walk.list(&script.commands, input))
    }

    fn inside(&mut self, name: &str, origin: Origin, walk: impl FnOnce(&mut Self) -> String) -> String {
        if self.active.len() == MAX_CALLS {
            return unknown();
        }
        self.active.push(name.into());
        let outer = std::mem::replace(&mut self.origin, origin);
        let output = walk(self);
        self.active.pop();
        (self.origin, self.status, self.returned) = (outer, None, false);
        output
    }

    fn may_visit(&mut self, name: &str, arguments: &[String]) -> bool {
        let in_loop = self.route.iter().any(|frame| frame.role == Role::Loop);
        let matters = |program: &str| agent_named(program).is_some() || program == "create";
        let is_telling = arguments.iter().any(|word| matters(word.split(' ').next().unwrap_or(word)));
        let visits =
            &mut self.visits.entry(name.into()).or_default()[usize::from(in_loop) * 2 + usize::from(is_telling)];
        *visits = visits.saturating_add(1);
        *visits <= MAX_VISITS && !self.active.iter().any(|active| active == name)
    }

    fn function(&mut self, call: Call<'_>) -> Option<String> {
        let (name, arguments) = call.words.split_first()?;
        let (body, origin) = self.functions.get(name)?.clone();
        let id = recipes::id(&origin.file, name);
        // Inside a function that is named after a program, the name means the program.
        if self.active.contains(&id) {
            return None;
        }
        if !self.may_visit(&id, arguments) {
            self.record(call);
            return Some(unknown());
        }
        let caller = self.caller.clone();
        if !call.node.text.contains(FORWARDS) || caller.is_none() {
            self.caller = Some(self.site(call.node));
        }
        self.push(call.node, Role::Call, format!("calls `{name}`"));
        let scope = self.variables.scope();
        self.variables.hide("@");
        self.variables.set("@", arguments.to_vec());
        let output = self.inside(&id, origin, |walk| walk.node(&body, call.input));
        self.caller = caller;
        self.variables.leave(scope);
        Some(output)
    }

    fn enter(&mut self, id: &str, file: &str, first_line: u32, text: &str, call: Call<'_>) -> Option<String> {
        if !self.may_visit(id, call.words) {
            return None;
        }
        self.trace.entered.push(id.into());
        self.push(call.node, Role::Call, format!("runs {}", id.replace('#', ": ")));
        let script = self.tree.script(text);
        Some(self.inside(id, Origin::new(file, first_line), |walk| walk.list(&script.commands, call.input)))
    }

    fn script(&mut self, call: Call<'_>) -> Option<String> {
        let path = call.words.first().filter(|path| path.contains(['/', '.']))?;
        let file = self.tree.find(path, &self.origin.file)?;
        let text = self.tree.sources.text(file).ok().filter(|text| survey::is_shell_script(file, text))?;
        let (functions, scope) = (std::mem::take(&mut self.functions), self.variables.scope());
        let output = self.apart(|walk| {
            walk.variables.set("@", call.words[1..].to_vec());
            walk.enter(file, file, 1, &text, call).unwrap_or_else(unknown)
        });
        self.variables.leave(scope);
        self.functions = functions;
        Some(output)
    }

    /// `npm run NAME` or `make NAME`.
    fn recipe(&mut self, call: Call<'_>) -> Option<String> {
        let (name, kind) = match name_of(&call.words[0]) {
            "make" => ("Makefile", survey::Kind::Makefile),
            "just" => ("justfile", survey::Kind::Makefile),
            program if wrappers::is_task_runner(program) => ("package.json", survey::Kind::Package),
            _ => return None,
        };
        let file = self.tree.nearest(name, &self.origin.file)?;
        let recipe = recipes::read(self.tree, &file, kind).into_iter().find(|it| call.words[1..].contains(&it.name))?;
        let id = recipes::id(&file, &recipe.name);
        Some(self.apart(|walk| walk.enter(&id, &file, recipe.line, &recipe.text, call).unwrap_or_else(unknown)))
    }
}
