//! The files of a workspace that may hold secrets: `.env` files, keys, and settings that people keep out of git.

use std::fs;
use std::path::{Path, PathBuf};

use super::servers::{self, Server};
use crate::site::Site;

/// Folders that tools fill. A run cannot move a secret file into one, since the folders above it are pinned.
const SKIPPED: [&str; 6] = ["node_modules", "target", ".venv", "site-packages", "__pycache__", ".pnpm-store"];
/// A build must be free to write these again, so only a `.env` in one is covered.
const BUILT: [&str; 9] = ["dist", "build", "out", ".next", ".nuxt", ".output", ".terraform", "vendor", "obj"];
const EXAMPLES: [&str; 6] = ["example", "sample", "template", "dist", "schema", "defaults"];
const STAGES: [&str; 7] = ["local", "dev", "development", "test", "staging", "prod", "production"];
const SOURCE_ENDINGS: [&str; 6] = ["ts", "js", "mjs", "cjs", "py", "md"];
const KEY_ENDINGS: [&str; 7] = ["key", "p12", "pfx", "jks", "keystore", "ppk", "token"];
const KEY_NAMES: [&str; 10] = [
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    ".netrc",
    ".pgpass",
    ".git-credentials",
    ".htpasswd",
    ".vault-token",
    ".vault_pass",
];
const SETTINGS_ENDINGS: [&str; 8] = ["json", "toml", "yaml", "yml", "ini", "properties", "conf", "cfg"];
/// Words by which a file's or a folder's name says that it holds secrets.
const SECRET_WORDS: [&str; 10] = [
    "secret",
    "secrets",
    "credentials",
    "creds",
    "password",
    "token",
    "key",
    "apikey",
    "serviceaccountkey",
    "adminsdk",
];
/// Words in the names of settings that often hold one among much else.
const PRIVATE_WORDS: [&str; 6] = ["local", "override", "env", "mcp", "opencode", "yarnrc"];
const EVERYDAY_WORDS: [&str; 8] =
    ["auth", "account", "appsettings", "application", "compose", "database", "config", "settings"];
const LARGEST: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Dotenv,
    /// Settings in which whatever looks random is a secret too.
    Credentials,
    Settings,
    /// Settings with an everyday name, which count only if git ignores them.
    IgnoredSettings,
    /// The configuration of a submodule or another nested repository.
    GitConfig,
    /// All of it is the secret.
    Key,
    /// A key or a certificate, as its text says.
    Pem,
}

pub(crate) struct SecretFile {
    /// With no link in it.
    pub(crate) path: PathBuf,
    pub(super) text: String,
    pub(super) kind: Kind,
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['.', '-', '_'])
}

/// `name` is in lower case.
fn kind_of(name: &str, is_in_secrets_folder: bool) -> Option<Kind> {
    // An editor's copy holds what the file does.
    let name = name.trim_matches(['#', '~']);
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let has_word = |known: &[&str]| words(name).any(|word| known.contains(&word));
    let is_dotenv = [".env.", ".env-", ".env_", ".dev.vars", ".envrc"].iter().any(|start| name.starts_with(start))
        || ending == "env"
        || (stem == "env" && STAGES.contains(&ending))
        || matches!(name, ".npmrc" | ".flaskenv");
    // Google names a service account's key after its project and twelve digits of its id.
    let has_key_id =
        || words(stem).last().is_some_and(|id| id.len() == 12 && id.bytes().all(|it| it.is_ascii_hexdigit()));
    let is_secret = || is_in_secrets_folder || has_word(&SECRET_WORDS);
    let kind = match ending {
        _ if SOURCE_ENDINGS.contains(&ending) => return None,
        _ if is_dotenv => Kind::Dotenv,
        _ if KEY_ENDINGS.contains(&ending) || KEY_NAMES.contains(&name) => Kind::Key,
        "pem" | "p8" | "asc" => Kind::Pem,
        "json" if has_key_id() => Kind::Settings,
        "tfstate" | "tfvars" | "pypirc" | "kubeconfig" => Kind::Settings,
        _ if stem.ends_with(".tfstate") || stem.ends_with(".tfvars") => Kind::Settings,
        _ if SETTINGS_ENDINGS.contains(&ending) && is_secret() => Kind::Credentials,
        _ if SETTINGS_ENDINGS.contains(&ending) && has_word(&PRIVATE_WORDS) => Kind::Settings,
        _ if SETTINGS_ENDINGS.contains(&ending) && has_word(&EVERYDAY_WORDS) => Kind::IgnoredSettings,
        "" if name == "kubeconfig" => Kind::Credentials,
        _ if (stem.is_empty() || matches!(ending, "" | "txt")) && !name.starts_with(".git") && is_secret() => Kind::Key,
        _ => return None,
    };
    (!has_word(&EXAMPLES)).then_some(kind)
}

