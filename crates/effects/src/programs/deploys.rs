//! Deploys whose target or stakes the command's words alone do not show.

use consent::Capability;
use serde_json::Value;

use super::Call;
use crate::findings::named;
use crate::paths::Change;
use crate::shell::Walk;
use crate::text::{known, last_part};

/// Stands for the contents of a saved plan that destroys.
const PLAN_TO_DESTROY: &str = "terraform plan -destroy";

impl Walk<'_> {
    /// `terraform plan -destroy -out FILE`.
    pub(super) fn plan_to_destroy(&mut self, call: &Call<'_>) {
        for file in call.args.values("-out --out") {
            self.change(file, Change::Edit);
            self.store(self.resolve(file), PLAN_TO_DESTROY, false);
        }
    }

    pub(super) fn apply_plan(&mut self, call: &Call<'_>) {
        let mut plans = call.operands().into_iter();
        let destroys =
            plans.any(|plan| self.was_written(plan) && self.file_text(plan).as_deref() == Some(PLAN_TO_DESTROY));
        self.effect(if destroys { Capability::InfraDestroy } else { Capability::Deploy }, "", call);
    }

    /// An app or a Worker has no previews. Each of a Worker's environments is a script of its own.
    pub(super) fn deploy_app(&mut self, call: &Call<'_>) {
        let program = call.program;
        let linked = program.setting("link").split_once('#').and_then(|(file, key)| {
            let text = self.file_text(call.args.value("-c --config").unwrap_or(file))?;
            let settings: Value = toml::from_str(&text).ok()?;
            let name = settings[key].as_str()?;
            Some(match call.args.value(program.setting("environment")) {
                Some(environment) => settings["env"][environment][key]
                    .as_str()
                    .map_or_else(|| format!("{name}-{environment}"), String::from),
                None => name.into(),
            })
        });
        let app = self.targets(program.setting("project"), call).into_iter().flatten().next().or(linked);
        self.found.add(Capability::Deploy, named(app.and_then(|app| known(&format!("{app}/production")))));
    }

    /// A deploy to a host of sites is named `PROJECT/ENVIRONMENT`, so that a grant can be for previews alone.
    pub(super) fn deploy_site(&mut self, call: &Call<'_>) {
        let (args, program) = (&call.args, call.program);
        let environment = match args.value(program.setting("environment")) {
            _ if args.shows(program.setting("production")) => "production",
            named => named.unwrap_or("preview"),
        };
        let linked = program.setting("link").split_once('#').and_then(|(file, key)| {
            Some(serde_json::from_str::<Value>(&self.file_text(file)?).ok()?[key].as_str()?.to_owned())
        });
        let project = self.targets(program.setting("project"), call).into_iter().flatten().next().or(linked);
        let project = project.unwrap_or_else(|| last_part(&self.state.cwd).into());
        self.found.add(Capability::Deploy, named(known(&format!("{project}/{environment}"))));
    }
}
