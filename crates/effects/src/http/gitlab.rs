//! GitLab's quick actions: a line such as `/merge`, in a note or a description, does what it says.

use consent::Capability;
use serde_json::Value;

use crate::languages::graphql;
use crate::request::{Fields, Request};
use crate::text::{fits_parts, has_hole};
use crate::url::Url;

pub(super) fn takes_quick_actions(url: &Url) -> bool {
    let path = url.parts();
    fits_parts(&["api", "v4", "projects", "**", "merge_requests|issues", "**"], &path) || path == ["api", "graphql"]
}

/// What a write needs beyond its own capability.
pub(super) fn quick_actions(request: &Request<'_>, url: &Url) -> Vec<Capability> {
    let fields = Fields::of(&url.query, request.body);
    let on_issue = url.parts().contains(&"issues");
    if fields.unread {
        // A body that a command's text does not show is seen on the wire.
        let is_whole = request.body.is_some_and(|body| !has_hole(&String::from_utf8_lossy(body)));
        return if is_whole && !on_issue && url.path[1] == "v4" { vec![Capability::PullMerge] } else { Vec::new() };
    }
    let mutations = graphql::mutations(&fields.json).unwrap_or_default();
    let inputs = mutations.iter().filter_map(|mutation| mutation.arguments.get("input")).chain([&fields.json]);
    let texts =
        inputs.flat_map(|input| ["body", "description", "note"].map(|name| &input[name])).filter_map(Value::as_str);
    let commands =
        texts.flat_map(str::lines).filter_map(|line| line.trim_start().strip_prefix('/')?.split_whitespace().next());
    let needs = |command: &str| match command.replace('\r', "").to_lowercase().as_str() {
        "merge" | "ship" if !on_issue => Some(Capability::PullMerge),
        "rebase" if !on_issue => Some(Capability::GitRewrite),
        "approve" | "unapprove" | "submit_review" if !on_issue => Some(Capability::PullReview),
        "run_pipeline" if !on_issue => Some(Capability::WorkflowRun),
        "close" | "duplicate" | "move" => Some(if on_issue { Capability::IssueClose } else { Capability::PullClose }),
        "reopen" | "title" | "target_branch" | "ready" | "draft" | "label" | "unlabel" | "relabel" | "assign"
        | "lock" => (url.path.last()? != "merge_requests" && url.path.last()? != "issues").then_some(if on_issue {
            Capability::IssueEdit
        } else {
            Capability::PullEdit
        }),
        _ => None,
    };
    commands.filter_map(needs).collect()
}
