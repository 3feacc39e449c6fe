//! The HTTP door, with the web inbox. It only translates, and never knows the other doors.

mod api;
mod connections;
mod fault;
mod flusher;
mod line;
mod listen;
mod observe;
mod queue;
mod view;
mod web;
mod webhook;

pub use api::{is_label, is_tool};
pub use connections::Tls;
pub use listen::{Options, serve};
pub use web::{InboxAddress, Link};
