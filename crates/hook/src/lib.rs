//! The door for agent hosts: a host's payload in, its own form of answer out. Never knows the other doors, and
//! decides nothing itself.
//!
//! - [`serve`] turns any failure or panic into the host's refusal.
//! - [`Payload`] reads what a host sends, [`Call`] gives its effects, and [`Reply`] is what goes back.
//! - [`answer`] joins these to the checkpoint for an installed hook, outside any run.
//! - [`Installation`] adds the hook to a host's settings, takes it out, and finds what would keep it from firing.

mod after_tool;
mod call;
mod codex;
mod door;
mod entries;
mod fields;
mod hermes;
mod host;
mod inspect;
mod install;
mod jsonc;
mod payload;
mod pins;
mod reply;
mod servers;
mod sessions;
mod settings;
mod tools;
mod version;

pub use call::Call;
pub use door::answer;
pub use entries::{managed_hooks, shell_quote};
pub use host::Host;
pub use install::Installation;
pub use payload::{Event, Payload};
pub use reply::{BLOCKING_STATUS, DEADLINE, Reply, TOO_LATE, serve};
pub use servers::ListedServer;
pub use servers::{entries as server_entries, lists as server_lists};
pub use sessions::last_heard;
pub use settings::Edit;
pub use version::VersionDoubt;
