//! `sayso diff`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::undo::located;
use crate::terminal::{bad, bold, dim, good, remark, say};

#[derive(clap::Args)]
#[command(after_help = "Outside a terminal the patch is written as it is, for `git apply`.")]
pub(crate) struct DiffArgs {
    /// An action such as a-31, or a whole notice such as n-4
    id: String,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn diff(args: &DiffArgs) -> Result<()> {
    let (gate, here) = (super::open_gate()?, std::env::current_dir()?);
    let only: Vec<_> = args.paths.iter().map(|path| located(path, &here)).collect();
    let patches = owner::undo::patches(&gate, &owner::notices::named(&gate, &args.id)?, &only)?;
    if patches.iter().any(|patch| patch.is_open) {
        remark!("Its end was never reported, so later changes may show here too.");
    }
    if patches.iter().all(|patch| patch.files.is_empty()) {
        remark!(if only.is_empty() { "It changed no files." } else { "It changed no files there." });
    }
    for file in patches.iter().flat_map(|patch| &patch.files) {
        let note = if file.may_be_yours { "# This change may be yours.\n" } else { "" };
        if !std::io::stdout().is_terminal() {
            match write!(std::io::stdout(), "{note}{}", file.text) {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
                written => written?,
            }
            continue;
        }
        for line in note.lines().chain(file.text.lines()).map(|line| line.replace('\t', "    ")) {
            match line.chars().next() {
                Some('+') => say!(good(line)),
                Some('-') => say!(bad(line)),
                Some('@' | '#') => say!(dim(line)),
                Some('d') => say!(bold(line)),
                _ => say!(line),
            }
        }
    }
    Ok(())
}
