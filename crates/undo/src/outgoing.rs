//! What a push would send, read with git's plumbing so that nothing which the repository configures runs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;

use crate::git;

const MOST_COMMITS: usize = 50;
const MOST_FILES: usize = 1000;
/// Of changes kept for one file, so that a lockfile leaves room for the rest.
pub(crate) const MOST_FILE_BYTES: usize = 40_000;
const MOST_BYTES: usize = 400_000;
const MOST_BYTES_READ: u64 = 64 << 20;

pub struct Outgoing {
    /// The remote-tracking branch, such as `origin/main`. `None` for a branch that is new.
    pub base: Option<String>,
    /// Each commit's id and subject, newest first.
    pub commits: Vec<(String, String)>,
    /// How many commits of the base's it lacks.
    pub dropped: u64,
    /// Each commit's changes. A file that one adds and the next removes is sent all the same.
    pub files: Vec<SentFile>,
    /// There are more commits or files than these.
    pub is_cut: bool,
}

/// What one commit does to one file.
#[derive(Default)]
pub struct SentFile {
    /// For a change that is not committed yet, whether it is staged.
    pub commit: String,
    pub name: String,
    pub added: usize,
    pub removed: usize,
    /// The start of its patch.
    pub patch: String,
    pub is_cut: bool,
}

impl Outgoing {
    /// What pushing `revision` adds to `branch` of `remote`, else of `origin`.
    pub fn of(folder: &Path, revision: &str, remote: Option<&str>, branch: Option<&str>) -> io::Result<Self> {
        let resolve = |name: &str| {
            git::text(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
        };
        let is_id = !revision.is_empty() && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let tip = if is_id { format!("{revision}^{{commit}}") } else { resolve(revision)? };
        let base = branch.map(|branch| format!("{}/{branch}", remote.unwrap_or("origin")));
        let (known, base) = base.and_then(|base| Some((resolve(&format!("refs/remotes/{base}")).ok()?, base))).unzip();
        let count =
            |known: &String| git::text(folder, &["rev-list", "--count", known, "--not", &tip]).ok()?.parse().ok();
        let dropped = known.as_ref().and_then(count).unwrap_or(0);

        // What only another remote has, such as a private one, is new to this one.
        let fetched = remote.map_or("--remotes".into(), |remote| format!("--remotes={remote}"));
        let (most, known) = (format!("--max-count={}", MOST_COMMITS + 1), known.as_deref().unwrap_or(&fetched));
        let format = ["rev-list", "--no-commit-header", "--format=%H %s", &most, &tip, "--not", known];
        let listed = git::text(folder, &format)?;
        let commit = |line: &str| {
            let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
            (id.to_owned(), subject.to_owned())
        };
        let commits: Vec<_> = listed.lines().map(commit).collect();
        let mut outgoing = Self { base, dropped, is_cut: commits.len() > MOST_COMMITS, commits, files: Vec::new() };
        outgoing.commits.truncate(MOST_COMMITS);

        let mut show = git::command(folder);
        show.args(["-c", "core.quotePath=false", "diff-tree", "--stdin", "--root", "--cc", "-p", "--no-renames"]);
        show.args(["--no-ext-diff", "--no-textconv"]);
        let mut child = show.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let ids: String = outgoing.commits.iter().map(|(id, _)| format!("{id}\n")).collect();
        let sent = child.stdin.take().map(|mut input| input.write_all(ids.as_bytes()));
        let read = child.stdout.take().map(|output| outgoing.read_patches(output));
        outgoing.is_cut |= !child.wait()?.success();
        sent.transpose().and(read.transpose()).map(|_| outgoing)
    }

    /// A line of a file's contents always has a sign or a space in front, so it cannot pass for a heading.
    fn read_patches(&mut self, output: impl Read) -> io::Result<()> {
        let (mut commit, mut kept, mut is_in_hunks) = (String::new(), 0, false);
        let mut output = BufReader::new(output.take(MOST_BYTES_READ));
        for line in output.by_ref().split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            if self.commits.iter().any(|(id, _)| *id == line) {
                commit = line.into_owned();
            } else if let Some(name) = name_in(&line) {
                if self.files.len() == MOST_FILES {
                    self.is_cut = true;
                    break;
                }
                self.files.push(SentFile { commit: commit.clone(), name: name.into(), ..SentFile::default() });
                is_in_hunks = false;
            } else if let Some(file) = self.files.last_mut() {
                is_in_hunks |= line.starts_with("@@");
                file.added += usize::from(is_in_hunks && line.starts_with('+'));
                file.removed += usize::from(is_in_hunks && line.starts_with('-'));
                file.is_cut |= file.patch.len() + line.len() > MOST_FILE_BYTES || kept + line.len() > MOST_BYTES;
                if !file.is_cut {
                    file.patch.extend([&line, "\n"]);
                    kept += line.len() + 1;
                }
            }
        }
        self.is_cut |= output.get_ref().limit() == 0;
        Ok(())
    }
}

/// The file that a patch's first line names. With no renames, the two halves of `a/NAME b/NAME` are equally long.
fn name_in(line: &str) -> Option<&str> {
    let Some(both) = line.strip_prefix("diff --git ") else { return line.strip_prefix("diff --cc ") };
    let second = both.get(both.len() / 2 + 1..).unwrap_or(both);
    let quoted = || second.strip_prefix("\"b/")?.strip_suffix('"');
    second.strip_prefix("b/").or_else(quoted).or(Some(both))
}
