//! What the supervisor asks the helper to build and to start.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Everything that the program can see. Whatever is not listed does not exist inside.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// An empty folder on disk for the layers and for `tmp`, which the program sees as `/tmp`.
    pub scratch: PathBuf,
    pub mounts: Vec<Mount>,
    /// Paths that no `Read` or `Layer` mount shows, even if they are made or replaced from outside later.
    pub hidden: Vec<PathBuf>,
    /// Files that the program sees in place of the real ones.
    pub files: Vec<(PathBuf, String)>,
    /// Symbolic links to add where nothing else is, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Where the program finds [`Sockets::supervisor`](crate::Sockets).
    pub socket: PathBuf,
    /// Loopback ports whose connections go to the supervisor.
    pub ports: Vec<u16>,
}

impl Layout {
    /// Where the writes to a `Layer` mount land.
    pub fn written_to(scratch: &Path, mount: &Path) -> PathBuf {
        let name = BuildHasherDefault::<DefaultHasher>::default().hash_one(mount);
        scratch.join(format!("layer-{name:x}/upper"))
    }
}

/// One place in the program's view. The path has no symbolic links in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub path: PathBuf,
    pub access: Access,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// Readable. Sockets and pipes in it lead nowhere.
    Read,
    /// As `Read`, and writes land in a layer under the scratch folder.
    Layer,
    /// The real thing.
    Write,
    /// Whatever an enclosing mount shows here, made read-only.
    Freeze,
    /// This real file, folder or socket, read-only, even if it is hidden.
    Lend(PathBuf),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    Build(Layout),
    Start(Program),
    /// For the program's own process group.
    Signal(i32),
    /// For every process of the run.
    SignalAll(i32),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    /// Comes with the sockets, and then the terminal if there is one.
    Built {
        terminal: bool,
    },
    Failed(String),
    /// Nothing of the run is left alive.
    Ended(u8),
}
