//! Agent hosts: how they are started, which flags lift or set their gate, and where their settings live.

use crate::{Kind, Section};

/// A flag below is written `--flag`, or `--flag=value` when only that value counts. A word with no dash is a
/// subcommand. A path is relative to a project or the home folder unless it starts with `/`, and may hold `*`.
#[derive(Clone, Copy, Debug)]
pub struct Agent(&'static Section);

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Agent {}

impl Agent {
    pub fn all() -> impl Iterator<Item = Self> {
        crate::all(Kind::Agent).map(Self)
    }

    /// The host that a program or package name starts, such as `claude` or `@openai/codex`.
    pub fn of_program(name: &str) -> Option<Self> {
        crate::find(Kind::Agent, name).map(Self)
    }

    pub fn id(self) -> &'static str {
        self.0.name()
    }

    pub fn title(self) -> &'static str {
        self.0.setting("title")
    }

    /// Its programs and packages.
    pub fn programs(self) -> impl Iterator<Item = &'static str> {
        self.0.names()
    }

    /// What makes it run with no person at a prompt.
    pub fn headless_flags(self) -> impl Iterator<Item = &'static str> {
        self.0.words("headless")
    }

    /// What makes it run every tool unasked.
    pub fn bypass_flags(self) -> impl Iterator<Item = &'static str> {
        self.0.words("bypass")
    }

    /// What makes it run some tools unasked.
    pub fn allow_flags(self) -> impl Iterator<Item = &'static str> {
        self.0.words("allow")
    }

    /// What turns its hooks off.
    pub fn hookless_flags(self) -> impl Iterator<Item = &'static str> {
        self.0.words("hookless")
    }

    /// The variables that turn its hooks off, or have it read other settings.
    pub fn hookless_variables(self) -> impl Iterator<Item = &'static str> {
        ["hookless-variables", "folder-variable", "home-variable"].into_iter().flat_map(move |key| self.0.words(key))
    }

    /// The settings that turn its hooks off: a dotted key, and a value as JSON.
    pub fn switches(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.words("off").filter_map(|switch| switch.split_once('='))
    }

    /// Starts of words that give the host away when its program's name is not known.
    pub fn giveaways(self) -> impl Iterator<Item = &'static str> {
        self.0.words("giveaways")
    }

    /// The flags that choose its sandbox.
    pub fn sandbox_flags(self) -> impl Iterator<Item = &'static str> {
        self.0.words("sandbox")
    }

    /// For a host that runs every tool unasked by default, the setting that makes it ask.
    pub fn asks_only_if(self) -> Option<&'static str> {
        self.0.settings("asks-only-if").next()
    }

    /// The events whose hook can stop a tool, the one for every tool first.
    pub fn gating_events(self) -> impl Iterator<Item = &'static str> {
        self.0.words("before")
    }

    /// The key, and its value as JSON, with which a hook's entry makes the hook's failure block the call.
    pub fn fail_closed(self) -> Option<(&'static str, &'static str)> {
        self.0.setting("fail-closed").split_once('=')
    }

    /// Where a plug-in for it keeps its hooks.
    pub fn plugin_hooks(self) -> Option<&'static str> {
        self.0.settings("plugin-hooks").next()
    }

    /// The files of settings that it reads, in the order that it applies them.
    pub fn config_files(self) -> impl Iterator<Item = &'static str> {
        self.0.words("config")
    }

    /// All of its facts, and the rules for its tools. `docs/hooks.md` lists them.
    pub fn facts(self) -> &'static Section {
        self.0
    }

    /// Its own folders, the user's first.
    pub fn folders(self) -> impl Iterator<Item = &'static str> {
        self.0.words("folders")
    }

    /// Its permission, hook and trust settings, and its folders of hook scripts.
    pub fn settings_paths(self) -> impl Iterator<Item = &'static str> {
        self.0.words("settings")
    }

    /// The files that hold its login, under the home folder.
    pub fn credential_paths(self) -> impl Iterator<Item = &'static str> {
        self.0.words("credentials")
    }

    /// Where it keeps its own plans and notes, under the home folder.
    pub fn scratch_paths(self) -> impl Iterator<Item = &'static str> {
        self.0.words("scratch")
    }

    /// The variable that moves its first folder out of the home folder.
    pub fn folder_variable(self) -> Option<&'static str> {
        self.0.settings("folder-variable").next()
    }
}
