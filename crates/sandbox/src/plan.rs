//! What the supervisor asks the helper to build and to start, and what it gets back.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use rustix::process::WaitStatus;
use serde::{Deserialize, Serialize};

/// The link, in the scratch folder, by which the supervisor reads the layers that are in memory.
pub(crate) const MEMORY: &str = "memory";

/// Everything that the program can see. Whatever is not listed does not exist inside.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// An empty folder on disk for the layers and for `tmp`, which the program sees as `/tmp`.
    pub scratch: PathBuf,
    pub mounts: Vec<Mount>,
    /// Paths that no `Read` or `Layer` mount shows, even if they are made or replaced from outside later.
    pub hidden: Vec<PathBuf>,
    /// Files that the program sees in place of the real ones.
    pub files: Vec<(PathBuf, String)>,
    /// The same, read-only, for files in a `Write` mount.
    pub covers: Vec<(PathBuf, String)>,
    /// Symbolic links to add where nothing else is, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Where the program finds [`Sockets::supervisor`](crate::Sockets).
    pub socket: PathBuf,
    /// The file for a log of [`Write`](crate::Write)s, and the folders that it covers.
    pub write_log: Option<(PathBuf, Vec<PathBuf>)>,
    /// Loopback ports whose connections go to the supervisor.
    pub ports: Vec<u16>,
    /// Folders in which nothing is built until [`Sandbox::finish`](crate::Sandbox::finish) is called.
    pub awaited: Vec<PathBuf>,
}

impl Layout {
    /// Where the supervisor finds the writes to a `Layer`, `MemoryLayer` or `Empty` mount.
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
    /// As `Layer`, with the layer in memory, for a folder that is seldom written to.
    MemoryLayer,
    /// As `Layer`, with the layer in this folder, which outlives the run.
    PersistentLayer(PathBuf),
    /// An empty folder under the scratch folder, in place of whatever is here.
    Empty,
    /// As `Empty`, but it is this folder, which outlives the run.
    Persistent(PathBuf),
    /// The real thing.
    Write,
    /// Whatever an enclosing mount shows here, made read-only.
    ReadOnly,
    /// This real file, folder or socket, read-only, even if it is hidden.
    BindReadOnly(PathBuf),
    /// What an enclosing mount shows here cannot be renamed or removed, nor written to if it is a file. It may be a link.
    Pin,
    /// This real folder, writable, in place of the one here.
    Substitute(PathBuf),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    Confined,
    /// No namespaces: the program only gets a terminal of its own and dies with the supervisor.
    Unconfined,
}

/// The program's only ways out.
pub struct Sockets {
    /// For clients that honour `HTTPS_PROXY`.
    pub proxy: TcpListener,
    /// Every other TCP connection to an outside address. Each begins with that IPv4 address and port, in six bytes.
    pub direct: TcpListener,
    pub names: UdpSocket,
    pub supervisor: UnixListener,
    /// One for each of [`Layout::ports`], in order. Unconfined, they listen on other ports.
    pub forwarded: Vec<TcpListener>,
    /// The outer end of the program's terminal, if any standard stream is a terminal.
    pub terminal: Option<OwnedFd>,
}

/// How a program ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ending {
    /// As a shell would give it.
    pub status: u8,
    /// Why it never started.
    pub fault: Option<String>,
    /// The loopback ports that it tried, and that nothing in the run served.
    pub unserved_ports: Vec<u16>,
}

pub(crate) fn shell_status(status: WaitStatus) -> u8 {
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Whom a signal is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// This process.
    Itself,
    /// Its whole process group, as from a key at the terminal.
    Job,
}
