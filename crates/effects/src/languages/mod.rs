//! Languages that commands and requests carry inside them.

pub(crate) mod code;
pub(crate) mod graphql;
pub(crate) mod pattern;
pub(crate) mod sql;
