//! Confinement by namespaces, overlays and a system call filter.

mod covers;
mod file_calls;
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
