//! Turns words into values: braces, `~`, variables, substitutions, splitting and file patterns.

use super::MAX_BYTES;
use super::state::shared;
use super::syntax::{Part, Word, bare, is_assignment};
use super::walk::Walk;
use crate::findings::named;
use crate::paths::is_credential;
use crate::text::{ITEM, PLAIN, UNKNOWN, fits, has_hole, is_hole, unknown};

#[derive(Default)]
struct Field {
    text: String,
    /// Quotes make a field even if they are empty.
    kept: bool,
    is_pattern: bool,
}

impl Walk<'_> {
    /// A variable's value for a program to use, if it is set.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        match (name, self.state.variables.get(name)) {
            ("PWD", _) => Some(self.state.cwd.clone()),
            (_, Some(values)) => Some(shared(values)),
            _ if self.found.elsewhere => None,
            ("HOME", _) => self.found.world.home().map(|home| home.to_string_lossy().into_owned()),
            _ => self.found.world.variable(name),
        }
    }

    /// Whether the commands so far have given a variable another value than it has here.
    pub(crate) fn has_changed(&self, name: &str) -> bool {
        self.state.variables.contains_key(name) && self.variable(name) != self.found.world.variable(name)
    }

    /// `name=value`, `name+=value` or `name[index]=value`.
    pub(super) fn assign(&mut self, text: &str) {
        let Some((left, value)) = text.split_once('=') else { return };
        let name = left.split(['+', '[']).next().unwrap_or(left);
        let before = || self.variable(name).unwrap_or_default();
        let value = match &left[name.len()..] {
            "" => value.to_owned(),
            "+" => before() + value,
            _ => format!("{}{ITEM}{value}", before()),
        };
        self.state.set(name, value);
    }

    pub(super) fn command_words(&mut self, words: &[Word]) -> Vec<String> {
        let declares =
            matches!(words.first().and_then(bare), Some("export" | "local" | "declare" | "readonly" | "typeset"));
        let expand =
            |word: &Word| if declares && is_assignment(word) { vec![self.joined(word)] } else { self.fields(word) };
        words.iter().flat_map(expand).collect()
    }

    /// A word as one value, as in an assignment.
    pub(super) fn joined(&mut self, word: &Word) -> String {
        let mut value = String::new();
        for (at, part) in word.iter().enumerate() {
            value += &match part {
                Part::Text { text, quoted: false } if at == 0 => self.with_home(text),
                _ => self.part(part),
            };
        }
        if value.len() > MAX_BYTES { unknown() } else { value }
    }

    pub(super) fn fields(&mut self, word: &Word) -> Vec<String> {
        if self.is_spent() {
            return Vec::new();
        }
        let separators = self.state.variables.get("IFS").map(|values| values.concat()).filter(|all| all.len() < 64);
        let separators = separators.unwrap_or_default();
        let separates = |next: char| next.is_ascii_whitespace() || !is_hole(next) && separators.contains(next);
        let mut fields = Vec::new();
        let values: Vec<String> = word.iter().map(|part| self.part(part)).collect();
        for values in self.braces(word, values) {
            let mut split = vec![Field::default()];
            for (at, (part, value)) in word.iter().zip(values).enumerate() {
                self.spend(value.len() + 16);
                let (quoted, written) = match part {
                    Part::Text { quoted, .. } => (*quoted, true),
                    Part::Parameter { quoted, .. } | Part::Substitution { quoted, .. } => (*quoted, false),
                    _ => (true, false),
                };
                let value = if at == 0 && written && !quoted { self.with_home(&value) } else { value };
                let splits = |next: char| next == ITEM || !quoted && !written && separates(next);
                for (index, piece) in value.split(splits).enumerate() {
                    if index > 0 {
                        split.push(Field::default());
                    }
                    let Some(field) = split.last_mut() else { continue };
                    field.text += piece;
                    field.kept |= quoted;
                    field.is_pattern |= !quoted && piece.contains(['*', '?', '[']);
                }
            }
            let is_array = word.iter().any(|part| matches!(part, Part::Parameter { name, .. } if name.ends_with('@')));
            for field in split.into_iter().filter(|field| !field.text.is_empty() || field.kept && !is_array) {
                fields.extend(if field.is_pattern { self.matching_paths(field.text) } else { vec![field.text] });
            }
        }
        if self.spend(fields.len() * 64) { fields } else { Vec::new() }
    }

    fn with_home(&self, text: &str) -> String {
        let assigned = text.split_once('=').filter(|(name, _)| crate::text::is_name(name));
        let (before, rest) = text.split_at(assigned.map_or(0, |(name, _)| name.len() + 1));
        let Some(after) = rest.strip_prefix('~') else { return text.to_owned() };
        let (user, path) = after.split_at(after.find(['/', ':']).unwrap_or(after.len()));
        let folder = match user {
            "" => self.variable("HOME"),
            "+" => self.variable("PWD"),
            "-" => None,
            _ if user.contains('.') || !user.starts_with(char::is_alphabetic) => return text.to_owned(),
            _ => None,
        };
        format!("{before}{}{path}", folder.unwrap_or_else(unknown))
    }

    fn part(&mut self, part: &Part) -> String {
        if self.is_spent() {
            return unknown();
        }
        let value = match part {
            Part::Text { text, .. } => text.clone(),
            Part::Parameter { name, operator, argument, .. } => self.parameter(name, operator, argument),
            Part::Substitution { list, .. } => {
                let output = self.in_subshell(|walk| walk.list(list, None));
                let output = self.with_file_texts(&output).trim_end_matches('\n').to_owned();
                if let Some(trace) = &self.trace { trace.visitor.substituted(output) } else { output }
            }
            Part::Process(list) => {
                let output = self.in_subshell(|walk| walk.list(list, None));
                let path = format!("/dev/fd/{}", 63 + self.files.len());
                self.files.insert(path.clone(), output);
                path
            }
            Part::Arithmetic(sum) => {
                self.arithmetic(sum);
                PLAIN.to_string()
            }
            Part::Array(items) => {
                items.iter().flat_map(|item| self.fields(item)).flat_map(|item| [ITEM.into(), item]).collect()
            }
        };
        if self.spend(value.len()) { value } else { unknown() }
    }

    /// A parameter's value, or nothing if it is not set.
    pub(crate) fn look_up(&mut self, name: &str) -> Option<String> {
        let arguments = self.state.arguments.get(1..).unwrap_or_default();
        let open_ended = arguments.last().is_some_and(|last| *last == unknown());
        match name {
            "@" | "*" => return Some(arguments.join(&ITEM.to_string())),
            "#" if !open_ended => return Some(arguments.len().to_string()),
            "#" | "?" | "$" | "!" | "-" | "RANDOM" | "SECONDS" | "BASHPID" | "UID" | "EUID" => {
                return Some(PLAIN.into());
            }
            "BASH_SOURCE" => return self.state.arguments.first().cloned(),
            _ => {}
        }
        if let Ok(position) = name.parse::<usize>() {
            return self.state.arguments.get(position).cloned().or(open_ended.then(unknown));
        }
        let name = name.trim_end_matches('@');
        let value = self.variable(name);
        if self.state.variables.contains_key(name) {
            return value.map(|value| value.trim_start_matches(ITEM).to_owned());
        }
        // A credential's value is never read, so it cannot reach a target.
        if is_credential(name, None) {
            return Some(self.secret(named(Some(name.to_owned())), super::marks::Secret::Variable));
        }
        let usual = || catalog::list("variables").rules().find(|rule| fits(rule.pattern, name));
        value.or_else(|| Some(usual()?.actions.first()?.sources().replace('*', &PLAIN.to_string())))
    }

    fn parameter(&mut self, name: &str, operator: &str, word: &Word) -> String {
        let value = match (self.look_up(name), &self.trace) {
            (value, Some(trace)) => trace.shipped(name, value, operator, !word.is_empty()),
            (value, None) => value.or(self.state.unread.then(unknown)),
        };
        let argument = self.joined(word);
        let is_set = value.as_ref().is_some_and(|value| !value.is_empty() || !operator.starts_with(':'));
        // The shell may have variables of its own, so one that is missing here is unknown rather than empty.
        let missing = if name.starts_with(|first: char| first.is_ascii_digit()) { String::new() } else { unknown() };
        let value = value.unwrap_or(missing);
        match operator {
            ":=" | "=" if !is_set => {
                self.state.set(name, argument.clone());
                argument
            }
            ":-" | "-" if !is_set => argument,
            ":+" | "+" if !is_set => String::new(),
            ":+" | "+" if value.chars().all(is_hole) && !has_hole(&argument) => format!("{argument}{PLAIN}"),
            ":+" | "+" => argument,
            "length" => PLAIN.to_string(),
            "other" if argument == "[0]" => value.split(ITEM).next().unwrap_or_default().to_owned(),
            "##" if argument == "*/" && has_hole(&value) => PLAIN.to_string(),
            "#" | "##" | "%" | "%%" if !has_hole(&argument) => self.trim(&value, operator, &argument),
            "/" | "//" if !has_hole(&argument) && !argument.contains(['*', '?', '[', '#', '%']) => {
                match argument.split_once('/').unwrap_or((&argument, "")) {
                    (from, to) if from.is_empty() || value.len().saturating_mul(to.len()) > MAX_BYTES => unknown(),
                    (_, _) if !self.spend(16 * value.len()) => unknown(),
                    (from, to) => value.replacen(from, to, if operator == "/" { 1 } else { usize::MAX }),
                }
            }
            ":" if name == "@"
                && let Ok(from) = argument.trim().parse::<usize>() =>
            {
                self.state.arguments.get(from..).unwrap_or_default().join(&ITEM.to_string())
            }
            "" | ":-" | "-" | ":=" | "=" | ":?" | "?" => value,
            _ if value.starts_with(['/', UNKNOWN]) || value.contains("..") || name == "!" => unknown(),
            _ => PLAIN.to_string(),
        }
    }
}
