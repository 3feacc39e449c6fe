//! Looks up what a write acts on. A request names a pull request by number or by node, and never its base or author.

use std::time::Duration;

use consent::Pin;
use effects::github::Call;
use hyper::Method;
use serde_json::Value;

use crate::api::Api;

const NODE: &str = "query($id: ID!) { node(id: $id) { __typename
  ... on Repository { nameWithOwner }
  ... on IssueComment { onIssue: issue { id } onPull: pullRequest { id } }
  ... on PullRequestReview { within: pullRequest { id } }
  ... on PullRequestReviewThread { within: pullRequest { id } }
  ... on PullRequestReviewComment { within: pullRequest { id } }
  ... on Issue { number state author { __typename login } repository { nameWithOwner } }
  ... on PullRequest { number state author { __typename login } repository { nameWithOwner }
    baseRefName headRefName headRefOid isCrossRepository mergeStateStatus } } }";

const CHECKS: &str = "query($id: ID!) { node(id: $id) { ... on PullRequest { commits(last: 1) { nodes { commit {
  statusCheckRollup { contexts(first: 100) { pageInfo { hasNextPage } nodes {
    ... on CheckRun { result: conclusion isRequired(pullRequestId: $id) }
    ... on StatusContext { state isRequired(pullRequestId: $id) } } } } } } } } } }";

/// An issue, a pull request or a repository.
#[derive(Clone, Debug, Default)]
pub(super) struct Subject {
    pub(super) repo: Option<String>,
    pub(super) number: Option<u64>,
    pub(super) author: Option<String>,
    pub(super) is_open: bool,
    pub(super) pull: Option<Pull>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Pull {
    pub(super) base: Option<String>,
    /// Its branch, if that is in the same repository.
    pub(super) branch: Option<String>,
    pub(super) head: Option<String>,
    /// Where its stack would land, if other pull requests lie beneath it.
    pub(super) stack_base: Option<String>,
    /// GitHub's word for whether it can be merged, in lower case.
    merge_state: Option<String>,
}

/// The head, base and method of a merge. GitHub's own default method is a merge commit.
pub(super) fn merge_pins(subject: Option<&Subject>, body: &Value) -> impl Iterator<Item = (Pin, String)> + use<> {
    let pull = subject.and_then(|subject| subject.pull.clone()).unwrap_or_default();
    let inputs = body["variables"].as_object().into_iter().flat_map(|variables| variables.values());
    let inline = body["query"].as_str().filter(|query| query.contains("mergeMethod"));
    let given = inputs.map(|input| &input["mergeMethod"]).chain([&body["merge_method"]]).filter_map(Value::as_str);
    let method = inline.into_iter().chain(given).collect::<String>().to_lowercase();
    let method = if method.is_empty() { "merge".into() } else { method };
    let pins = [(Pin::Head, pull.head), (Pin::Base, pull.base), (Pin::Method, Some(method))];
    pins.into_iter().filter_map(|(pin, value)| Some((pin, value?)))
}

impl Pull {
    /// Whether merging it passes no check by. GitHub itself refuses to merge a draft or a conflict.
    pub(super) fn is_clear(&self) -> bool {
        self.stack_base.is_none()
            && matches!(self.merge_state.as_deref(), Some("clean" | "has_hooks" | "dirty" | "draft"))
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

impl Api<'_> {
    /// GitHub works out whether a pull request can be merged only when asked, and says "unknown" meanwhile.
    pub(super) async fn subject_to_merge(&mut self, call: &Call) -> Option<Subject> {
        for _ in 0..4 {
            let subject = self.subject(call).await?;
            if !subject.is_open || subject.pull.as_ref()?.merge_state.as_deref() != Some("unknown") {
                return Some(subject);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.subject(call).await
    }

    /// Whether every check has passed or is required. Auto-merge and the queue wait for no others.
    pub(super) async fn waits_for_all_checks(&mut self, call: &Call) -> Option<bool> {
        let reply = self.graphql(CHECKS, call.node_id.as_ref()?).await.ok()?;
        let rollup = reply["node"]["commits"]["nodes"][0]["commit"].get("statusCheckRollup")?;
        let is_awaited = |check: &Value| {
            let result = check["result"].as_str().or(check["state"].as_str());
            check["isRequired"] == true || matches!(result, Some("SUCCESS" | "NEUTRAL" | "SKIPPED"))
        };
        let checks = &rollup["contexts"];
        Some(
            rollup.is_null()
                || (checks["pageInfo"]["hasNextPage"] == false && checks["nodes"].as_array()?.iter().all(is_awaited)),
        )
    }

    /// Where the stack that a pull request is in would land.
    pub(super) async fn stack_base(&mut self, subject: &Subject) -> Option<String> {
        let found =
            self.rest(Method::GET, subject.repo.as_ref()?, &format!("pulls/{}", subject.number?), None).await.ok()?;
        text(&found["stack"]["base"]["ref"]).or(text(&found["base"]["ref"]))
    }

    pub(super) async fn subject(&mut self, call: &Call) -> Option<Subject> {
        if let Some(id) = &call.node_id {
            return self.node(id).await;
        }
        let (repo, number) = (call.target.repo.as_ref()?, call.target.number?);
        let mut found = Value::Null;
        if call.capability.name().starts_with("issue.") {
            found = self.rest(Method::GET, repo, &format!("issues/{number}"), None).await.ok()?;
        }
        let mut pull = None;
        if found.is_null() || found["pull_request"].is_object() {
            found = self.rest(Method::GET, repo, &format!("pulls/{number}"), None).await.ok()?;
            let is_local = found["head"]["repo"]["full_name"] == found["base"]["repo"]["full_name"];
            pull = Some(Pull {
                base: text(&found["base"]["ref"]),
                branch: text(&found["head"]["ref"]).filter(|_| is_local),
                head: text(&found["head"]["sha"]),
                stack_base: text(&found["stack"]["base"]["ref"]).filter(|base| found["base"]["ref"] != **base),
                merge_state: text(&found["mergeable_state"]),
            });
        }
        let author = text(&found["user"]["login"]);
        Some(Subject {
            repo: Some(repo.clone()),
            number: Some(number),
            author,
            is_open: found["state"] == "open",
            pull,
        })
    }

    async fn node(&mut self, id: &str) -> Option<Subject> {
        let mut reply = self.graphql(NODE, id).await.ok()?;
        // A comment or a review stands for the thread that it is in.
        if let Some(thread) = ["within", "onPull", "onIssue"].iter().find_map(|field| text(&reply["node"][field]["id"]))
        {
            reply = self.graphql(NODE, &thread).await.ok()?;
        }
        let node = &reply["node"];
        let name = node["nameWithOwner"].as_str().or(node["repository"]["nameWithOwner"].as_str())?;
        let repo = self.repo_named(name);
        // REST, and people, call an app `name[bot]`.
        let suffix = if node["author"]["__typename"] == "Bot" { "[bot]" } else { "" };
        let pull = (node["__typename"] == "PullRequest").then(|| Pull {
            base: text(&node["baseRefName"]),
            branch: text(&node["headRefName"]).filter(|_| node["isCrossRepository"] == false),
            head: text(&node["headRefOid"]),
            // Only a call that asks for it merges a stack, and that is looked up apart.
            stack_base: None,
            merge_state: node["mergeStateStatus"].as_str().map(str::to_lowercase),
        });
        let author = text(&node["author"]["login"]).map(|login| login + suffix);
        Some(Subject { repo, number: node["number"].as_u64(), author, is_open: node["state"] == "OPEN", pull })
    }
}
