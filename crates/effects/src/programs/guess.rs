//! Programs that the catalog lacks, and verbs that it lacks for a program.

use super::{Args, catalogued};
use crate::paths::Change;
use crate::shell::{Input, Walk};
use crate::text::{fits, is_hole, last_part, unknown};

/// How many words may name a subcommand, as in `acmectl queue topic delete`.
const MAX_SUBCOMMANDS: usize = 3;
/// The same for a cloud's tool, whose groups go deeper.
const MAX_GROUPS: usize = 7;

impl Walk<'_> {
    /// An unknown program may be a wrapper around a known one.
    pub(super) fn unknown_program(&mut self, name: &str, arguments: &[String], input: Input<'_>) -> String {
        // `concurrently` writes a script as `npm:build`.
        if let Some((runner, script)) = name.split_once(':').filter(|(runner, _)| fits("npm|pnpm|yarn|bun", runner)) {
            return self.wrapped(&[&[runner, "run", script].map(String::from), arguments].concat(), input);
        }
        if let Some(text) = quoted_command(name, arguments) {
            return self.new_shell(text, &[], input);
        }
        let Some(inner) = wrapped_command(name, arguments) else { return self.guess(name, arguments) };
        self.guess(name, &arguments[..arguments.len() - inner.len()]);
        self.in_subshell(|walk| {
            walk.state.unread |= inner.len() < arguments.len();
            walk.wrapped(inner, input)
        })
    }

    /// An unknown program is free, unless its subcommand is a one-way verb.
    pub(super) fn guess(&mut self, name: &str, arguments: &[String]) -> String {
        let own = arguments.split(|word| word == "--").next().unwrap_or_default();
        let verbs = catalog::list("verbs");
        let args = Args::new(own, Some(verbs));
        if args.shows(verbs.setting("explains")) {
            return unknown();
        }
        self.outputs(&args);
        let is_subcommand = |word: &&str| !fits(verbs.setting("harmless"), word) && !word.contains(['/', '.', ' ']);
        let words = args.sure_operands(0);
        let is_live = own.iter().any(|word| fits(verbs.setting("live"), word));
        let mut subcommands = words.iter().copied().take(MAX_SUBCOMMANDS).take_while(is_subcommand);
        let verb = subcommands.position(|word| is_one_way(word) || is_live && fits(verbs.setting("changes"), word));
        // In `acmectl deploy list`, the verb is a noun.
        let is_noun = |at: usize| words.get(at + 1).is_some_and(|next| fits(verbs.setting("reads"), next));
        if let Some(at) = verb.filter(|at| !is_noun(*at) && self.entry(words[*at]).is_none()) {
            self.found.opaque(&format!("{} {}", last_part(name), words[at]).replace(is_hole, "…"));
        } else if args.shows(verbs.setting("one-way-flags"))
            || args.values(verbs.setting("statement-flags")).iter().any(|sql| fits(verbs.setting("statements"), sql))
        {
            self.found.opaque(last_part(name));
        }
        unknown()
    }

    /// A path outside the current folder, after a flag such as `--output`, is written by almost any program.
    pub(super) fn outputs(&mut self, args: &Args<'_>) {
        let paths = args.values(catalog::list("verbs").setting("outputs"));
        paths.into_iter().filter(|path| fits("/*|../*", path)).for_each(|path| self.change(path, Change::Edit));
    }

    /// A command for which a catalogued program has no rule.
    pub(super) fn unlisted(&mut self, name: &str, args: &Args<'_>, is_cloud: bool) -> String {
        let (verbs, words) = (catalog::list("verbs"), args.sure_operands(0));
        let is_asked_about = args.shows(verbs.setting("explains")) || args.has("-h");
        let starts_another = words.iter().take(2).any(|word| fits("run|exec", word))
            && args.after_dashes().first().is_some_and(|inner| catalogued(inner).is_some());
        match words.first() {
            Some(verb) if verb.starts_with(is_hole) => self.found.opaque("a subcommand that the text does not name"),
            Some(_) if is_cloud && !is_asked_about && !is_cloud_read(&args.operands(0)) => {
                let verb = words[..words.len().min(MAX_SUBCOMMANDS)].join(" ").replace(is_hole, "…");
                self.found.opaque(&format!("{} {verb}", last_part(name)));
            }
            Some(_) if starts_another => return self.unknown_program(name, args.raw, None),
            Some(verb) if fits(verbs.setting("anywhere"), verb) => return self.guess(name, args.raw),
            _ => {}
        }
        self.outputs(args);
        unknown()
    }
}

