//! The vocabulary of consent and the pure decision. Never knows files, clocks, sockets or async.

mod amount;
mod assign;
mod capability;
mod decide;
mod effect;
pub mod glob;
mod grant;
mod job;
mod pin;
mod prohibit;
mod scope;
mod sentence;
mod target;

pub use amount::{Amount, Unit};
pub use assign::{Charge, Shortfall, Standing};
pub use capability::{Capability, Route, Severity};
pub use decide::{Code, Confinement, Decision, Facts, Verdict, decide};
pub use effect::{Effect, Quantity, RELEASE_BRANCHES};
pub use grant::{Grant, Limit, Meter, Period, Rule, dollars};
pub use job::Job;
pub use pin::{Pending, Pin, Pins, Push, Source};
pub use prohibit::{Never, Stop};
pub use scope::{Dimension, Scope};
pub use target::Target;

/// Seconds since 1970, UTC.
pub type Time = i64;
