//! Agent hosts: how they are started, which flags lift or set their gate, and where their settings live.

use crate::{Kind, Section};

/// A flag below is written `--flag`, or `--flag=value` when only that value counts. A word with no dash is a
/// subcommand. A path is relative to a project or the home folder unless it starts with `/`, and may hold `*`.
#[derive(Clone, Copy, Debug)]
pub struct Agent(&'static Section);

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

    /// Its own folders.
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
