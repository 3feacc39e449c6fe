//! Carries out a rule's actions on a command that matched it.

use catalog::{Action, Verb};
use consent::{Capability, Quantity, Target};

use super::connection::file_of;
use super::sources::inner_command;
use super::{Command, catalogued};
use crate::findings::{ONCE, Scope, named, scope};
use crate::languages::code::Language;
use crate::paths::Change;
use crate::repo_of_url;
use crate::shell::{Secret, Walk};
use crate::text::{PLAIN, known, starts_anywhere, unknown};
use crate::url::{database_host, host_of, is_local};

impl Walk<'_> {
    /// What the action prints, if the verb says.
    pub(super) fn act(&mut self, action: &Action, call: &Command<'_>) -> Option<String> {
        let sources = action.sources();
        match action.verb {
            Verb::Effect(Capability::SecretRead) => {
                let name = self.targets(sources, call).into_iter().next().flatten();
                return Some(self.secret(named(name.or_else(|| Some(call.program.name().into()))), Secret::Whole));
            }
            Verb::Effect(Capability::GitDiscard) => self.discard_by_rule(&self.values(sources, call), call),
            Verb::Effect(capability) => self.effect(capability, sources, call),
            Verb::Write => self.change_all(sources, call, Change::Overwrite),
            Verb::Edit => self.edit_by_rule(&self.values(sources, call), call),
            Verb::Create => self.change_all(sources, call, Change::Create),
            Verb::MakeFolder => self.values(sources, call).iter().for_each(|path| self.make_folder(path)),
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
            Verb::Processes if call.name != "ps" && self.finds_only_own(call) => return Some(format!("{PLAIN}\n")),
            Verb::Processes => return Some(self.processes()),
            Verb::Setup => return Some(String::new()),
            Verb::Run => return Some(self.run(inner_command(sources, call), call)),
            Verb::RunElsewhere => {
                let entry = call.args.value("--entrypoint").filter(|program| !program.is_empty()).map(String::from);
                let words: Vec<String> =
                    entry.into_iter().chain(inner_command(sources, call).iter().cloned()).collect();
                return Some(self.in_container(call, |walk| walk.wrapped(&words, call.input)));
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
            Verb::Sql | Verb::SqlFile | Verb::Redis | Verb::Console | Verb::ConsoleFile => self.database(action, call),
            Verb::Free | Verb::Patch | Verb::Fetch => {}
            Verb::Model | Verb::Telemetry | Verb::Login | Verb::GitPush | Verb::Graphql => {}
        }
        None
    }

    /// In `env $(cat .env) npm test`, what is not known is a list of variables, since a known program follows it.
    fn run(&mut self, words: &[String], call: &Command<'_>) -> String {
        let takes_settings = call.program.setting("style").contains("takes-settings");
        match words {
            [first, next, ..] if takes_settings && starts_anywhere(first) && catalogued(next).is_some() => self
                .in_subshell(|walk| {
                    walk.state.unread = true;
                    walk.wrapped(&words[1..], call.input)
                }),
            _ => self.wrapped(words, call.input),
        }
    }

    fn grammar(&mut self, name: &str, call: &Command<'_>) -> String {
        match name {
            "curl" => return self.curl(call),
            "wget" => return self.wget(call),
            "httpie" => return self.httpie(call),
            "api" => return self.api(call),
            "find" => return self.find(call),
            "list-all" => return self.list_all(call),
            "fd" => return self.fd(call),
            "xargs" => return self.xargs(call),
            "watch" => return self.repeatedly(|walk| walk.new_shell(&call.args.from(0).join(" "), &[], None)),
            "sayso-run" => return self.sayso_run(call),
            "sed" => return self.sed(call),
            "typed" => return self.typed(call),
            "tee" => return self.tee(call),
            "git" => return self.git(call),
            "git-value" => return self.git_value(call),
            "shell" => return self.shell_program(call),
            "interpreter" => return self.interpreter(call),
            "python-module" => return self.python_module(call),
            "awk" => return self.inline_code(call.operands().first().unwrap_or(&""), Language::Other, &[]),
            "cmd" => return self.windows_shell(call),
            "powershell" => return self.powershell(call),
            "environment" => return self.environment(),
            "dotenv" => return self.entry(".env").map_or_else(unknown, |_| self.contents(".env")),
            "settings" => return self.secret(named(Some(call.program.name().into())), Secret::Unconfirmed),
            "git-changes" => return self.git_changes(call),
            "ssh" => return self.ssh(call),
            "git-object" => return self.git_objects(call),
            _ if let Some(names) = name.strip_prefix("lifecycle ") => return self.lifecycle(names, call),
            "kill" if self.finds_only_own(call) => {}
            "kill" => self.effect(Capability::SystemChange, "=processes", call),
            "plan-to-destroy" => self.plan_to_destroy(call),
            "apply-plan" => self.apply_plan(call),
            "deploy-app" => self.deploy_app(call),
            "deploy-pages" => self.deploy_pages(call),
            "deploy-site" => self.deploy_site(call),
            "copy" | "move" | "link" | "sync" => self.copy(name, call),
            "transfer" => self.transfer(call),
            "gh" => self.gh(call),
            "git-push" => self.git_push(call),
            "jj-push" => self.jj_push(call),
            "add-worktree" => self.add_worktree(call.operands().first().unwrap_or(&"")),
            "docker-context" => self.state.export("DOCKER_CONTEXT", call.operands().concat()),
            "git-switch" => self.git_switch(call),
            "git-reset-branch" => {
                self.reset_branch(call.operands().first().unwrap_or(&"").trim_start_matches("refs/heads/"))
            }
            "git-remove" => self.git_remove(call),
            "git-checkout" => self.may_replace_ignored(),
            "git-unstage" => self.git_unstage(call),
            "git-replace-ref" => self.git_replace_ref(call),
            "remove-worktree" => self.risk_worktrees(&call.operands()),
            "git-patch" => self.git_patch(),
            "git-forget" => self.git_forget(call),
            "git-configure" => self.git_configure(call),
            _ => self.found.opaque("a grammar that is missing"),
        }
        unknown()
    }

    pub(super) fn effect(&mut self, capability: Capability, sources: &str, call: &Command<'_>) {
        let quantity = if call.args.has("--all --all-namespaces --recursive") { Quantity::Unbounded } else { ONCE };
        let mut values = self.targets(sources, call);
        if values == [None] && sources.is_empty() && capability.name().starts_with("db.") {
            values = vec![self.configured_database(call)];
        }
        for value in values {
            if !self.spend(2048) {
                return;
            }
            let mut target = Target::default();
            match (scope(capability), value) {
                (Scope::Repo, None) => self.fill_repo(capability, &mut target),
                (Scope::Repo, Some(repo)) => {
                    target.repo = known(&repo).and_then(|repo| self.repo_on(call.program.setting("host"), &repo))
                }
                (Scope::Host, Some(address)) if capability.name().starts_with("db.") => match file_of(&address) {
                    Some(file) => return self.database_file(file, capability),
                    None => target.host = known(&database_host(&address)),
                },
                (Scope::Host, value) => target.host = value.and_then(|value| known(&host_of(&value))),
                (Scope::Name, value) => target.name = value.and_then(|value| known(&value)),
            }
            if capability == Capability::ReleasePublish && target.name.is_none() {
                let mut names = self.pin_packages(call);
                target.name = names.pop();
                for name in names {
                    self.found.add_many(capability, Target { name: Some(name), ..target.clone() }, quantity);
                }
            }
            if capability.is_push() {
                self.note_other_push(&target);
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

    fn change_all(&mut self, sources: &str, call: &Command<'_>, change: Change) {
        self.values(sources, call).iter().filter(|path| *path != "-").for_each(|path| self.change(path, change));
    }

    /// A run that names a job would borrow that job's grant.
    fn sayso_run(&mut self, call: &Command<'_>) -> String {
        let command = call.args.after_dashes();
        if call.operands().len() > command.len() {
            self.found.add(Capability::ConsentChange, named(call.operands().first().and_then(|job| known(job))));
        }
        self.wrapped(command, call.input)
    }
}
