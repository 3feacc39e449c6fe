//! What a person does and sees, as typed functions and views. Never knows whether a terminal, a page or the API asks.
//!
//! Each function acts for the owner of the [`gate::Gate`] that it is given. A no takes effect at once. A yes is only
//! drafted here, as a [`gate::Statement`], and takes effect when it comes back signed to [`gate::Gate::accept`].

pub mod application;
pub mod carry_out;
pub mod customers;
pub mod grants;
pub mod history;
pub mod logins;
pub mod notices;
pub mod questions;
pub mod runs;
pub mod stops;
pub mod terms;
pub mod terms_file;
pub mod triage;
pub mod undo;
pub mod undone;
pub mod warnings;

/// Returns the error of an invalid request, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(gate::Error::invalid(format!($($message)+)));
        }
    };
}
use ensure;
