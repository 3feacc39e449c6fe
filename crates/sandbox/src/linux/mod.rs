//! Confinement by namespaces, overlays and a system call filter.

mod channel;
mod covers;
mod handle;
mod init;
mod network;
mod root;
mod seccomp;
mod sys;
mod terminal;
mod view;

pub use handle::{Remote, Sandbox};
pub use init::enter;
pub use network::is_own_connection;
pub use sys::{obey, set_search_path};
pub use terminal::Terminal;
