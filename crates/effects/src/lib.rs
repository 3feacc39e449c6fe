//! What an action would do: shell text, a file edit, an HTTP request or a ref update in, effects out.
//! Never knows grants or storage, and never runs anything.
//!
//! - [`Classifier`] has one method for each kind of action, and each gives a [`Report`].
//! - [`World`] supplies facts on request. [`Disk`] is the real machine. No answer means an unknown target.
//! - [`Label`] gives a project's own commands and endpoints an effect.
//! - [`http::traffic`] and [`github::calls`] tell a proxy what a request is.
//! - [`shell::commands`] lists the simple commands of a script, with their words resolved.
//!
//! Nothing here fails: text that cannot be read, or that passes a limit, has the effect `opaque`.

mod disk;
pub mod github;
pub mod http;
mod label;
mod report;
pub mod shell;
mod world;

use std::path::Path;

pub use disk::Disk;
pub use http::Request;
pub use label::Label;
pub use report::Report;
pub use world::{Entry, Remote, Repository, World, repo_of_url};

/// Works out the effects of actions in one world.
#[derive(Clone, Copy)]
pub struct Classifier<'a> {
    world: &'a dyn World,
    labels: &'a [Label],
}

/// One ref that a push would change.
#[derive(Clone, Copy, Debug)]
pub struct RefUpdate<'a> {
    /// The remote's address, in any form that git accepts.
    pub url: &'a str,
    /// Such as `refs/heads/main`. A branch's target is its short name, and a tag's is `refs/tags/NAME`.
    pub name: &'a str,
    pub change: RefChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefChange {
    Create,
    FastForward,
    /// Not a fast-forward, or not known to be one.
    Rewrite,
    Delete,
}

impl<'a> Classifier<'a> {
    pub fn new(world: &'a dyn World) -> Self {
        Self { world, labels: &[] }
    }

    pub fn with_labels(self, labels: &'a [Label]) -> Self {
        Self { labels, ..self }
    }

    /// Shell text, run in the world's current folder.
    pub fn shell(&self, text: &str) -> Report {
        self.unread(text)
    }

    /// Creating or changing a file. A relative path starts at the world's current folder.
    pub fn write(&self, path: &Path) -> Report {
        self.unread(&path.to_string_lossy())
    }

    /// Deleting a file or folder.
    pub fn delete(&self, path: &Path) -> Report {
        self.unread(&path.to_string_lossy())
    }

    /// Showing a file's contents to the model.
    pub fn read(&self, path: &Path) -> Report {
        self.unread(&path.to_string_lossy())
    }

    /// An HTTP request. Requests to this machine have no effect unless a label gives them one.
    pub fn http(&self, request: &Request<'_>) -> Report {
        self.unread(request.url)
    }

    pub fn ref_update(&self, update: &RefUpdate<'_>) -> Report {
        self.unread(update.name)
    }

    fn unread(&self, text: &str) -> Report {
        let _ = (self.world, self.labels);
        let effect = consent::Effect {
            capability: consent::Capability::Opaque,
            target: consent::Target::default(),
            quantity: consent::Quantity::Exactly(1),
            text: text.into(),
        };
        Report { effects: vec![effect], ..Report::default() }
    }
}