impl SecretFile {
    pub(crate) fn all(site: &Site) -> Vec<Self> {
        let own_git = site.repository.as_ref().map(|repository| &repository.common_dir);
        let (mut found, mut pending) = (Vec::new(), vec![(site.workspace.clone(), false)]);
        while let Some((folder, is_in_git)) = pending.pop() {
            let is_for_secrets =
                folder != site.workspace && (folder.ends_with("secrets") || folder.ends_with(".secrets"));
            let is_for_dotenvs =
                folder.strip_prefix(&site.workspace).is_ok_and(|within| within.iter().any(|it| it == ".envs"));
            let is_git = is_in_git && folder.join("HEAD").exists();
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().to_lowercase();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let git_config =
                        (is_git && name == "config" && Some(&folder) != own_git).then_some(Kind::GitConfig);
                    let by_name = || kind_of(&name, is_for_secrets).or(is_for_dotenvs.then_some(Kind::Dotenv));
                    let kind = if is_in_git { git_config } else { by_name() };
                    found.extend(kind.and_then(|kind| Some((entry.path().canonicalize().ok()?, kind))));
                } else if (!is_git || name == "modules") && !SKIPPED.contains(&&*name) {
                    pending.push((entry.path(), is_in_git || name == ".git"));
                }
            }
        }
        // A link that leads out of the workspace may have been left by an earlier run.
        found.retain(|(path, _)| path.starts_with(&site.workspace));
        let is_built = |path: &Path| {
            path.iter().skip(site.workspace.iter().count()).any(|part| BUILT.iter().any(|built| part == *built))
        };
        found.retain(|(path, kind)| matches!(kind, Kind::Dotenv | Kind::GitConfig) || !is_built(path));
        found.sort_by(|(one, _), (other, _)| one.cmp(other));
        found.dedup_by(|(one, _), (other, _)| one == other);
        found.into_iter().filter_map(|(path, kind)| Self::read(path, kind)).collect()
    }

    fn read(path: PathBuf, kind: Kind) -> Option<Self> {
        let text = path.metadata().is_ok_and(|file| file.len() <= LARGEST).then(|| super::read_text(&path))??;
        // A program or a script can have any name.
        let is_program = kind == Kind::Key && (text.starts_with("#!") || text.starts_with("\x7fELF"));
        (!is_program).then_some(Self { path, text, kind })
    }

    /// Whether it is the project's work, whatever it seems to hold.
    pub(super) fn is_everyday(&self) -> bool {
        let is_unignored = |folder: &Path| {
            let mut git = plumbing::git::offline(folder);
            git.env_remove("GIT_LITERAL_PATHSPECS").args(["check-ignore", "-q", "--"]).arg(&self.path);
            git.output().is_ok_and(|output| output.status.code() == Some(1))
        };
        self.kind == Kind::IgnoredSettings && self.path.parent().is_some_and(is_unignored)
    }

    /// The servers that it names, but for web servers.
    pub(crate) fn servers(&self) -> Vec<Server> {
        if self.kind == Kind::Dotenv { servers::in_dotenv(&self.text) } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::kind_of;

    #[test]
    fn ordinary_files_are_not_taken_for_secrets() {
        for name in
            ["package.json", "tokens.json", "keyboard.txt", "secrets.py", "secret.rs", ".env.example", "makefile"]
        {
            assert_eq!(kind_of(name, false), None, "{name}");
        }
        assert_eq!(kind_of(".gitignore", true), None);
    }
}
