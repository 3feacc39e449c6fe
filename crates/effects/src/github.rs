//! GitHub's operations, as `gh`, REST and GraphQL ask for them.

use catalog::{Rule, Section};
use consent::{Capability, Target};
use serde_json::Value;

use crate::findings::on_host;
use crate::languages::graphql;
use crate::request::{Fields, Request, is_read};
use crate::text::{fits, fits_parts, known, parts};
use crate::url::Url;

/// The inputs that name what a mutation acts on, other than a repository.
const SUBJECTS: &str = "pullRequestId|issueId|subjectId|labelableId|assignableId|lockableId|pullRequestReviewThreadId|threadId|\
                        pullRequestReviewId|refId|id";

/// One write that a request asks of GitHub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The operation's name in the catalog, such as `merge-pull`, or `unknown`.
    pub operation: &'static str,
    /// What it needs. An `issue.*` capability becomes its `pull.*` twin if the subject turns out to be a pull
    /// request: see [`on_pull_request`].
    pub capability: Capability,
    /// As much as the request itself shows.
    pub target: Target,
    /// For GraphQL, the node that it acts on (`pullRequestId`, `subjectId`, `repositoryId`, …). Look this up for
    /// the rest of the target.
    pub node_id: Option<String>,
    /// For GraphQL, the mutation's field, such as `mergePullRequest`.
    pub mutation: Option<String>,
    /// The number by which a REST path names its repository, in place of the name.
    pub repository_id: Option<u64>,
    /// It may merge the pull requests beneath its own too.
    pub includes_stack: bool,
}

/// The writes in a request to GitHub's API. Empty for a read, and `None` for a request to anywhere else.
pub fn calls(request: &Request<'_>) -> Option<Vec<Call>> {
    let url = Url::parse(request.url);
    let path = api_path(&url)?;
    if is_read(request.method)
        || matches!(path[..], ["markdown"] | ["markdown", "raw"] | ["repos", _, _, "releases", "generate-notes"])
    {
        return Some(Vec::new());
    }
    let fields = Fields::of(&url.query, request.body);
    let mut calls =
        if path == ["graphql"] { mutations(&fields) } else { rest(request.method, &url.host, &path, &fields) };
    for call in &mut calls {
        match call.capability {
            Capability::NetWrite => call.target = on_host(known(&url.host)),
            Capability::ReleasePublish | Capability::Deploy | Capability::AccessChange
                if call.target.repo.is_some() =>
            {
                call.target.name.clone_from(&call.target.repo)
            }
            Capability::AccessChange if matches!(path[..], ["orgs", _, ..]) => {
                call.target.name = known(&path[1].to_lowercase())
            }
            _ => {}
        }
    }
    Some(calls)
}

/// The path beneath the root of GitHub's API, on github.com or an enterprise server.
pub(crate) fn api_path(url: &Url) -> Option<Vec<&str>> {
    match url.parts().as_slice() {
        all if matches!(url.host.as_str(), "api.github.com" | "uploads.github.com") => Some(all.to_vec()),
        all if fits("api.*.ghe.com|uploads.*.ghe.com", &url.host) => Some(all.to_vec()),
        ["api", "v3", rest @ ..] if matches!(rest, ["repos" | "repositories" | "orgs" | "teams" | "graphql", ..]) => {
            Some(rest.to_vec())
        }
        _ => None,
    }
}

pub(crate) fn capability_of(operation: &Section) -> Capability {
    operation.rules().flat_map(Rule::capabilities).next().unwrap_or(Capability::RepoAdmin)
}

/// A call for each operation with a form that `is_named` accepts, and whose conditions may hold.
fn matching(form: &str, fields: &Fields, target: &Target, is_named: impl Fn(&[&str]) -> bool) -> Vec<Call> {
    let applies = |pattern: &str| {
        let (conditions, name): (Vec<&str>, Vec<&str>) =
            pattern.split(' ').partition(|token| token.starts_with(['+', '!']));
        is_named(&name) && conditions.iter().all(|condition| fields.may_meet(condition))
    };
    let call = |operation: &Section| Call {
        operation: operation.name(),
        ..unlisted(capability_of(operation), target.clone())
    };
    catalog::operations().filter(|operation| operation.settings(form).any(applies)).map(call).collect()
}

fn unlisted(capability: Capability, target: Target) -> Call {
    Call {
        operation: "unknown",
        capability,
        target,
        node_id: None,
        mutation: None,
        repository_id: None,
        includes_stack: false,
    }
}

fn branch(name: &str) -> Option<String> {
    let name = name.strip_prefix("refs/").unwrap_or(name);
    known(name.strip_prefix("heads/").unwrap_or(name))
        .map(|name| if name.starts_with("tags/") { format!("refs/{name}") } else { name })
}

