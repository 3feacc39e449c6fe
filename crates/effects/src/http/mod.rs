//! HTTP requests.

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub method: &'a str,
    /// With its scheme and query.
    pub url: &'a str,
    /// Decompressed, and whole. `None` means that there is none, or that it was not read.
    pub body: Option<&'a [u8]>,
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// GET, HEAD, OPTIONS, or a catalogued POST that changes nothing.
    Read,
    /// A call to a model, with its provider: `anthropic`, `openai`, `google` and so on.
    Model(&'static str),
    Telemetry,
    /// Getting or refreshing a token.
    Login,
    /// `git-receive-pack`. Read its ref updates and give each to [`crate::Classifier::ref_update`].
    GitPush,
    /// Anything else. [`crate::Classifier::http`] has its effects.
    Write,
}

pub fn traffic(_request: &Request<'_>) -> Traffic {
    Traffic::Write
}

/// Whether the body can change how a request is classified. If not, a proxy can stream it unread.
pub fn needs_body(_method: &str, _url: &str) -> bool {
    true
}
