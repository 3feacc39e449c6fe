//! The vocabulary of consent and the pure decision. Never knows files, clocks, sockets or async.

mod capability;
mod effect;

pub use capability::Capability;
pub use effect::{Effect, Quantity, Target};