fn rest(method: &str, host: &str, path: &[&str], fields: &Fields) -> Vec<Call> {
    let (repo, inner) = match path {
        ["repos", owner, name, inner @ ..] => (known(&format!("{owner}/{name}").to_lowercase()), Some(inner)),
        ["repositories", _, inner @ ..] => (None, Some(inner)),
        _ => (None, None),
    };
    // One variable may hold both the owner and the name.
    let inner = match path {
        ["repos", both, inner @ ..]
            if crate::text::has_hole(both) && inner.first().is_none_or(|next| known(next).is_some()) =>
        {
            Some(inner)
        }
        _ => inner,
    };
    let site = host.split_once('.').filter(|_| fits("*.github.com|*.*.ghe.com", host)).map_or(host, |(_, site)| site);
    let repo = repo.map(|repo| if site == "github.com" { repo } else { format!("{site}/{repo}") });
    let mut target = Target { repo, ..Target::default() };
    match inner.unwrap_or_default() {
        ["issues" | "pulls", number, ..] => target.number = number.parse().ok(),
        ["pulls"] => {
            (target.branch, target.base) = (fields.text("head").and_then(known), fields.text("base").and_then(known))
        }
        ["git", "refs", name @ ..] if !name.is_empty() => target.branch = branch(&name.join("/")),
        ["git", "refs"] => target.branch = fields.text("ref").and_then(branch),
        ["merges"] => target.branch = fields.text("base").and_then(known),
        ["contents" | "merge-upstream", ..] => target.branch = fields.text("branch").and_then(known),
        _ => {}
    }
    let is_named = |name: &[&str]| match (name, inner) {
        ([methods, wanted], _) if wanted.starts_with('/') => fits(methods, method) && fits_parts(&parts(wanted), path),
        ([methods, wanted], Some(inner)) => {
            fits(methods, method) && fits_parts(&parts(wanted.trim_start_matches('.')), inner)
        }
        _ => false,
    };
    let mut calls = matching("rest", fields, &target, is_named);
    if calls.is_empty() {
        calls.push(unlisted(if inner.is_some() { Capability::RepoAdmin } else { Capability::AccessChange }, target));
    }
    let repository_id = if let ["repositories", id, ..] = path { id.parse().ok() } else { None };
    calls.into_iter().map(|call| Call { repository_id, ..call }).collect()
}

fn mutations(request: &Fields) -> Vec<Call> {
    let Some(mutations) = graphql::mutations(&request.json).filter(|_| !request.unread) else {
        // It could be anything, so it needs the widest capability, on no known repository.
        return vec![unlisted(Capability::RepoAdmin, Target::default())];
    };
    let mut calls = Vec::new();
    for mut mutation in mutations {
        let json = mutation.arguments.remove("input").unwrap_or_default();
        let input = Fields { unread: !json.is_object(), json };
        let on_branch = |key: &str| input.json.pointer(key).and_then(Value::as_str).and_then(known);
        let target = Target {
            repo: on_branch("/branch/repositoryNameWithOwner").map(|repo| repo.to_lowercase()),
            branch: input.text("headRefName").and_then(known).or(on_branch("/branch/branchName")).or(on_branch(
                "/name",
            )
            .filter(|name| name.starts_with("refs/"))
            .and_then(|name| branch(&name))),
            base: input.text("baseRefName").filter(|_| mutation.field == "createPullRequest").and_then(known),
            ..Target::default()
        };
        let mut own =
            matching("graphql", &input, &target, |name| name.iter().any(|names| fits(names, &mutation.field)));
        if own.is_empty() {
            own.push(unlisted(Capability::NetWrite, target));
        }
        // With two subjects, a harmless one could stand in for the one that is acted on.
        let node_id = match SUBJECTS.split('|').filter_map(|name| input.text(name)).collect::<Vec<_>>()[..] {
            [] => input.text("repositoryId").and_then(known),
            [only] => known(only),
            _ => None,
        };
        calls.extend(own.into_iter().map(|call| Call {
            node_id: node_id.clone(),
            mutation: Some(mutation.field.clone()),
            includes_stack: input.may_meet("+includeStack=true"),
            ..call
        }));
    }
    calls
}

/// GitHub's operations on issues also work on pull requests.
pub fn on_pull_request(capability: Capability) -> Capability {
    match capability {
        Capability::IssueComment => Capability::PullComment,
        Capability::IssueEdit => Capability::PullEdit,
        Capability::IssueClose => Capability::PullClose,
        other => other,
    }
}
