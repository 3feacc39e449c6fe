//! What came of a change. It names each thing that was acted on, and is stored so that reloading repeats nothing.

use gate::time::HOUR;
use maud::{Markup, html};
use owner::logins;
use serde::{Deserialize, Serialize};

use super::markup::with_tildes;
use super::visit::Visit;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) headline: String,
    lines: Vec<ReceiptLine>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ReceiptLine {
    pub(super) text: String,
    /// It is not what was asked for.
    pub(super) is_amiss: bool,
    /// The id of the card whose place it takes.
    pub(super) settles: Option<String>,
    /// The way back or on: words, and a path.
    pub(super) link: Option<(String, String)>,
}

impl ReceiptLine {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn amiss(self) -> Self {
        Self { is_amiss: true, ..self }
    }

    pub(super) fn linked(self, words: &str, path: impl Into<String>) -> Self {
        Self { link: Some((words.into(), path.into())), ..self }
    }

    pub(super) fn item(&self) -> Markup {
        html! {
            li.amiss[self.is_amiss] data-settles=[&self.settles] {
                (with_tildes(&self.text))
                @if let Some((words, path)) = &self.link { " " a href=(path) { (words) } }
            }
        }
    }
}

impl Receipt {
    pub(super) fn new(headline: impl Into<String>, lines: Vec<ReceiptLine>) -> Self {
        Self { headline: headline.into(), lines }
    }

    /// One line for each thing that was to be `verb`, such as `denied`. `success` is said only if all were.
    pub(super) fn of_each(verb: &str, success: &str, lines: Vec<ReceiptLine>) -> Self {
        let headline = match lines.iter().filter(|line| !line.is_amiss).count() {
            0 => format!("Nothing was {verb}."),
            done if done == lines.len() => success.into(),
            done => format!("Only {done} of {} could be {verb}.", lines.len()),
        };
        Self { headline, lines }
    }

    /// The one that the address names. Its words are stored, so a link cannot put any in sayso's mouth.
    pub(super) fn asked_for(visit: &Visit) -> Option<Self> {
        logins::find(&visit.gate, &key(visit.field("done")?)).ok()?
    }

    pub(super) fn show(&self) -> Markup {
        let tone = if self.lines.iter().any(|line| line.is_amiss) { "hard" } else { "easy" };
        html! {
            div #receipt.receipt.(tone) role="status" {
                strong { (self.headline) }
                ul { @for line in &self.lines { (line.item()) } }
            }
        }
    }

    pub(super) fn did_nothing(&self) -> bool {
        self.lines.iter().all(|line| line.is_amiss)
    }

    /// Gives the id under which a page can ask for it.
    pub(super) fn store(&self, visit: &Visit) -> gate::Result<String> {
        let id = gate::unique_id();
        logins::store(&visit.gate, &key(&id), self, HOUR).map(|()| id)
    }
}

/// No login's digest starts like this.
fn key(id: &str) -> String {
    format!("receipt:{id}")
}
