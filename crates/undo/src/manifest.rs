//! The stored form of a snapshot: `before.json`, `after.json`, and `contents`, which is the saved files end to end.
//! Later releases must read it: add optional fields only.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use crate::Staged;
use crate::refs::Refs;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    pub(crate) selection: Selection,
    pub(crate) entries: Vec<Entry>,
    /// Files that were too large to save.
    pub(crate) too_large: Vec<StoredPath>,
    /// Whatever else was passed over, such as folders that a build makes again.
    pub(crate) passed_over: Vec<StoredPath>,
    pub(crate) refs: Option<Refs>,
    pub(crate) staged: Vec<Staged>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Selection {
    /// The work tree whose commits may stand in for unchanged files.
    pub(crate) tree: Option<StoredPath>,
    pub(crate) paths: Vec<(StoredPath, Reach)>,
    pub(crate) refs: bool,
    /// Whether the action can destroy staged versions too.
    pub(crate) index: bool,
}

/// What an action can destroy under a path, and so what is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reach {
    /// Uncommitted changes, and small untracked files that a checkout could overwrite.
    Reset,
    /// Those, and all untracked and small ignored files.
    Clean,
    /// Those, and which version of each unchanged file was there.
    Delete,
    /// As for a deletion, but what is too large is named rather than fatal, and files made later are noticed.
    Run,
    /// Every byte, with no help from git. Files made later are noticed.
    Exact,
}

impl Reach {
    /// Whether files that match their commit are listed too.
    pub(crate) fn is_whole(self) -> bool {
        matches!(self, Self::Delete | Self::Run | Self::Exact)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) path: StoredPath,
    #[serde(flatten)]
    pub(crate) state: State,
    /// Where in `contents` it starts. Otherwise git has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<u64>,
    /// The version at `HEAD`, where that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) committed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) kind: Kind,
    pub(crate) mode: u32,
    pub(crate) size: u64,
    /// The id that git gives these contents.
    pub(crate) blob: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    File,
    Link,
    Folder,
    /// A device, socket or pipe, which is never read or restored.
    Special,
}

impl State {
    /// With no blob yet.
    pub(crate) fn outline(file: &fs::Metadata) -> Self {
        let (kind, size) = match file.file_type() {
            kind if kind.is_file() => (Kind::File, file.len()),
            kind if kind.is_symlink() => (Kind::Link, file.len()),
            kind if kind.is_dir() => (Kind::Folder, 0),
            _ => (Kind::Special, 0),
        };
        Self { kind, mode: file.permissions().mode() & 0o777, size, blob: String::new() }
    }

    /// What is at `path` now, if anything.
    pub(crate) fn of(path: &Path) -> io::Result<Option<Self>> {
        match fs::symlink_metadata(path) {
            Err(error) if is_absent(&error) => Ok(None),
            file => Self::outline(&file?).read(path, &mut io::sink()).map(Some),
        }
    }

    /// Fills in the blob, passing the contents on to `copy`.
    pub(crate) fn read(mut self, path: &Path, copy: &mut dyn Write) -> io::Result<Self> {
        self.blob = match self.kind {
            Kind::File => copy_blob(&mut fs::File::open(path)?, self.size, copy)?,
            Kind::Link => copy_blob(&mut fs::read_link(path)?.as_os_str().as_bytes(), self.size, copy)?,
            Kind::Folder | Kind::Special => String::new(),
        };
        Ok(self)
    }
}

/// Copies exactly `size` bytes, and returns git's id for them.
pub(crate) fn copy_blob(from: &mut dyn Read, size: u64, to: &mut dyn Write) -> io::Result<String> {
    let mut hasher = Sha1::new_with_prefix(format!("blob {size}\0"));
    let mut buffer = vec![0; size.min(64 << 10) as usize];
    let mut left = size;
    while left > 0 {
        let length = left.min(buffer.len() as u64);
        let chunk = &mut buffer[..length as usize];
        from.read_exact(chunk)?;
        hasher.update(&*chunk);
        to.write_all(chunk)?;
        left -= length;
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// A path as JSON: text where it is UTF-8, else its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub(crate) struct StoredPath(pub(crate) PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Spelling> for StoredPath {
    fn from(spelling: Spelling) -> Self {
        Self(match spelling {
            Spelling::Text(text) => text.into(),
            Spelling::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

impl From<StoredPath> for Spelling {
    fn from(path: StoredPath) -> Self {
        path.0.into_os_string().into_string().map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }
}

impl From<&Path> for StoredPath {
    fn from(path: &Path) -> Self {
        Self(path.to_owned())
    }
}
