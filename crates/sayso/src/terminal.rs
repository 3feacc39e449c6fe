//! Writing to people. All text passes through here, so none of an agent's can act on the terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};
use gate::text;
pub(crate) use gate::text::{place, with_tildes};
pub(crate) use gate::time::ago;

/// Text in one style. It cannot break the line that it is in.
#[derive(Clone)]
pub(crate) struct Span(Style, String);

impl<T: Display> From<T> for Span {
    fn from(text: T) -> Self {
        styled(Style::new(), text)
    }
}

fn styled(style: Style, text: impl Display) -> Span {
    Span(style, text::printable(&text.to_string()).replace('\n', " ⏎ "))
}

pub(crate) fn bold(text: impl Display) -> Span {
    styled(Style::new().bold(), text)
}

pub(crate) fn dim(text: impl Display) -> Span {
    styled(Style::new().dimmed(), text)
}

/// Something to type.
pub(crate) fn typed(text: impl Display) -> Span {
    styled(AnsiColor::Cyan.on_default(), text)
}

pub(crate) fn good(text: impl Display) -> Span {
    styled(AnsiColor::Green.on_default(), text)
}

pub(crate) fn notable(text: impl Display) -> Span {
    styled(AnsiColor::Yellow.on_default(), text)
}

pub(crate) fn bad(text: impl Display) -> Span {
    styled(AnsiColor::Red.on_default(), text)
}

/// Prints one line, made of spans and of anything that displays.
macro_rules! say {
    ($($part:expr),* $(,)?) => {
        $crate::terminal::write_line(&mut $crate::terminal::prose(), &[$($crate::terminal::Span::from($part)),*])
    };
}

/// The same on standard error, for what a script that reads the output should not get.
macro_rules! remark {
    ($($part:expr),* $(,)?) => {
        $crate::terminal::write_line(&mut anstream::stderr(), &[$($crate::terminal::Span::from($part)),*])
    };
}

pub(crate) use {remark, say};

/// Set by `--json`, after which standard output holds nothing else.
static JSON_WANTED: AtomicBool = AtomicBool::new(false);

pub(crate) fn prose() -> Box<dyn Write> {
    if JSON_WANTED.load(Ordering::Relaxed) { Box::new(anstream::stderr()) } else { Box::new(anstream::stdout()) }
}

pub(crate) fn write_line(out: &mut dyn Write, spans: &[Span]) {
    let line: String = spans.iter().map(|Span(style, text)| format!("{style}{text}{style:#}")).collect();
    // A reader that has closed the pipe has seen enough.
    let _ = writeln!(out, "{}", line.trim_end());
}

/// Prose, folded to the terminal. `lead` starts the first line, and the others are indented as far.
pub(crate) fn paragraph(lead: impl Into<Span>, prose: &str) {
    let mut lead = lead.into();
    let indent = lead.1.chars().count();
    for line in fold(prose, indent) {
        say!(std::mem::replace(&mut lead, " ".repeat(indent).into()), line);
    }
}

/// Lines that fit after `indent`. They break at spaces where they can, and the terminal is left to break none.
pub(crate) fn fold(prose: &str, indent: usize) -> Vec<String> {
    let room = width().saturating_sub(indent).max(20);
    let prose = Span::from(prose).1;
    let (mut lines, mut rest) = (Vec::new(), prose.as_str());
    while let Some((end, _)) = rest.char_indices().nth(room) {
        let cut = rest[..end].rfind(' ').filter(|&space| space > end / 3).map_or(end, |space| space + 1);
        lines.push(rest[..cut].trim_end().to_owned());
        rest = &rest[cut..];
    }
    lines.push(rest.to_owned());
    lines
}

/// How many characters fit on a line. A pipe takes any number.
pub(crate) fn width() -> usize {
    let size = dialoguer::console::Term::stdout().size_checked();
    size.map_or(usize::MAX / 2, |(_, columns)| usize::from(columns).clamp(40, 120))
}

/// Goes to the next line if a program has left one unfinished: only then does a line's worth of spaces wrap.
pub(crate) fn fresh_line() {
    if let Some((_, columns)) = dialoguer::console::Term::stderr().size_checked() {
        let _ = write!(io::stderr(), "{}\r", " ".repeat(columns.into()));
    }
}

pub(crate) fn json(value: &impl serde::Serialize) -> Result<()> {
    let mut safe = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        // JSON lets through some characters that a terminal would act on.
        if character < '\u{7f}' || text::printable(&character.to_string()).starts_with(character) {
            safe.push(character);
        } else {
            safe.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    match writeln!(io::stdout(), "{safe}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// The person said no, which ends the command and is no fault.
#[derive(Debug)]
struct Declined;

impl Display for Declined {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Nothing was changed.")
    }
}

pub(crate) fn report(error: &anyhow::Error) {
    if error.is::<Declined>() {
        return remark!(Declined);
    }
    let message = format!("{error:#}");
    let mut lines = message.lines();
    remark!(bad("error: "), lines.next().unwrap_or_default());
    lines.for_each(|line| remark!("  ", line));
    if matches!(error.downcast_ref(), Some(gate::Error::Ledger(_))) {
        remark!("  ", typed("sayso doctor"), " says what to do about it.");
    }
}

pub(crate) fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

#[derive(clap::Args, Clone, Copy)]
pub(crate) struct Confirm {
    /// Do not ask to confirm
    #[arg(long, short)]
    pub(crate) yes: bool,
}

impl Confirm {
    /// For a yes that names exactly what it is for. The passphrase is needed all the same.
    pub(crate) fn if_attended(self) -> Self {
        Self { yes: self.yes || !is_attended() }
    }

    /// Fails unless the person agrees. With no terminal, the answer is no.
    pub(crate) fn ask(self, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !is_attended() {
            bail!("nothing was changed, because there is no terminal to confirm at; add --yes to go ahead");
        }
        write!(io::stderr(), "{question} [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            bail!(Declined);
        }
        Ok(())
    }
}

#[derive(clap::Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

impl Format {
    /// For a command that speaks as it goes, and ends with [`Format::finish`].
    pub(crate) fn begin(self) {
        JSON_WANTED.store(self.json, Ordering::Relaxed);
    }

    pub(crate) fn finish(self, outcome: serde_json::Value) -> Result<()> {
        if self.json { json(&outcome) } else { Ok(()) }
    }
}
