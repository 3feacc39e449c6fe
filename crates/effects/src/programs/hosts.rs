//! Starting an agent host. One whose hooks are off is outside the gate.

use catalog::Agent;
use consent::Capability;

use super::{Args, catalogued};
use crate::findings::named;
use crate::shell::Walk;
use crate::text::{fits, last_part};

impl Walk<'_> {
    pub(super) fn note_hookless(&mut self, name: &str, arguments: &[String]) {
        let package = name.rsplit_once('@').filter(|(name, _)| !name.is_empty()).map_or(name, |(name, _)| name);
        let Some(agent) = Agent::of_program(package).or_else(|| Agent::of_program(last_part(package))) else { return };
        // A setting may be given as `key = value`.
        let arguments: Vec<String> = arguments.iter().map(|word| word.replace(" = ", "=")).collect();
        let args = Args::new(&arguments, catalogued(package));
        if args.has("--help -h --version") {
            return;
        }
        let is_given = |flag: &str| if flag.contains('=') { args.shows(flag) } else { args.has(flag) };
        let in_config =
            agent.folders().next().filter(|folder| folder.starts_with(".config/")).map(|_| "XDG_CONFIG_HOME");
        let in_home = agent.facts().settings("install").next().map(|_| "HOME");
        let mut variables = agent.hookless_variables().chain(in_config).chain(in_home);
        let by_launch = agent.hookless_flags().any(is_given) || variables.any(|name| self.has_changed(name));
        // The user's settings, which hold the hook, are then left out.
        let by_sources = args.value("--setting-sources").is_some_and(|sources| !sources.contains("user"));
        let given = args.values("--settings").into_iter().map(|given| self.file_text(given).unwrap_or(given.into()));
        let given = given.collect::<String>().replace(|next: char| next.is_whitespace() || next == '"', "");
        let by_settings = agent.switches().any(|(key, off)| fits(&format!("*{key}:{off}*"), &given));
        if by_launch || by_sources || by_settings {
            self.found.add(Capability::ConsentChange, named(Some(format!("{} without its hooks", agent.title()))));
        }
    }
}
