//! What a confined program sees of the machine's files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use catalog::Agent;
use hook::Host;
use sandbox::{Access, Layout, Mount};

use crate::paths::{self, Resolver, in_home, resolve, resolve_folder};
use crate::runtime::RUNTIME_FOLDER;
use crate::site::{Site, overlaps};
use crate::{hosts, sessions};

const SYSTEM: &str = "/usr /etc /bin /sbin /lib /lib32 /lib64 /libx32 /opt /nix/store /gnu/store /home/linuxbrew";
/// Variables that name a tool's own folder, which it may write to.
const TOOL_FOLDERS: &str = "RUSTUP_HOME CARGO_TARGET_DIR GOMODCACHE GOCACHE NPM_CONFIG_CACHE npm_config_cache \
    PIP_CACHE_DIR UV_CACHE_DIR PYENV_ROOT NVM_DIR PLAYWRIGHT_BROWSERS_PATH";
const TOOLCHAINS: &str = "JAVA_HOME GOROOT ANDROID_HOME DOTNET_ROOT VIRTUAL_ENV CONDA_PREFIX GIT_EXEC_PATH";
/// Variables that move a part of the home folder, which is then as empty as the rest.
const MOVED_PARTS: &str =
    "XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME GEMINI_CLI_HOME GOPATH GRADLE_USER_HOME HF_HOME";
/// What a program in `bin` needs of the folders beside it.
const INSTALLATION: [&str; 9] =
    ["lib", "lib64", "libexec", "include", "share", "ssl", "conda-meta", "pkg", "pyvenv.cfg"];
/// Where, in a host's folder, people link to things that they keep elsewhere.
const LINKED_IN_HOSTS: [&str; 7] = ["", "skills", "commands", "agents", "hooks", "rules", "extensions"];

/// What a run sees beside the system, the toolchains and the workspace.
pub(crate) struct Extras<'a> {
    pub(crate) command: &'a [OsString],
    /// The owner's `PATH`.
    pub(crate) path: &'a [PathBuf],
    pub(crate) host_folders: &'a [PathBuf],
    /// Shown if they exist.
    pub(crate) wished: &'a [PathBuf],
    /// From `--read`.
    pub(crate) read: &'a [PathBuf],
    pub(crate) exposed: &'a [PathBuf],
    pub(crate) keeps_sessions: bool,
}

/// The folders of the hosts that a run can give its hook to, and of the one that it starts.
pub(crate) fn host_folders(home: &Path, command: &[OsString]) -> Vec<PathBuf> {
    let program = command.first().and_then(|program| Path::new(program).file_name()?.to_str());
    let agents = program.into_iter().chain(Host::all().map(|host| host.agent().id())).filter_map(Agent::of_program);
    let usual = agents.flat_map(Agent::folders).map(|folder| in_home(home, folder));
    usual.chain(Host::all().filter_map(|host| host.folder())).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Adds the mounts to a layout.
pub(crate) fn mount(layout: &mut Layout, site: &Site, extras: &Extras<'_>) -> Result<()> {
    let mut plan = Plan { layout, site, writable: site.writable() };
    SYSTEM.split(' ').for_each(|folder| plan.show(Path::new(folder), Access::Read));
    plan.home(extras.host_folders);
    let named = |variables: &'static str| variables.split_whitespace().filter_map(paths::from_variable);
    named(TOOL_FOLDERS).for_each(|folder| plan.show(&folder, Access::Layer));
    named(TOOLCHAINS).chain(extras.wished.iter().cloned()).for_each(|folder| plan.show(&folder, Access::Read));
    extras.read.iter().try_for_each(|folder| plan.read(folder))?;
    plan.programs(extras.command, extras.path);
    for root in plan.writable.clone() {
        plan.layout.files.retain(|(file, _)| !file.starts_with(&root));
        plan.add(root, Access::Write);
    }
    if extras.keeps_sessions {
        plan.sessions(extras);
    }
    extras.exposed.iter().try_for_each(|wanted| plan.expose(wanted))?;
    plan.add(Path::new(RUNTIME_FOLDER).join("bin/sayso"), Access::BindReadOnly(std::env::current_exe()?));
    Ok(())
}

/// Lays these texts over files of the workspace. The folders above each are pinned, or the next run might not find it.
pub(crate) fn cover(layout: &mut Layout, site: &Site, covers: Vec<(PathBuf, String)>) {
    let above: BTreeSet<_> = covers.iter().flat_map(|(file, _)| file.ancestors().skip(1)).collect();
    for folder in above.into_iter().filter(|folder| folder.starts_with(&site.workspace)) {
        if layout.mounts.iter().all(|mount| mount.path != folder) {
            layout.mounts.push(Mount { path: folder.into(), access: Access::Pin });
        }
    }
    layout.covers = covers;
}

/// Both a link and what it leads to are hidden.
pub(crate) fn hidden_paths(home: &Path, paths: &[PathBuf]) -> Vec<PathBuf> {
    let (mut resolver, mut hidden) = (Resolver::default(), BTreeSet::new());
    for (path, folder, name) in paths.iter().filter_map(|path| Some((path, path.parent()?, path.file_name()?))) {
        hidden.extend([resolver.resolve(folder).0.join(name), resolver.resolve(path).0]);
    }
    // People link their history to /dev/null.
    hidden.into_iter().filter(|path| !path.starts_with("/dev") && !home.starts_with(path)).collect()
}

struct Plan<'a> {
    layout: &'a mut Layout,
    site: &'a Site,
    writable: Vec<PathBuf>,
}

