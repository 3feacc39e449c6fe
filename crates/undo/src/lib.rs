//! Snapshots, and the way back from what an agent did. Never knows which door asked for them.
//!
//! ```text
//! walk → capture → store (before) … the action … store (after, and whose each change is) → plan → restore
//! ```
//!
//! - [`Safekeeper`] saves what a tool call may destroy, and [`Store::take_run`] all that a run can write to.
//! - [`Store::settle`] notes how things stood afterwards, and keeps only what differs.
//! - [`Store::plan`] previews an undo, [`Store::apply`] carries it out, and [`Store::diff`] gives a patch.
//!
//! Taking a snapshot only reads the user's repository, with commands that run no hook, filter or monitor.

mod call;
mod capture;
mod contents;
mod database;
mod diff;
mod format1;
mod git;
mod history;
mod id;
mod keeper;
mod load;
mod manifest;
mod outgoing;
mod parallel;
mod pins;
mod plan;
mod prune;
mod rebuildable;
mod record;
mod refs;
mod repair;
mod repository;
mod reserve;
mod restore;
mod store;
mod uncommitted;
mod walk;
mod write;

pub use diff::{FileDiff, Patch};
pub use git::{git_folder_of, head_commit, submodules, unmodified};
pub use history::Staged;
pub use keeper::Safekeeper;
pub use manifest::{Stamp, Unsaved};
pub use outgoing::{Outgoing, SentFile};
pub use pins::{edits, pinned, versions};
pub use plan::{Change, Plan};
pub use prune::KEPT_FOR;
pub use record::{Attribution, Author, LeftAlone, Why};
pub use refs::RefChange;
pub use repair::Repair;
pub use reserve::free_reserve_if_full;
pub use restore::Applied;
pub use store::{Saved, Store, Taken};
pub use uncommitted::uncommitted;
pub use walk::is_git_folder;
