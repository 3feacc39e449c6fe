//! What the walk knows of output that it has not read.

use std::rc::Rc;

use consent::Target;

/// What a noted hole in a value stands for.
pub(super) enum Mark {
    File(String),
    Secret {
        target: Box<Target>,
        text: Rc<str>,
        kind: Secret,
        /// The lines that hold the credentials, if they are known.
        lines: Vec<String>,
    },
    /// The ids of processes that were chosen by name.
    Processes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Secret {
    /// A key file, or what a secrets manager prints.
    Whole,
    /// Settings, only some of which are credentials.
    Settings,
    /// The same for the environment, of which the command's shell may have more.
    Environment,
    /// Settings that are not known to hold a credential, which only a search for one counts as showing.
    Unconfirmed,
    /// Writing a variable into a file hands it to the tool that reads that file.
    Variable,
}
