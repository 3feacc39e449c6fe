//! `grep` and its kin. A search shows a credential only if it would print a line that holds one.

use std::path::Path;

use super::Command;
use crate::Entry;
use crate::languages::pattern::{Dialect, Pattern};
use crate::paths::is_credential;
use crate::shell::{Secret, Walk, brace_choices, name_fits};
use crate::text::{fits, has_hole, last_part, unknown};

/// How many folders are looked into for a search that goes down.
const MOST_FOLDERS: usize = 48;
const MOST_LEVELS: usize = 3;
/// The flags with which the lines around a match are printed too.
const NEIGHBOURS: &str = "-A -B -C --context --after-context --before-context";

impl Walk<'_> {
    pub(super) fn search(&mut self, call: &Command<'_>) -> String {
        let args = &call.args;
        let (mut patterns, mut files) = (args.values("-e --regexp -f --file"), args.operands(0));
        if patterns.is_empty() && !files.is_empty() {
            patterns.push(files.remove(0));
        }
        if fits("*sed|*awk", call.name) {
            // `/pattern/p` and `/pattern/`. Anything more may print any line.
            let inner =
                |script: &'_ str| script.trim_end_matches('p').strip_prefix('/')?.strip_suffix('/').map(str::len);
            for script in &mut patterns {
                *script =
                    inner(script).map(|length| &script[1..=length]).filter(|one| !one.contains('/')).unwrap_or("");
            }
        }
        let mut files: Vec<String> = files.into_iter().map(str::to_owned).collect();
        if args.has("-l -L --files-with-matches --files-without-match") {
            return self.paths_beneath(&files);
        }
        let matched: Vec<String> =
            files.iter().filter(|file| !self.is_passed_over(file, &patterns, call)).cloned().collect();
        let mut output = if matched.is_empty() && !files.is_empty() { unknown() } else { self.shown(&matched, call) };
        if !is_grep(call) && !fits("*sed|*awk", call.name) || args.has("-r -R --recursive") {
            files.extend((files.is_empty() && call.input.is_none()).then(|| ".".into()));
            output.extend(files.iter().map(|folder| self.secrets_beneath(folder, &patterns, call)));
            // What another machine's folders hold is not known.
            let may_find_one = self.found.remote && !files.is_empty() && patterns.iter().any(|it| seeks_secret(it));
            self.found.acts += usize::from(may_find_one);
        }
        let is_inverted = args.has("-v --invert-match");
        if !self.holds_secrets(&output) {
            // A list of files that has the history in it still does, unless the pattern leaves that out.
            let is_kept = |line: &&str| {
                pattern_of(&patterns, call)
                    .is_none_or(|pattern| pattern.find_last(last_part(line)).is_some() != is_inverted)
            };
            let history = output.lines().filter(|line| line.ends_with("/.git")).take(4).filter(is_kept);
            return self.selected(&output, |_| true) + &history.map(|line| format!("{line}\n")).collect::<String>();
        }
        let seeks_one = !is_inverted && patterns.iter().any(|pattern| seeks_secret(pattern));
        let finds_anything = is_inverted || patterns.iter().any(|pattern| words(pattern).next().is_none());
        let pattern = pattern_of(&patterns, call).filter(|_| self.spend(1 << 16));
        let shows_neighbours = args.has(NEIGHBOURS);
        let is_shown = |line: &String| match pattern.as_ref().map(|pattern| pattern.find_last(line)) {
            Some(Some(found)) if args.has("-o --only-matching") => {
                found.end > line.find(['=', ':']).map_or(0, |at| at + 1)
            }
            Some(found) => found.is_some() != is_inverted || shows_neighbours,
            None => true,
        };
        self.narrowed(&output, |kind, lines| {
            let shown: Vec<String> = lines.iter().filter(|line| is_shown(line)).cloned().collect();
            let is_kept = match kind {
                Secret::Whole | Secret::Variable => true,
                // The shell's own environment may hold more than this one does.
                Secret::Environment | Secret::Unconfirmed if seeks_one => return Some((Secret::Settings, shown)),
                _ if !lines.is_empty() => !shown.is_empty(),
                Secret::Settings | Secret::Environment => seeks_one || finds_anything,
                Secret::Unconfirmed => true,
            };
            is_kept.then_some((kind, shown))
        })
    }

    /// Whether a search that prints the lines around each match has none in this file of credentials.
    fn is_passed_over(&mut self, file: &str, patterns: &[&str], call: &Command<'_>) -> bool {
        let is_by_line = call.args.has(NEIGHBOURS) && !call.args.has("-v --invert-match -U --multiline");
        if !is_by_line || !self.resolve(file).is_some_and(|path| self.found.is_secret(&path)) {
            return false;
        }
        let text = self.file_text(file).filter(|text| !has_hole(text) && self.spend((1 << 16) + 64 * text.len()));
        let has_no_match =
            |(text, pattern): (String, Pattern)| text.lines().all(|line| pattern.find_last(line).is_none());
        text.zip(pattern_of(patterns, call)).is_some_and(has_no_match)
    }

    /// A script that writes over the values of settings shows only the credentials that it does not match.
    pub(super) fn sed(&mut self, call: &Command<'_>) -> String {
        let (mut scripts, mut files) = (call.args.values("-e --expression"), call.operands());
        if scripts.is_empty() && !files.is_empty() {
            scripts.push(files.remove(0));
        }
        let output = self.shown(&files.into_iter().map(str::to_owned).collect::<Vec<_>>(), call);
        let masks: Option<Vec<&str>> = scripts.iter().flat_map(|script| script.split(';')).map(masked_by).collect();
        let masks = masks.filter(|_| self.holds_secrets(&output) && self.spend(1 << 16));
        let Some(pattern) = masks.and_then(|masks| pattern_of(&masks, call)) else {
            return self.derived(&output, |_| true);
        };
        let prints_others = !call.args.has("-n --quiet --silent");
        let masks_all = pattern.find_last("ANY_NAME=value").is_some();
        self.narrowed(&output, |kind, lines| {
            let left: Vec<String> = lines.iter().filter(|line| pattern.find_last(line).is_none()).cloned().collect();
            let is_shown = if lines.is_empty() { !masks_all } else { !left.is_empty() };
            (prints_others && is_shown).then_some((kind, left))
        })
    }

    /// What the files of credentials at the top of a folder hold, of those that the search would open.
    fn secrets_beneath(&mut self, folder: &str, patterns: &[&str], call: &Command<'_>) -> String {
        let Some(place) = self.resolve(folder).filter(|place| self.found.entry(place) == Some(Entry::Folder)) else {
            return String::new();
        };
        let globs: Vec<String> =
            call.args.values("-g --glob --iglob --include").into_iter().flat_map(brace_choices).collect();
        let (excluded, included): (Vec<_>, Vec<_>) =
            globs.iter().map(String::as_str).partition(|glob| glob.starts_with('!'));
        let excluded = [excluded, call.args.values("--exclude")].concat();
        let is_among = |globs: &[&str], name: &str| {
            globs.iter().any(|glob| name_fits(last_part(glob.trim_start_matches('!')), name))
        };
        let mut names = self.found.world.names(Path::new(&place));
        self.spend(256 * names.len());
        // A file that a glob names outright may lie deeper.
        names.extend(included.iter().map(|glob| last_part(glob).to_owned()).filter(|name| !name.contains('*')));
        names.sort();
        names.dedup();
        let opens_all = is_grep(call) || !included.is_empty() || call.args.has("-u --no-ignore --no-ignore-vcs");
        if opens_all && (included.is_empty() || is_among(&included, ".env")) {
            let skipped = call.args.values("--exclude-dir");
            names.extend(
                self.nested_settings(&place)
                    .into_iter()
                    .filter(|path| !path.split('/').any(|part| is_among(&skipped, part))),
            );
        }
        names.retain(|name| {
            (included.is_empty() || is_among(&included, last_part(name))) && !is_among(&excluded, last_part(name))
        });
        names.retain(|name| self.found.is_secret(&format!("{place}/{name}")));
        if !opens_all && !names.is_empty() {
            let ignored = self.file_text(&format!("{place}/.gitignore")).unwrap_or_default();
            let ignored: Vec<&str> = ignored.lines().map(str::trim).filter(|line| !line.starts_with('!')).collect();
            let sees_hidden = call.args.has("--hidden -.");
            names.retain(|name| (sees_hidden || !name.starts_with('.')) && !is_among(&ignored, name));
        }
        names.retain(|name| {
            !call.args.has("-t --type") && self.found.entry(&format!("{place}/{name}")) != Some(Entry::Folder)
        });
        names.retain(|name| !self.is_passed_over(&format!("{place}/{name}"), patterns, call));
        names.iter().map(|name| self.search_contents(&format!("{place}/{name}"))).collect()
    }

    /// Files such as `.env` in the nearest folders beneath this one, where each part of a project keeps its own.
    pub(super) fn nested_settings(&mut self, root: &str) -> Vec<String> {
        let [skipped, nested] = ["skipped", "nested"].map(|key| catalog::list("secret-searches").setting(key));
        let (mut folders, mut found) = (vec![String::new()], Vec::new());
        for at in 0..MOST_FOLDERS {
            let Some(folder) = folders.get(at).cloned().filter(|_| self.spend(8192)) else { break };
            for name in self.found.world.names(Path::new(&format!("{root}/{folder}"))) {
                if at > 0 && fits(nested, &name) {
                    found.push(format!("{folder}{name}"));
                } else if !name.contains('.') && !fits(skipped, &name) && folder.matches('/').count() < MOST_LEVELS {
                    folders.push(format!("{folder}{name}/"));
                }
            }
        }
        found
    }
}

