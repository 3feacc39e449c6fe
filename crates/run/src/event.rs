//! What the supervisor's main thread hears from the others.

use std::sync::mpsc;

use sandbox::{Ending, Signal};

use crate::budget::Reached;

pub(crate) enum Event {
    Ended(Ending),
    /// The program was stopped by this signal.
    Paused(Signal),
    /// The supervisor was sent SIGTSTP.
    Suspend,
    /// The reply says whether the run may go on.
    Limit(Reached, mpsc::Sender<bool>),
    /// The reply says whether a person at the terminal allows this action.
    Hold(String, mpsc::Sender<bool>),
}
