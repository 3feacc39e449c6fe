//! Gives the run's hook to every agent host that is started inside it, in place of any that the owner has installed.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use catalog::Agent;
use gate::Home;
use hook::{Host, Installation, hook_groups};
use serde_json::{Map, json};

use crate::environment::Own;
use crate::paths::resolve;
use crate::secrets::Secrets;

pub(crate) fn of_command(command: &[OsString]) -> Option<Host> {
    Host::from_name(Agent::of_program(Path::new(command.first()?).file_name()?.to_str()?)?.id())
}

pub(crate) fn of_user_agent(client: &str) -> Option<Host> {
    let starts = [("claude-cli/", Host::Claude), ("codex_", Host::Codex), ("GeminiCLI", Host::Gemini)];
    starts.into_iter().find(|(start, _)| client.starts_with(start)).map(|(_, host)| host)
}

/// Where each host keeps its sessions.
pub(crate) fn histories() -> impl Iterator<Item = (Host, PathBuf)> {
    let names = [(Host::Claude, "projects"), (Host::Codex, "sessions"), (Host::Gemini, "tmp")];
    names.into_iter().filter_map(|(host, name)| Some((host, resolve(&host.folder()?).join(name))))
}

pub(crate) fn refuse_hookless(command: &[OsString]) -> Result<()> {
    let Some(agent) = of_command(command).and_then(|host| Agent::of_program(host.name())) else { return Ok(()) };
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let is_given =
        |flag: &&str| words.iter().any(|word| word == flag) || words.windows(2).any(|pair| pair.join("=") == **flag);
    match agent.hookless_flags().find(is_given) {
        Some(flag) => bail!("{flag} turns {}'s hooks off, and a run needs them; leave it out", agent.title()),
        None => Ok(()),
    }
}

/// The hook's state is the supervisor's socket.
fn hook_home(own: &Own) -> Home {
    Home { state: own.socket.clone(), config: own.folder.clone() }
}

/// Inside confinement, Claude Code and Codex take the hook as the machine's policy, which no project can switch off.
/// Gemini believes such a file only if root owns it. Gives a sentence on each host that cannot have the hook.
pub(crate) fn give_hook(secrets: &mut Secrets, own: &Own) -> Vec<String> {
    let mut remarks = Vec::new();
    for host in Host::ALL {
        let command = format!("{} hook {} --state {}", own.binary.display(), host.name(), own.socket.display());
        let hooks: Map<_, _> =
            hook_groups(host, &command).into_iter().map(|(event, group)| (event.into(), json!([group]))).collect();
        let policy = json!({ "hooks": hooks }).to_string();
        match host {
            Host::Claude => secrets.files.push(("/etc/claude-code/managed-settings.d/sayso.json".into(), policy)),
            Host::Codex if !Path::new(CODEX_HOOKS).exists() => {
                secrets.files.push((CODEX_HOOKS.into(), policy));
                if !Path::new(CODEX_POLICY).exists() {
                    secrets.files.push((CODEX_POLICY.into(), "[features]\nhooks = true\n".into()));
                }
            }
            Host::Codex | Host::Gemini => {}
        }
        let is_managed = host == Host::Claude || (host == Host::Codex && !Path::new(CODEX_HOOKS).exists());
        let edited = Installation::of(host)
            .and_then(|found| if is_managed { found.uninstall() } else { found.install(&own.binary, &hook_home(own)) });
        match edited {
            Ok(edit) if edit.after == edit.before => {}
            Ok(edit) => secrets.replace(&resolve(&edit.file), if edit.after.is_empty() { "{}" } else { &edit.after }),
            Err(error) => remarks.push(format!("{} may not have the run's hook: {error}.", host.title())),
        }
    }
    remarks
}

const CODEX_HOOKS: &str = "/etc/codex/hooks.json";
const CODEX_POLICY: &str = "/etc/codex/managed_config.toml";

/// With no confinement, each host is pointed at a stand-in for its folder: links to the real files, but for the hook's
/// settings and the login.
pub(crate) fn give_hook_unconfined(secrets: &mut Secrets, own: &Own, home: &Path) -> Result<()> {
    for host in Host::ALL {
        let Some(real) = host.folder() else { continue };
        let stand_in = own.folder.join(format!(".{}", host.name()));
        fs::create_dir(&stand_in)?;
        let edit = Installation::of(host)?.install(&own.binary, &hook_home(own))?;
        let hooks_file = stand_in.join(edit.file.file_name().unwrap_or_default());
        fs::write(&hooks_file, &edit.after)?;
        if host == Host::Codex {
            let settings = fs::read_to_string(real.join("config.toml")).unwrap_or_default();
            fs::write(
                stand_in.join("config.toml"),
                settings + &Installation::in_folder(host, &resolve(&stand_in))?.trust_tables(),
            )?;
        }
        let mut entries: Vec<PathBuf> =
            fs::read_dir(&real).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        entries.extend((host == Host::Claude).then(|| home.join(".claude.json")).filter(|file| file.exists()));
        for entry in entries {
            let place = stand_in.join(entry.file_name().unwrap_or_default());
            match secrets.files.iter().find(|(file, _)| *file == resolve(&entry)) {
                _ if place.symlink_metadata().is_ok() => {}
                Some((_, text)) => fs::write(place, text)?,
                None => symlink(entry, place)?,
            }
        }
        let (variable, folder) = match host {
            Host::Claude => ("CLAUDE_CONFIG_DIR", stand_in),
            Host::Codex => ("CODEX_HOME", stand_in),
            Host::Gemini => ("GEMINI_CLI_HOME", own.folder.clone()),
        };
        secrets.environment.insert(variable.into(), folder.into());
    }
    Ok(())
}
