//! The events that start a workflow with nobody asking, and what each says about itself.

use super::condition::Value;
use crate::launch::document::Node;
use crate::launch::hop;
use crate::model::Hop;

const MACHINE_EVENTS: [(&str, &str); 6] = [
    ("schedule", "runs on a schedule"),
    ("workflow_run", "runs when another workflow does"),
    ("check_run", "runs when a check does"),
    ("check_suite", "runs when checks do"),
    ("status", "runs when a commit's status changes"),
    ("repository_dispatch", "runs when another system calls"),
];
/// `pull_request` is not among them: a fork's run gets no secrets, and so no model.
const OUTSIDER_EVENTS: [(&str, &str); 7] = [
    ("issues", "runs when someone opens an issue"),
    ("issue_comment", "runs when anyone comments"),
    ("pull_request_target", "runs when someone opens a pull request"),
    ("pull_request_review", "runs when anyone reviews a pull request"),
    ("pull_request_review_comment", "runs when anyone comments on a pull request"),
    ("discussion", "runs when someone starts a discussion"),
    ("discussion_comment", "runs when anyone comments on a discussion"),
];
const OUTSIDER_ACTIONS: [&str; 7] =
    ["opened", "created", "submitted", "edited", "reopened", "synchronize", "ready_for_review"];

pub(super) struct Event {
    pub(super) trigger: Hop,
    name: &'static str,
    /// What an outsider did, if one caused it.
    action: Option<&'static str>,
}

/// `by_action` says whether the workflow tells one action of an event from another.
pub(super) fn unprompted(file: &str, workflow: &Node, by_action: bool) -> Vec<Event> {
    let hop = |line, note: &str| {
        let mut trigger = hop(file, line, note);
        trigger.place.enclosing_lines.extend(workflow.get("on").map(|on| on.line));
        trigger
    };
    let mut events = Vec::new();
    for node in workflow.items("on") {
        let written = if node.key.is_empty() || &*node.key == "on" { &node.text } else { &node.key };
        let find = |events: &[(&'static str, &'static str)]| events.iter().copied().find(|it| it.0 == &**written);
        if let Some((name, note)) = find(&MACHINE_EVENTS) {
            events.push(Event { trigger: hop(node.line, note), name, action: None });
        } else if let Some((name, note)) = find(&OUTSIDER_EVENTS) {
            let listed = |action: &&str| node.get("types").is_none() || node.texts("types").any(|it| it == *action);
            let actions = OUTSIDER_ACTIONS.into_iter().filter(listed).take(if by_action { usize::MAX } else { 1 });
            events.extend(actions.map(|action| Event { trigger: hop(node.line, note), name, action: Some(action) }));
        }
    }
    events
}

impl Event {
    pub(super) fn is_an_outsiders(&self) -> bool {
        self.action.is_some()
    }

    pub(super) fn is_a_message(&self) -> bool {
        self.name.contains("comment") || self.name == "pull_request_review"
    }

    /// The value of a name under `github.`.
    pub(super) fn value(&self, name: &str) -> Value {
        let subject = name.strip_prefix("event.").map(|field| field.split('.').next().unwrap_or(field));
        let is_absent = match subject {
            Some("inputs" | "label" | "assignee") => true,
            Some("comment") => !self.name.contains("comment"),
            Some("review") => self.name != "pull_request_review",
            Some("issue") => !self.name.starts_with("issue"),
            Some("pull_request") => !self.name.starts_with("pull_request"),
            Some("workflow_run") => self.name != "workflow_run",
            _ => false,
        };
        let is_identity = [".login", "actor", "actor_id", "author_association", "head.repo.full_name", "sender.id"];
        match self.action {
            _ if name == "event_name" => Value::Text(self.name.into()),
            _ if is_absent => Value::of(false),
            None => Value::Unknown,
            Some(action) if name == "event.action" => Value::Text(action.into()),
            Some(_) if name.ends_with("author_association") => Value::Text("NONE".into()),
            Some(_) if name.ends_with("head.repo.fork") => Value::of(true),
            // Only a member can have put a label there.
            Some(_) if name.contains(".labels") => Value::Stranger,
            Some(_) if is_identity.iter().any(|ending| name.ends_with(ending)) && !name.contains("owner") => {
                Value::Stranger
            }
            Some(_) => Value::Unknown,
        }
    }
}
