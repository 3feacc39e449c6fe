//! Writes to GitHub: completes each target before the decision, and works out the way back after it.

mod subject;

use consent::{Capability, Dimension, Effect, Quantity, Target};
use effects::github::{Call, on_pull_request};
use hyper::header::AUTHORIZATION;
use hyper::{Method, StatusCode};
use serde_json::Value;

use self::subject::Subject;
use crate::api::Api;
use crate::exchange::Exchange;
use crate::refusal::Rejection;
use crate::upstream::Link;
use crate::{Action, Done, Inverse, Outcome, Proxy, locked};

const MOST_CALLS: usize = 50;

/// What was learnt before a request was sent.
pub(crate) struct Inspection {
    host: String,
    /// Only a request with a single write is given a way back.
    only: Option<(Call, Effect, Option<Subject>)>,
    /// The reply's fields mean what their names say.
    is_plain: bool,
    is_graphql: bool,
    /// For a change to a branch, where it was.
    branch_was: Option<String>,
    method: Method,
}

impl Proxy {
    pub(crate) async fn inspect_github(
        &self,
        exchange: &mut Exchange,
        link: &mut Link,
        request: &effects::Request<'_>,
        mut calls: Vec<Call>,
        action: &mut Action,
    ) -> Result<Inspection, Rejection> {
        if calls.len() > MOST_CALLS {
            return Err(Rejection::fault(StatusCode::PAYLOAD_TOO_LARGE, "one request may make at most 50 changes"));
        }
        // The look-ups below are reads, and any server can pass for an enterprise's GitHub.
        if exchange.origin.host != "api.github.com" {
            self.supervisor.may_read(&exchange.origin.host)?;
            self.budget(exchange).await?;
        }
        self.find_way(link).await?;
        self.authorize(exchange).await;
        exchange.ask_for_plain_reply();
        let authorization = exchange.head.headers.get(AUTHORIZATION).cloned();
        let mut api = Api { upstream: &self.settings.upstream, link, authorization };
        let mut body: Value = request.body.and_then(|body| serde_json::from_slice(body).ok()).unwrap_or_default();
        let mut inspection = Inspection {
            host: exchange.origin.authority(),
            only: None,
            is_plain: body["query"].as_str().is_none_or(has_no_alias),
            is_graphql: calls.iter().any(|call| call.mutation.is_some()),
            branch_was: None,
            method: exchange.head.method.clone(),
        };

        if let Some(id) = calls.first().and_then(|call| call.repository_id) {
            let repo = api.repository(id).await;
            for Call { target, capability, .. } in &mut calls {
                target.repo.clone_from(&repo);
                target.name = repo.clone().filter(|_| capability.dimensions().contains(&Dimension::Name));
            }
        }
        let mut effects = Vec::new();
        for call in &calls {
            let place = action.effects.iter().position(|effect| effect.capability == call.capability);
            let shown = place.map(|place| action.effects.remove(place));
            let mut effect =
                shown.unwrap_or_else(|| Effect::once(call.capability, Target::default(), exchange.summary()));
            effect.target = call.target.clone();
            let subject = if merges_now(call) { api.subject_to_merge(call).await } else { api.subject(call).await };
            let mut extra = complete(&mut effect, call, subject.as_ref());
            if call.capability == Capability::PullMerge {
                action.pins.extend(subject::merge_pins(subject.as_ref(), &body));
                let pull = subject.as_ref().and_then(|subject| subject.pull.as_ref());
                let head = pull.and_then(|pull| pull.head.as_ref());
                let is_pinned = head.is_some_and(|head| pin_head(&mut body, call, head));
                if is_pinned {
                    exchange.replace_body(body.to_string().into_bytes());
                }
                let (number, repo) = (effect.target.number, effect.target.repo.clone());
                let stack = match subject.as_ref().filter(|_| call.includes_stack) {
                    Some(subject) => Some(api.stack_base(subject).await),
                    None => pull.and_then(|pull| pull.stack_base.clone()).map(Some),
                };
                let passes_no_check_by = stack.is_none()
                    && is_pinned
                    && match merges_now(call) {
                        true => pull.is_some_and(subject::Pull::is_clear),
                        false => api.waits_for_all_checks(call).await == Some(true),
                    };
                // Every pull request beneath it is merged too, whoever wrote those.
                if let Some(base) = stack {
                    (effect.target, effect.quantity) =
                        (Target { repo: repo.clone(), base, ..Target::default() }, Quantity::Unbounded);
                }
                let target = Target { repo, number, ..Target::default() };
                extra = (!passes_no_check_by).then(|| Effect::once(Capability::ChecksBypass, target, &effect.text));
                if let Some(head) = head.filter(|_| calls.len() == 1) {
                    action.text = format!("merge {} at {head:.12}", effect.target);
                }
            }
            extra.take_if(|extra| {
                calls.iter().any(|other| other.mutation.is_none() && other.capability == extra.capability)
            });
            if calls.len() == 1 {
                if let (Some(repo), Some(branch), true) =
                    (&call.target.repo, &call.target.branch, exchange.url.contains("/git/refs/"))
                {
                    let found = api.rest(Method::GET, repo, &format!("git/ref/heads/{branch}"), None).await;
                    inspection.branch_was =
                        found.ok().and_then(|found| Some(found["object"]["sha"].as_str()?.to_owned()));
                }
                let is_upload = call.operation == "create-object" && self.supervisor.could_cover(&effect);
                if is_upload || (inspection.method == Method::DELETE && self.is_part_of_merge(&effect)) {
                    continue;
                }
                inspection.only = Some((call.clone(), effect.clone(), subject));
            }
            effects.push(effect);
            effects.extend(extra);
        }
        action.effects.splice(..0, effects);
        Ok(inspection)
    }

