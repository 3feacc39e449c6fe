//! git pushes. The ref updates at the start are read and decided, and the pack streams through behind them.

mod ancestry;
mod protocol;
pub(crate) mod ssh;

use std::time::Duration;

use consent::{Capability, Effect, Target};
use effects::{RefChange, RefUpdate, Source};
use http_body_util::BodyExt;
use hyper::header::CONTENT_ENCODING;
use hyper::{Response, StatusCode};

use self::protocol::{Push, Update};
use crate::body::Body;
use crate::buffered::Buffered;
use crate::exchange::Exchange;
use crate::refusal::Rejection;
use crate::upstream::Link;
use crate::write::outcome_of;
use crate::{Action, Done, Inverse, Outcome, Permit, Proxy};

/// git reads no answer until it has sent its whole pack.
const REFUSED_PACK_TIME: Duration = Duration::from_secs(120);

/// A push that may go ahead.
struct Allowed {
    permit: Box<dyn Permit>,
    url: String,
    /// The update behind each effect.
    sources: Vec<(Update, Effect)>,
}

impl Proxy {
    pub(crate) async fn push(&self, exchange: &mut Exchange, link: &mut Link) -> Result<Response<Body>, Rejection> {
        let url = exchange.url.strip_suffix("/git-receive-pack").map(str::to_owned);
        let url = url.filter(|url| !url.contains('?') && !exchange.head.headers.contains_key(CONTENT_ENCODING));
        let url = url.ok_or(Rejection::malformed("a push must go, uncompressed, to REPOSITORY/git-receive-pack"))?;
        exchange.body.read(&self.memory, |head| Push::parse(head) != Ok(None)).await?;
        let push = Push::parse(&exchange.body.head)
            .and_then(|push| push.ok_or(protocol::TOO_LONG))
            .map_err(Rejection::malformed)?;
        if push.updates.is_empty() {
            // git probes with an empty list before a large push. Nothing may follow it.
            exchange.body.discard(Duration::from_secs(3)).await;
            exchange.replace_body(protocol::FLUSH.to_vec());
            self.supervisor.may_read(&exchange.origin.host)?;
            self.budget(exchange).await?;
            return Ok(self.forward(exchange, link).await?.map(BodyExt::boxed));
        }

        let _writing = self.writing.read().await;
        let allowed = match self.decide_push(&url, &exchange.origin.host, &push).await {
            Ok(allowed) => allowed,
            Err(rejection) => {
                exchange.body.discard(REFUSED_PACK_TIME).await;
                // With any other status, git hides the text and ends with "Everything up-to-date".
                let report = push.refusal(&rejection.message);
                return Ok(rejection.labelled(StatusCode::OK, "application/x-git-receive-pack-result", report));
            }
        };
        exchange.ask_for_plain_reply();
        let (head, reply) = self.forward(exchange, link).await?.into_parts();
        let mut reply = Buffered::new(reply);
        let _ = reply.read(&self.memory, |_| false).await;
        if head.status.is_success() {
            self.finish_push(allowed, &push, &reply.head).await;
        } else {
            self.finish(allowed.permit, outcome_of(head.status)).await;
        }
        Ok(Response::from_parts(head, reply.take()))
    }

    async fn decide_push(&self, url: &str, host: &str, push: &Push) -> Result<Allowed, Rejection> {
        let mut sources = Vec::new();
        for update in &push.updates {
            let change = match (&update.old, &update.new) {
                (_, None) => RefChange::Delete,
                (None, _) => RefChange::Create,
                (Some(old), Some(new))
                    if !update.name.starts_with("refs/tags/") && self.is_ancestor(old, new).await =>
                {
                    RefChange::FastForward
                }
                _ => RefChange::Rewrite,
            };
            let decoded = &percent_encoding::percent_decode_str(url).decode_utf8_lossy();
            let mut effects =
                self.classifier().ref_update(&RefUpdate { url: decoded, name: &update.name, change }).effects;
            if effects.is_empty() || effects.iter().any(|effect| effect.capability == Capability::Opaque) {
                effects = vec![Effect::once(Capability::GitRewrite, Target::default(), &update.name)];
            }
            effects.retain(|effect| change != RefChange::Delete || !self.is_part_of_merge(effect));
            sources.extend(effects.into_iter().map(|effect| (update.clone(), effect)));
        }
        let mut effects: Vec<_> = sources.iter().map(|(_, effect)| effect.clone()).collect();
        // On GitLab and Gitea an option can open or merge a request.
        for option in push.options.iter().filter(|option| *option != "ci.skip") {
            let target = Target { host: Some(host.to_owned()), ..Target::default() };
            effects.push(Effect::once(Capability::NetWrite, target, format!("--push-option={option}")));
            if ["merge_request.auto_merge", "merge_request.merge_when", "mr.auto_merge", "mr.merge_when"]
                .iter()
                .any(|it| option.starts_with(it))
            {
                let repo = sources.first().and_then(|(_, push)| push.target.repo.clone());
                effects.push(Effect::once(Capability::PullMerge, Target { repo, ..Target::default() }, option));
            }
        }
        let refspec = |update: &Update| format!("{}:{}", update.new.as_deref().unwrap_or_default(), update.name);
        let refspecs = push.updates.iter().map(refspec).chain(push.options.clone()).collect::<Vec<_>>().join(" ");
        let pushes = sources.iter().map(|(update, effect)| effects::Push {
            repo: effect.target.repo.clone(),
            branch: effect.target.branch.clone(),
            source: update.new.clone().map_or(Source::Nothing, Source::Revision),
            pin: update.new.clone(),
            ..effects::Push::default()
        });
        let action = Action {
            text: format!("git push {url} {refspecs}"),
            effects,
            pushes: pushes.collect(),
            ..Action::default()
        };
        let permit = self.permit(action).await?;
        Ok(Allowed { permit, url: url.to_owned(), sources })
    }

    async fn finish_push(&self, Allowed { permit, url, sources }: Allowed, push: &Push, reply: &[u8]) {
        let outcome = match push.accepted(reply) {
            None => Outcome::Unknown,
            Some(accepted) if accepted.is_empty() => Outcome::Failed,
            Some(accepted) => {
                let done = |(Update { name, old, new }, effect): (Update, Effect)| match accepted.contains(&name) {
                    false => Done { refused: true, ..Done::default() },
                    true => Done {
                        created: effect.target.object().filter(|_| old.is_none()),
                        inverse: Some(Inverse::MoveRef { url: url.clone(), name, from: new, to: old }),
                        refused: false,
                    },
                };
                Outcome::Done(sources.into_iter().map(done).collect())
            }
        };
        self.finish(permit, outcome).await;
    }

    async fn is_ancestor(&self, old: &str, new: &str) -> bool {
        let main = self.supervisor.main_object_store().into_iter().collect::<Vec<_>>();
        if ancestry::is_ancestor(&main, old, new).await {
            return true;
        }
        let all = self.ask(|supervisor| Ok(supervisor.all_object_stores())).await.unwrap_or_default();
        all != main && ancestry::is_ancestor(&all, old, new).await
    }
}
