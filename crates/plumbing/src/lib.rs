//! The one way to start git, and to set up TLS. Never knows what either is for.

pub mod git;
pub mod tls;
