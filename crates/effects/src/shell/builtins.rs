//! Starts a simple command, and carries out those that change the shell itself.

use consent::Capability;

use super::state::{State, shared};
use super::visitor::Input;
use super::walk::{Flow, Walk};
use crate::findings::named;
use crate::paths::{absolute, is_credential};
use crate::text::{ITEM, PLAIN, UNKNOWN, fits, has_hole, is_hole, is_name, unknown};

impl Walk<'_> {
    /// A function, builtin or program, given as its resolved words.
    pub(crate) fn command(&mut self, words: &[String], input: Input<'_>) -> String {
        let Some((name, arguments)) = words.split_first() else { return String::new() };
        self.status = None;
        if self.state.prints_commands {
            self.reveal(&words.concat(), |_| true);
        }
        self.deeper(|walk| {
            if let Some(output) = walk.call(name, arguments, input) {
                return output;
            }
            if walk.trace.is_some() {
                return walk.trace_command(words, input);
            }
            walk.builtin(name, arguments, input).or_else(|| walk.printer(name, arguments)).unwrap_or_else(|| {
                let output = walk.program(name, arguments, input);
                walk.status = None;
                output
            })
        })
    }

    /// The command that a wrapper starts, after any `NAME=value` words. A wrapper cannot see functions.
    pub(crate) fn wrapped(&mut self, words: &[String], input: Input<'_>) -> String {
        self.in_subshell(|walk| {
            let settings = words.iter().map_while(|word| word.split_once('=').filter(|(name, _)| is_name(name)));
            let mut rest = words;
            for (name, value) in settings {
                walk.state.export(name, value.to_owned());
                rest = &rest[1..];
            }
            rest.first().and_then(|name| walk.state.functions.remove(name.as_str()));
            walk.command(rest, input)
        })
    }

    fn call(&mut self, name: &str, arguments: &[String], input: Input<'_>) -> Option<String> {
        let body = self.state.functions.get(name).cloned()?;
        self.in_function((name, arguments), &body, |walk| {
            let given = walk.state.arguments.iter().take(1).chain(arguments).cloned().collect();
            let outer = std::mem::replace(&mut walk.state.arguments, given);
            walk.hidden.push(Vec::new());
            let output = walk.unless_active(format!("{body:p}"), |walk| walk.node(&body, input));
            walk.returned(outer);
            output
        })
    }

    /// Leaves a function or a sourced file.
    fn returned(&mut self, arguments: Vec<String>) {
        for (name, values) in self.hidden.pop().unwrap_or_default().into_iter().rev() {
            self.restore(&name, values);
        }
        (self.state.arguments, self.status) = (arguments, None);
        if self.flow != Flow::Exit {
            self.flow = Flow::Next;
        }
    }

    pub(super) fn builtin(&mut self, name: &str, arguments: &[String], input: Input<'_>) -> Option<String> {
        let mut operands = arguments.iter().filter(|argument| *argument == "-" || !argument.starts_with('-'));
        match name {
            "set" | "export" | "declare" | "typeset"
                if arguments.iter().all(|flag| flag == "-p" || name != "set" && fits("-x|-px|-xp", flag)) =>
            {
                return self.printer("env", &[]);
            }
            "declare" | "typeset" if arguments[0] == "-p" => return self.printer("printenv", &arguments[1..]),
            "shopt" if arguments.iter().any(|option| option == "dotglob") => {
                self.state.matches_hidden = arguments[0] == "-s"
            }
            "cd" | "pushd" | "popd" => self.move_to(name, operands.next()),
            "export" | "local" | "declare" | "typeset" | "readonly" => self.declare(name, arguments),
            "unset" => operands.for_each(|name| {
                self.state.functions.remove(name.as_str());
                self.state.set(name, String::new());
            }),
            "read" | "mapfile" | "readarray" | "getopts" | "let" => self.read(name, arguments, input),
            "set" => {
                self.state.stops_on_error |= arguments.iter().any(|flag| fits("-*e*|errexit", flag));
                if let Some(flag) =
                    arguments.iter().take_while(|flag| *flag != "--").filter(|flag| fits("-*x*|+*x*", flag)).last()
                {
                    self.state.prints_commands = flag.starts_with('-');
                }
                if let Some(dashes) = arguments.iter().position(|argument| argument == "--") {
                    self.state.arguments.truncate(1);
                    self.state.arguments.extend_from_slice(&arguments[dashes + 1..]);
                }
            }
            "shift" => {
                for _ in 0..operands.next().and_then(|count| count.parse().ok()).unwrap_or(1_u8) {
                    if self.state.arguments.len() > 1 && self.state.arguments[1..] != [unknown()] {
                        self.state.arguments.remove(1);
                    }
                }
            }
            "trap" => {
                let text = operands.next().filter(|text| *text != "-" && arguments.len() > 1);
                self.traps.extend(text.map(|text| (text.clone(), self.trace.as_ref().map(|trace| trace.site.clone()))));
            }
            "true" | ":" | "false" => self.status = Some(name != "false"),
            "[" | "test" => self.status = self.test(&arguments[..arguments.len().saturating_sub((name == "[").into())]),
            "exit" => self.flow = Flow::Exit,
            "return" if !self.hidden.is_empty() => self.flow = Flow::Return,
            "break" if self.loops > 0 => self.flow = Flow::Break,
            "continue" if self.loops > 0 => self.flow = Flow::Continue,
            "kill" => {
                let everything = arguments.len() > 1 && matches!(arguments.last()?.as_str(), "-1" | "1");
                let probes = arguments.first().is_some_and(|signal| signal == "-0");
                if !probes && (everything || arguments.iter().any(|argument| self.names_processes(argument))) {
                    self.found.add(Capability::SystemChange, named(Some("processes".into())));
                }
                self.found.acts += usize::from(!probes);
            }
            "eval" => {
                self.state.unread |= arguments.iter().all(String::is_empty);
                return Some(self.shell_text(&arguments.join(" ").replace(ITEM, " "), input));
            }
            "source" | "." => return Some(self.source(arguments, input)),
            "builtin" => return Some(self.command(arguments, input)),
            _ => return None,
        }
        Some(String::new())
    }

    fn move_to(&mut self, name: &str, folder: Option<&String>) {
        let to = match folder.map(String::as_str) {
            _ if name == "popd" => self.state.folders.pop(),
            Some("-") => self.state.variables.get("OLDPWD").map(|values| shared(values)),
            Some(folder) => Some(folder.to_owned()),
            None => self.variable("HOME"),
        };
        if name == "pushd" {
            self.state.folders.push(self.state.cwd.clone());
        }
        self.state.set("OLDPWD", self.state.cwd.clone());
        let from = self.state.cwd.clone();
        self.enter(&to.unwrap_or_else(unknown));
        let to = &self.state.cwd;
        let is_there =
            has_hole(to) || self.found.entry(to).is_some() || self.made.iter().any(|made| to.starts_with(made));
        self.state.stayed = (!is_there && !self.state.stops_on_error).then_some(from);
    }

    pub(crate) fn enter(&mut self, folder: &str) {
        self.spend(32 * (self.state.cwd.len() + folder.len()));
        self.state.anchored |= folder.starts_with('/');
        self.state.cwd = self.resolve(folder).unwrap_or_else(unknown);
    }

    fn declare(&mut self, builtin: &str, arguments: &[String]) {
        for argument in arguments.iter().filter(|argument| !argument.starts_with('-')) {
            let name = argument.split(['=', '+']).next().unwrap_or_default();
            self.state.unread |= has_hole(name);
            if let Some(hidden) = self.hidden.last_mut().filter(|_| builtin == "local") {
                hidden.push((name.to_owned(), self.state.variables.insert(name.into(), [String::new()].into())));
            }
            if builtin == "export" || arguments.iter().any(|flag| flag == "-x") {
                self.state.exported.insert(name.into());
            }
            self.assign(argument);
        }
    }

    fn read(&mut self, builtin: &str, arguments: &[String], input: Input<'_>) {
        let text = input.map_or_else(unknown, |input| self.with_file_texts(input));
        let names =
            arguments.iter().filter_map(|argument| argument.split(['=', '+', '-']).next().filter(|name| is_name(name)));
        let names: Vec<&str> = names.take(16).collect();
        self.spend(names.len() * text.len());
        let value = match builtin {
            "read" if names.len() == 1 && text.lines().count() == 1 => text.trim().to_owned(),
            "mapfile" | "readarray" => text.trim_end().replace('\n', &ITEM.to_string()),
            _ if !text.contains(['/', UNKNOWN]) && !text.contains("..") => PLAIN.to_string(),
            _ => unknown(),
        };
        names.into_iter().for_each(|name| self.state.set(name, value.clone()));
        if builtin == "getopts" {
            self.state.set("OPTARG", unknown());
        }
    }

    fn source(&mut self, arguments: &[String], input: Input<'_>) -> String {
        let Some(file) = arguments.first() else { return String::new() };
        let path = absolute(&self.state.cwd, file).unwrap_or_else(|| format!("/{file}"));
        let is_setup = self.found.listed("setup-scripts", &path) && !self.was_written(file);
        let text = if file == "/dev/stdin" { input.map(|input| self.with_file_texts(input)) } else { None };
        let Some(text) = text.or_else(|| if is_setup { None } else { self.file_text(file) }) else {
            self.state.unread |= !is_setup;
            self.found.acts += usize::from(!is_setup);
            return String::new();
        };
        self.state.unread |= text.is_empty();
        if self.state.prints_commands {
            let contents = self.contents(file);
            self.reveal(&contents, |_| true);
        }
        let output =
            self.sourced(file, &arguments[1..], |walk| walk.unless_active(path, |walk| walk.shell_text(&text, input)));
        // A credential's value is never kept, but a listing of the environment may now show it.
        let State { variables, exported, .. } = &mut self.state;
        exported.extend(variables.extract_if(.., |name, _| is_credential(name, None)).map(|(name, _)| name));
        output
    }

    /// A file's commands, in this shell. With no arguments of its own, it keeps the shell's.
    pub(super) fn sourced(&mut self, file: &str, given: &[String], walk: impl FnOnce(&mut Self) -> String) -> String {
        let given = if given.is_empty() { self.state.arguments.get(1..).unwrap_or_default() } else { given };
        let inner = [&[file.to_owned()], given].concat();
        let outer = std::mem::replace(&mut self.state.arguments, inner);
        self.hidden.push(Vec::new());
        let output = walk(self);
        self.returned(outer);
        output
    }

    /// The result of `[ … ]`, if the text shows it.
    pub(super) fn test(&self, words: &[String]) -> Option<bool> {
        // As a script ships, the user passes no option.
        if self.trace.is_some() && words.iter().any(|word| word.starts_with("--")) {
            return test(&words.iter().map(|word| word.replace(is_hole, "")).collect::<Vec<_>>());
        }
        test(words)
    }
}

fn test(words: &[String]) -> Option<bool> {
    if words.iter().any(|word| has_hole(word) || word.contains(['*', '?', '['])) {
        return None;
    }
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let (negated, words) = words.strip_prefix(&["!"]).map_or((false, &words[..]), |rest| (true, rest));
    let holds = match *words {
        [value] | ["-n", value] => !value.is_empty(),
        ["-z", value] => value.is_empty(),
        [left, "=" | "==", right] => left == right,
        [left, "!=", right] => left != right,
        [left, operator, right] => {
            let order = left.parse::<i64>().ok()?.cmp(&right.parse().ok()?);
            match operator {
                "-eq" => order.is_eq(),
                "-ne" => order.is_ne(),
                "-lt" => order.is_lt(),
                "-le" => order.is_le(),
                "-gt" => order.is_gt(),
                "-ge" => order.is_ge(),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(holds != negated)
}
