//! Lets the program that holds the gate hear when there is something to tell its owner.

use std::sync::OnceLock;

use crate::{Gate, Home, LOCAL_OWNER};

static LISTENER: OnceLock<fn(&Home)> = OnceLock::new();

/// `listener` is called after each commit that adds to the local owner's outbox. It must return at once.
pub fn on_announcement(listener: fn(&Home)) {
    LISTENER.get_or_init(|| listener);
}

impl Gate {
    pub(crate) fn announce(&self) {
        if let Some(listener) = LISTENER.get().filter(|_| self.owner == LOCAL_OWNER) {
            listener(&self.home);
        }
    }
}
