//! Where state and configuration live.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    /// The ledger, snapshots and markers.
    pub state: PathBuf,
    /// `config.toml`, the key and the list of signers.
    pub config: PathBuf,
}

impl Home {
    /// `$SAYSO_HOME`, else the XDG folders.
    pub fn from_env() -> Result<Self> {
        if let Some(home) = env::var_os("SAYSO_HOME").filter(|home| !home.is_empty()) {
            let home = std::path::absolute(&home).map_err(Error::file(home.as_ref()))?;
            return Ok(Self { state: home.clone(), config: home });
        }
        let folder = |variable, usual: &str| {
            let base = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            let base = base.or_else(|| Some(env::home_dir()?.join(usual)));
            base.map(|base| base.join("sayso"))
                .ok_or_else(|| Error::unavailable("there is no home folder").hint("set HOME or SAYSO_HOME"))
        };
        Ok(Self { state: folder("XDG_STATE_HOME", ".local/state")?, config: folder("XDG_CONFIG_HOME", ".config")? })
    }

    /// Makes the state folder, for its owner's eyes alone.
    pub fn create(&self) -> Result<()> {
        create_private(&self.state)
    }

    /// What an agent must not change.
    pub fn paths(&self) -> [PathBuf; 2] {
        [self.state.clone(), self.config.clone()]
    }

    pub fn ledger(&self) -> PathBuf {
        self.state.join("ledger.db")
    }

    pub fn policy(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.state.join("snapshots")
    }
}

pub(crate) fn create_private(folder: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(Error::file(folder))
}

/// After a crash the file is whole, old or new. It keeps its permissions; a new one is private.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_private(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        if let Ok(existing) = fs::metadata(path) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(path)?;
        fs::File::open(folder)?.sync_all()
    };
    write().map_err(Error::file(path))
}

/// The finished `.json` files of a folder, in order of name. A missing folder has none.
pub(crate) fn json_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        entries => entries.map_err(Error::file(folder))?,
    };
    let paths = entries.map(|entry| entry.map(|entry| entry.path()));
    let mut files = paths.collect::<Result<Vec<_>, _>>().map_err(Error::file(folder))?;
    files.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    Ok(files)
}

pub(crate) fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory)
}

/// Whether a file was written less than `life` ago.
pub(crate) fn is_younger(file: &Path, life: Duration) -> bool {
    fs::metadata(file).and_then(|file| file.modified()).is_ok_and(|time| time.elapsed().unwrap_or_default() < life)
}

/// For notes that the gate can do without.
pub fn remove_older(folder: &Path, life: Duration) {
    let notes = fs::read_dir(folder).into_iter().flatten().flatten().map(|note| note.path());
    notes.filter(|note| !is_younger(note, life)).for_each(|note| drop(fs::remove_file(note)));
}

pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}