/// The pattern of a substitution such as `s/=.*/=***/`, which keeps nothing of what follows a line's first `=`.
fn masked_by(script: &str) -> Option<&str> {
    let script = script.trim().strip_prefix('s')?;
    let [_, pattern, replacement, _] = script.split(script.chars().next()?).collect::<Vec<_>>()[..] else {
        return None;
    };
    let name = pattern.trim_end_matches('$').strip_suffix(['*', '+'])?.strip_suffix('.')?;
    let ends_at_sign = name.trim_end_matches(['\\', ')']).ends_with('=') && !name.contains('.');
    (ends_at_sign && !replacement.contains('&')).then_some(pattern)
}

fn is_grep(call: &Command<'_>) -> bool {
    fits("grep|egrep|fgrep|zgrep|ugrep", last_part(call.name))
}

fn pattern_of(patterns: &[&str], call: &Command<'_>) -> Option<Pattern> {
    let is_extended = call.args.has("-E -P --extended-regexp --perl-regexp --regexp-extended")
        || call.name.ends_with("sed") && call.args.has("-r");
    let dialect = match last_part(call.name) {
        _ if call.args.has("-f --file -z") => return None,
        name if name == "fgrep" || call.args.has("-F --fixed-strings") => Dialect::Fixed,
        "grep" | "zgrep" | "sed" | "gsed" if !is_extended => Dialect::Basic,
        _ => Dialect::Extended,
    };
    Pattern::new(patterns, dialect, call.args.has("-i --ignore-case -S --smart-case") || call.name == "ag")
}

fn words(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split(|next: char| !next.is_alphanumeric() && next != '_').filter(|word| word.len() > 1).take(256)
}

/// Whether a pattern looks for a credential, in text that is not known.
fn seeks_secret(pattern: &str) -> bool {
    let is_whole_name = |word: &str| word.trim_end_matches('_').matches('_').count() > 1 && !word.ends_with('_');
    let sought = catalog::list("secret-searches").setting("words");
    words(pattern).any(|word| is_credential(&word.to_uppercase(), None) || !is_whole_name(word) && fits(sought, word))
}