    /// For a reply whose status is a success.
    pub(crate) fn github_outcome(&self, inspection: Inspection, reply: Option<&[u8]>) -> Outcome {
        let reply: Value = reply.and_then(|reply| serde_json::from_slice(reply).ok()).unwrap_or_default();
        if inspection.is_graphql && !reply["errors"].is_null() {
            // An error in one selected field blanks the result of a change that was made, so errors prove little.
            let at_top = |error: &Value| {
                error["path"].as_array().is_none_or(|path| path.len() == 1) && error["type"].is_string()
            };
            let refused = reply["errors"].as_array().is_some_and(|errors| errors.iter().all(at_top));
            let nothing_came = reply["data"].as_object().is_none_or(|data| data.values().all(Value::is_null));
            return if inspection.only.is_some() && refused && nothing_came {
                Outcome::Failed
            } else {
                Outcome::Unknown
            };
        }
        let Some((call, effect, subject)) = &inspection.only else { return Outcome::Done(Vec::new()) };
        // An asynchronous merge has only been asked for, and may yet fail.
        let is_over = reply["status"].as_str().is_none_or(|status| status == "merged");
        let merged = subject.as_ref().filter(|_| merges_now(call) && is_over);
        if let Some(branch) = merged.and_then(|subject| subject.pull.as_ref()?.branch.clone()) {
            let branch = Target { repo: effect.target.repo.clone(), branch: Some(branch), ..Target::default() };
            locked(&self.merged_branches).extend(branch.object());
        }
        Outcome::Done(vec![inspection.done(&reply).unwrap_or_default()])
    }
}

/// Auto-merge and the merge queue wait for the checks.
fn merges_now(call: &Call) -> bool {
    call.capability == Capability::PullMerge && call.mutation.as_deref().is_none_or(|name| name == "mergePullRequest")
}

