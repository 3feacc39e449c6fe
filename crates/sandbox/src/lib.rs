//! Linux confinement: a private view of the files, no network but a few sockets, and a terminal of its own.
//! The only crate with `unsafe`. Never knows what consent is.
//!
//! The supervisor starts its own binary again as a helper, which calls [`enter`]. The helper becomes process 1 of new
//! namespaces, builds the [`Layout`], hands back the [`Sockets`] and waits to be told which [`Program`] to start.

mod channel;
mod handle;
mod init;
mod network;
mod plan;
mod root;
mod seccomp;
mod sys;
mod terminal;
mod view;

pub use handle::{Confinement, Remote, Sandbox, Sockets, apparmor_profile};
pub use init::enter;
pub use plan::{Access, Layout, Mount, Program};
pub use rustix::process::Signal;
pub use sys::set_search_path;
pub use terminal::Terminal;

/// The argument that makes the binary call [`enter`].
pub const HELPER_ARGUMENT: &str = "run-helper";

/// Where the sandbox's name server listens.
pub const NAME_SERVER: std::net::Ipv4Addr = std::net::Ipv4Addr::new(127, 0, 0, 53);
