//! What every page shares. Markup is escaped by `maud`, and [`plain`] and [`quote`] disarm what escaping leaves.

use std::fmt::Display;
use std::path::Path;

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use consent::Time;
use gate::{text, time};

use maud::{DOCTYPE, Markup, html};

use super::visit::{Fault, Reply, Visit};

const MOST_COUNTED: u64 = 999;
const TABS: [(&str, &str); 4] = [("/", "Inbox"), ("/grants", "Grants"), ("/activity", "Activity"), ("/log", "Log")];

/// Only these can be shown, so a link cannot put words in sayso's mouth.
const DONE: [(&str, &str); 7] = [
    ("approved", "Approved. It goes through once, when the agent tries it again."),
    ("denied", "Denied. The agent is told so if it tries again."),
    ("answered", "Answered. The agent is told when it next starts."),
    ("granted", "Granted."),
    ("revoked", "Revoked."),
    ("resumed", "Resumed."),
    ("cleared", "Marked as read. Undo still works."),
];

fn document(title: &str, body: &Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover";
                meta name="color-scheme" content="light dark";
                title { (title) " · sayso" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/inbox.css";
                script type="module" src="/inbox.js" {}
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src="/icon.svg" alt="" width="24" height="24"; "sayso" } }
}

/// For those who have no login.
pub(super) fn bare(title: &str, content: &Markup) -> Html<String> {
    document(title, &html! { main.bare { (brand()) div.card { h1 { (title) } (content) } } })
}

/// Nothing here can fail, so that a page about a fault still has the stop button.
fn framed(visit: &Visit, title: &str, content: &Markup) -> Html<String> {
    let waiting = owner::questions::count_open(&visit.gate, MOST_COUNTED).unwrap_or(0);
    let stops = visit.gate.stops().or_else(|_| visit.gate.marked_stops()).unwrap_or_default();
    let current = TABS.iter().map(|(path, _)| *path).rfind(|path| visit.path().starts_with(path));
    let done = DONE.iter().find(|(word, _)| visit.field("done") == Some(word));
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        header {
            (brand())
            nav aria-label="Pages" {
                @for (path, name) in TABS {
                    a href=(path) aria-current=[(current == Some(path)).then_some("page")] {
                        (name)
                        @if path == "/" && waiting > 0 { span.count { (waiting) @if waiting == MOST_COUNTED { "+" } } }
                    }
                }
            }
            form method="post" action="/stop" { button.stop { "Stop everything" } }
        }
        main #content {
            @if !stops.is_empty() && visit.path() != "/resume" {
                div.banner.final role="status" {
                    p {
                        strong { "Stopped: " (plain(text::list(stops.iter().map(|row| row.stop.covers()), 3))) "." }
                        " Those calls are refused until you resume."
                    }
                    a.button href="/resume" { "Resume…" }
                }
            }
            @if let Some((_, sentence)) = done { p.banner.easy role="status" { (sentence) } }
            (content)
        }
        footer { form method="post" action="/logout" { button.link { "Log out" } } }
    };
    document(title, &body)
}

pub(super) fn page(visit: &Visit, title: &str, content: &Markup) -> Reply {
    Ok(framed(visit, title, content).into_response())
}

pub(super) fn fault(visit: &Visit, Fault(status, why): &Fault) -> Response {
    let title = match *status {
        StatusCode::UNAUTHORIZED => "Log in",
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => "Not found",
        _ => "That did not work",
    };
    let page = match visit.address {
        None => bare(title, &html! { p { (prose(why)) } }),
        Some(_) => {
            let content =
                html! { h1 { (title) } div.card { p { (prose(why)) } a.button href="/" { "Go to the inbox" } } };
            framed(visit, title, &content)
        }
    };
    (*status, page).into_response()
}

/// One of sayso's messages as a sentence, with what it has in backticks set as code.
pub(super) fn prose(message: &str) -> Markup {
    let mut message = plain(message);
    // A name such as `q-17` or `git.push` keeps its case.
    let starts_with_word = message.split(' ').next().is_some_and(|word| word.chars().all(char::is_alphabetic));
    if let Some(initial) = message.get_mut(..1).filter(|_| starts_with_word) {
        initial.make_ascii_uppercase();
    }
    html! {
        @for (index, part) in message.trim_end_matches('.').split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
        "."
    }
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
    html! {
        time title=(time::moment(then)) {
            @match time::now() - then { ..60 => "just now", seconds => { (time::span(seconds)) " ago" } }
        }
    }
}

/// A path, or a repository's git directory, as its owner would write it.
pub(super) fn place(path: &str) -> String {
    let path = Path::new(path.strip_suffix("/.git").unwrap_or(path));
    let under_home = std::env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    plain(under_home.as_deref().unwrap_or(path).display())
}

/// Plain text with the paths in it shortened as [`place`] would.
pub(super) fn with_tildes(words: impl Display) -> String {
    let words = plain(words);
    std::env::home_dir().map_or(words.clone(), |home| words.replace(&format!(" {}/", home.display()), " ~/"))
}

pub(super) fn empty(title: &str, hint: &str) -> Markup {
    html! { div.empty { strong { (title) } p { (hint) } } }
}
