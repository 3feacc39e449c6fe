//! What programs do. The catalog's rules say it for most, and the modules here for those with a grammar.

mod actions;
mod args;
mod copy;
mod databases;
mod fetch;
mod filters;
mod find;
mod gh;
mod git;
mod interpreters;
mod makefile;
mod pins;
mod push;
mod sources;
mod tasks;

use args::Args;
use catalog::{Rule, Section, Verb};
use consent::Capability;

use crate::findings::named;
use crate::paths::Change;
use crate::shell::{Input, Walk};
use crate::text::{fits, has_hole, is_hole, last_part, unknown};

/// How many words may name a subcommand, as in `acmectl queue topic delete`.
const MAX_SUBCOMMANDS: usize = 3;

/// A command that a rule matched.
struct Call<'a> {
    name: &'a str,
    program: &'static Section,
    args: Args<'a>,
    /// How many operands the rule's pattern took.
    taken: usize,
    input: Input<'a>,
}

impl<'a> Call<'a> {
    fn operands(&self) -> Vec<&'a str> {
        self.args.operands(self.taken)
    }
}

/// The catalog's entry for `/usr/bin/python3.12`, `wrangler@latest` or `mkfs.ext4`.
fn catalogued(name: &str) -> Option<&'static Section> {
    let package = name.rsplit_once('@').filter(|(name, _)| !name.is_empty()).map_or(name, |(name, _)| name);
    let file = last_part(package).split("==").next().unwrap_or_default().trim_end_matches(".exe");
    let unversioned = file.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let family = if file.starts_with("mkfs.") { "mkfs" } else { unversioned };
    [package, file].into_iter().chain((family.len() > 2).then_some(family)).find_map(catalog::program)
}

/// The first rule that matches, and how many operands it takes.
fn rule_for(program: &Section, args: &Args<'_>) -> Option<(Rule, usize)> {
    let is_free = |rule: Rule| rule.actions.iter().all(|action| action.verb == Verb::Free);
    let mut matched = program.rules().filter_map(|rule| Some((rule, args.matches(rule.pattern, is_free(rule))?)));
    let (first, taken) = matched.next()?;
    if !is_free(first) || !first.pattern.starts_with("**") {
        return Some((first, taken));
    }
    // In `functions deploy get-user`, the word that looks like a read is a name. In `deploy list`, it is a read.
    let is_read =
        args.operands(taken - 1).first().is_some_and(|word| fits(catalog::list("verbs").setting("reads"), word));
    let destroys = |rule: Rule| rule.capabilities().any(|capability| capability == Capability::InfraDestroy);
    let earlier =
        matched.find(|(rule, at)| rule.pattern.starts_with("**") && *at < taken && (!is_read || destroys(*rule)));
    earlier.or(Some((first, taken)))
}

