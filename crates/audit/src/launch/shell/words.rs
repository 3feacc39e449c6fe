//! Expands words, giving each variable its shipped default.

use effects::shell::syntax::{Part, Word};

use super::Walk;
use super::control::lifts_the_gate;
use super::variables::unknown;
use crate::launch::invocation::agent_named;

const PROGRAM_ENDINGS: [&str; 7] = ["_bin", "_cmd", "_cli", "_path", "_exe", "_command", "_code"];

impl Walk<'_, '_> {
    pub(super) fn fields(&mut self, words: &[Word]) -> Vec<String> {
        let mut fields = Vec::new();
        for word in words {
            let (mut current, mut vanishes) = (None::<String>, false);
            for part in word {
                let (members, quoted) = self.part(part);
                vanishes |= members.is_empty();
                let split = || members.iter().flat_map(|it| it.split_whitespace()).map(String::from).collect();
                for (index, piece) in (if quoted { members.clone() } else { split() }).into_iter().enumerate() {
                    fields.extend(current.take_if(|_| index > 0));
                    current.get_or_insert_default().push_str(&piece);
                }
            }
            fields.extend(current.filter(|field| !(vanishes && field.is_empty())));
        }
        fields
    }

    pub(super) fn joined(&mut self, word: &[Part]) -> String {
        word.iter().map(|part| self.part(part).0.join(" ")).collect()
    }

    /// Its members, and whether they are kept whole.
    fn part(&mut self, part: &Part) -> (Vec<String>, bool) {
        let (members, whole) = if self.fuel == 0 { (vec![unknown()], true) } else { self.expand(part) };
        self.spend(members.iter().map(|member| member.len() + size_of::<String>()).sum());
        (members, whole)
    }

    fn expand(&mut self, part: &Part) -> (Vec<String>, bool) {
        match part {
            Part::Text { text, .. } => (vec![text.clone()], true),
            Part::Parameter { name, operator, argument, quoted } => (self.parameter(name, operator, argument), *quoted),
            Part::Substitution { list, quoted } => {
                let output = self.apart(|walk| walk.list(list, None));
                // A function that looks for a host prints a candidate on each of its ways out.
                let host = output.lines().find(|line| output.len() < 200 && agent_named(line).is_some());
                (vec![host.unwrap_or(output.trim_end_matches('\n')).into()], *quoted)
            }
            Part::Process(list) => {
                self.apart(|walk| walk.list(list, None));
                (vec![unknown()], true)
            }
            Part::Arithmetic(_) => (vec![unknown()], true),
            Part::Array(words) => (self.fields(words), true),
        }
    }

    fn parameter(&mut self, name: &str, operator: &str, argument: &Word) -> Vec<String> {
        let value = self.lookup(name);
        let is_set = value.as_ref().is_some_and(|members| members.iter().any(|it| !it.is_empty() && *it != unknown()));
        match operator {
            ":-" | "-" | ":=" | "=" if !is_set => {
                let default = self.joined(argument);
                // With no default of its own, a value from outside is still not known.
                let from_outside = default.is_empty() && value.is_some_and(|members| members.contains(&unknown()));
                let members = vec![if from_outside { unknown() } else { default }];
                if operator.ends_with('=') {
                    self.variables.set(name, members.clone());
                }
                members
            }
            ":+" | "+" if is_set => self.fields(std::slice::from_ref(argument)),
            ":+" | "+" => Vec::new(),
            "length" | "other" => vec![unknown()],
            _ if !is_set && let Some(host) = host_in(name) => vec![host],
            _ if value.is_none() && lifts_the_gate(name) => vec![String::new()],
            "" | ":-" | "-" | ":=" | "=" | ":?" | "?" => value.unwrap_or_else(|| vec![unknown()]),
            ":" if name.ends_with('@') => value.unwrap_or_else(|| vec![unknown()]),
            _ => vec![unknown()],
        }
    }

    fn lookup(&self, name: &str) -> Option<Vec<String>> {
        let (variable, index) = match name.parse::<usize>() {
            Ok(0) => return Some(vec![format!("{}/{}", unknown(), self.origin.file)]),
            Ok(position) => ("@", Some(position - 1)),
            Err(_) if matches!(name, "@" | "*") => ("@", None),
            Err(_) => name.strip_suffix('@').map_or((name, Some(0)), |array| (array, None)),
        };
        let members = self.variables.get(variable)?;
        let missing = || members.last().filter(|last| **last == unknown()).cloned().unwrap_or_default();
        Some(index.map_or_else(|| members.to_vec(), |index| vec![members.get(index).cloned().unwrap_or_else(missing)]))
    }

    /// `name=value`, `name+=value` or `name=(a b)`. A name alone is only declared.
    pub(super) fn assign(&mut self, word: &Word, is_local: bool) {
        let (target, mut members) = match word.split_last() {
            Some((Part::Array(items), start)) => (self.joined(start), self.fields(items)),
            _ => {
                let text = self.joined(word);
                match text.split_once('=') {
                    Some((target, value)) => (format!("{target}="), vec![value.into()]),
                    None if is_local => (text, Vec::new()),
                    None => return,
                }
            }
        };
        let name = target.trim_end_matches(['=', '+']);
        if is_local {
            self.variables.hide(name);
        }
        if let Some(old) = self.variables.get(name).filter(|_| target.ends_with("+=")) {
            let is_array = matches!(word.last(), Some(Part::Array(_)));
            members = if is_array { [&old[..], &members].concat() } else { vec![old.concat() + &members.concat()] };
        }
        self.variables.set(name, members);
    }
}

/// The host that a variable such as `CLAUDE_BIN` is named after.
fn host_in(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let stem = PROGRAM_ENDINGS.iter().fold(name.as_str(), |stem, ending| stem.strip_suffix(ending).unwrap_or(stem));
    agent_named(stem).filter(|_| stem.len() < name.len()).map(|_| stem.into())
}
