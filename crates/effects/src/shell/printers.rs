//! Commands whose output the text shows, such as `echo` and `dirname`.

use std::path::Path;

use super::control::MAX_PASSES;
use super::marks::Secret;
use super::walk::Walk;
use crate::findings::named;
use crate::paths::is_credential;
use crate::text::{PLAIN, is_hole, last_part, unescape, unknown};

impl Walk<'_> {
    pub(super) fn printer(&mut self, name: &str, arguments: &[String]) -> Option<String> {
        let is_flag = |argument: &&String| argument.starts_with('-') && !argument.contains(' ');
        let operands: Vec<&str> = arguments.iter().skip_while(is_flag).map(String::as_str).collect();
        let flags = arguments[..arguments.len() - operands.len()].concat();
        let line = match (name.trim_start_matches("/usr").trim_start_matches("/bin/"), operands.as_slice()) {
            ("echo", _) if flags.contains('e') => unescape(&operands.join(" ")),
            ("echo", _) => operands.join(" "),
            ("printf", [name, format, values @ ..]) if flags == "-v" => {
                self.state.set(name, printf(format, values));
                return Some(String::new());
            }
            ("printf", [format, values @ ..]) => return Some(printf(format, values)),
            ("pwd", _) => self.state.cwd.clone(),
            ("dirname", [path]) if *path == unknown() => unknown(),
            ("dirname", [path]) if last_part(path).ends_with(is_hole) => (*path).to_owned(),
            ("dirname", [path]) => match Path::new(path).parent().and_then(Path::to_str) {
                Some("") | None => ".".into(),
                Some(parent) => parent.into(),
            },
            ("basename", [path, suffix @ ..]) => {
                let name = last_part(path);
                suffix
                    .first()
                    .and_then(|suffix| name.strip_suffix(suffix))
                    .unwrap_or(name)
                    .replace(is_hole, &PLAIN.to_string())
            }
            ("realpath" | "readlink" | "greadlink", [path]) => self.resolve(path).unwrap_or_else(unknown),
            ("which", [program]) => format!("/usr/bin/{program}"),
            ("command" | "type", [program, ..]) if flags.contains(['v', 'V', 'P']) => format!("/usr/bin/{program}"),
            ("mktemp", _) => match operands.first() {
                Some(folder) if flags.ends_with('p') => format!("{folder}/{PLAIN}"),
                Some(template) if !flags.contains('t') && template.contains("XXX") => {
                    template.replace("XXX", &PLAIN.to_string())
                }
                _ => format!("/tmp/tmp.{PLAIN}"),
            },
            ("seq", _) => sequence(&operands).filter(|_| flags.is_empty()).unwrap_or_else(|| PLAIN.to_string()),
            ("printenv", [_, ..]) => {
                let shown = |name: &&str| match self.variable(name) {
                    value if is_credential(name, value.as_deref()) => {
                        self.secret(named(Some((*name).into())), Secret::Whole)
                    }
                    value => value.unwrap_or_else(unknown),
                };
                operands.iter().map(shown).collect::<Vec<_>>().join("\n")
            }
            ("printenv" | "env", []) if !flags.contains(['S', 'h']) => self.environment(),
            _ => return None,
        };
        self.made.extend((name == "mktemp").then(|| line.clone()));
        Some(line + "\n")
    }
}

fn sequence(operands: &[&str]) -> Option<String> {
    let numbers: Vec<u32> = operands.iter().map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let range = match numbers[..] {
        [last] => 1..=last,
        [first, last] => first..=last,
        _ => return None,
    };
    let lines: Vec<String> = range.take(MAX_PASSES + 1).map(|number| number.to_string()).collect();
    (lines.len() <= MAX_PASSES).then(|| lines.join("\n"))
}

fn printf(format: &str, mut values: &[&str]) -> String {
    let (format, mut output) = (unescape(&format.replace("\\0", "\n")), String::new());
    loop {
        let (mut rest, before) = (format.as_str(), values.len());
        while let Some((text, after)) = rest.split_once('%') {
            output += text;
            let mut after =
                after.trim_start_matches(|next: char| next.is_ascii_digit() || "-+.#".contains(next)).chars();
            output += if after.next() == Some('%') { "%" } else { values.split_off_first().unwrap_or(&"") };
            rest = after.as_str();
        }
        output += rest;
        if output.len() > super::MAX_BYTES {
            return unknown();
        }
        if values.is_empty() || values.len() == before {
            return output;
        }
    }
}
