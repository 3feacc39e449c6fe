//! Commands that run on another machine or in a container: what they can still do here, and whether they only read.

use std::path::Path;

use catalog::Section;
use consent::Capability;
use serde_json::Value;

use super::{Args, Command};
use crate::shell::Walk;
use crate::text::{fits, has_hole, last_part, unknown};
use crate::url::{host_of, is_local};

impl Walk<'_> {
    /// `remote.exec`, unless every command that it sends is a known read.
    pub(super) fn ssh(&mut self, call: &Command<'_>) -> String {
        let text = self.values("2+ stdin", call).join("\n");
        let (acts, before) = (self.found.acts, self.found.report.effects.len());
        let was_remote = std::mem::replace(&mut self.found.remote, true);
        let output = self.elsewhere(|walk| walk.new_shell(&text, &[], call.input));
        self.found.remote = was_remote;
        let is_plain = |option: &&str| fits(call.program.setting("plain-options"), option);
        let only_connects = call.args.values("-o").iter().all(is_plain) && !call.args.has("-L -R -D -W -w -s");
        let only_reads = self.found.acts == acts && !self.holds_secrets(&output) && !has_hole(&text);
        if !(only_connects && only_reads && !text.trim().is_empty()) {
            let later = self.found.report.effects.split_off(before);
            self.effect(Capability::RemoteExec, "", call);
            self.found.report.effects.extend(later);
        }
        output
    }

    /// Counts a program on another machine as acting there, unless it is a known read.
    pub(super) fn note_remote_program(&mut self, name: &str, args: &Args<'_>) {
        let is_installed = !name.contains('/') || fits("/bin/*|/sbin/*|/usr/*", name);
        let describes = |pattern: &str| {
            let (names, rest) = pattern.split_once(' ').unwrap_or((pattern, ""));
            fits(names, last_part(name)) && args.matches(rest, true).is_some()
        };
        let is_read = is_installed && catalog::list("reads").rules().any(|rule| describes(rule.pattern));
        self.found.acts += usize::from(!is_read);
    }

    /// Runs a container's command, with the folders that it is given of this machine's.
    pub(super) fn in_container(&mut self, call: &Command<'_>, walk: impl FnOnce(&mut Self) -> String) -> String {
        let volumes = call.args.values("-v --volume").into_iter().filter_map(|volume| {
            match volume.split(':').collect::<Vec<_>>()[..] {
                [_, _, options] if options.split(',').any(|option| option == "ro") => None,
                [from, to, ..] if from.starts_with(['/', '.']) => Some((from, to)),
                _ => None,
            }
        });
        let binds = call.args.values("--mount").into_iter().filter_map(|mount| {
            let field =
                |names| mount.split(',').filter_map(|field| field.split_once('=')).find(|(name, _)| fits(names, name));
            let is_writable = mount.contains("type=bind")
                && !mount.split(',').any(|field| fits("ro|readonly|ro=t*|readonly=t*", field));
            Some((field("src|source")?.1, field("dst|destination|target")?.1)).filter(|_| is_writable)
        });
        let is_here = call.program.name().starts_with("docker") && !self.found.elsewhere;
        let mounts = volumes
            .chain(binds)
            .filter(|_| is_here)
            .filter_map(|(from, to)| Some((to.to_owned(), self.resolve(from)?)))
            .collect();
        let outer = std::mem::replace(&mut self.mounts, mounts);
        let folder = call.args.value("-w --workdir").filter(|_| is_here).map_or_else(unknown, String::from);
        let variable = |given: &str| match given.split_once('=') {
            Some((name, value)) => Some((name.to_owned(), value.to_owned())),
            None => Some((given.to_owned(), self.variable(given)?)),
        };
        let variables: Vec<_> = call.args.values("-e --env").into_iter().filter_map(variable).collect();
        // Compose's flag of this name is for its own file, and not for the container.
        let has_more = call.program.name() == "docker" && call.args.has("--env-file");
        let output = self.elsewhere(|inner| {
            inner.state.cwd = folder;
            inner.state.unread |= has_more;
            variables.into_iter().for_each(|(name, value)| inner.state.export(&name, value));
            walk(inner)
        });
        self.mounts = outer;
        output
    }

    /// The address or name of the engine that a docker command goes to, unless that is on this machine.
    pub(super) fn remote_engine(&mut self, program: &Section, raw: &[String]) -> Option<String> {
        // docker's own flags come before its subcommand.
        let own = Args::new(&raw[..raw.len() - Args::new(raw, Some(program)).from(0).len()], Some(program));
        let variable = |name| self.variable(name).filter(|value| !value.is_empty());
        let context = own.value("--context -c --connection").map(String::from);
        let inherited = || variable("DOCKER_HOST").or_else(|| variable("CONTAINER_HOST")).filter(|_| context.is_none());
        let address = own.value("-H --host --url").map(String::from).or_else(inherited);
        let is_far = |address: &str| {
            !address.starts_with("unix:") && !address.starts_with("npipe:") && !is_local(&host_of(address))
        };
        if let Some(address) = address {
            return is_far(&address).then_some(address);
        }
        let (chosen, folder) = (context.or_else(|| variable("DOCKER_CONTEXT")), variable("HOME")? + "/.docker");
        let world = self.found.world;
        let json = |path: String| serde_json::from_str::<Value>(&world.text(Path::new(&path))?).ok();
        let name =
            chosen.or_else(|| Some(json(format!("{folder}/config.json"))?["currentContext"].as_str()?.into()))?;
        let contexts = world.names(format!("{folder}/contexts/meta").as_ref()).into_iter();
        let mut contexts = contexts.filter_map(|id| json(format!("{folder}/contexts/meta/{id}/meta.json")));
        let is_remote = match contexts.find(|context| context["Name"] == name) {
            Some(context) => context["Endpoints"]["docker"]["Host"].as_str().is_some_and(is_far),
            None => !fits(catalog::list("engines").setting("local"), &name),
        };
        is_remote.then_some(name)
    }
}
