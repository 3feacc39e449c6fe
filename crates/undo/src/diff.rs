//! What an action changed, as a patch that `git apply` takes.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use crate::manifest::{Entry, alike};
use crate::record::Author;
use crate::repository::Reader;
use crate::store::{Saved, Store};

const LARGEST_TEXT: u64 = 8 << 20;
/// Past this, the differences are right but may not be the fewest.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Debug)]
pub struct Patch {
    /// In order of path.
    pub files: Vec<FileDiff>,
    /// Nobody said when the action ended, so later work may show too.
    pub is_open: bool,
}

#[derive(Debug)]
pub struct FileDiff {
    pub path: PathBuf,
    /// The change may be the owner's.
    pub may_be_yours: bool,
    /// Its part of the patch. Names start at the workspace.
    pub text: String,
}

impl Store {
    /// With `only`, it covers those paths. git's own files are left out.
    pub fn diff(&self, saved: &Saved, only: &[PathBuf]) -> io::Result<Patch> {
        let _lock = self.contents.lock()?;
        let loaded = self.load(saved)?;
        let record = &loaded.record;
        let mut readers = [&record.before, &record.after].map(|manifest| self.reader(saved, manifest));
        let chosen = |path: &Path| {
            saved.path.as_ref().is_none_or(|part| path.starts_with(part))
                && (only.is_empty() || only.iter().any(|part| path.starts_with(part)))
                && [&record.before, &record.after].iter().all(|manifest| manifest.repository_storing(path).is_none())
        };
        let mut files = Vec::new();
        for (path, author) in record.changes().filter(|(path, _)| chosen(path)) {
            let [old, new] =
                [&record.before, &record.after].map(|side| side.get(path).filter(|it| !it.stamp.is_folder()));
            if !alike(old, new) {
                let root = loaded.header.scope.roots.iter().find(|root| path.starts_with(root) && ***root != *path);
                let base = root.map(|root| &**root).or_else(|| crate::git::tree_of(path)).or(path.parent());
                let name = base.and_then(|base| path.strip_prefix(base).ok()).unwrap_or(path);
                let text = file_diff(&mut readers, path, name, old, new);
                files.push(FileDiff { path: path.to_owned(), may_be_yours: author == Author::Either, text });
            }
        }
        Ok(Patch { files, is_open: record.is_open })
    }
}

fn file_diff(
    readers: &mut [Reader<'_>; 2],
    path: &Path,
    name: &Path,
    old: Option<&Entry>,
    new: Option<&Entry>,
) -> String {
    // git has a file that became a link as two changes.
    if old.zip(new).is_some_and(|(old, new)| old.stamp.is_symlink() != new.stamp.is_symlink()) {
        return file_diff(readers, path, name, old, None) + &file_diff(readers, path, name, None, new);
    }
    let (from, to) = (quoted("a/", name), quoted("b/", name));
    let mut text = format!("diff --git {from} {to}\n");
    text += &match (old.map(git_mode), new.map(git_mode)) {
        (None, Some(mode)) => format!("new file mode {mode}\n"),
        (Some(mode), None) => format!("deleted file mode {mode}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    if old.zip(new).is_some_and(|(old, new)| old.has_contents_of(new)) {
        return text;
    }
    let [from, to] = [(old, from), (new, to)].map(|(entry, name)| entry.map_or("/dev/null".into(), |_| name));
    let [before, after] = readers;
    match (text_of(before, path, old), text_of(after, path, new)) {
        (Ok(Some(old)), Ok(Some(new))) => {
            let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new);
            // A tab ends a name that has a space in it.
            let [from, to] = [from, to].map(|name| if name.contains(' ') { name + "\t" } else { name });
            text + &diff.unified_diff().header(&from, &to).to_string()
        }
        (Ok(_), Ok(_)) => text + &format!("Binary files {from} and {to} differ\n"),
        _ => text + &format!("Files {from} and {to} differ, and are too large to show or were not saved\n"),
    }
}

/// `None` if it is not text.
fn text_of(reader: &mut Reader<'_>, path: &Path, entry: Option<&Entry>) -> io::Result<Option<String>> {
    match entry {
        None => Ok(Some(String::new())),
        Some(entry) if entry.stamp.size > LARGEST_TEXT => Err(io::ErrorKind::FileTooLarge.into()),
        Some(_) => Ok(String::from_utf8(reader.bytes(path)?).ok().filter(|text| !text.contains('\0'))),
    }
}

fn git_mode(entry: &Entry) -> &'static str {
    match entry.stamp.permissions() & 0o100 {
        _ if entry.stamp.is_symlink() => "120000",
        0 => "100644",
        _ => "100755",
    }
}

/// As git writes a name: in quotes, with octal escapes, if any byte is not plain ASCII.
fn quoted(prefix: &str, name: &Path) -> String {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte);
    let bytes = name.as_os_str().as_bytes();
    let spell = |byte: &u8| if is_plain(byte) { char::from(*byte).to_string() } else { format!("\\{byte:03o}") };
    let text = prefix.to_owned() + &bytes.iter().map(spell).collect::<String>();
    if bytes.iter().all(is_plain) { text } else { format!("\"{text}\"") }
}
