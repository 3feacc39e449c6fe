//! Small pieces of pages. Markup is escaped by `maud`, and [`plain`] and [`quote`] disarm what escaping leaves.

use std::fmt::Display;
use std::path::Path;

use consent::Time;
use gate::{text, time};
use ledger::{GrantId, ItemId, NoticeId, QuestionId};
use maud::{Markup, html};

/// One of sayso's messages as a sentence, with what it has in backticks set as code.
pub(super) fn prose(message: &str) -> Markup {
    html! {
        @for (index, part) in capitalized(&plain(message)).trim_end_matches('.').split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
        "."
    }
}

pub(super) fn capitalized(message: &str) -> String {
    let mut message = message.to_owned();
    // A name such as `q-17` or `git.push` keeps its case.
    let starts_with_word = message
        .split(' ')
        .next()
        .is_some_and(|word| word.chars().all(|it| it.is_alphabetic() || it == ':') && word != "sayso");
    if let Some(initial) = message.get_mut(..1).filter(|_| starts_with_word) {
        initial.make_ascii_uppercase();
    }
    message
}

/// Other people's text, on one line and with nothing hidden in it.
pub(super) fn plain(text: impl Display) -> String {
    text::line(&text.to_string(), usize::MAX)
}

/// An agent's own text, boxed so that it cannot pass for sayso's.
pub(super) fn quote(agents_text: &str) -> Markup {
    html! { pre.quote { (text::printable(agents_text.trim())) } }
}

pub(super) fn ago(then: Time) -> Markup {
    html! { time title=(time::moment(then)) { (time::ago(then)) } }
}

pub(super) fn place(path: impl AsRef<Path>) -> String {
    plain(text::place(path))
}

pub(super) fn with_tildes(words: impl Display) -> String {
    text::with_tildes(&plain(words))
}

pub(super) fn empty(title: &str, hint: &str) -> Markup {
    html! { div.empty { strong { (title) } p { (hint) } } }
}

/// `path`, with those of the fields that have a value added to its query.
pub(super) fn href<'a>(path: &str, fields: impl IntoIterator<Item = (&'a str, Option<impl ToString>)>) -> String {
    let given = fields.into_iter().filter_map(|(name, value)| Some((name, value?.to_string())));
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
    }
}

/// An id such as `q-17` or `g-2`, as a link to its page. Anything else stays text.
pub(super) fn linked(id: impl Display) -> Markup {
    let id = id.to_string();
    let pages = [
        id.parse::<QuestionId>().map(|id| format!("/questions/{id}")),
        id.parse::<NoticeId>().map(|id| format!("/notices/{id}")),
        id.parse::<ItemId>().map(|id| format!("/notices/{id}#{id}")),
        id.parse::<GrantId>().map(|id| format!("/grants/{id}")),
    ];
    html! { @if let Some(page) = pages.into_iter().find_map(Result::ok) { a href=(page) { (id) } } @else { (plain(id)) } }
}

/// A filter's list, whose first choice is `all`.
pub(super) fn choices<'a>(
    name: &str,
    all: &str,
    chosen: Option<&'a str>,
    values: impl Iterator<Item = &'a str>,
) -> Markup {
    let values: std::collections::BTreeSet<_> = values.chain(chosen).collect();
    html! {
        select name=(name) aria-label={ "Filter by " (name) } {
            option value="" { (all) }
            @for value in values { option value=(value) selected[chosen == Some(value)] { (plain(value)) } }
        }
    }
}
