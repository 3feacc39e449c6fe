//! What an agent wrote, as it is stored: without its secrets, and not too long. The owner's words never come here.

use consent::{Effect, Pins};
use ledger::Invocation;
use secrets::redact;

const MAX_ACTION_BYTES: usize = 256 << 10;
const MAX_PART_BYTES: usize = 4 << 10;

fn cut(text: String, most: usize) -> String {
    if text.len() <= most { text } else { format!("{}… [cut]", &text[..text.floor_char_boundary(most)]) }
}

/// Redacted, and short enough for a title or a remark.
pub(crate) fn excerpt(text: &str) -> String {
    cut(redact(&text[..text.floor_char_boundary(2 * MAX_PART_BYTES)]), MAX_PART_BYTES)
}

pub(crate) fn pins(pins: &Pins) -> Pins {
    pins.iter().map(|(pin, value)| (*pin, excerpt(value))).collect()
}

pub(crate) fn invocation(action: &Invocation) -> Invocation {
    let clean = |text: &str| cut(redact(&text[..text.floor_char_boundary(2 * MAX_ACTION_BYTES)]), MAX_ACTION_BYTES);
    let mut stored = Invocation { text: clean(&action.text), pins: pins(&action.pins), ..action.clone() };
    for file in &mut stored.files {
        file.text = file.text.as_deref().map(clean);
    }
    stored.altered |= stored != *action || stored.files.iter().any(|file| file.text.is_none());
    stored
}

pub(crate) fn effect(effect: &Effect) -> Effect {
    let mut stored = Effect { text: excerpt(&effect.text), ..effect.clone() };
    let target = &mut stored.target;
    for field in [&mut target.repo, &mut target.branch, &mut target.host, &mut target.path, &mut target.name] {
        *field = field.as_deref().map(excerpt);
    }
    stored
}