impl Walk<'_> {
    pub(crate) fn program(&mut self, name: &str, arguments: &[String], input: Input<'_>) -> String {
        if has_hole(last_part(name)) {
            self.found.opaque("a command that the text does not name");
            return unknown();
        }
        if !self.spend(Args::cost(arguments)) {
            return unknown();
        }
        self.note_temporary_files(arguments);
        let labelled = self.apply_labels(name, arguments);
        if name.contains('/')
            && let Some(output) = self.script(name, arguments, input)
        {
            return output;
        }
        match catalogued(name) {
            Some(program) => self.follow_rules(name, program, arguments, input, labelled),
            None if labelled => unknown(),
            None => self.guess(name, arguments),
        }
    }

    fn follow_rules(
        &mut self,
        name: &str,
        program: &'static Section,
        raw: &[String],
        input: Input<'_>,
        labelled: bool,
    ) -> String {
        let args = Args::new(raw, Some(program));
        if !program.setting("dry").is_empty() && args.shows(program.setting("dry")) {
            return unknown();
        }
        let Some((rule, taken)) = rule_for(program, &args) else {
            let has_verbs = program.rules().any(|rule| rule.pattern.starts_with(char::is_alphabetic));
            match args.sure_operands(0).first().filter(|_| has_verbs && !labelled) {
                Some(verb) if verb.starts_with(is_hole) => {
                    self.found.opaque("a subcommand that the text does not name")
                }
                Some(verb) if fits(catalog::list("verbs").setting("anywhere"), verb) => return self.guess(name, raw),
                _ => {}
            }
            self.outputs(&args);
            return unknown();
        };
        // Flags such as `--help` may be meant for the command that this one starts.
        let delegates = rule
            .actions
            .iter()
            .any(|action| matches!(action.verb, Verb::Run | Verb::RunElsewhere | Verb::As | Verb::Task));
        let call = Call { name, program, args, taken, input };
        if !delegates && only_explains(&call)
            || labelled && rule.actions.iter().any(|action| action.verb == Verb::Guess)
        {
            return unknown();
        }
        let folders = call.args.values(program.setting("folder"));
        let perform = |walk: &mut Self| {
            folders.iter().for_each(|folder| walk.enter(folder));
            let outputs: Vec<String> = rule.actions.iter().filter_map(|action| walk.act(action, &call)).collect();
            if outputs.is_empty() { unknown() } else { outputs.concat() }
        };
        let was_remote = self.found.remote;
        self.found.remote |= rule.actions.iter().any(|action| action.verb == Verb::Effect(Capability::RemoteExec));
        let output = if folders.is_empty() { perform(self) } else { self.apart(perform) };
        self.found.remote = was_remote;
        output
    }

    /// An unknown program is free, unless its subcommand is a one-way verb.
    fn guess(&mut self, name: &str, arguments: &[String]) -> String {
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
    fn outputs(&mut self, args: &Args<'_>) {
        let paths = args.values(catalog::list("verbs").setting("outputs"));
        paths.into_iter().filter(|path| fits("/*|../*", path)).for_each(|path| self.change(path, Change::Edit));
    }

    fn apply_labels(&mut self, name: &str, arguments: &[String]) -> bool {
        let mut any = false;
        for label in self.found.labels {
            let mut wanted = label.command.as_deref().unwrap_or_default().split_whitespace();
            let mut given = arguments.iter();
            let is_program = |program: &str| fits(last_part(program), last_part(name));
            if wanted.next().is_some_and(is_program)
                && wanted
                    .all(|word| word == "*" || given.any(|argument| fits(word, argument) || *argument == unknown()))
            {
                let mut target = named(label.name.clone());
                self.fill_repo(label.effect, &mut target);
                self.found.add(label.effect, target);
                any = true;
            }
        }
        any
    }

    fn fill_repo(&mut self, capability: Capability, target: &mut consent::Target) {
        if crate::findings::scope(capability) == crate::findings::Scope::Repo {
            target.repo = self.repository().and_then(|repository| repository.repo());
        }
    }

    pub(crate) fn note_temporary_files(&mut self, arguments: &[String]) {
        for argument in arguments {
            let path = argument.rsplit(['=', '@']).next().unwrap_or(argument);
            if path.starts_with('/')
                && self.found.is_temporary(path)
                && self.found.entry(path) == Some(crate::Entry::File)
            {
                self.found.report.temp_files.push(path.into());
            }
        }
    }
}

/// Whether a word is a one-way verb, or a task named after one, such as `deploy:prod` or `DeleteInstance`.
fn is_one_way(word: &str) -> bool {
    let verbs = catalog::list("verbs");
    let mut parts = word.split([':', '-', '_']);
    let hump = word.char_indices().skip(1).find(|(_, letter)| letter.is_uppercase()).map(|(at, _)| &word[..at]);
    let ends = [parts.clone().next(), word.rsplit(':').next(), hump];
    (ends.into_iter().flatten().any(|part| fits(verbs.setting("one-way"), part))
        || fits(verbs.setting("endings"), word))
        && !parts.any(|part| fits(verbs.setting("harmless"), part))
}

fn only_explains(call: &Call<'_>) -> bool {
    let (args, style) = (&call.args, call.program.setting("style"));
    let last = args.raw.last().map(String::as_str);
    !style.contains("no-help")
        && (args.shows(catalog::list("verbs").setting("explains"))
            || args.has("-h") && last == Some("-h")
            || args.raw.len() == 1 && matches!(last, Some("--version" | "-V"))
            || call.taken > 0 && args.sure_operands(0).first() == Some(&"help"))
}
