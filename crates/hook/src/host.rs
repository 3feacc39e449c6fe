//! A host that calls the hook. How each differs is data, in the catalog's `agents` folder.

use std::env;
use std::path::{Path, PathBuf};

use catalog::{Agent, Rule};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub struct Host(pub(crate) Agent);

impl From<Host> for &str {
    fn from(host: Host) -> Self {
        host.name()
    }
}

impl TryFrom<String> for Host {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        Self::known().find(|host| host.name() == name).ok_or("no host has this name")
    }
}

impl Host {
    /// Those in which the hook can be installed.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::known().filter(|host| host.fact("install").is_some())
    }

    pub(crate) fn known() -> impl Iterator<Item = Self> {
        Agent::all().map(Self)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|host| host.name() == name)
    }

    /// The host that a program or package starts.
    pub fn of_program(program: &str) -> Option<Self> {
        Agent::of_program(program).map(Self).filter(|host| host.fact("install").is_some())
    }

    pub fn of_user_agent(client: &str) -> Option<Self> {
        Self::all().find(|host| host.fact("user-agent").is_some_and(|start| client.starts_with(start)))
    }

    pub fn agent(self) -> Agent {
        self.0
    }

    pub fn name(self) -> &'static str {
        self.fact("name").unwrap_or(self.program())
    }

    pub fn program(self) -> &'static str {
        self.0.id()
    }

    pub fn title(self) -> &'static str {
        self.0.title()
    }

    /// The folder of the user's own settings.
    pub fn folder(self) -> Option<PathBuf> {
        let usual = self.0.folders().next()?;
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let by_xdg = || Some(variable("XDG_CONFIG_HOME")?.join(Path::new(usual).strip_prefix(".config").ok()?));
        let home = || self.home_variable().and_then(variable).or_else(env::home_dir);
        self.0.folder_variable().and_then(variable).or_else(by_xdg).or_else(|| Some(home()?.join(usual)))
    }

    /// The variable that names another home folder for it to keep its own folder in.
    pub fn home_variable(self) -> Option<&'static str> {
        self.fact("home-variable")
    }

    /// The files in the home folder that move into its own when a variable moves that.
    pub fn files_beside(self) -> impl Iterator<Item = &'static str> {
        self.facts("beside")
    }

    /// Where a path that is written from the home folder really is.
    pub(crate) fn in_home(self, relative: &str) -> Option<PathBuf> {
        let inner = self.0.folders().next().and_then(|own| Path::new(relative).strip_prefix(own).ok());
        let is_moved = || self.0.folder_variable().and_then(env::var_os).is_some_and(|to| !to.is_empty());
        match inner {
            Some(inner) => Some(self.folder()?.join(inner)),
            None if self.files_beside().any(|file| file == relative) && is_moved() => {
                Some(self.folder()?.join(relative))
            }
            None => Some(env::home_dir()?.join(relative)),
        }
    }

    /// The folder, within its own, that holds its sessions.
    pub fn sessions(self) -> Option<&'static str> {
        self.fact("sessions")
    }

    /// The folder, within that, in which it keeps programs.
    pub fn programs_among_sessions(self) -> Option<&'static str> {
        self.fact("programs-among-sessions")
    }

    /// The file of hooks that it takes as the machine's policy, which no project can switch off.
    pub fn managed_file(self) -> Option<&'static Path> {
        self.fact("managed").map(Path::new)
    }

    /// Whether this user seems to have it.
    pub fn is_present(self) -> bool {
        self.folder().is_some_and(|folder| folder.is_dir()) || self.on_path().is_some()
    }

    pub(crate) fn on_path(self) -> Option<PathBuf> {
        let path = env::var_os("PATH")?;
        let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
        folders.map(|folder| folder.join(self.program())).find(|file| file.is_file())
    }

    /// The other hosts that load this one's hooks.
    pub(crate) fn borrowers(self) -> impl Iterator<Item = Self> {
        Self::known().filter(move |other| other.fact("borrows") == Some(self.name()))
    }

    pub(crate) fn tools(self) -> impl Iterator<Item = Rule> {
        self.0.facts().rules()
    }

    /// The variable in which it tells a hook where it started.
    pub(crate) fn project_variable(self) -> Option<&'static str> {
        self.fact("project-variable")
    }

    pub(crate) fn fact(self, key: &str) -> Option<&'static str> {
        self.0.facts().settings(key).next()
    }

    /// The words of a fact that is a list.
    pub(crate) fn facts(self, key: &'static str) -> impl Iterator<Item = &'static str> {
        self.0.facts().words(key)
    }
}