/// Fills the target in, and gives any further effect that the write has, or might have if the look-up failed.
fn complete(effect: &mut Effect, call: &Call, subject: Option<&Subject>) -> Option<Effect> {
    let twin = on_pull_request(effect.capability);
    let Some(subject) = subject else {
        return (twin != effect.capability).then(|| Effect { capability: twin, ..effect.clone() });
    };
    effect.target.repo.clone_from(&subject.repo);
    effect.target.number = subject.number;
    let pull = subject.pull.as_ref()?;
    if matches!(call.operation, "update-branch" | "rebase-branch") {
        // A fork's branch is in a repository that is not looked up.
        let repo = subject.repo.clone().filter(|_| pull.branch.is_some());
        effect.target = Target { repo, branch: pull.branch.clone(), ..Target::default() };
    } else {
        effect.capability = twin;
        effect.target.base.clone_from(&pull.base);
        effect.target.author.clone_from(&subject.author);
    }
    None
}

/// Makes GitHub refuse the merge if the branch has moved since it was looked up. Says whether that could be done.
fn pin_head(body: &mut Value, call: &Call, head: &str) -> bool {
    let (fields, name) = match &call.node_id {
        None if body.is_null() || body.is_object() => (Some(body), "sha"),
        None => return false,
        Some(id) => {
            let mut inputs =
                body.get_mut("variables").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut());
            (inputs.find(|input| input["pullRequestId"] == id.as_str()), "expectedHeadOid")
        }
    };
    fields
        .filter(|fields| fields[name].is_null() || fields[name] == head)
        .map(|fields| fields[name] = head.into())
        .is_some()
}

/// With an alias, a program could make its own title come back as the address of what it created.
fn has_no_alias(query: &str) -> bool {
    let squeezed: String = query.chars().filter(|c| c.is_ascii_graphic() && *c != ',').collect();
    let names =
        ["url", "node", "commentEdge", "issue", "pullRequest", "createIssue", "createPullRequest", "addComment"];
    !query.contains('#') && names.iter().all(|name| !squeezed.contains(&format!("{name}:")))
}

impl Inspection {
    fn done(&self, reply: &Value) -> Option<Done> {
        use Capability::*;
        let (call, effect, subject) = self.only.as_ref()?;
        let (host, repo) = (self.host.clone(), effect.target.repo.clone()?);
        let address = match call.mutation.as_deref() {
            None if self.method == Method::POST => &reply["html_url"],
            Some("createPullRequest") => &reply["data"]["createPullRequest"]["pullRequest"]["url"],
            Some("createIssue") => &reply["data"]["createIssue"]["issue"]["url"],
            Some("addComment") => &reply["data"]["addComment"]["commentEdge"]["node"]["url"],
            _ => &Value::Null,
        };
        let number_after =
            |mark: &str| address.as_str().filter(|_| self.is_plain)?.rsplit_once(mark)?.1.parse::<u64>().ok();
        let was_open = subject.as_ref().is_some_and(|subject| subject.is_open);
        let mut created = None;
        let inverse = match effect.capability {
            IssueCreate | PullCreate => {
                let number = number_after("/")?;
                created = Target { repo: Some(repo.clone()), number: Some(number), ..Target::default() }.object();
                Inverse::Close { host, repo, number }
            }
            IssueComment | PullComment => Inverse::DeleteComment { host, repo, id: number_after("#issuecomment-")? },
            IssueClose | PullClose if was_open => Inverse::Reopen { host, repo, number: effect.target.number? },
            PullMerge if merges_now(call) => Inverse::Revert { host, repo, number: effect.target.number? },
            GitPush | GitRewrite => {
                let site = if host == "api.github.com" { "github.com/" } else { "" };
                let name = format!("refs/heads/{}", effect.target.branch.as_ref()?);
                let from = reply["object"]["sha"].as_str().map(str::to_owned);
                Inverse::MoveRef {
                    url: format!("https://{site}{repo}.git"),
                    name,
                    from,
                    to: Some(self.branch_was.clone()?),
                }
            }
            _ => return None,
        };
        Some(Done { created, inverse: Some(inverse), refused: false })
    }
}
