//! How the three hosts differ.

use std::env;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
}

impl Host {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// Also the name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|host| host.name() == name)
    }

    pub fn title(self) -> &'static str {
        catalog::Agent::of_program(self.name()).map_or(self.name(), catalog::Agent::title)
    }

    /// The folder of the user's own settings.
    pub fn folder(self) -> Option<PathBuf> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let moved = match self {
            Self::Claude => variable("CLAUDE_CONFIG_DIR"),
            Self::Codex => variable("CODEX_HOME"),
            Self::Gemini => variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")),
        };
        moved.or_else(|| Some(env::home_dir()?.join(format!(".{}", self.name()))))
    }

    /// Whether this user seems to have it.
    pub fn is_present(self) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        self.folder().is_some_and(|folder| folder.is_dir())
            || env::split_paths(&path).any(|folder| folder.join(self.name()).is_file())
    }

    pub(crate) fn hooks_file(self) -> &'static str {
        if self == Self::Codex { "hooks.json" } else { "settings.json" }
    }

    /// The events whose hook can stop a tool.
    pub(crate) fn gating_events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["PreToolUse", "PreSkillShellCommand"],
            Self::Codex => &["PreToolUse"],
            Self::Gemini => &["BeforeTool"],
        }
    }

    pub(crate) fn other_events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["PostToolUse", "PostToolUseFailure", "SessionStart"],
            Self::Codex => &["PostToolUse", "SessionStart"],
            Self::Gemini => &["AfterTool", "SessionStart"],
        }
    }

    /// The variable in which it tells a hook where it started.
    pub(crate) fn project_variable(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("CLAUDE_PROJECT_DIR"),
            Self::Codex => None,
            Self::Gemini => Some("GEMINI_PROJECT_DIR"),
        }
    }
}
