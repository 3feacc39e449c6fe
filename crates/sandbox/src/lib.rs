//! Linux confinement: a private view of the files, no network but a few sockets, and a terminal of its own.
//! The only crate with `unsafe`. Never knows what consent is.
//!
//! The supervisor starts its own binary again as a helper, which calls [`enter`]. The helper enters new
//! namespaces, builds the [`Layout`], hands back the [`Sockets`] and waits to be told which [`Program`] to start.
//! Without the namespaces, all of that works on any Unix.

mod channel;
mod deadline;
mod handle;
mod helper;
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
mod maths;
mod network;
mod plan;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;
mod terminal;
mod unix;
mod writes;

pub use deadline::exit_after;
pub use handle::{Sandbox, Signaller};
pub use helper::enter;
pub use network::{is_own_connection, listening_ports};
pub use plan::{Access, Audience, Confinement, Ending, Layout, Mount, Program, Sockets};
pub use rustix::process::Signal;
pub use terminal::Terminal;
pub use unix::{obey, set_search_path};
pub use writes::{FileState, Write, file_state};

/// The argument that makes the binary call [`enter`].
pub const HELPER_ARGUMENT: &str = "run-helper";

/// Where the sandbox's name server listens.
pub const NAME_SERVER: std::net::Ipv4Addr = std::net::Ipv4Addr::new(127, 0, 0, 53);

/// The profiles that let a run start inside a Docker container.
pub const CONTAINER_SECCOMP_PROFILE: &str = include_str!("../../../packaging/containers/seccomp.json");
pub const CONTAINER_APPARMOR_PROFILE: &str = include_str!("../../../packaging/containers/apparmor");

/// The profile that lets this binary make user namespaces where AppArmor restricts them.
pub fn apparmor_profile(binary: &std::path::Path) -> String {
    include_str!("../../../packaging/apparmor/sayso").replace("/usr/{,local/}bin/sayso", &format!("{binary:?}"))
}
