//! Programs that pass on what files hold: `cat`, `grep`, `tee` and the like.

use super::Call;
use crate::Entry;
use crate::findings::named;
use crate::paths::{Change, is_credential};
use crate::shell::{Secret, Walk};
use crate::text::{PLAIN, fits, unknown};

impl Walk<'_> {
    /// A file's contents leave it for somewhere that can be read.
    pub(super) fn send(&mut self, path: &str) {
        let contents = self.contents(path);
        self.reveal(&contents, |kind| kind == Secret::Whole);
    }

    pub(super) fn shown(&mut self, files: &[String], call: &Call<'_>) -> String {
        let input = || call.input.map_or_else(unknown, str::to_owned);
        if files.is_empty() {
            return input();
        }
        files
            .iter()
            .map(|file| if file == "-" || file == "/dev/stdin" { input() } else { self.contents(file) })
            .collect()
    }

    /// A search shows a credential among settings only if it looks for one, or for anything.
    pub(super) fn search(&mut self, call: &Call<'_>) -> String {
        let (mut patterns, mut files) = (call.args.values("-e --regexp -f --file"), call.operands());
        if patterns.is_empty() && !files.is_empty() {
            patterns.push(files.remove(0));
        }
        let files: Vec<String> = files.into_iter().map(str::to_owned).collect();
        if call.args.has("-l -L --files-with-matches --files-without-match") {
            return self.paths_beneath(&files);
        }
        let output = self.shown(&files, call);
        let sought = catalog::list("secret-variables").setting("searches");
        let words = |pattern| {
            str::split(pattern, |next: char| !next.is_alphanumeric() && next != '_').filter(|word| word.len() > 1)
        };
        let is_inverted = call.args.has("-v --invert-match");
        let mut all_words = patterns.iter().copied().flat_map(words).take(256);
        let seeks_secret = all_words.any(|word| fits(sought, word) || is_credential(word, None));
        if seeks_secret && !is_inverted && self.is_sought_in(&output) {
            return self.secret(named(Some("environment".into())), Secret::Among);
        }
        let finds_anything = patterns.iter().any(|pattern| words(pattern).next().is_none());
        self.selected(&output, |kind| kind != Secret::Among || is_inverted || seeks_secret || finds_anything)
    }

    pub(super) fn paths_beneath(&self, roots: &[String]) -> String {
        let line = |root: &String| match self.entry(root) {
            Some(Entry::File) => format!("{root}\n"),
            _ => format!("{}/{PLAIN}\n", root.trim_end_matches('/')),
        };
        if roots.is_empty() { format!("{PLAIN}\n") } else { roots.iter().map(line).collect() }
    }

    pub(super) fn tee(&mut self, call: &Call<'_>) -> String {
        let (input, append) = (call.input.map_or_else(unknown, str::to_owned), call.args.has("-a --append"));
        for path in call.operands() {
            self.change(path, if append { Change::Edit } else { Change::Overwrite });
            self.store(self.resolve(path), &input, append);
        }
        input
    }
}