/// Whether a cloud tool's words have a verb that reads. In `queues pause dev`, the last is only a name.
fn is_cloud_read(words: &[&str]) -> bool {
    let verbs = catalog::list("verbs");
    let is_among = |key, word: &str| word.split(':').any(|part| fits(verbs.setting(key), part));
    let may_be_verb = |at: usize| at < 2 && !words[..at].iter().any(|word| is_among("changes", word));
    let reads = |(at, word): (usize, &&str)| {
        is_among("cloud-reads", word) || may_be_verb(at) && is_among("shallow-cloud-reads", word)
    };
    words.iter().take(MAX_GROUPS).enumerate().any(reads)
}

/// A known command that an unknown program is given as one word, after a flag such as `-c`.
fn quoted_command<'a>(name: &str, arguments: &'a [String]) -> Option<&'a str> {
    let verbs = catalog::list("verbs");
    let [_, text] = arguments.windows(2).find(|pair| fits(verbs.setting("command-flags"), &pair[0]))? else {
        return None;
    };
    let is_talk = |word: &str| fits(verbs.setting("talk"), last_part(word));
    let is_known = fits(verbs.setting("unmistakable"), text.split_once(' ')?.0);
    (is_known && !is_talk(name) && !is_talk(&arguments[0])).then_some(text)
}

/// The known command among an unknown program's arguments: after `--`, or under a name that means nothing else.
fn wrapped_command<'a>(name: &str, arguments: &'a [String]) -> Option<&'a [String]> {
    let verbs = catalog::list("verbs");
    let is_talk = |word: &str| fits(verbs.setting("talk"), word);
    let starts_command = |at: &usize| {
        let (word, follows_dashes) = (&arguments[*at], *at > 0 && arguments[at - 1] == "--");
        let is_a_value = *at > 0 && fits(verbs.setting("naming-flags"), &arguments[at - 1]);
        catalogued(word).is_some()
            && at + 1 < arguments.len()
            && (follows_dashes || !is_a_value && fits(verbs.setting("unmistakable"), word))
    };
    let at = (0..arguments.len().min(16)).find(starts_command)?;
    let before = Args::new(&arguments[..at], Some(verbs));
    let says_so = before.sure_operands(0).first().is_some_and(|verb| fits("run|exec", verb));
    let is_near = before.sure_operands(0).len() < MAX_SUBCOMMANDS + usize::from(says_so);
    (is_near && !is_talk(last_part(name)) && !before.sure_operands(0).into_iter().any(is_talk))
        .then(|| &arguments[at..])
}

/// Whether a word is a one-way verb, or a task named after one, such as `deploy:prod` or `DeleteInstance`.
pub(super) fn is_one_way(word: &str) -> bool {
    let verbs = catalog::list("verbs");
    let mut parts = word.split([':', '-', '_']);
    let hump = word.char_indices().skip(1).find(|(_, letter)| letter.is_uppercase()).map(|(at, _)| &word[..at]);
    let ends = [parts.clone().next(), word.rsplit(':').next(), hump];
    (ends.into_iter().flatten().any(|part| fits(verbs.setting("one-way"), part))
        || fits(verbs.setting("endings"), word))
        && !parts.any(|part| fits(verbs.setting("harmless"), part))
}
