//! Whether a `find` expression would act on a file of a repository's history.

use crate::text::last_part;

/// Stand-ins for what a git directory holds, each folder before its contents. Those that end in a slash are folders.
const HISTORY: [&str; 10] = [
    ".git/",
    ".git/HEAD",
    ".git/refs/",
    ".git/refs/heads/",
    ".git/refs/heads/main",
    ".git/objects/",
    ".git/objects/pack/",
    ".git/objects/pack/pack-0123456789abcdef.pack",
    ".git/objects/pack/pack-0123456789abcdef.idx",
    ".git/packed-refs",
];
const MOST_WORDS: usize = 200;
const ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

/// The first file or folder of the history under `root` that the expression selects. A test of a time or size may hold.
pub(super) fn reached_history(root: &str, words: &[String]) -> Option<String> {
    let depth = |option: &str| words.windows(2).find(|pair| pair[0] == option).and_then(|pair| pair[1].parse().ok());
    let depths = depth("-mindepth").unwrap_or(0)..=depth("-maxdepth").unwrap_or(usize::MAX);
    let has_action =
        words.iter().any(|word| ACTIONS.contains(&word.as_str()) || word == "-delete" || word.starts_with("-print"));
    // These visit a folder's contents first, so nothing can be pruned.
    let can_prune = !words.iter().any(|word| word == "-delete" || word == "-depth");
    let mut pruned = Vec::new();
    for sample in HISTORY.iter().filter(|sample| depths.contains(&sample.split_terminator('/').count())) {
        if pruned.iter().any(|folder| sample.starts_with(folder)) {
            continue;
        }
        let path = format!("{root}/{}", sample.trim_end_matches('/'));
        let mut visit = Visit { words, path: &path, is_folder: sample.ends_with('/'), acted: false, pruned: false };
        if words.len() > MOST_WORDS || visit.any(true) != Some(false) && !has_action || visit.acted {
            return Some(path);
        }
        pruned.extend((visit.pruned && can_prune).then_some(*sample));
    }
    None
}

/// Each part gives `None` if it could go either way. It is `live` unless an earlier part has surely cut it off.
struct Visit<'a> {
    words: &'a [String],
    path: &'a str,
    is_folder: bool,
    acted: bool,
    pruned: bool,
}

impl<'a> Visit<'a> {
    fn next(&mut self) -> &'a str {
        self.words.split_off_first().map_or("", String::as_str)
    }

    fn is_at(&self, signs: &[&str]) -> bool {
        self.words.first().is_some_and(|word| signs.contains(&word.as_str()))
    }

    fn any(&mut self, live: bool) -> Option<bool> {
        let mut value = self.all(live);
        while self.is_at(&["-o", "-or", ","]) {
            self.next();
            value = match (value, self.all(live && value != Some(true))) {
                (Some(true), _) | (_, Some(true)) => Some(true),
                (left, right) => left.and(right),
            };
        }
        value
    }

    fn all(&mut self, live: bool) -> Option<bool> {
        let mut value = Some(true);
        while !self.words.is_empty() && !self.is_at(&["-o", "-or", ",", ")"]) {
            value = match (value, self.test(live && value != Some(false))) {
                (Some(false), _) | (_, Some(false)) => Some(false),
                (left, right) => left.and(right),
            };
        }
        value
    }

    fn test(&mut self, live: bool) -> Option<bool> {
        let matches = |pattern: &str, text: &str| {
            Some(crate::shell::name_fits(&pattern.replace('/', "\u{1}"), &text.replace('/', "\u{1}")))
        };
        match self.next() {
            "!" | "-not" => return self.test(live).map(|value| !value),
            "(" => {
                let value = self.any(live);
                self.next();
                return value;
            }
            "-name" => return matches(self.next(), last_part(self.path)),
            "-iname" => return matches(&self.next().to_lowercase(), &last_part(self.path).to_lowercase()),
            "-path" | "-wholename" | "-ipath" => return matches(self.next(), self.path),
            "-type" | "-xtype" => return Some(self.next().contains(if self.is_folder { 'd' } else { 'f' })),
            "-regex" | "-iregex" => return Some(self.next().contains("git")),
            "-lname" | "-ilname" | "-samefile" | "-inum" => return Some(self.next().is_empty()),
            "-size" if self.is_at(&["0", "0c"]) => return Some(self.next().is_empty()),
            "-empty" | "-false" | "-executable" => return Some(false),
            "-mindepth" | "-maxdepth" | "-regextype" => drop(self.next()),
            "-prune" => self.pruned |= live,
            "-delete" | "-print" | "-print0" => self.acted |= live,
            "-printf" => (_, self.acted) = (self.next(), self.acted || live),
            action if ACTIONS.contains(&action) => {
                while !matches!(self.next(), ";" | "+" | "") {}
                self.acted |= live;
            }
            "-a" | "-and" | "-true" | "-depth" | "-xdev" | "-mount" | "-follow" | "-daystart" | "-ls" => {}
            "-readable" | "-writable" | "-nouser" | "-nogroup" => return None,
            _ => {
                self.next();
                return None;
            }
        }
        Some(true)
    }
}
