//! Requests as a proxy sees them.

mod common;

use sayso_effects::http::{Traffic, body_may_hide_effects, needs_body, traffic};
use sayso_effects::{Classifier, Request, github};
use serde_json::json;

const GRAPHQL: &str = "https://api.github.com/graphql";

fn request<'a>(method: &'a str, url: &'a str, body: &'a str) -> Request<'a> {
    Request { method, url, body: Some(body.as_bytes()) }
}

#[test]
fn harmless_posts_are_told_from_writes() {
    for (url, body, wanted) in [
        ("https://github.com/a/b.git/git-upload-pack", "", Traffic::Read),
        ("https://github.com/a/b.git/git-receive-pack", "0000", Traffic::Read),
        ("https://github.com/a/b.git/git-receive-pack", "00a1", Traffic::GitPush),
        ("https://registry.npmjs.org/-/npm/v1/security/advisories/bulk", "{}", Traffic::Read),
        ("https://registry.npmjs.org/-/npm/v1/security/../../../../left-pad", "{}", Traffic::Write),
        ("https://api.anthropic.com/v1/messages?beta=true", "", Traffic::Model("anthropic")),
        ("https://api.anthropic.com/v1/files", "", Traffic::Write),
        ("https://api.anthropic.com/api/event_logging/v2/batch", "", Traffic::Telemetry),
        ("https://platform.claude.com/v1/oauth/token", "", Traffic::Login),
        ("https://chatgpt.com/backend-api/codex/responses", "", Traffic::Model("openai")),
        ("https://chatgpt.com/backend-api/ps/mcp", r#"{"method": "tools/list"}"#, Traffic::Read),
        ("https://chatgpt.com/backend-api/ps/mcp", r#"{"method": "tools/call"}"#, Traffic::Write),
        ("https://chatgpt.com/backend-api/ps/mcp", "{", Traffic::Write),
        ("https://cloudcode-pa.googleapis.com/v1internal:loadCodeAssist", "", Traffic::Read),
        (
            "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent",
            "",
            Traffic::Model("google"),
        ),
        (GRAPHQL, r#"{"query": "fragment f on User {login} query {viewer {...f}} # mutation"}"#, Traffic::Read),
        (GRAPHQL, "", Traffic::Write),
        (GRAPHQL, r#"{"query": "query A($b: C = {d: 1}) @e(f: 2) {g}"}"#, Traffic::Read),
        (GRAPHQL, r#"{"query": "query a }} mutation {b}"}"#, Traffic::Write),
        ("https://api.openai.com/v1/responses/input_tokens", "", Traffic::Read),
        ("https://eu.api.openai.com/v1/responses", "", Traffic::Model("openai")),
        ("https://a.services.ai.azure.com/anthropic/v1/messages", "", Traffic::Model("anthropic")),
        ("https://a.googleapis.com/v1/publishers/anthropic/models/count-tokens:rawPredict", "", Traffic::Read),
        ("https://packagist.org/api/security-advisories/", "", Traffic::Read),
        ("https://huggingface.co/api/models/a/b/paths-info/main", "", Traffic::Read),
        ("https://shop.example.com/graphql", r#"{"query": "mutation {buy}"}"#, Traffic::Write),
    ] {
        assert_eq!(traffic(&request("POST", url, body)), wanted, "{url} {body}");
    }
    assert!(needs_body("POST", GRAPHQL) && !needs_body("PUT", "https://files.example.com/a"));
    assert!(body_may_hide_effects("POST", GRAPHQL) && !body_may_hide_effects("POST", "https://files.example.com/a"));
}

#[test]
fn a_mutation_by_get_is_a_write_whatever_comes_before_it() {
    for (query, wanted) in [
        ("%23+note%0Amutation{pay}", Traffic::Write),
        ("%EF%BB%BF,+mutation+Pay($a:Int){pay(a:$a)}", Traffic::Write),
        ("fragment+f+on+M{pay}+mutation{...f}", Traffic::Write),
        ("query+A{me}+mutation+B{pay}&operationName=B", Traffic::Write),
        ("%23%0Amutation{pay}&query={me}", Traffic::Write),
        ("%23+mutation{pay}%0A{me}", Traffic::Read),
        ("rate(mutation_total{job=%22a%22}[5m])", Traffic::Read),
        ("how+to+write+mutation+{+pay+}", Traffic::Read),
    ] {
        assert_eq!(
            traffic(&request("GET", &format!("https://shop.example.com/api?query={query}"), "")),
            wanted,
            "{query}"
        );
    }
}

#[test]
fn github_s_rest_writes_have_their_capability_and_target() {
    let project = common::Project::new();
    for (method, path, body, wanted) in [
        ("POST", "repos/A/b/pulls", r#"{"head": "x", "base": "main"}"#, "pull.create a/b x main"),
        ("PATCH", "repos/a/b/pulls/1", r#"{"state": "closed", "title": "t"}"#, "pull.close a/b #1; pull.edit a/b #1"),
        ("DELETE", "repos/a/b/git/refs/heads%2Fagent%2Fx", "", "git.rewrite a/b agent/x"),
        ("PATCH", "repos/a/b/git/refs/heads/x", r#"{"sha": "1"}"#, "git.push a/b x"),
        ("PATCH", "repos/a/b/git/refs/heads/x", r#"{"force": true}"#, "git.rewrite a/b x"),
        ("PUT", "repositories/7/pulls/1/merge", "", "pull.merge #1"),
        ("PUT", "repos/a/b/issues/../pulls/1/merge/", "", "pull.merge a/b #1"),
        ("POST", "repos/a/b/hooks", "{}", "repo.admin a/b"),
        ("POST", "gists", "{}", "net.write api.github.com"),
        ("PATCH", "orgs/Acme", "{}", "access.change acme"),
        ("PUT", "orgs/acme/dependabot/secrets/A", "{}", "access.change acme"),
        ("PUT", "teams/7/memberships/eve", "{}", "access.change"),
        ("PUT", "user/codespaces/secrets/A", "{}", "access.change"),
    ] {
        let url = format!("https://api.github.com/{path}");
        assert_eq!(project.describe(&Classifier::new(&project).http(&request(method, &url, body))), wanted);
    }
}

#[test]
fn leave_to_publish_or_upload_does_not_reach_owners_or_merges() {
    let project = common::Project::new();
    for (url, wanted) in [
        ("crates.io/api/v1/crates/a/owners", "access.change crates.io crates.io"),
        ("rubygems.org/api/v1/gems/a/owners", "access.change rubygems.org rubygems.org"),
        ("registry.npmjs.org/-/npm/v1/tokens", "access.change registry.npmjs.org registry.npmjs.org"),
        ("api.acme.ghe.com/repos/a/b/pulls/1/merge", "pull.merge acme.ghe.com/a/b #1"),
        ("api.github.com/repos/a/b/pulls/1/merge-async", "pull.merge a/b #1"),
    ] {
        assert_eq!(project.describe(&Classifier::new(&project).http(&request("PUT", url, ""))), wanted);
    }
}

#[test]
fn on_gitlab_a_write_is_what_it_does() {
    let project = common::Project::new();
    for (path, body, wanted) in [
        ("merge_requests/1/notes", r#"{"body": "see /merge_requests/2, and /merge it"}"#, "pull.comment"),
        ("merge_requests/1/notes", r#"{"body": "LGTM\r\n/Merge"}"#, "pull.comment pull.merge"),
        ("merge_requests/1/notes?body=%2Fclose", "", "pull.comment pull.close"),
        ("merge_requests", "title=t&description=%2Flabel+a%0A%2Fmerge", "pull.create pull.merge"),
        ("merge_trains/merge_requests/1", "", "pull.merge"),
        ("repository/commits", r#"{"branch": "x", "force": true}"#, "git.rewrite"),
        ("repository/commits", r#"{"branch": "x", "force": false}"#, "git.push"),
    ] {
        let url = format!("https://gitlab.com/api/v4/projects/a%2Fb/{path}");
        let effects = Classifier::new(&project).http(&request("POST", &url, body)).effects;
        assert_eq!(
            effects.iter().map(|effect| effect.capability.name()).collect::<Vec<_>>().join(" "),
            wanted,
            "{body}"
        );
        assert!(needs_body("POST", &url) || body.is_empty(), "{path}");
    }
}

#[test]
fn every_mutation_is_found_with_its_node() {
    let calls = |body: serde_json::Value| {
        let calls = github::calls(&request("POST", GRAPHQL, &body.to_string())).unwrap();
        calls
            .iter()
            .map(|call| format!("{} {}", call.capability.name(), call.node_id.as_deref().unwrap_or("?")))
            .collect::<Vec<_>>()
    };
    let query = r#"query A {a} mutation B($input: I!) { x: mergePullRequest(input: $input) { id }
        addComment(input: {body: """ } \""" """, subjectId: "I_2"}) { id } }"#;
    assert_eq!(
        calls(json!({"query": query, "variables": {"input": {"pullRequestId": "PR_1"}}})),
        ["pull.merge PR_1", "issue.comment I_2"]
    );
    // A second id must not stand in for the one that the mutation acts on.
    let reply =
        r#"mutation { addPullRequestReviewThread(input: {pullRequestId: "A", pullRequestReviewId: "B"}) {id} }"#;
    assert_eq!(calls(json!({"query": reply})), ["pull.comment ?"]);
    assert_eq!(calls(json!({"query": "mutation { ...hidden } fragment hidden on Mutation { a }"})), ["repo.admin ?"]);
    assert_eq!(calls(json!({"query": format!("mutation {{ a(b: {}) }}", "[".repeat(100_000))})), ["repo.admin ?"]);
}

#[test]
fn every_inverse_is_an_operation() {
    for inverse in catalog::operations().flat_map(|operation| operation.settings("undo")) {
        assert!(catalog::operation(inverse).is_some(), "{inverse}");
    }
}
