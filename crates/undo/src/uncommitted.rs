//! What a push that commits first would add. `git diff` would run the repository's filters, so files are compared here.

use std::path::Path;
use std::time::Duration;

use consent::Pending;
use similar::TextDiff;

use crate::outgoing::{MOST_FILE_BYTES, SentFile};
use crate::{git, pins};

const LARGEST_TEXT: u64 = 1 << 20;
/// Past this, a file's differences are right but may not be the fewest.
const PATIENCE: Duration = Duration::from_millis(20);

/// The changes to the files that `shown` names. `None` if the work tree is no longer as it was then.
pub fn uncommitted(folder: &Path, shown: &Pending) -> Option<Vec<SentFile>> {
    let tree = git::tree_of(folder)?;
    if pins::pending(tree).ok()? != *shown {
        return None;
    }
    let (readable, others): (Vec<_>, Vec<_>) = shown.files.iter().partition(|name| is_readable(tree, name));
    let wanted: String = readable.iter().map(|name| format!("HEAD:{name}\n:0:{name}\n")).collect();
    let listed = git::feed(git::command(tree).args(["cat-file", "--batch"]), wanted.as_bytes()).ok()?;
    let (mut rest, mut files) = (&listed[..], Vec::new());
    for name in readable {
        let (committed, staged) = (next_blob(&mut rest)?, next_blob(&mut rest)?);
        let present = std::fs::read(tree.join(name)).unwrap_or_default();
        files.extend((committed != staged).then(|| change(name, "staged", committed, staged)));
        files.extend((staged != present || committed == staged).then(|| change(name, "", staged, &present)));
    }
    files.extend(others.into_iter().map(|name| SentFile { name: name.clone(), is_cut: true, ..SentFile::default() }));
    Some(files)
}

/// Whether it is a small, plain file or has been deleted, under a name that git and sayso spell alike.
fn is_readable(tree: &Path, name: &str) -> bool {
    let is_small = tree.join(name).symlink_metadata().map_or(true, |file| file.is_file() && file.len() <= LARGEST_TEXT);
    is_small && !name.contains(['\n', '\r', char::REPLACEMENT_CHARACTER])
}

/// Each object is a line that ends in its size, then its bytes and a line break. A missing one has only the line.
fn next_blob<'a>(listed: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (heading, rest) = listed.split_at(listed.iter().position(|&byte| byte == b'\n')? + 1);
    let size = String::from_utf8_lossy(heading).trim_end().rsplit(' ').next()?.parse::<usize>().ok();
    *listed = rest.get(size.map_or(0, |size| size + 1)..)?;
    rest.get(..size.unwrap_or(0))
}

fn change(name: &str, commit: &str, old: &[u8], new: &[u8]) -> SentFile {
    let file = SentFile { name: name.into(), commit: commit.into(), ..SentFile::default() };
    if old.contains(&0) || new.contains(&0) {
        return SentFile { patch: "Binary files differ\n".into(), ..file };
    }
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let hunks = TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new).unified_diff().to_string();
    let [added, removed] = ['+', '-'].map(|sign| hunks.lines().filter(|line| line.starts_with(sign)).count());
    let kept = &hunks[..hunks.floor_char_boundary(MOST_FILE_BYTES)];
    SentFile { added, removed, patch: format!("diff {name}\n{kept}"), is_cut: kept.len() < hunks.len(), ..file }
}
