//! The audited folder as it stood at an earlier commit. Only git's plumbing runs, so no hook or filter does.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Component, Path};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::sources::MAX_FILE_BYTES;

pub(crate) struct Past {
    pub(crate) folder: TempDir,
    /// Today's path of each file that has since been renamed.
    pub(crate) renamed: HashMap<String, String>,
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut git = plumbing::git::as_owner(folder);
    git.args(arguments);
    git
}

fn output(folder: &Path, arguments: &[&str]) -> io::Result<String> {
    let done = git(folder, arguments).output().map_err(|cause| io::Error::other(format!("cannot run git: {cause}")))?;
    if done.status.success() {
        return Ok(String::from_utf8_lossy(&done.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&done.stderr);
    let missing = "git knows no such commit; in a shallow clone, fetch it first";
    Err(io::Error::other(complaint.lines().next().unwrap_or(missing).trim_start_matches("fatal: ").to_owned()))
}

pub(crate) fn unpack(folder: &Path, reference: &str) -> io::Result<Past> {
    let commit =
        output(folder, &["rev-parse", "-q", "--verify", "--end-of-options", &format!("{reference}^{{commit}}")])?;
    let listing = output(folder, &["ls-tree", "-rz", commit.trim()])?;
    let files: Vec<(&str, &str)> = listing.split('\0').filter_map(regular_file).collect();
    let mut wanted = tempfile::tempfile()?;
    wanted.write_all(files.iter().flat_map(|(blob, _)| [*blob, "\n"]).collect::<String>().as_bytes())?;
    wanted.rewind()?;

    let past = tempfile::tempdir()?;
    let mut reader = git(folder, &["cat-file", "--batch"]).stdin(wanted).stdout(Stdio::piped()).spawn()?;
    let written = reader.stdout.take().map_or(Ok(()), |blobs| write_files(BufReader::new(blobs), &files, past.path()));
    reader.wait()?;
    written?;

    let changes =
        ["diff-index", "--cached", "--relative", "-M", "-z", "--diff-filter=R", "--name-status", commit.trim()];
    let changes = output(folder, &changes)?;
    let fields: Vec<&str> = changes.split('\0').collect();
    let renamed = fields.chunks_exact(3).map(|change| (change[1].into(), change[2].into())).collect();
    Ok(Past { folder: past, renamed })
}

/// The blob and the path in one line of a tree's listing.
fn regular_file(entry: &str) -> Option<(&str, &str)> {
    let (about, path) = entry.split_once('\t')?;
    let stays_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    (about.starts_with("100") && stays_inside).then_some((about.rsplit(' ').next()?, path))
}

fn write_files(mut blobs: impl BufRead, files: &[(&str, &str)], root: &Path) -> io::Result<()> {
    for (_, path) in files {
        let mut header = String::new();
        blobs.read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git does not have {path} at that commit")))?;
        let (file, kept) = (root.join(path), size.min(MAX_FILE_BYTES + 1));
        fs::create_dir_all(file.parent().unwrap_or(root))?;
        io::copy(&mut blobs.by_ref().take(kept), &mut fs::File::create(file)?)?;
        io::copy(&mut blobs.by_ref().take(size - kept + 1), &mut io::sink())?;
    }
    Ok(())
}
