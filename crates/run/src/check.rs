//! `sayso run --check`: what a job will lack, found before anyone goes to bed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use consent::{Capability, Dimension, Effect, Standing, Target};
use gate::{Caller, Gate, Policy};
use hook::Host;
use proxy::Upstream;
use sandbox::Confinement;

use crate::config::Config;
use crate::secrets::{self, SecretFile, Secrets, read_settings};
use crate::site::Site;
use crate::{Options, hosts, layout, paths, start, workspace};

const TO_REACH_A_MODEL: Duration = Duration::from_secs(10);

pub enum Lack {
    /// With the remedy.
    Confinement(String),
    Program(String),
    /// A server of this machine, as `host:port`. A grant of `net.connect` gives it.
    LocalServer {
        variable: String,
        address: String,
        is_listening: bool,
    },
    RemoteServer {
        variable: String,
        address: String,
    },
    /// No grant or trust covers any of its tools.
    McpTools {
        server: String,
    },
    McpProgram {
        server: String,
        program: String,
    },
    ModelLogin {
        host: &'static str,
    },
    Model {
        address: String,
        cause: String,
    },
    /// A host's settings name a model's address, and the environment does not.
    ModelInSettings {
        file: PathBuf,
        variable: &'static str,
    },
    /// Files that will be read-only, with the remedy.
    Unsaved(String),
    Variables(Vec<String>),
}

struct Check<'a> {
    gate: &'a Gate,
    site: Site,
    caller: Caller,
    policy: Policy,
    grants: Vec<Standing>,
    secrets: Secrets,
}

pub fn lacks(gate: &Gate, options: &Options) -> Result<Vec<Lack>> {
    hosts::refuse_hookless(&options.command)?;
    let (site, config) = (Site::find(&options.folder, gate.home())?, Config::load(gate.home())?);
    let (caller, policy) = (start::caller(options, &site), Policy::load(gate.home(), Some(&site.workspace)));
    anyhow::ensure!(policy.fault.is_none(), policy.fault.unwrap_or_default());
    let grants = gate.checkpoint().standing(&caller)?;
    let exposed = grants.iter().flat_map(|standing| standing.grant.expose.clone()).collect();
    let host_folders = layout::host_folders(&site.home, &options.command);
    let secrets = Secrets::gather(&site.home, &host_folders, exposed, [&options.env[..], &config.run.env].concat());
    let mut check = Check { gate, site, caller, policy, grants, secrets };

    let refusal = (options.confinement == Confinement::Confined).then(start::can_confine).and_then(Result::err);
    let mut lacks: Vec<_> = refusal.map(|error| Lack::Confinement(format!("{error:#}"))).into_iter().collect();
    let program = options.command.first().map(|program| program.to_string_lossy());
    lacks.extend(program.filter(|program| !check.is_program(program)).map(|program| Lack::Program(program.into())));
    let files = SecretFile::all(&check.site);
    lacks.extend(check.servers(&files));
    check.secrets.cover(&check.site.workspace, files);
    // A script may start any of them.
    let started = hosts::of_command(&options.command);
    let hosts: Vec<_> = Host::all().filter(|&host| started.map_or(host.is_present(), |it| it == host)).collect();
    lacks.extend(check.mcp_servers(&hosts));
    lacks.extend(check.models(started, &hosts)?);
    if options.confinement == Confinement::Confined {
        let unsaved = workspace::foresee_unsaved(gate.home(), &check.site, &check.grants, &options.job)?;
        lacks.extend(unsaved.into_iter().map(Lack::Unsaved));
    }
    lacks.extend((!check.secrets.withheld.is_empty()).then_some(Lack::Variables(check.secrets.withheld)));
    Ok(lacks)
}

