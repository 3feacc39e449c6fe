//! The vocabulary of consent and the pure decision. Never knows files, clocks, sockets or async.

mod capability;
mod decide;
mod effect;
pub mod glob;
mod grant;
mod job;
mod prohibit;
mod push;
mod scope;
mod sentence;

pub use capability::{Capability, Route, Severity};
pub use decide::{Charge, Code, Confinement, Decision, Facts, Shortfall, Standing, Verdict, decide};
pub use effect::{Effect, Quantity, Target};
pub use grant::{Grant, Limit, Meter, Period, Rule, dollars};
pub use job::Job;
pub use prohibit::{Never, Stop};
pub use push::{Push, Source};
pub use scope::{Dimension, Scope};

/// Seconds since 1970, UTC.
pub type Time = i64;
