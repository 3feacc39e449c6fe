//! Where a program in a run finds its supervisor.

use std::path::{Path, PathBuf};

/// Holds the supervisor's socket, certificates and binary, inside a sandbox.
pub(crate) const RUNTIME_FOLDER: &str = "/run/sayso";
pub(crate) const SOCKET_VARIABLE: &str = "SAYSO_RUN";
pub(crate) const SOCKET_NAME: &str = "supervisor.sock";
pub(crate) const SSH_ARGUMENT: &str = "run-ssh";

/// The supervisor's files, by the paths that the program uses.
pub(crate) struct RuntimePaths {
    pub(crate) folder: PathBuf,
    pub(crate) binary: PathBuf,
    pub(crate) socket: PathBuf,
    pub(crate) bundle: PathBuf,
}

impl RuntimePaths {
    /// In a sandbox. With the bundle in the system's own place, it also serves programs whose environment is stripped.
    pub(crate) fn inside() -> Self {
        let own = Self::in_folder(Path::new(RUNTIME_FOLDER));
        Self { bundle: proxy::system_roots().filter(|file| file.starts_with("/etc")).unwrap_or(own.bundle), ..own }
    }

    pub(crate) fn in_folder(folder: &Path) -> Self {
        let (binary, socket) = (folder.join("bin/sayso"), folder.join(SOCKET_NAME));
        Self { folder: folder.to_owned(), binary, socket, bundle: folder.join("certificates.pem") }
    }
}
