//! What a small file of settings holds, and keeping a run's version of one where the owner can find it.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Content {
    Text {
        text: String,
        mode: u32,
    },
    Binary {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(OsString),
    /// Too large to keep, or no ordinary file. Its size and time say whether it changed.
    Other(u64, Option<std::time::SystemTime>),
}

impl Content {
    pub(super) fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|file| Self::of(path, &file))
    }

    pub(super) fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Text { text, .. } if text == wanted)
    }

    pub(super) fn bytes(&self) -> Option<(&[u8], u32)> {
        match self {
            Self::Text { text, mode } => Some((text.as_bytes(), *mode)),
            Self::Binary { bytes, mode } => Some((bytes, *mode)),
            Self::Link(_) | Self::Other(..) => None,
        }
    }

    pub(super) fn of(path: &Path, file: &fs::Metadata) -> Self {
        let read = || {
            let mut bytes = Vec::new();
            let flags = (rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::NONBLOCK).bits() as i32;
            fs::File::options()
                .read(true)
                .custom_flags(flags)
                .open(path)
                .ok()?
                .take(LARGEST_FILE)
                .read_to_end(&mut bytes)
                .ok()?;
            Some(String::from_utf8(bytes))
        };
        let mode = file.permissions().mode() & 0o777;
        match (fs::read_link(path), (file.is_file() && file.len() < LARGEST_FILE).then(read).flatten()) {
            (Ok(target), _) => Self::Link(target.into()),
            (_, Some(Ok(text))) => Self::Text { text, mode },
            (_, Some(Err(other))) => Self::Binary { bytes: other.into_bytes(), mode },
            (_, None) => Self::Other(file.len(), file.modified().ok()),
        }
    }
}

/// Keeps what the run had `written` to `path` under `aside`, and ends a sentence that begins with `what` was done.
pub(super) fn put_back_remark(what: &str, path: &Path, written: Option<&[u8]>, aside: &Path) -> String {
    let name = path.iter().skip(path.iter().count().saturating_sub(2)).collect::<PathBuf>();
    let copy = aside
        .join(&gate::digest(path.as_os_str().as_encoded_bytes())[..6])
        .join(name.strip_prefix("/").unwrap_or(&name));
    let kept = written.filter(|bytes| gate::write_atomically(&copy, bytes).is_ok());
    let kept = kept.map(|_| format!(" The run's version is {}.", copy.display())).unwrap_or_default();
    format!("{what}{}, which could start a program.{kept}", path.display())
}
