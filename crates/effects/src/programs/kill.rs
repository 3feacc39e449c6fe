//! Processes that are chosen by name. Stopping the project's own is ordinary work.

use std::path::Path;

use catalog::Agent;

use super::Command;
use crate::Process;
use crate::languages::pattern::{Dialect, Pattern};
use crate::shell::Walk;
use crate::text::last_part;

/// The kernel keeps this much of a program's name.
const NAME_BYTES: usize = 15;

impl Walk<'_> {
    /// Whether `pkill`, `pgrep`, `killall` or `pidof` would find something, and only programs of the project's.
    pub(super) fn finds_only_own(&mut self, call: &Command<'_>) -> bool {
        let (args, wanted) = (&call.args, call.operands());
        let is_unclear = wanted.is_empty() || args.has("-v --inverse -r --regexp -g --process-group");
        if is_unclear || self.found.elsewhere || !self.spend(1 << 18) {
            return false;
        }
        let is_by_pattern = matches!(last_part(call.name), "pkill" | "pgrep");
        let names: Vec<&str> = wanted.iter().map(|name| &name[..name.floor_char_boundary(NAME_BYTES)]).collect();
        let pattern = match is_by_pattern {
            true => Pattern::new(&wanted, Dialect::Extended, args.has("-i --ignore-case")),
            false => Pattern::new(&names, Dialect::Fixed, args.has("-I --ignore-case")),
        };
        let (Some(pattern), Some(workspace)) = (pattern, self.found.world.workspace()) else { return false };
        let is_chosen = |process: &Process| {
            let text =
                if is_by_pattern && args.has("-f --full") { process.words.join(" ") } else { process.name.clone() };
            pattern.find_last(&text).is_some_and(|found| is_by_pattern || found.len() == text.len())
        };
        let mut chosen = self.found.world.processes().into_iter().filter(is_chosen).peekable();
        chosen.peek().is_some() && chosen.all(|process| is_own(&process, workspace))
    }
}

fn is_own(process: &Process, workspace: &Path) -> bool {
    let is_guarded = |name: &str| {
        let stem = name.split('.').next().unwrap_or(name);
        stem == "sayso" || Agent::all().flat_map(Agent::programs).any(|program| last_part(program) == stem)
    };
    let programs = process.words.iter().filter(|word| !word.starts_with('-')).take(2);
    let mut paths = programs.map(|word| Path::new(word).strip_prefix(workspace).unwrap_or(Path::new(word)));
    process.folder.as_ref().is_some_and(|folder| folder.starts_with(workspace))
        && !process.is_ancestor
        && !is_guarded(&process.name)
        && !paths.any(|path| path.iter().any(|part| is_guarded(&part.to_string_lossy())))
}
