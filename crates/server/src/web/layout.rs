//! The frame that every page shares.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use gate::text;
use maud::{DOCTYPE, Markup, html};

use super::markup::{href, plain, prose};
use super::receipt::Receipt;
use super::visit::{PageError, Reply, Visit};

const MOST_COUNTED: u64 = 999;
const TABS: [(&str, &str); 4] = [("/", "Inbox"), ("/grants", "Grants"), ("/activity", "Activity"), ("/log", "Log")];

/// How many questions wait.
pub(super) fn badge(visit: &Visit) -> Markup {
    let waiting = owner::questions::count_open(&visit.gate, MOST_COUNTED).unwrap_or(0);
    html! { span #waiting.count hidden[waiting == 0] { (waiting) @if waiting == MOST_COUNTED { "+" } } }
}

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
    let stops = visit.gate.stops().or_else(|_| visit.gate.marked_stops()).unwrap_or_default();
    let current = TABS.iter().map(|(path, _)| *path).rfind(|path| visit.path().starts_with(path));
    let mut stopped: Vec<_> = stops.iter().map(|row| row.stop.covers()).collect();
    stopped.dedup();
    let receipt = Receipt::asked_for(visit);
    let body = html! {
        a.skip href="#content" { "Skip to the content" }
        header {
            (brand())
            nav aria-label="Pages" {
                @for (path, name) in TABS {
                    a href=(path) aria-current=[(current == Some(path)).then_some("page")] {
                        (name)
                        @if path == "/" { (badge(visit)) }
                    }
                }
            }
            form method="post" action="/stop" { button.stop { "Stop everything" } }
        }
        main #content.settling[receipt.is_some()] {
            @if !stops.is_empty() && visit.path() != "/resume" {
                div.banner.final role="status" {
                    p {
                        strong { "Stopped: " (plain(text::list(stopped, 3))) "." }
                        " Those calls are refused until you resume."
                    }
                    a.button href="/resume" { "Resume…" }
                }
            }
            @if let Some(receipt) = receipt { (receipt.show()) }
            (content)
        }
        footer { form method="post" action="/logout" { button.link { "Log out" } } }
    };
    document(title, &body)
}

pub(super) fn page(visit: &Visit, title: &str, content: &Markup) -> Reply {
    Ok(framed(visit, title, content).into_response())
}

/// Goes back to `path` after a change, and shows what came of it there.
pub(super) fn back_to(visit: &Visit, path: &str, receipt: &Receipt) -> Reply {
    // A stop works when the ledger cannot be written, and must still say so.
    if let Some(Ok(id)) = (!receipt.did_nothing()).then(|| receipt.store(visit)) {
        return Ok(Redirect::to(&href(path, [("done", Some(id))])).into_response());
    }
    let content = html! { (receipt.show()) p.more { a href=(path) { "Go back" } } };
    let status = if receipt.did_nothing() { StatusCode::CONFLICT } else { StatusCode::OK };
    Ok((status, framed(visit, &receipt.headline, &content)).into_response())
}

pub(super) fn fault(visit: &Visit, PageError(status, why): &PageError) -> Response {
    let is_shut_out = visit.address.is_none() && visit.is_change();
    let (title, advice) = match (*status, visit.path()) {
        (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, _) => ("Not found", None),
        (_, path) if path.ends_with("/stop") && visit.is_change() => {
            ("Nothing was stopped", Some("to stop everything now, run `sayso stop`"))
        }
        (StatusCode::UNAUTHORIZED, "/login" | "/enrol" | "/logout") => ("Log in", None),
        _ if is_shut_out => ("Nothing was changed", None),
        (StatusCode::UNAUTHORIZED, _) => ("Log in", None),
        _ => ("That did not work", None),
    };
    let words = html! { @for words in advice.into_iter().chain([why.as_str()]) { p.fault { (prose(words)) } } };
    let page = match visit.address {
        None => bare(title, &words),
        Some(_) => {
            framed(visit, title, &html! { h1 { (title) } div.card { (words) a.button href="/" { "Go to the inbox" } } })
        }
    };
    (*status, page).into_response()
}
