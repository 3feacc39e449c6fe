//! Confinement by namespaces, overlays and a system call filter.

mod covers;
mod file_calls;
mod mounts;
mod namespaces;
mod obstacles;
mod ports;
mod root;
mod seccomp;
mod sys;
mod view;
mod write_log;

pub(crate) use namespaces::Namespaces;
pub(crate) use obstacles::remedies;

/// How the run is kept from the machine's other processes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Processes {
    /// It has a namespace of its own, and the helper is process 1.
    Own,
    /// No new `/proc` can be mounted while a container masks parts of its own. The run then sees the container's
    /// processes, and Landlock keeps its signals in.
    Shared,
}
