//! Gives the run's hook to every agent host that is started inside it, in place of any that the owner has installed.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use gate::Home;
use hook::{Host, Installation};

use crate::paths::resolve;
use crate::runtime::RuntimePaths;
use crate::secrets::Secrets;

pub(crate) fn of_command(command: &[OsString]) -> Option<Host> {
    Host::of_program(Path::new(command.first()?).file_name()?.to_str()?)
}

pub(crate) fn refuse_hookless(command: &[OsString]) -> Result<()> {
    let Some(agent) = of_command(command).map(Host::agent) else { return Ok(()) };
    // A setting may be given as `key = value`.
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy().replace(" = ", "=")).collect();
    let is_given = |flag: &&str| {
        let is_it =
            |word: &String| word.strip_prefix(flag).is_some_and(|rest| rest.is_empty() || rest.starts_with('='));
        words.iter().any(is_it) || words.windows(2).any(|pair| pair.join("=") == **flag)
    };
    match agent.hookless_flags().find(is_given) {
        Some(flag) => bail!("{flag} turns {}'s hooks off, and a run needs them; leave it out", agent.title()),
        None => Ok(()),
    }
}

/// The hook's state is the supervisor's socket.
fn hook_home(own: &RuntimePaths) -> Home {
    Home { state: own.socket.clone(), config: own.folder.clone() }
}

/// Inside confinement, a host that has a file for the machine's policy takes the hook from there. Gives a sentence on
/// each host that cannot have the hook.
pub(crate) fn give_hook(secrets: &mut Secrets, own: &RuntimePaths) -> Vec<String> {
    let mut remarks = Vec::new();
    if !Path::new(CODEX_POLICY).exists() {
        secrets.files.push((CODEX_POLICY.into(), "[features]\nhooks = true\n".into()));
    }
    for host in Host::all() {
        let managed = host.managed_file().filter(|file| !file.exists());
        secrets
            .files
            .extend(managed.map(|file| (file.into(), hook::managed_hooks(host, &own.binary, &hook_home(own)))));
        let edited = Installation::of(host).and_then(|found| match managed {
            Some(_) => Ok(vec![found.uninstall()?]),
            None => Ok([vec![found.install(&own.binary, &hook_home(own))?], found.enable()?].concat()),
        });
        match edited {
            Ok(edits) => {
                for edit in edits.iter().filter(|edit| edit.after != edit.before) {
                    let (file, text) = (resolve(&edit.file), if edit.after.is_empty() { "{}" } else { &edit.after });
                    // What sayso alone wrote holds no secret.
                    if edit.before.is_empty() { secrets.provide(&file, text) } else { secrets.replace(&file, text) }
                }
            }
            Err(error) => remarks.push(format!("{} may not have the run's hook: {error}.", host.title())),
        }
    }
    remarks
}

const CODEX_POLICY: &str = "/etc/codex/managed_config.toml";

/// With no confinement, each host that a variable can move is pointed at a copy of its folder: links to the real
/// files, but for the hook's settings and the login.
pub(crate) fn give_hook_unconfined(secrets: &mut Secrets, own: &RuntimePaths, home: &Path) -> Result<()> {
    for host in Host::all() {
        let (Some(real), Some(usual)) = (host.folder(), host.agent().folders().next()) else { continue };
        let copy = own.folder.join(usual);
        match (host.agent().folder_variable(), host.home_variable()) {
            (Some(variable), _) => secrets.environment.insert(variable.into(), copy.clone().into()),
            (_, Some(variable)) => secrets.environment.insert(variable.into(), own.folder.clone().into()),
            _ => continue,
        };
        let hooks_file = copy.join(host.hooks_file());
        fs::create_dir_all(hooks_file.parent().unwrap_or(&copy))?;
        fs::write(&hooks_file, Installation::of(host)?.install(&own.binary, &hook_home(own))?.after)?;
        if let Some((name, tables)) = Installation::in_folder(host, &resolve(&copy))?.trust_tables() {
            fs::write(copy.join(name), fs::read_to_string(real.join(name)).unwrap_or_default() + &tables)?;
        }
        for edit in Installation::of(host)?.enable()?.iter().filter(|edit| edit.after != edit.before) {
            let place = copy.join(edit.file.strip_prefix(&real)?);
            fs::write(place, &edit.after)?;
        }
        // The host would make a missing folder in the copy, which goes when the run ends.
        if let Some(sessions) = host.sessions().filter(|_| real.is_dir()) {
            let _ = fs::create_dir(real.join(sessions));
        }
        let beside = host.files_beside().map(|file| home.join(file)).filter(|file| file.exists());
        mirror(secrets, entries(&real).chain(beside).collect(), &copy)?;
    }
    Ok(())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Gives a folder a link to each of some files that it lacks, or a copy with the run's text for it.
fn mirror(secrets: &Secrets, real: Vec<PathBuf>, copy: &Path) -> Result<()> {
    for entry in real {
        let place = copy.join(entry.file_name().unwrap_or_default());
        match (place.symlink_metadata(), secrets.files.iter().find(|(file, _)| *file == resolve(&entry))) {
            (Ok(there), _) if there.is_dir() => mirror(secrets, entries(&entry).collect(), &place)?,
            (Ok(_), _) => {}
            (Err(_), Some((_, text))) => fs::write(place, text)?,
            (Err(_), None) => symlink(entry, place)?,
        }
    }
    Ok(())
}
