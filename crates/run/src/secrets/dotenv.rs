//! The `.env` files of a workspace.

use std::fs;
use std::path::{Path, PathBuf};

use super::shape;
use super::syntax::{self, Assignment};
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

/// A database, a queue or the like.
pub(crate) struct Server {
    /// The variable that names it.
    pub(crate) name: String,
    pub(crate) host: String,
    pub(crate) port: u16,
}

/// By how a scheme or the name of a variable begins.
const USUAL_PORTS: [(&str, u16); 9] = [
    ("postgres", 5432),
    ("pg", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("redis", 6379),
    ("mongo", 27017),
    ("amqp", 5672),
    ("sqlserver", 1433),
    ("nats", 4222),
];

/// From addresses, and from pairs such as `DB_HOST` and `DB_PORT`.
pub(crate) fn servers(variables: &[(&str, &str)]) -> Vec<Server> {
    let usual = |kind: &str| {
        USUAL_PORTS.iter().find(|(start, _)| kind.to_lowercase().starts_with(start)).map(|(_, port)| *port)
    };
    let server = |&(name, value): &(&str, &str)| {
        let (host, port) = match (value.split_once("://"), name.strip_suffix("HOST")) {
            (Some((scheme, _)), _) if scheme.starts_with("http") || scheme.starts_with("ws") => return None,
            (Some((scheme, _)), _) => {
                let address = shape::addresses(value).first()?.host;
                let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
                (host, port.parse().ok().or(usual(scheme.trim_start_matches("jdbc:")))?)
            }
            // A bare `HOST` is the application's own.
            (None, Some(kind)) if !kind.is_empty() => {
                let port = variables.iter().find(|(other, _)| other.strip_suffix("PORT") == Some(kind));
                (value, port.and_then(|(_, port)| port.parse().ok()).or(usual(kind))?)
            }
            _ => return None,
        };
        let host = if effects::http::is_local(host.trim_matches(['[', ']'])) { "localhost" } else { host };
        (!host.is_empty() && !host.contains(['$', '/'])).then(|| Server { name: name.into(), host: host.into(), port })
    };
    variables.iter().filter_map(server).collect()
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

    /// The servers that it names, but for web servers.
    pub(crate) fn servers(&self) -> Vec<Server> {
        let is_live =
            |one: &Assignment<'_>| !self.text[..one.value.start].rsplit('\n').next().unwrap_or_default().contains('#');
        let live = syntax::settings(&self.text).into_iter().filter(is_live);
        servers(&live.map(|one| (one.name, &self.text[one.value])).collect::<Vec<_>>())
    }

    /// Whether git has this very text, so that hiding it would only make the file look changed. That it is tracked is
    /// not enough: a run can commit its placeholders.
    pub(super) fn is_committed(&self, site: &Site) -> bool {
        let Some(name) = self.path.strip_prefix(&site.workspace).ok().filter(|_| site.repository.is_some()) else {
            return false;
        };
        let mut git = plumbing::git::offline(&site.workspace);
        let committed = git.args(["cat-file", "blob"]).arg(format!("HEAD:{}", name.display())).output();
        committed.is_ok_and(|output| output.stdout == self.text.as_bytes())
    }
}
