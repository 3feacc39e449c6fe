//! What programs do. The catalog's rules say it for most, and the modules here for those with a grammar.

mod actions;
mod args;
mod code;
mod connection;
mod copy;
mod databases;
mod deploys;
mod discard;
mod fetch;
mod filters;
mod find;
mod find_expression;
mod gh;
mod git;
mod guess;
mod hosts;
mod interpreters;
mod kill;
mod makefile;
mod mise;
mod pins;
mod push;
mod remote;
mod search;
mod sources;
mod tasks;

use args::Args;
use catalog::{Rule, Section, Verb};
use consent::Capability;

use crate::findings::named;
use crate::shell::{Input, Walk};
use crate::text::{fits, has_hole, last_part, unknown};

/// A command that a rule matched.
struct Command<'a> {
    name: &'a str,
    program: &'static Section,
    args: Args<'a>,
    /// How many operands the rule's pattern took.
    taken: usize,
    input: Input<'a>,
}

impl<'a> Command<'a> {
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
        self.note_generator(name, arguments);
        self.note_commit(name, arguments);
        let labelled = self.apply_labels(name, arguments);
        let program = catalogued(name);
        if self.found.remote {
            self.note_remote_program(name, &Args::new(arguments, program));
        }
        if let Some(output) = self.script(name, arguments, input) {
            return output;
        }
        self.note_hookless(name, arguments);
        match program {
            Some(program) if let Some(output) = self.on_remote_engine(name, program, arguments, input) => output,
            Some(program) => self.follow_rules(name, program, arguments, input, labelled),
            None if labelled => unknown(),
            None => self.unknown_program(name, arguments, input),
        }
    }

    /// A program has further rules for when its engine is on another machine.
    fn on_remote_engine(&mut self, name: &str, program: &Section, raw: &[String], input: Input<'_>) -> Option<String> {
        let rules = catalog::program(program.setting("remote-rules"))?;
        let engine = self.remote_engine(program, raw)?;
        rule_for(rules, &Args::new(raw, Some(rules)))?;
        Some(self.in_subshell(|walk| {
            walk.state.set("DOCKER_HOST", engine);
            walk.follow_rules(name, rules, raw, input, false)
        }))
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
            if has_verbs && !labelled {
                return self.unlisted(name, &args, program.setting("style").contains("cloud"));
            }
            self.outputs(&args);
            return unknown();
        };
        // Flags such as `--help` may be meant for the command that this one starts.
        let delegates = rule
            .actions
            .iter()
            .any(|action| matches!(action.verb, Verb::Run | Verb::RunElsewhere | Verb::As | Verb::Task));
        let call = Command { name, program, args, taken, input };
        if !delegates && only_explains(&call)
            || labelled && rule.actions.iter().any(|action| action.verb == Verb::Guess)
        {
            return unknown();
        }
        let folders = call.args.values(program.setting("folder"));
        let sets_variables = program.setting("style").contains("sets-variables");
        let perform = |walk: &mut Self| {
            walk.state.unread |= sets_variables;
            folders.iter().for_each(|folder| walk.enter(folder));
            let outputs: Vec<String> = rule.actions.iter().filter_map(|action| walk.act(action, &call)).collect();
            if outputs.is_empty() { unknown() } else { outputs.concat() }
        };
        let was_remote = self.found.remote;
        self.found.remote |= rule.actions.iter().any(|action| action.verb == Verb::Effect(Capability::RemoteExec));
        let output = if folders.is_empty() && !sets_variables { perform(self) } else { self.in_subshell(perform) };
        self.found.remote = was_remote;
        output
    }

    fn is_labelled(&self, name: &str, arguments: &[String]) -> bool {
        self.found.labels.iter().any(|label| names_command(label, name, arguments))
    }

    fn apply_labels(&mut self, name: &str, arguments: &[String]) -> bool {
        for label in self.found.labels.iter().filter(|label| names_command(label, name, arguments)) {
            let mut target = named(label.name.clone());
            self.fill_repo(label.effect, &mut target);
            self.found.add(label.effect, target);
        }
        self.is_labelled(name, arguments)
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
            } else if !path.starts_with('-') && !self.found.elsewhere {
                self.found.words.extend(crate::paths::absolute(&self.state.cwd, path));
            }
        }
    }
}

fn names_command(label: &crate::Label, name: &str, arguments: &[String]) -> bool {
    let (mut wanted, mut given) = (label.command.as_deref().unwrap_or_default().split_whitespace(), arguments.iter());
    wanted.next().is_some_and(|program| fits(last_part(program), last_part(name)))
        && wanted.all(|word| word == "*" || given.any(|argument| fits(word, argument) || *argument == unknown()))
}

fn only_explains(call: &Command<'_>) -> bool {
    let (args, style) = (&call.args, call.program.setting("style"));
    let last = args.raw.last().map(String::as_str);
    !style.contains("no-help")
        && (args.shows(catalog::list("verbs").setting("explains"))
            || args.has("-h") && last == Some("-h")
            || args.raw.len() == 1 && matches!(last, Some("--version" | "-V"))
            || call.taken > 0 && args.sure_operands(0).first() == Some(&"help"))
}
