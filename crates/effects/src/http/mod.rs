//! HTTP requests, read against the catalog's services.

mod gitlab;
mod hosted;

use catalog::{Action, Rule, Verb};
use consent::{Capability, Effect, Target};

use crate::findings::{Findings, Scope, named, on_host, scope};
use crate::languages::{graphql, sql};
pub use crate::request::Request;
use crate::request::{Fields, is_read};
use crate::text::{fits, fits_parts, has_hole, is_hole, known, parts};
use crate::url::{Url, decode};
pub use crate::url::{host_of, is_local};
use crate::{Label, github};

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

pub fn traffic(request: &Request<'_>) -> Traffic {
    let request = &request.overridden();
    if let Some(calls) = github::calls(request) {
        return if calls.is_empty() { Traffic::Read } else { Traffic::Write };
    }
    let url = Url::parse(request.url);
    let (action, capabilities) = judge(request, &url);
    match action.map(|action| (action.verb, action.sources())) {
        _ if !capabilities.is_empty() => Traffic::Write,
        Some((Verb::Model, provider)) => Traffic::Model(provider),
        Some((Verb::Telemetry, _)) => Traffic::Telemetry,
        Some((Verb::Login, _)) => Traffic::Login,
        Some((Verb::GitPush, _)) if request.body != Some(b"0000") => Traffic::GitPush,
        _ => Traffic::Read,
    }
}

/// What a model call has its provider do: `tool.call` for each server of tools that it names.
pub fn hosted_tools(call: &[u8]) -> Vec<Effect> {
    let effect = |server: Option<String>| {
        let text = format!("have the model's provider call the tools of {}", server.as_deref().unwrap_or("any server"));
        let tool = server.map(|server| format!("mcp__{server}__*"));
        Effect::once(Capability::ToolCall, Target { tool, ..Target::default() }, text)
    };
    hosted::servers(call).into_iter().map(effect).collect()
}

/// Whether the body can change how a request is classified. If not, a proxy can stream it unread.
pub fn needs_body(method: &str, url: &str) -> bool {
    is_judged_by_body(method, url, |_| true)
}

/// Whether a body that is too large to read could hide an effect. One that could only make the request free cannot.
pub fn body_may_hide_effects(method: &str, url: &str) -> bool {
    is_judged_by_body(method, url, |rule| !rule.actions.iter().all(|action| matches!(action.verb, Verb::Free)))
}

fn is_judged_by_body(method: &str, url: &str, counts: fn(&Rule) -> bool) -> bool {
    let url = Url::parse(url);
    let reads_body = |rule: Rule| {
        rule.pattern.contains(['+', '!'])
            || rule.actions.iter().any(|action| matches!(action.verb, Verb::Graphql | Verb::Sql | Verb::GitPush))
    };
    !is_read(method)
        && (github::api_path(&url).is_some() && !url.host.starts_with("uploads.")
            || gitlab::takes_quick_actions(&url)
            || rules(method, &url).filter(counts).any(reads_body))
}

/// The rules whose method and path fit. A rule that names no method is for every method that writes.
fn rules(method: &str, url: &Url) -> impl Iterator<Item = Rule> {
    // Most servers run the same code for both.
    let (path, method) = (url.parts(), if fits("HEAD", method) { "GET" } else { method });
    catalog::services(&url.host, &url.port).flat_map(catalog::Section::rules).filter(move |rule| {
        let mut tokens = rule.pattern.split(' ').filter(|token| !token.starts_with(['+', '!'])).peekable();
        let methods = tokens.next_if(|first| !first.starts_with('/') && !first.is_empty());
        methods.map_or(!is_read(method), |methods| fits(methods, method))
            && tokens.next().is_none_or(|wanted| wanted.is_empty() || fits_parts(&parts(wanted), &path))
    })
}

