//! Deploys whose target or stakes the command's words alone do not show.

use consent::Capability;
use serde_json::Value;

use super::Command;
use crate::findings::named;
use crate::paths::Change;
use crate::shell::Walk;
use crate::text::{fits, known, last_part};

/// Stands for the contents of a saved plan that destroys.
const PLAN_TO_DESTROY: &str = "terraform plan -destroy";

impl Walk<'_> {
    /// `terraform plan -destroy -out FILE`.
    pub(super) fn plan_to_destroy(&mut self, call: &Command<'_>) {
        for file in call.args.values("-out --out") {
            self.change(file, Change::Edit);
            self.store(self.resolve(file), PLAN_TO_DESTROY, false);
        }
    }

    pub(super) fn apply_plan(&mut self, call: &Command<'_>) {
        let mut plans = call.operands().into_iter();
        let mut added = ["TF_CLI_ARGS", "TF_CLI_ARGS_apply"].into_iter().filter_map(|name| self.variable(name));
        let destroys = added.any(|flags| flags.contains("-destroy"))
            || plans.any(|plan| self.was_written(plan) && self.file_text(plan).as_deref() == Some(PLAN_TO_DESTROY));
        self.effect(if destroys { Capability::InfraDestroy } else { Capability::Deploy }, "", call);
    }

    /// The first of the program's `link` files that is here, and the key in it that names the project.
    fn linked_settings(&mut self, call: &Command<'_>) -> Option<(Value, &'static str)> {
        let (files, key) = call.program.setting("link").split_once('#')?;
        let read = |file: &str| {
            let text = self.file_text(file)?;
            match file.ends_with(".toml") {
                true => toml::from_str(&text).ok(),
                false => jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok(),
            }
        };
        Some((call.args.value("-c --config").unwrap_or(files).split('|').find_map(read)?, key))
    }

    fn named_project(&self, call: &Command<'_>) -> Option<String> {
        self.targets(call.program.setting("project"), call).into_iter().flatten().next()
    }

    /// An app or a Worker has no previews. Each of a Worker's environments is a script of its own.
    pub(super) fn deploy_app(&mut self, call: &Command<'_>) {
        let linked = self.linked_settings(call).and_then(|(settings, key)| {
            let name = settings[key].as_str()?;
            Some(match call.args.value(call.program.setting("environment")) {
                Some(environment) => settings["env"][environment][key]
                    .as_str()
                    .map_or_else(|| format!("{name}-{environment}"), String::from),
                None => name.into(),
            })
        });
        let app = self.named_project(call).or(linked);
        self.found.add(Capability::Deploy, named(app.and_then(|app| known(&format!("{app}/production")))));
    }

    /// Cloudflare Pages makes a preview of any branch but the project's production branch, which only Cloudflare knows.
    /// It is taken to be the default branch or a usual release branch.
    pub(super) fn deploy_pages(&mut self, call: &Command<'_>) {
        let repository = self.repository().unwrap_or_default();
        let branch = call.args.value("--branch").map_or(repository.branch.clone(), known);
        let is_release = |branch: &String| {
            repository.default_branch.as_ref() == Some(branch)
                || fits("main|master", branch)
                || consent::RELEASE_BRANCHES.iter().any(|pattern| fits(pattern, branch))
        };
        let environment = if branch.as_ref().is_none_or(is_release) { "production" } else { "preview" };
        self.deploy_to(environment, call);
    }

    /// A deploy to a host of sites is named `PROJECT/ENVIRONMENT`, so that a grant can be for previews alone.
    pub(super) fn deploy_site(&mut self, call: &Command<'_>) {
        let (args, program) = (&call.args, call.program);
        let environment = match args.value(program.setting("environment")) {
            _ if args.shows(program.setting("production")) => "production",
            named => named.unwrap_or("preview"),
        };
        self.deploy_to(environment, call);
    }

    fn deploy_to(&mut self, environment: &str, call: &Command<'_>) {
        let linked = self.linked_settings(call).and_then(|(settings, key)| Some(settings[key].as_str()?.to_owned()));
        let project = self.named_project(call).or(linked).unwrap_or_else(|| last_part(&self.state.cwd).into());
        self.found.add(Capability::Deploy, named(known(&format!("{project}/{environment}"))));
    }
}
