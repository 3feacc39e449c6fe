//! Carries out a rule's actions on a command that matched it.

use catalog::{Action, Verb};
use consent::{Capability, Quantity, Target};

use super::Call;
use crate::findings::{ONCE, Scope, named, on_host, scope};
use crate::http::{host_of, is_local};
use crate::languages::{code, sql};
use crate::paths::{Change, is_credential};
use crate::shell::{Secret, Walk};
use crate::text::{PLAIN, UNKNOWN, fits, known, unknown};
use crate::{Entry, repo_of_url};

impl Walk<'_> {
    /// What the action prints, if the verb says.
    pub(super) fn act(&mut self, action: &Action, call: &Call<'_>) -> Option<String> {
        let sources = action.sources();
        match action.verb {
            Verb::Effect(Capability::SecretRead) => {
                let name = self.targets(sources, call).into_iter().next().flatten();
                return Some(self.secret(named(name.or_else(|| Some(call.program.name().into()))), Secret::Whole));
            }
            Verb::Effect(Capability::GitDiscard) => self.discard(&self.values(sources, call), Target::default()),
            Verb::Effect(capability) => self.effect(capability, sources, call),
            Verb::Write => self.change_all(sources, call, Change::Overwrite),
            Verb::Edit => self.change_all(sources, call, Change::Edit),
            Verb::Create => self.change_all(sources, call, Change::Create),
            Verb::Delete => self.change_all(sources, call, Change::Delete),
            Verb::Send => self.values(sources, call).iter().for_each(|path| self.send(path)),
            Verb::Show => return Some(self.shown(&self.values(sources, call), call)),
            Verb::Select | Verb::Filter => {
                let output = self.shown(&self.values(sources, call), call);
                return Some(if action.verb == Verb::Select {
                    self.selected(&output, |_| true)
                } else {
                    self.derived(&output, |_| true)
                });
            }
            Verb::Search => return Some(self.search(call)),
            Verb::Paths => return Some(self.paths_beneath(&self.values(sources, call))),
            Verb::Word => return Some(format!("{PLAIN}\n")),
            Verb::Processes => return Some(self.processes()),
            Verb::Setup => return Some(String::new()),
            Verb::Run => return Some(self.wrapped(inner_command(sources, call), call.input)),
            Verb::RunElsewhere => {
                return Some(self.elsewhere(|walk| walk.wrapped(inner_command(sources, call), call.input)));
            }
            Verb::Shell | Verb::ShellElsewhere => {
                let text = self.values(sources, call).join("\n");
                let run = |walk: &mut Self| walk.new_shell(&text, &[], call.input);
                return Some(if action.verb == Verb::Shell { run(self) } else { self.elsewhere(run) });
            }
            Verb::Task => return Some(self.task(sources, call)),
            Verb::As => {
                return Some(self.deeper(|walk| walk.program(sources, call.args.after(call.taken), call.input)));
            }
            Verb::Guess => return Some(self.guess(call.name, call.args.after(call.taken))),
            Verb::Grammar => return Some(self.grammar(sources, call)),
            Verb::Sql | Verb::SqlFile | Verb::Redis | Verb::Console => self.database(action, call),
            Verb::Free | Verb::Model | Verb::Telemetry | Verb::Login | Verb::GitPush | Verb::Graphql => {}
        }
        None
    }

    fn grammar(&mut self, name: &str, call: &Call<'_>) -> String {
        match name {
            "curl" => return self.curl(call),
            "wget" => return self.wget(call),
            "httpie" => return self.httpie(call),
            "api" => return self.api(call),
            "find" => return self.find(call),
            "fd" => return self.fd(call),
            "xargs" => return self.xargs(call),
            "watch" => return self.repeatedly(|walk| walk.new_shell(&call.args.from(0).join(" "), &[], None)),
            "sayso-run" => return self.sayso_run(call),
            "tee" => return self.tee(call),
            "git" => return self.git(call),
            "git-value" => return self.git_value(call),
            "shell" => return self.shell_program(call),
            "interpreter" => return self.interpreter(call),
            "copy" | "move" | "link" | "sync" => self.copy(name, call),
            "gh" => self.gh(call),
            "git-push" => self.git_push(call),
            "jj-push" => self.jj_push(call),
            "git-switch" => self.git_switch(call),
            "git-forget" => self.git_forget(call),
            "git-remote" => self.git_remote(call),
            _ => self.found.opaque("a grammar that is missing"),
        }
        unknown()
    }

    /// What a list of sources gives. Flags add up, and any other source counts only while nothing has been found.
    pub(super) fn values(&self, sources: &str, call: &Call<'_>) -> Vec<String> {
        let (mut found, mut operands) = (Vec::<String>::new(), call.operands());
        // Such as the suffix in `sed -i ''`.
        operands.retain(|operand| !operand.is_empty());
        for source in sources.split_whitespace().filter(|source| *source != "stdin") {
            let position = |digits: &str| digits.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
            let given = match source {
                _ if source.starts_with('-') && source != "--" => call.args.values(source),
                _ if !found.is_empty() => continue,
                "*" => operands.clone(),
                "last" => operands.last().copied().into_iter().collect(),
                "--" => call.args.after_dashes().iter().map(String::as_str).collect(),
                "url" => call.args.raw.iter().map(String::as_str).filter(|word| is_address(word)).take(1).collect(),
                "url-last" => call.args.operands(0).into_iter().rfind(|word| is_address(word)).into_iter().collect(),
                "unknown" => call
                    .args
                    .raw
                    .iter()
                    .map(String::as_str)
                    .find(|word| word.starts_with(UNKNOWN))
                    .into_iter()
                    .collect(),
                _ if let Some(name) = source.strip_prefix('$') => {
                    found.extend(self.variable(name).filter(|value| !value.is_empty()));
                    continue;
                }
                _ if let Some(path) = source.strip_prefix("=~") => {
                    found.push(self.variable("HOME").unwrap_or_else(unknown) + path);
                    continue;
                }
                _ if let Some(literal) = source.strip_prefix('=') => vec![literal],
                _ if source.ends_with('=') => operands.iter().filter_map(|word| word.strip_prefix(source)).collect(),
                _ if let Some(from) = source.strip_suffix("+").and_then(position) => {
                    found.extend(Some(call.args.from(call.taken + from).join(" ")).filter(|text| !text.is_empty()));
                    continue;
                }
                _ if let Some(from) = source.strip_suffix("..").and_then(position) => {
                    operands.iter().skip(from).copied().collect()
                }
                _ => position(source).and_then(|at| operands.get(at)).copied().into_iter().collect(),
            };
            found.extend(given.into_iter().map(str::to_owned));
        }
        if found.is_empty() && sources.ends_with("stdin") {
            found.extend(call.input.map(str::to_owned));
        }
        found
    }

    /// The targets that an action's sources give, else the program's. A doubtful one is unknown.
    fn targets(&self, sources: &str, call: &Call<'_>) -> Vec<Option<String>> {
        let values = self.values(if sources.is_empty() { call.program.setting("target") } else { sources }, call);
        let (all, sure) = (call.operands(), call.args.sure_operands(call.taken));
        let is_clear = all.len() == sure.len();
        let is_doubtful = |value: &str| {
            !is_clear
                && all.len() > 1
                && all.contains(&value)
                && !sure.contains(&value)
                && !sources.starts_with('-')
                && !sources.is_empty()
        };
        let mut targets: Vec<_> =
            values.into_iter().map(|value| Some(value).filter(|value| !is_doubtful(value))).collect();
        if targets.is_empty() {
            targets.push(None);
        }
        targets
    }

    fn effect(&mut self, capability: Capability, sources: &str, call: &Call<'_>) {
        let quantity = if call.args.has("--all --all-namespaces --recursive") { Quantity::Unbounded } else { ONCE };
        for value in self.targets(sources, call) {
            let mut target = Target::default();
            match (scope(capability), value) {
                (Scope::Repo, None) => self.fill_repo(capability, &mut target),
                (Scope::Repo, Some(repo)) => {
                    target.repo = known(&repo).and_then(|repo| self.repo_on(call.program.setting("host"), &repo))
                }
                (Scope::Host, value) => target.host = value.and_then(|value| known(&host_of(&value))),
                (Scope::Name, value) => target.name = value.and_then(|value| known(&value)),
            }
            if !(matches!(capability, Capability::NetWrite | Capability::RemoteExec)
                && target.host.as_deref().is_some_and(is_local))
            {
                self.found.add_many(capability, target, quantity);
            }
        }
    }

    /// A repository given as an address, as `host/owner/name`, or as `owner/name` on a usual host.
    pub(super) fn repo_on(&self, host: &str, repo: &str) -> Option<String> {
        let has_host = repo.split('/').next().is_some_and(|first| first.contains('.')) && repo.matches('/').count() > 1;
        match repo {
            _ if repo.contains(':') => repo_of_url(repo),
            _ if has_host => repo_of_url(&format!("https://{repo}")),
            _ if repo.contains('/') && !host.is_empty() => repo_of_url(&format!("https://{host}/{repo}")),
            _ => None,
        }
    }

    fn change_all(&mut self, sources: &str, call: &Call<'_>, change: Change) {
        self.values(sources, call).iter().filter(|path| *path != "-").for_each(|path| self.change(path, change));
    }

    /// A file's contents leave it for somewhere that can be read.
    pub(super) fn send(&mut self, path: &str) {
        let contents = self.contents(path);
        self.reveal(&contents, |kind| kind == Secret::Whole);
    }

    fn shown(&mut self, files: &[String], call: &Call<'_>) -> String {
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
    fn search(&mut self, call: &Call<'_>) -> String {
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
        let finds_secret = |pattern: &&str| {
            let words =
                pattern.split(|next: char| !next.is_alphanumeric() && next != '_').filter(|word| word.len() > 1);
            words.clone().next().is_none() || words.clone().any(|word| fits(sought, word) || is_credential(word, None))
        };
        let shows_among = call.args.has("-v --invert-match") || patterns.iter().any(finds_secret);
        self.selected(&output, |kind| kind != Secret::Among || shows_among)
    }

    pub(super) fn paths_beneath(&self, roots: &[String]) -> String {
        let line = |root: &String| match self.entry(root) {
            Some(Entry::File) => format!("{root}\n"),
            _ => format!("{}/{PLAIN}\n", root.trim_end_matches('/')),
        };
        if roots.is_empty() { format!("{PLAIN}\n") } else { roots.iter().map(line).collect() }
    }

    /// A run that names a job would borrow that job's grant.
    fn sayso_run(&mut self, call: &Call<'_>) -> String {
        let command = call.args.after_dashes();
        if call.operands().len() > command.len() {
            self.found.add(Capability::ConsentChange, named(call.operands().first().and_then(|job| known(job))));
        }
        self.wrapped(command, call.input)
    }

    fn tee(&mut self, call: &Call<'_>) -> String {
        let (input, append) = (call.input.map_or_else(unknown, str::to_owned), call.args.has("-a --append"));
        for path in call.operands() {
            self.change(path, if append { Change::Edit } else { Change::Overwrite });
            self.store(self.resolve(path), &input, append);
        }
        input
    }

    fn database(&mut self, action: &Action, call: &Call<'_>) {
        for value in self.values(action.sources(), call) {
            let text = match action.verb {
                Verb::SqlFile if value == "-" => call.input.map(str::to_owned).unwrap_or_default(),
                Verb::SqlFile => self.file_text(&value).unwrap_or_else(unknown),
                _ => value,
            };
            let (text, style) = (self.read_out(&text), call.program.setting("style"));
            if !self.spend(16 * text.len()) {
                return;
            }
            let capabilities = match action.verb {
                Verb::Redis => text.lines().filter_map(redis).collect(),
                Verb::Console => code::on_database(&text),
                _ => sql::effects(
                    &text,
                    if style.contains("mysql") { sql::Dialect::MySql } else { sql::Dialect::Standard },
                ),
            };
            let file = call.operands().first().copied().filter(|_| style.contains("file-database"));
            for capability in capabilities {
                match file {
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

/// The words of the command that a wrapper starts: those after `--`, or those from an operand on.
fn inner_command<'a>(sources: &str, call: &Call<'a>) -> &'a [String] {
    if let Some(flag) = call
        .args
        .raw
        .iter()
        .position(|word| word != "--" && word.starts_with('-') && sources.split(' ').any(|flag| flag == word))
    {
        return &call.args.raw[flag + 1..];
    }
    let skip = sources.split(' ').find_map(|source| source.parse::<usize>().ok()).unwrap_or(1).saturating_sub(1);
    match call.args.after_dashes() {
        dashed if sources.starts_with("--") && (!dashed.is_empty() || sources == "--") => dashed,
        _ => call.args.from(call.taken + skip),
    }
}

fn is_address(word: &str) -> bool {
    word.contains("://") || word.split([' ', ';']).any(|pair| fits("host=*|server=*", pair))
}

fn redis(line: &str) -> Option<Capability> {
    let words: Vec<String> = line.split_whitespace().take(64).map(str::to_owned).collect();
    if words.first()?.starts_with(UNKNOWN) {
        return Some(Capability::Opaque);
    }
    let args = super::Args::new(&words, None);
    match catalog::list("redis").rules().find(|rule| args.matches(rule.pattern, false).is_some())?.actions.first()?.verb
    {
        Verb::Effect(capability) => Some(capability),
        _ => None,
    }
}
