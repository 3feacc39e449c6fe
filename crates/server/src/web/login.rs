//! Links from the CLI, and the sessions that they start. Each is for one address, and works at no other.

use axum::http::StatusCode;
use axum::http::header::{COOKIE, HOST, HeaderName, SET_COOKIE};
use axum::response::{AppendHeaders, IntoResponse, IntoResponseParts, Redirect};
use consent::Time;
use gate::{Error, Gate, Passkey, digest, time};
use maud::html;
use owner::logins;
use serde::{Deserialize, Serialize};

use super::address::InboxAddress;
use super::layout::bare;
use super::visit::{PageError, Reply, Visit};

const LINK_LIFE: Time = 10 * 60;
const SESSION_LIFE: Time = 30 * time::DAY;
/// Ends the name of the cookie that holds the page which was wanted.
const WANTED: &str = "-wanted";

/// Stored under the hash of its secret.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Login {
    Link(InboxAddress),
    Session(InboxAddress),
    Enrolling {
        address: InboxAddress,
        name: String,
    },
    /// It counts for nothing until the owner has signed for it.
    Offered(Passkey),
}

/// Works once, for ten minutes. Its secret is in the fragment, which no log or link preview sees.
pub struct Link {
    pub url: String,
    digest: String,
}

/// Cookies ignore ports, so two inboxes on one machine need two names.
fn cookie_name(authority: &str) -> String {
    format!("sayso-{:.8}", digest(authority.to_lowercase()))
}

/// Returns the secret.
fn store(gate: &Gate, login: &Login, life: Time) -> gate::Result<String> {
    let secret = digest(gate::random()?);
    logins::store(gate, &digest(&secret), login, life)?;
    Ok(secret)
}

impl Link {
    pub fn to_log_in(gate: &Gate, address: &InboxAddress) -> gate::Result<Self> {
        Self::new(gate, &format!("{}/login", address.origin()), &Login::Link(address.clone()))
    }

    /// It logs in as well.
    pub fn to_enrol(gate: &Gate, address: &InboxAddress, name: String) -> gate::Result<Self> {
        Self::new(gate, &format!("{}/enrol", address.origin()), &Login::Enrolling { address: address.clone(), name })
    }

    fn new(gate: &Gate, page: &str, login: &Login) -> gate::Result<Self> {
        let secret = store(gate, login, LINK_LIFE)?;
        Ok(Self { url: format!("{page}#{secret}"), digest: digest(secret) })
    }

    /// The passkey that a browser has made through this link, once one has.
    pub fn offered(&self, gate: &Gate) -> gate::Result<Option<Passkey>> {
        match logins::find(gate, &self.digest)? {
            Some(Login::Offered(passkey)) => Ok(Some(passkey)),
            Some(_) => Ok(None),
            None => Err(Error::conflict("the link expired before a passkey was made")),
        }
    }
}

fn cookie<'a>(visit: &'a Visit, suffix: &str) -> Option<&'a str> {
    let start = format!("{}{suffix}=", cookie_name(visit.header(HOST)?));
    visit.header(COOKIE)?.split(';').find_map(|cookie| cookie.trim().strip_prefix(&start))
}

fn session_digest(visit: &Visit) -> Option<String> {
    cookie(visit, "").map(digest)
}

/// A path that is safe in a cookie, and cannot lead to another site.
fn is_own_page(path: &&str) -> bool {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte));
    is_plain && path.starts_with('/') && !path.starts_with("//")
}

fn wanted_cookie(visit: &Visit, path: &str, life: Time) -> Option<(HeaderName, String)> {
    let name = cookie_name(visit.header(HOST)?);
    Some((SET_COOKIE, format!("{name}{WANTED}={path}; Path=/login; Max-Age={life}; HttpOnly; SameSite=Lax")))
}

/// Has the browser remember the page that a person tried to open, for the next login to go to.
pub(super) fn way_back(visit: &Visit) -> impl IntoResponseParts + use<> {
    let is_opened = !visit.is_change() && visit.header("sec-fetch-dest") == Some("document");
    let path = Some(visit.path()).filter(is_own_page).filter(|_| is_opened);
    AppendHeaders(path.and_then(|path| wanted_cookie(visit, path, time::HOUR)))
}

/// A link to `path` by way of the address that `sayso serve` prints, where the script notes this one. A redirect from
/// there would instead tell the unshared name to any program that asked.
fn by_way_of_printed(visit: &Visit, address: &InboxAddress, path: &str) -> Option<String> {
    let listening = visit.site.listening;
    let is_same_server =
        address.origin().starts_with("http:") && address.origin().ends_with(&format!(":{}", listening.port()));
    let is_reachable = listening.ip() == std::net::Ipv4Addr::LOCALHOST;
    (is_same_server && is_reachable).then(|| format!("http://{listening}/login#{}{path}", address.origin()))
}

