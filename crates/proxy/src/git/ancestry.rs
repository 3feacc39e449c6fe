//! Tells a fast-forward from a rewrite, which look alike on the wire.
//!
//! The commits come from folders that the program can write to, so each one's hash is checked here, and no grafts,
//! replacements or configuration of the program's are read. What cannot be proved is a rewrite.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::hex;

const MOST_COMMITS: usize = 50_000;
const LARGEST_COMMIT: usize = 4 << 20;

pub(super) async fn is_ancestor(stores: &[PathBuf], old: &str, new: &str) -> bool {
    !stores.is_empty() && tokio::time::timeout(Duration::from_secs(20), search(stores, old, new)).await == Ok(Some(()))
}

async fn search(stores: &[PathBuf], old: &str, new: &str) -> Option<()> {
    let (format, algorithm) = if new.len() == 64 { ("sha256", &SHA256) } else { ("sha1", &SHA1_FOR_LEGACY_USE_ONLY) };
    let empty = crate::inverse::empty_repository(format).ok()?;
    let mut git = Command::from(plumbing::git::offline("/".as_ref()))
        .args(["cat-file", "--batch"])
        .env("GIT_DIR", empty.path())
        .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", std::env::join_paths(stores).ok()?)
        .env("GIT_ALLOC_LIMIT", "256m")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .ok()?;
    let (mut questions, mut answers) = (git.stdin.take()?, BufReader::new(git.stdout.take()?));

    let (mut waiting, mut seen) = (VecDeque::from([new.to_owned()]), HashSet::new());
    while let Some(id) = waiting.pop_front().filter(|_| seen.len() < MOST_COMMITS) {
        if id == old {
            return Some(());
        }
        questions.write_all(format!("{id}\n").as_bytes()).await.ok()?;
        let mut header = String::new();
        answers.read_line(&mut header).await.ok()?;
        if header.ends_with(" missing\n") {
            continue;
        }
        let size = header
            .trim_end()
            .strip_prefix(&format!("{id} commit "))?
            .parse()
            .ok()
            .filter(|&size| size <= LARGEST_COMMIT)?;
        let mut commit = vec![0; size + 1];
        answers.read_exact(&mut commit).await.ok()?;
        let mut hash = Context::new(algorithm);
        hash.update(format!("commit {size}\0").as_bytes());
        hash.update(&commit[..size]);
        if hex(hash.finish()) != id {
            return None;
        }
        // As in git, parents count only directly after the tree.
        for parent in
            String::from_utf8_lossy(&commit).split('\n').skip(1).map_while(|line| line.strip_prefix("parent "))
        {
            let is_id = parent.len() == id.len() && parent.bytes().all(|digit| digit.is_ascii_hexdigit());
            if is_id && seen.insert(parent.to_owned()) {
                waiting.push_back(parent.to_owned());
            }
        }
    }
    None
}