impl Check<'_> {
    fn is_program(&self, name: &str) -> bool {
        match name.contains('/') {
            true => self.site.cwd.join(name).is_file(),
            false => paths::find_program(Path::new(name), &paths::owners_search_path()).is_some(),
        }
    }

    fn servers(&self, files: &[SecretFile]) -> Vec<Lack> {
        let variables: Vec<_> = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let variables: Vec<_> = variables
            .iter()
            .map(|(name, value)| (&**name, &**value))
            .filter(|(name, _)| !name.starts_with("SAYSO_"))
            .collect();
        let (listening, mut named) = (sandbox::listening_ports(), BTreeSet::new());
        let lack = |server: secrets::Server| {
            let (variable, address) = (server.name, format!("{}:{}", server.host, server.port));
            let target = Target { host: Some(address.clone()), ..Target::default() };
            let connection = vec![Effect::once(Capability::NetConnect, target, &address)];
            let is_granted = gate::would_proceed(&self.caller, &self.policy, self.grants.clone(), connection);
            (!is_granted && named.insert(address.clone())).then(|| match server.host.as_str() {
                "localhost" => Lack::LocalServer { variable, address, is_listening: listening.contains(&server.port) },
                _ => Lack::RemoteServer { variable, address },
            })
        };
        secrets::servers(&variables)
            .into_iter()
            .chain(files.iter().flat_map(SecretFile::servers))
            .filter_map(lack)
            .collect()
    }

    fn mcp_servers(&self, hosts: &[Host]) -> Vec<Lack> {
        let rules = self.grants.iter().flat_map(|standing| &standing.grant.rules);
        let tools: Vec<_> = rules.flat_map(|rule| rule.scope.get(&Dimension::Tool)).flatten().collect();
        let (mut lacks, mut named) = (Vec::new(), BTreeSet::new());
        for (file, key) in hosts.iter().flat_map(|&host| hook::server_lists(host, Some(&self.site.workspace))) {
            let settings = read_settings(&file);
            let own = &settings["projects"][&*self.site.workspace.to_string_lossy()];
            let listed = [&settings, own].into_iter().flat_map(|one| hook::server_entries(one, key));
            let listed = listed.map(|entry| (entry.name.to_owned(), entry.value));
            for (server, about) in listed.filter(|(server, _)| named.insert(server.to_string())) {
                let prefix = format!("mcp__{server}__");
                let is_granted =
                    tools.iter().any(|tool| tool.starts_with(&prefix) || consent::glob::matches(tool, &prefix));
                let identity = hook::ListedServer::new(&server, about).identity();
                let program = about["command"].as_str().or(about["command"][0].as_str());
                if let Some(program) = program.filter(|program| !program.contains('$') && !self.is_program(program)) {
                    lacks.push(Lack::McpProgram { server: server.clone(), program: program.into() });
                } else if !is_granted && !self.gate.trusted_tools(&identity).is_ok_and(|tools| !tools.is_empty()) {
                    lacks.push(Lack::McpTools { server: server.clone() });
                }
            }
        }
        lacks
    }

    fn models(&self, started: Option<Host>, hosts: &[Host]) -> Result<Vec<Lack>> {
        let (providers, upstream) = (self.secrets.providers(), Upstream::from_environment()?);
        let mut lacks: Vec<_> = started
            .filter(|_| providers.is_empty())
            .map(|host| Lack::ModelLogin { host: host.title() })
            .into_iter()
            .collect();
        let in_settings = [
            ("claude", "settings.json", "/env/ANTHROPIC_BASE_URL", "ANTHROPIC_BASE_URL"),
            ("codex", "config.toml", "/openai_base_url", "OPENAI_BASE_URL"),
        ];
        for (name, file, place, variable) in
            in_settings.into_iter().filter(|(.., variable)| std::env::var_os(variable).is_none())
        {
            let file = hosts.iter().find(|host| host.name() == name).and_then(|host| Some(host.folder()?.join(file)));
            let file = file.filter(|file| read_settings(file).pointer(place).is_some());
            lacks.extend(file.map(|file| Lack::ModelInSettings { file, variable }));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for origin in providers {
            let reached =
                runtime.block_on(async { tokio::time::timeout(TO_REACH_A_MODEL, upstream.reach(&origin)).await? });
            lacks.extend(
                reached.err().map(|error| Lack::Model { address: origin.to_string(), cause: format!("{error:#}") }),
            );
        }
        runtime.shutdown_background();
        Ok(lacks)
    }
}
