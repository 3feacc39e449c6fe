//! What a secret looks like: by its name, its value, or its place in an address or a command. The words and forms are
//! the catalog's. Never knows what is done about one.

mod addresses;
mod likely;
mod names;
mod operands;
mod text;

pub use addresses::{Address, addresses};
pub use names::{
    has_secret_name, is_plain, is_public, is_secret, looks_random, names_a_credential, shows_a_credential,
};
pub use text::{holds_a_secret, redact};
