//! Programs that pass on what files hold: `cat`, `grep`, `tee` and the like.

use super::Command;
use crate::Entry;
use crate::paths::Change;
use crate::shell::{Secret, Walk};
use crate::text::{PLAIN, unknown};

impl Walk<'_> {
    /// A file's contents leave it for somewhere that can be read.
    pub(super) fn send(&mut self, path: &str) {
        let contents = self.contents(path);
        self.reveal(&contents, |kind| kind == Secret::Whole);
    }

    pub(super) fn shown(&mut self, files: &[String], call: &Command<'_>) -> String {
        let input = || call.input.map_or_else(unknown, str::to_owned);
        if files.is_empty() {
            return input();
        }
        files
            .iter()
            .map(|file| if file == "-" || file == "/dev/stdin" { input() } else { self.contents(file) })
            .collect()
    }

    /// `git show REVISION:PATH` and `git cat-file`.
    pub(super) fn git_objects(&mut self, call: &Command<'_>) -> String {
        let paths = call.operands().into_iter().filter_map(|object| object.split_once(':'));
        let paths: Vec<String> = paths.filter_map(|(_, path)| self.resolve(path)).collect();
        paths.into_iter().map(|path| self.secret_by_name(path)).collect::<String>() + &unknown()
    }

    /// `git diff PATH` and `git log -p PATH` print the lines of the files that they name.
    pub(super) fn git_changes(&mut self, call: &Command<'_>) -> String {
        let paths: Vec<String> =
            call.args.operands(1).into_iter().take(32).filter_map(|path| self.resolve(path)).collect();
        let secret: Vec<String> = paths.into_iter().filter(|path| self.found.is_secret(path)).collect();
        secret.iter().map(|path| self.contents(path)).collect::<String>() + &self.paths_beneath(&[])
    }

    pub(super) fn paths_beneath(&self, roots: &[String]) -> String {
        let line = |root: &String| match self.entry(root) {
            Some(Entry::File) => format!("{root}\n"),
            _ => format!("{}/{PLAIN}\n", root.trim_end_matches('/')),
        };
        if roots.is_empty() { format!("{PLAIN}\n") } else { roots.iter().map(line).collect() }
    }

    pub(super) fn tee(&mut self, call: &Command<'_>) -> String {
        let (input, append) = (call.input.map_or_else(unknown, str::to_owned), call.args.has("-a --append"));
        for path in call.operands() {
            self.change(path, if append { Change::Edit } else { Change::Overwrite });
            self.store(self.resolve(path), &input, append);
        }
        input
    }
}