pub(super) fn session(visit: &Visit) -> Result<InboxAddress, PageError> {
    let found = session_digest(visit).map(|digest| logins::find(&visit.gate, &digest));
    // A stranger is not told what is wrong with the ledger.
    let found =
        found.transpose().map_err(|_| PageError(StatusCode::SERVICE_UNAVAILABLE, "run `sayso doctor`".into()))?;
    match found.flatten() {
        Some(Login::Session(address)) if visit.is_at(&address) => Ok(address),
        Some(Login::Session(_)) => Err(PageError::refused("this request came from another site")),
        _ => Err(PageError(
            StatusCode::UNAUTHORIZED,
            "to log in, run `sayso login`, and open the link that it prints".into(),
        )),
    }
}

fn spent_link() -> PageError {
    let why = "this link has been used, has expired, or is for another address; the same command prints a new one";
    PageError(StatusCode::UNAUTHORIZED, why.into())
}

fn start_session(gate: &Gate, address: &InboxAddress, page: impl IntoResponse) -> Reply {
    let secret = store(gate, &Login::Session(address.clone()), SESSION_LIFE)?;
    let (name, secure) = (cookie_name(address.authority()), address.origin().starts_with("https:"));
    let cookie = format!("{name}={secret}; Path=/; Max-Age={SESSION_LIFE}; HttpOnly; SameSite=Lax");
    Ok((AppendHeaders([(SET_COOKIE, cookie + if secure { "; Secure" } else { "" })]), page).into_response())
}

fn use_link<T>(visit: &Visit, read: impl Fn(Login) -> Option<(T, Option<Login>)>) -> Result<T, PageError> {
    let link = digest(visit.field("secret").unwrap_or_default());
    logins::redeem(&visit.gate, &link, LINK_LIFE, read)?.ok_or_else(spent_link)
}

/// Both forms post to an address with a query, so that a fresh link opened over the reply loads a page.
pub(super) fn login_page(_: &Visit) -> Reply {
    let content = html! {
        p { "Run " code { "sayso login" } ", and open the link that it prints." }
        form #login method="post" action="/login?sent" { input type="hidden" name="secret"; }
    };
    Ok(bare("Log in", &content).into_response())
}

pub(super) fn log_in(visit: &Visit) -> Reply {
    let address = use_link(visit, |login| match login {
        Login::Link(address) if visit.is_at(&address) => Some((address, None)),
        _ => None,
    })?;
    let wanted = cookie(visit, WANTED).filter(is_own_page);
    let (path, forget) = (wanted.unwrap_or("/"), AppendHeaders(wanted.and_then(|_| wanted_cookie(visit, "", 0))));
    let page = match by_way_of_printed(visit, &address, path) {
        Some(link) => bare("Logged in", &html! { a #onward.button href=(link) { "Go on" } }).into_response(),
        None => Redirect::to(path).into_response(),
    };
    start_session(&visit.gate, &address, (forget, page))
}

pub(super) fn log_out(visit: &Visit) -> Reply {
    logins::end(&visit.gate, &session_digest(visit).unwrap_or_default())?;
    Ok(Redirect::to("/login").into_response())
}

pub(super) fn enrol_page(_: &Visit) -> Reply {
    let content = html! {
        p { "A passkey lets you approve, grant and resume from this browser. It stays on your device." }
        form #enrol method="post" action="/enrol?sent" {
            @for name in ["secret", "credential", "algorithm", "public_key"] { input type="hidden" name=(name); }
            button.primary { "Create a passkey" }
            p.problem role="alert" {}
        }
    };
    Ok(bare("Add a passkey", &content).into_response())
}

pub(super) fn offer_passkey(visit: &Visit) -> Reply {
    let field = |name| visit.field(name).unwrap_or_default().to_owned();
    let passkey = |origin: &str, name| Passkey {
        credential: field("credential"),
        algorithm: field("algorithm").parse().unwrap_or(0),
        public_key: field("public_key"),
        origin: origin.into(),
        name,
    };
    let unnamed = passkey("", String::new());
    if !unnamed.is_usable() {
        return Err(PageError::invalid("the browser made a kind of passkey that sayso cannot check"));
    }
    let address = use_link(visit, |login| match login {
        Login::Enrolling { address, name } if visit.is_at(&address) => {
            Some((address.clone(), Some(Login::Offered(passkey(address.origin(), name)))))
        }
        _ => None,
    })?;
    let content = html! {
        p { "If the terminal shows this code, sign there. Until then the passkey counts for nothing." }
        p.pairing { (unnamed.code()) }
        a.button href=(by_way_of_printed(visit, &address, "/").unwrap_or("/".into())) { "Go to the inbox" }
    };
    start_session(&visit.gate, &address, bare("Finish in the terminal", &content))
}
