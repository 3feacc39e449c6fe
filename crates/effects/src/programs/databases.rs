//! Database clients: the statements that they are given, and where those run.

use catalog::{Action, Verb};
use consent::{Capability, Target};

use super::{Args, Command};
use crate::findings::on_host;
use crate::languages::sql;
use crate::paths::Change;
use crate::shell::Walk;
use crate::text::{UNKNOWN, known, unknown};

impl Walk<'_> {
    pub(super) fn database(&mut self, action: &Action, call: &Command<'_>) {
        for value in self.values(action.sources(), call) {
            let text = match action.verb {
                Verb::SqlFile if value == "-" => call.input.map(str::to_owned).unwrap_or_default(),
                Verb::SqlFile | Verb::ConsoleFile => self.file_text(&value).unwrap_or_else(unknown),
                _ => value,
            };
            let (text, style) = (self.with_file_texts(&text), call.program.setting("style"));
            let commands = if action.verb == Verb::Redis { text.lines().count() } else { 0 };
            if !self.spend(16 * text.len() + 4096 * commands) {
                return;
            }
            let capabilities = match action.verb {
                Verb::Redis => text.lines().filter_map(redis).collect(),
                Verb::Console | Verb::ConsoleFile => self.console_effects(&text),
                _ => {
                    let dialect = if style.contains("mysql") { sql::Dialect::MySql } else { sql::Dialect::Standard };
                    self.found.acts += usize::from(self.found.remote && !sql::only_reads(&text, dialect));
                    sql::effects(&text, dialect)
                }
            };
            let file = call.operands().first().copied().filter(|_| style.contains("file-database"));
            for capability in capabilities {
                match file {
                    _ if !self.spend(2048) => return,
                    Some(file) => self.database_file(file, capability),
                    None if style.contains("file-database") => {}
                    None if capability == Capability::Opaque => {
                        self.found.opaque("statements that the text does not show")
                    }
                    None => self.effect(capability, "", call),
                }
            }
        }
    }

    /// A database in a file is a file like any other, until it is outside the workspace.
    pub(super) fn database_file(&mut self, file: &str, capability: Capability) {
        let path = self.resolve(file.trim_start_matches("file:"));
        match path {
            _ if file.starts_with(":memory:") || file.is_empty() => {}
            Some(path) if self.found.is_consent(&path, Change::Edit) => self.change(&path, Change::Edit),
            Some(path) if self.found.in_workspace(&path) || self.found.is_temporary(&path) => {
                self.change(&path, if capability == Capability::DbMigrate { Change::Edit } else { Change::Overwrite });
            }
            path => self.found.add(
                capability,
                Target { path: path.and_then(|path| known(&path)), ..on_host(Some("localhost".into())) },
            ),
        }
    }
}

fn redis(line: &str) -> Option<Capability> {
    let words: Vec<String> = line.split_whitespace().take(64).map(str::to_owned).collect();
    if words.first()?.starts_with(UNKNOWN) {
        return Some(Capability::Opaque);
    }
    let args = Args::new(&words, None);
    catalog::list("redis").rules().find(|rule| args.matches(rule.pattern, false).is_some())?.capabilities().next()
}
