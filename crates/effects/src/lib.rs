//! What an action would do: shell text, a file edit, an HTTP request or a ref update in, effects out.
//! Never knows grants or storage, and never runs anything.
//!
//! - [`Classifier`] has one method for each kind of action, and each gives a [`Report`].
//! - [`World`] supplies facts on request. [`Disk`] is the real machine. No answer means an unknown target.
//! - [`Label`] gives a project's own commands and endpoints an effect.
//! - [`http::traffic`] and [`github::calls`] tell a proxy what a request is.
//! - [`shell::trace`] walks a script for the audit.
//!
//! Nothing here fails: text that cannot be read, or that passes a limit, has the effect `opaque`.

mod disk;
mod findings;
pub mod github;
pub mod http;
mod label;
mod languages;
mod paths;
mod processes;
mod programs;
mod report;
mod request;
pub mod shell;
mod text;
mod url;
mod world;

use std::path::Path;

use consent::{Capability, Target};
pub use consent::{Push, Source};
pub use disk::Disk;
use findings::{Findings, at_path};
pub use label::Label;
use paths::Change;
pub use processes::Process;
pub use report::{Harm, Report, Risk};
pub use request::Request;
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
        shell::classify(text, self.world, self.labels)
    }

    /// Creating or replacing a file. A relative path starts at the world's current folder.
    pub fn write(&self, path: &Path) -> Report {
        with_harm(self.change("write", path, Change::Overwrite), Harm::Overwrite, Harm::Replace)
    }

    /// Changing part of a file: the effects of [`Self::write`], with nothing lost, since the call holds the old text.
    pub fn edit(&self, path: &Path) -> Report {
        with_harm(self.change("edit", path, Change::Edit), Harm::Edit, Harm::Create)
    }

    /// Deleting a file or folder.
    pub fn delete(&self, path: &Path) -> Report {
        self.change("delete", path, Change::Delete)
    }

    /// Showing a file's contents to the model.
    pub fn read(&self, path: &Path) -> Report {
        let (cwd, path) = (self.world.cwd().to_string_lossy(), self.with_home(path));
        let mut found = self.findings(&format!("read {path}"));
        let names = [found.resolve(&cwd, &path, true), found.resolve(&cwd, &path, false), paths::absolute(&cwd, &path)];
        if names.iter().flatten().any(|name| found.is_secret(name)) {
            found.add(Capability::SecretRead, at_path(names[0].clone()));
        }
        found.finish()
    }

    /// An HTTP request. Requests to this machine have no effect unless a label gives them one.
    pub fn http(&self, request: &Request<'_>) -> Report {
        // A query can hold a credential.
        let address = request.url.split('?').next().unwrap_or_default();
        let mut found = self.findings(&format!("{} {address}", request.method));
        if let Some(secret) = found.request(request) {
            found.add(Capability::SecretRead, secret);
        }
        found.finish()
    }

    pub fn ref_update(&self, update: &RefUpdate<'_>) -> Report {
        let (capability, verb) = match update.change {
            RefChange::Create | RefChange::FastForward => (Capability::GitPush, "push"),
            RefChange::Rewrite => (Capability::GitRewrite, "force-push"),
            RefChange::Delete => (Capability::GitRewrite, "delete"),
        };
        let branch = update.name.strip_prefix("refs/heads/").unwrap_or(update.name);
        let mut found = self.findings(&format!("{verb} {}", update.name));
        found.add(
            capability,
            Target { repo: repo_of_url(update.url), branch: Some(branch.into()), ..Target::default() },
        );
        found.finish()
    }

    fn findings(&self, text: &str) -> Findings<'a> {
        Findings::new(self.world, self.labels, text)
    }

    fn change(&self, verb: &str, path: &Path, change: Change) -> Report {
        let path = self.with_home(path);
        let mut found = self.findings(&format!("{verb} {path}"));
        found.change(&self.world.cwd().to_string_lossy(), &path, change);
        found.finish()
    }

    /// Hosts' file tools expand a leading `~`.
    fn with_home(&self, path: &Path) -> String {
        let expanded = path.strip_prefix("~").ok().zip(self.world.home()).map(|(rest, home)| home.join(rest));
        expanded.as_deref().unwrap_or(path).to_string_lossy().into_owned()
    }
}

/// A host's tool does less harm than the shell's way of making the same change.
fn with_harm(mut report: Report, from: Harm, to: Harm) -> Report {
    report.at_risk.iter_mut().filter(|risk| risk.harm == from).for_each(|risk| risk.harm = to);
    report
}