/// The first action of the rule that applies, and the capabilities that the request needs.
fn judge(request: &Request<'_>, url: &Url) -> (Option<&'static Action>, Vec<Capability>) {
    let fields = std::cell::LazyCell::new(|| Fields::of(&url.query, request.body));
    let applies = |rule: &Rule| {
        // What cannot be read never makes a request free.
        let is_free = rule.capabilities().next().is_none();
        let mut conditions = rule.pattern.split(' ').filter(|token| token.starts_with(['+', '!']));
        conditions.all(|condition| fields.may_meet(condition) && !(is_free && fields.unread))
    };
    let Some(rule) = rules(request.method, url).find(applies) else {
        let is_mail = url.scheme.starts_with("smtp");
        let general = if is_mail { Capability::MessageSend } else { Capability::NetWrite };
        let writes = !is_read(request.method) || carries_a_mutation(url);
        return (None, writes.then_some(general).into_iter().collect());
    };
    let mut capabilities = Vec::new();
    for action in rule.actions {
        match action.verb {
            Verb::Effect(capability) => capabilities.push(capability),
            Verb::Graphql
                if !fields.unread && graphql::mutations(&fields.json).is_some_and(|found| found.is_empty()) =>
            {
                break;
            }
            Verb::Sql => {
                // The statement starts in the query, and goes on in the body.
                let start = Fields::of(&url.query, None).text(action.sources()).map(str::to_owned);
                let parts: Vec<_> =
                    start.into_iter().chain(request.body.map(|body| String::from_utf8_lossy(body).into())).collect();
                capabilities.extend(if parts.is_empty() {
                    vec![Capability::Opaque]
                } else {
                    sql::effects(&parts.join("\n"), sql::Dialect::Standard)
                });
            }
            _ => {}
        }
    }
    // On the wire nothing later sees what an unread statement does, so it needs the most that it could.
    capabilities
        .iter_mut()
        .filter(|found| **found == Capability::Opaque)
        .for_each(|found| *found = Capability::DbDestroy);
    (rule.actions.first(), capabilities)
}

/// A GraphQL server may be at any path, and may run a mutation that comes by GET.
fn carries_a_mutation(url: &Url) -> bool {
    let pairs = url.query.split('&').filter_map(|pair| pair.split_once('='));
    let mut queries = pairs.filter(|(name, _)| decode(name) == "query");
    queries.any(|(_, query)| graphql::reaches_a_mutation(&decode(&query.replace('+', " ")).replace(is_hole, "_")))
}

impl Findings<'_> {
    /// Records a request's effects, but returns the credential that its response would hold.
    pub(crate) fn request(&mut self, request: &Request<'_>) -> Option<Target> {
        let request = &request.overridden();
        let url = Url::parse(request.url);
        let host = known(&url.host);
        let mut replaced = false;
        for label in self.labels.iter().filter(|label| is_labelled(label, request.method, &url)) {
            self.add(label.effect, Target { name: label.name.clone(), ..on_host(host.clone()) });
            replaced |= label.from_owner;
        }
        if is_local(&url.host) {
            return None;
        }
        if let Some(calls) = github::calls(request) {
            calls.into_iter().for_each(|call| self.add(call.capability, call.target));
            return None;
        }
        let (action, mut capabilities) = judge(request, &url);
        if action.is_some_and(|action| action.verb == Verb::GitPush) && request.body != Some(b"0000") {
            capabilities.push(Capability::GitRewrite);
        }
        if !capabilities.is_empty() && gitlab::takes_quick_actions(&url) {
            capabilities.extend(gitlab::quick_actions(request, &url));
            capabilities.dedup();
        }
        let mut secret = None;
        for capability in capabilities {
            match scope(capability) {
                _ if capability == Capability::SecretRead => secret = Some(named(host.clone())),
                _ if capability == Capability::NetWrite && replaced => {}
                Scope::Host => self.add(capability, on_host(host.clone())),
                Scope::Repo => {
                    self.add(capability, Target { repo: project(request.url, &url), ..on_host(host.clone()) })
                }
                Scope::Name => self.add(capability, Target { name: host.clone(), ..on_host(host.clone()) }),
            }
        }
        secret
    }
}

/// The repository in a GitLab address, if it is named by its path.
fn project(written: &str, url: &Url) -> Option<String> {
    let name = decode(written.split_once("/projects/")?.1.split(['/', '?']).next()?);
    (name.contains('/') && !has_hole(&name) && !written.contains(".."))
        .then(|| format!("{}/{}", url.host, name.to_lowercase()))
}

fn is_labelled(label: &Label, method: &str, url: &Url) -> bool {
    let Some(wanted) = label.url.as_deref().map(Url::parse) else { return false };
    label.method.as_deref().map_or(!is_read(method), |wanted| fits(wanted, method))
        && fits(&wanted.host, &url.host)
        && fits_parts(&[wanted.parts(), vec!["**"]].concat(), &url.parts())
}