impl Plan<'_> {
    fn add(&mut self, path: PathBuf, access: Access) {
        self.layout.mounts.push(Mount { path, access });
    }

    /// What the nearest enclosing mount allows, if it shows the real thing.
    fn access_at(&self, path: &Path) -> Option<&Access> {
        let enclosing = self.layout.mounts.iter().filter(|mount| path.starts_with(&mount.path));
        enclosing
            .max_by_key(|mount| mount.path.as_os_str().len())
            .map(|mount| &mount.access)
            .filter(|access| **access != Access::Empty)
    }

    /// Shows a folder or file, unless it is shown already or is no part of the program's world.
    fn show(&mut self, path: &Path, access: Access) {
        // A link in a writable place may have been left by an earlier run.
        if self.writable.iter().any(|root| path.starts_with(root)) || !path.exists() {
            return;
        }
        let Ok(real) = path.canonicalize() else { return };
        if real != path && path.is_absolute() {
            self.layout.links.push((path.to_owned(), real.clone()));
        }
        let is_apart =
            ["/proc", "/sys", "/dev", "/run", "/tmp", "/var/tmp"].iter().any(|own| Path::new(own).starts_with(&real))
                || ["/proc", "/sys", "/dev"].iter().any(|own| real.starts_with(own))
                || real == self.site.home
                || self.writable.iter().chain(&self.layout.hidden).any(|other| real.starts_with(other));
        let is_shown = self.access_at(&real).is_some_and(|shown| access == Access::Read || *shown == Access::Layer);
        if is_apart || is_shown {
            return;
        }
        if real.is_dir() {
            self.add(real, access);
        } else if real.is_file() && !self.layout.files.iter().any(|(file, _)| *file == real) {
            self.add(real.clone(), Access::BindReadOnly(real));
        }
    }

    /// The home folder is an empty one, with toolchains and hosts' folders put into it.
    fn home(&mut self, host_folders: &[PathBuf]) {
        let home = &self.site.home;
        self.add(home.clone(), Access::Empty);
        self.layout.links.extend(std::env::home_dir().filter(|given| given != home).map(|given| (given, home.clone())));
        for moved in MOVED_PARTS.split_whitespace().filter_map(paths::from_variable) {
            let is_elsewhere = !overlaps(&moved, home) && paths::is_apart(&moved, &self.writable);
            if is_elsewhere && resolve(&moved) == moved && (moved.is_dir() || self.access_at(&moved).is_none()) {
                self.add(moved, Access::Empty);
            }
        }
        let listed = |key| catalog::list("run-home").words(key).map(|relative| in_home(home, relative));
        listed("toolchains").chain(host_folders.iter().cloned()).for_each(|folder| self.show(&folder, Access::Layer));
        let inner = host_folders.iter().flat_map(|folder| LINKED_IN_HOSTS.map(|inner| folder.join(inner)));
        listed("plain")
            .chain(inner.flat_map(|folder| links_in(&folder)))
            .for_each(|path| self.show(&path, Access::Read));
    }

    fn read(&mut self, wanted: &Path) -> Result<()> {
        let (given, named) = (self.site.cwd.join(wanted), wanted.display());
        let given = if wanted.starts_with("..") { resolve_folder(&given) } else { given };
        let real = given.canonicalize().with_context(|| format!("--read {named}: there is no such file or folder"))?;
        if real == self.site.home {
            let entries = fs::read_dir(real)?.flatten().map(|entry| entry.path());
            entries.for_each(|entry| self.show(&entry, Access::Read));
            return Ok(());
        }
        self.show(&given, Access::Read);
        let is_hidden = self.layout.hidden.iter().any(|hidden| real.starts_with(hidden));
        ensure!(!is_hidden, "--read {named}: it holds credentials; a grant's --expose can hand it over");
        let is_shown = self.access_at(&real).is_some()
            || !paths::is_apart(&real, &self.writable)
            || self.layout.files.iter().any(|(file, _)| *file == real);
        ensure!(is_shown, "--read {named}: the run has its own; name a folder beneath it");
        Ok(())
    }

    fn expose(&mut self, wanted: &Path) -> Result<()> {
        // The workspace is there already, and a link in it may have been left by an earlier run.
        if self.writable.iter().any(|root| wanted.starts_with(root)) && !wanted.is_symlink() {
            return Ok(());
        }
        let real = wanted.canonicalize().with_context(|| format!("cannot expose {}", wanted.display()))?;
        let is_free = !self.site.own.iter().any(|own| overlaps(own, &real));
        ensure!(is_free, "cannot expose {}: it takes in sayso's own state or key", wanted.display());
        self.layout.hidden.retain(|hidden| *hidden != resolve_folder(wanted));
        self.layout.files.retain(|(file, _)| !file.starts_with(&real));
        // Clients look for most sockets under `/var/run`, and a grant names them with that link resolved.
        let usual = real.starts_with("/run").then(|| ("/var/run".into(), "/run".into()));
        self.layout.links.extend(usual.into_iter().chain((real != wanted).then(|| (wanted.into(), real.clone()))));
        self.add(real.clone(), Access::BindReadOnly(real));
        Ok(())
    }

    /// The tools on `PATH`, the hosts, the program itself, and any file in the home folder that its command names.
    fn programs(&mut self, command: &[OsString], path: &[PathBuf]) {
        let folders = || path.iter().filter(|folder| folder.is_absolute());
        folders().for_each(|folder| self.tools(folder));
        let names = command.first().map(Path::new).into_iter().chain(Host::all().map(|host| Path::new(host.program())));
        let own = folders().filter(|folder| folder.starts_with(&self.site.home));
        let programs =
            names.filter_map(|name| paths::find_program(name, path)).chain(own.flat_map(|own| links_in(own)));
        let named = command.iter().map(|word| self.site.cwd.join(word));
        let named = named.filter(|file| file.is_file() && resolve(file).starts_with(&self.site.home));
        for file in programs.chain(named).collect::<Vec<_>>() {
            if self.writable.iter().any(|root| resolve_folder(&file).starts_with(root)) {
                continue;
            }
            // It may be a link into a tree of packages.
            let real = resolve(&file);
            let is_installed = |folder: &&Path| {
                !folder.starts_with(&self.site.home)
                    || folder.ends_with("bin")
                    || folder.iter().any(|it| it == "node_modules")
            };
            real.parent().filter(is_installed).into_iter().for_each(|folder| self.tools(folder));
            let climbs = file.iter().any(|part| part == "..");
            self.show(&if climbs { resolve_folder(&file) } else { file }, Access::Read);
        }
    }

    /// Shows a folder of programs, with the libraries that are installed beside it.
    fn tools(&mut self, folder: &Path) {
        if self.access_at(folder).is_some() {
            return;
        }
        let home = &self.site.home;
        let packages = folder.ancestors().filter(|above| above.ends_with("node_modules")).last();
        let prefix = folder.parent().filter(|prefix| prefix.join("lib").is_dir() && !home.starts_with(prefix));
        let beside: Vec<PathBuf> = match (packages, prefix) {
            (Some(packages), _) => vec![packages.into()],
            // Every application keeps its data in `~/.local/share`.
            (_, Some(prefix)) if *prefix == home.join(".local") => Vec::new(),
            // It may be a project, with its own secrets.
            (_, Some(prefix)) if prefix.starts_with(home) => INSTALLATION.map(|part| prefix.join(part)).into(),
            (_, prefix) => prefix.map(Path::to_owned).into_iter().collect(),
        };
        beside.iter().map(PathBuf::as_path).chain([folder]).for_each(|shown| self.show(shown, Access::Read));
    }

    /// `--read` on a host's folder of sessions shows them all.
    fn sessions(&mut self, extras: &Extras<'_>) {
        let (started, site) = (hosts::of_command(extras.command), self.site);
        for (host, folder) in sessions::folders().filter(|&(host, _)| started == Some(host) || host.is_present()) {
            let is_wanted_whole = extras.read.iter().any(|path| resolve(&site.cwd.join(path)) == folder);
            let is_apart = !site.home.starts_with(&folder) && !self.writable.iter().any(|root| overlaps(root, &folder));
            if is_apart && !is_wanted_whole {
                self.layout.mounts.extend(sessions::mounts(host, &folder, site));
            }
        }
    }
}

fn links_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path()).collect()
}
