//! Putting back branches, tags and stashes. A commit that loses its name stays reachable.

use std::fmt;
use std::io;
use std::path::Path;

use serde::Serialize;

use crate::repository::{STASH, SYMBOLIC, UNDONE, run_git};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "change")]
pub enum RefChange {
    Recreate {
        name: String,
        commit: String,
    },
    /// `HEAD` may be moved to or from a branch, such as `ref: refs/heads/main`.
    MoveBack {
        name: String,
        from: String,
        commit: String,
    },
    Remove {
        name: String,
        from: String,
    },
    Restash {
        message: String,
        commit: String,
    },
    Unstash {
        message: String,
        commit: String,
    },
}

impl RefChange {
    /// `None` if there is nothing to change.
    pub(crate) fn between(name: &str, now: Option<&String>, wanted: Option<&String>) -> Option<Self> {
        let name = name.to_owned();
        match (now.cloned(), wanted.cloned()) {
            (None, Some(commit)) => Some(Self::Recreate { name, commit }),
            (Some(from), Some(commit)) if from != commit => Some(Self::MoveBack { name, from, commit }),
            (Some(from), None) => Some(Self::Remove { name, from }),
            _ => None,
        }
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Remove { .. } | Self::Unstash { .. } => "remove",
            _ => "restore",
        }
    }

    pub(crate) fn is_stash(&self) -> bool {
        matches!(self, Self::Restash { .. } | Self::Unstash { .. })
    }

    /// The object that it leads to.
    pub(crate) fn wanted(&self) -> Option<&str> {
        match self {
            Self::Recreate { commit, .. } | Self::MoveBack { commit, .. } | Self::Restash { commit, .. } => {
                Some(commit.as_str()).filter(|commit| !commit.starts_with(SYMBOLIC))
            }
            Self::Remove { .. } | Self::Unstash { .. } => None,
        }
    }

    /// The object that it takes a name from.
    pub(crate) fn abandoned(&self) -> Option<&str> {
        match self {
            Self::MoveBack { from, .. } | Self::Remove { from, .. } | Self::Unstash { commit: from, .. } => {
                Some(from.as_str()).filter(|from| !from.starts_with(SYMBOLIC))
            }
            Self::Recreate { .. } | Self::Restash { .. } => None,
        }
    }

    /// git refuses it if the ref has moved since the preview. Stashes are changed together, by [`set_stashes`].
    pub(crate) fn apply(&self, folder: &Path) -> io::Result<()> {
        let (name, from, to) = match self {
            Self::Recreate { name, commit } => (name, "", Some(commit)),
            Self::MoveBack { name, from, commit } => (name, from.as_str(), Some(commit)),
            Self::Remove { name, from } => (name, from.as_str(), None),
            Self::Restash { .. } | Self::Unstash { .. } => return Ok(()),
        };
        let mut arguments = match to.map(|to| (to, to.strip_prefix(SYMBOLIC))) {
            Some((_, Some(branch))) => {
                return run_git(folder, &["symbolic-ref", "-m", "sayso undo", name, branch]).map(drop);
            }
            Some((to, None)) => vec!["update-ref", "--no-deref", "-m", "sayso undo", name, to],
            None => vec!["update-ref", "--no-deref", "-d", name],
        };
        arguments.extend((!from.starts_with(SYMBOLIC)).then_some(from));
        run_git(folder, &arguments).map(drop)
    }
}

/// Both lists are newest first. Every one of them stays reachable if this is cut short.
pub(crate) fn set_stashes(folder: &Path, now: &[(String, String)], wanted: &[(String, String)]) -> io::Result<()> {
    let listed = run_git(folder, &["log", "--walk-reflogs", "--no-show-signature", "--format=%H", STASH, "--"]);
    if !listed.unwrap_or_default().lines().eq(now.iter().map(|(commit, _)| commit)) {
        return Err(io::Error::other("the stashes changed after the preview"));
    }
    let rebuilt = if wanted.ends_with(now) { &[] } else { now };
    rebuilt.iter().try_for_each(|(commit, _)| keep(folder, commit))?;
    // An expired log leaves the ref, and git logs nothing when a ref is set to what it is.
    let is_first = |tip: String| wanted.last().is_some_and(|(commit, _)| *commit == tip);
    if !rebuilt.is_empty() || now.is_empty() && run_git(folder, &["rev-parse", "--verify", STASH]).is_ok_and(is_first) {
        run_git(folder, &["update-ref", "-d", STASH])?;
    }
    for (commit, message) in wanted.iter().rev().skip(now.len() - rebuilt.len()) {
        run_git(folder, &["update-ref", "--create-reflog", "-m", message, STASH, commit])?;
    }
    let mut restashed = rebuilt.iter().filter(|stash| wanted.contains(stash));
    restashed.try_for_each(|(commit, _)| run_git(folder, &["update-ref", "-d", &kept_name(commit)]).map(drop))
}

fn kept_name(commit: &str) -> String {
    format!("{UNDONE}/{commit:.12}")
}

pub(crate) fn keep(folder: &Path, commit: &str) -> io::Result<()> {
    run_git(folder, &["update-ref", &kept_name(commit), commit]).map(drop)
}

/// Gives the name that keeps a commit reachable, unless a branch or tag does.
pub(crate) fn keep_only_if_needed(folder: &Path, commit: &str) -> Option<String> {
    let alone = run_git(folder, &["rev-list", "-1", commit, "--not", "--branches", "--tags", "--remotes"]);
    let is_reachable = alone.is_ok_and(|alone| alone.is_empty());
    (!is_reachable || run_git(folder, &["update-ref", "-d", &kept_name(commit)]).is_err()).then(|| kept_name(commit))
}

/// Such as `branch fix/1 at 1a2b3c4d5e`.
impl fmt::Display for RefChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |name: &str| match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
            (Some(branch), _) => format!("branch {branch}"),
            (_, Some(tag)) => format!("tag {tag}"),
            _ => name.to_owned(),
        };
        let value = |value: &str| value.strip_prefix(SYMBOLIC).map_or_else(|| format!("{value:.10}"), short);
        match self {
            Self::Recreate { name, commit: at } | Self::Remove { name, from: at } => {
                write!(out, "{} at {}", short(name), value(at))
            }
            Self::MoveBack { name, from, commit } => {
                write!(out, "{} from {} to {}", short(name), value(from), value(commit))
            }
            Self::Restash { message, .. } | Self::Unstash { message, .. } => write!(out, "stash \"{message}\""),
        }
    }
}
