//! The `.env` files of a workspace.

use std::fs;
use std::path::{Path, PathBuf};

use crate::site::Site;

/// Folders that tools fill. A run cannot move a `.env` into one, since the folders above it are pinned.
const SKIPPED: [&str; 7] = [".git", "node_modules", "target", ".venv", "site-packages", "__pycache__", ".pnpm-store"];
const EXAMPLES: [&str; 6] = ["example", "sample", "template", "dist", "schema", "defaults"];
const SOURCE_ENDINGS: [&str; 6] = ["ts", "js", "mjs", "cjs", "py", "md"];

pub(crate) struct Dotenv {
    /// With no link in it.
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

fn is_dotenv(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_named = [".env.", ".env-", ".env_", ".dev.vars", ".envrc"].iter().any(|start| name.starts_with(start))
        || name.ends_with(".env")
        || name == ".npmrc";
    let is_source = name.rsplit('.').next().is_some_and(|ending| SOURCE_ENDINGS.contains(&ending));
    is_named && !is_source && !name.split(['.', '-', '_']).any(|part| EXAMPLES.contains(&part))
}

impl Dotenv {
    pub(crate) fn all(workspace: &Path) -> Vec<Self> {
        let (mut paths, mut pending) = (Vec::new(), vec![workspace.to_owned()]);
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    true if SKIPPED.iter().any(|skipped| name == *skipped) => {}
                    true => pending.push(entry.path()),
                    false if is_dotenv(&name.to_string_lossy()) => paths.extend(entry.path().canonicalize()),
                    false => {}
                }
            }
        }
        // A link that leads out of the workspace may have been left by an earlier run.
        paths.retain(|path| path.starts_with(workspace) && path.is_file());
        paths.sort();
        paths.dedup();
        let read = |path: PathBuf| Some(Self { text: super::read_text(&path)?, path });
        paths.into_iter().filter_map(read).collect()
    }

    /// Whether git has this very text, so that hiding it would only make the file look changed. That it is tracked is
    /// not enough: a run can commit its placeholders.
    pub(super) fn is_committed(&self, site: &Site) -> bool {
        let Some(name) = self.path.strip_prefix(&site.workspace).ok().filter(|_| site.repository.is_some()) else {
            return false;
        };
        let mut git = std::process::Command::new("git");
        git.current_dir(&site.workspace).env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        let committed = git.args(["cat-file", "blob"]).arg(format!("HEAD:{}", name.display())).output();
        committed.is_ok_and(|output| output.stdout == self.text.as_bytes())
    }
}
