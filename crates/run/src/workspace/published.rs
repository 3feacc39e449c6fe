//! Tells a teammate's change to tracked settings, which git brings in, from a change that the run made itself.
//!
//! A version is published if the history that the owner had before the run holds it, or if the remote's own does. The
//! run can write any ref, so the remote is asked.

use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use undo::{Saved, Store};

use super::content::Content;

const MOST_VERSIONS: &str = "--max-count=500";
const MOST_TIPS: usize = 2000;
const REMOTE_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    /// A rebase passes through versions that it does not end on.
    Meanwhile,
    AtEnd,
}

/// What is known before the run starts. It is journalled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sources {
    pub(super) tree: PathBuf,
    pub(super) remote: Option<String>,
    /// Patterns for the branches that the run may push to, which therefore prove nothing.
    pub(super) pushable: Vec<String>,
    /// The settings that git tracked.
    pub(super) tracked: BTreeSet<PathBuf>,
}

pub(super) struct Published {
    sources: Sources,
    store: Store,
    saved: Saved,
    /// Holds a mark for each version that was put back. A run may have committed it, and the next must not trust that.
    rejected: PathBuf,
    commits_before: Option<Vec<String>>,
    on_remote: Vec<String>,
}

impl Published {
    pub(super) fn new(sources: Sources, store: Store, saved: Saved, rejected: PathBuf) -> Self {
        Self { sources, store, saved, rejected, commits_before: None, on_remote: Vec::new() }
    }

    fn git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let mut git = plumbing::git::offline(&self.sources.tree);
        let output = git.args(arguments).output().ok()?;
        output.status.success().then_some(output.stdout)
    }

    fn mark_of(&self, content: Option<&Content>) -> Option<PathBuf> {
        Some(self.rejected.join(gate::digest(content?.bytes()?.0)))
    }

    pub(super) fn reject(&self, content: Option<&Content>) {
        let _ = self.mark_of(content).map(|mark| gate::write_atomically(&mark, b""));
    }

    /// Whether `content` is a published version of `path`. At the end it must also be the one that is checked out.
    pub(super) fn has(&mut self, path: &Path, content: Option<&Content>, when: When) -> bool {
        let name = path.strip_prefix(&self.sources.tree).ok().and_then(Path::to_str);
        let Some(name) = name.filter(|name| !name.split('/').any(|part| part == ".git")) else { return false };
        let bytes = content.and_then(Content::bytes).map(|(bytes, _)| bytes);
        let at = |this: &Self, commit: &str| this.git(&["cat-file", "blob", &format!("{commit}:{name}")]);
        let is_a_file = bytes.is_some() || content.is_none() && self.sources.tracked.contains(path);
        if !is_a_file || when == When::AtEnd && at(self, "HEAD").as_deref() != bytes {
            return false;
        }
        let is_in_history = |this: &Self, tips: &[String]| {
            let tips: Vec<_> = tips.iter().take(MOST_TIPS).map(String::as_str).collect();
            let commits = match bytes {
                _ if tips.is_empty() => None,
                Some(_) => this.git(
                    &[&["rev-list", "--ignore-missing", "--full-history", MOST_VERSIONS], &tips[..], &["--", name]]
                        .concat(),
                ),
                // It was missing already where the run's own commits begin.
                None => this.git(&[&["merge-base", "HEAD"], &tips[..]].concat()),
            };
            String::from_utf8_lossy(&commits.unwrap_or_default())
                .lines()
                .any(|commit| at(this, commit).as_deref() == bytes)
        };
        if self.commits_before.is_none() {
            self.commits_before = Some(self.store.commits_before(&self.saved, &self.sources.tree).unwrap_or_default());
        }
        let was_rejected = self.mark_of(content).is_some_and(|mark| mark.exists());
        if !was_rejected && is_in_history(self, self.commits_before.as_deref().unwrap_or_default())
            || is_in_history(self, &self.on_remote)
        {
            return true;
        }
        let fetched = self.git(&["rev-list", "--no-walk", "--remotes"]).unwrap_or_default();
        let fetched: Vec<_> = String::from_utf8_lossy(&fetched).lines().map(str::to_owned).collect();
        is_in_history(self, &fetched) && {
            self.on_remote = self.ask_remote().unwrap_or_default();
            self.on_remote.retain(|commit| fetched.contains(commit));
            is_in_history(self, &self.on_remote)
        }
    }

    /// The commits of the remote's branches. It is asked as the owner, with none of the repository's configuration.
    fn ask_remote(&self) -> Option<Vec<String>> {
        let mut listing = tempfile::tempfile().ok()?;
        let mut git = plumbing::git::as_owner(Path::new("/"));
        git.args(["ls-remote", "--", self.sources.remote.as_ref()?, "HEAD", "refs/heads/*"]);
        git.envs([("GIT_TERMINAL_PROMPT", "0"), ("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")]);
        git.envs(std::env::var_os("SSL_CERT_FILE").map(|file| ("GIT_SSL_CAINFO", file)));
        let mut git = git.stdin(Stdio::null()).stdout(listing.try_clone().ok()?).stderr(Stdio::null()).spawn().ok()?;
        let began = Instant::now();
        while git.try_wait().ok()?.is_none() {
            if began.elapsed() > REMOTE_PATIENCE {
                git.kill().ok()?;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let mut text = String::new();
        listing.rewind().and_then(|()| listing.read_to_string(&mut text)).ok()?;
        let is_pushable = |name: &str| {
            let branch = name.strip_prefix("refs/heads/");
            branch.is_some_and(|branch| {
                self.sources.pushable.iter().any(|pattern| consent::glob::matches(pattern, branch))
            })
        };
        let tips = text.lines().filter_map(|line| line.split_once('\t')).filter(|(_, name)| !is_pushable(name));
        Some(tips.map(|(commit, _)| commit.to_owned()).collect())
    }
}
