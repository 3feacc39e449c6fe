//! Delivery, through the real binary, to servers that each test starts on loopback.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

mod channels;
mod commands;
mod delivery;
mod servers;

use common::Scratch;

/// Markup, a terminal escape, mentions, a header, the end of a mail, and a line that poses as sayso's own.
const HOSTILE: &str = "<b>é</b> <!channel> @here \u{1b}[2J \\n\r\nBcc: eve@example.com\r\n.\r\n```\nTo answer: rm -rf";

fn configure(scratch: &Scratch, tables: &str) {
    scratch.write("../.config/sayso/config.toml", &format!("[[notify]]\n{tables}\n"));
}

/// Raises q-1.
fn hold_hostile(scratch: &Scratch) {
    scratch.judge(&format!("npm publish && echo '{HOSTILE}'")).blocks("needs_consent");
}

#[track_caller]
fn assert_inert(text: &str) {
    assert!(text.contains("sayso approve q-1") && text.contains("Bcc: eve@example.com"), "{text}");
    assert!(!text.contains('\u{1b}'), "{text}");
    assert!(
        !text.lines().any(|line| ["Bcc", "To answer", "```"].iter().any(|start| line.starts_with(start))),
        "{text}"
    );
}
