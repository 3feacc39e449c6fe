//! Who is calling, for which owner, and what they may do. No handler reaches the ledger but through this.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use gate::{ConsentKey, Gate, LOCAL_OWNER, SERVED};
use ledger::{ItemId, Notice, Origin, Question, QuestionId};

use super::input::{Job, Label};
use super::{Api, Fault};
use crate::queue::Lookup;
use crate::view::{Holder, View};

/// A credential that is in force, and within its rate.
#[derive(Clone)]
pub(super) struct Bearer {
    pub(super) api: Arc<Api>,
    pub(super) view: Arc<View>,
    holder: Arc<Holder>,
}

impl FromRequestParts<Arc<Api>> for Bearer {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        let unknown = |message| Fault::new(StatusCode::UNAUTHORIZED, message);
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(unknown("send `Authorization: Bearer TOKEN`; `sayso token worker NAME` makes a token"));
        };
        let Some((view, holder)) = api.views.holder(token.trim()).await? else {
            return Err(unknown(
                "this token is unknown, expired or revoked; of a consent key, send the part before the dot",
            ));
        };
        let owner = parts.uri.path().strip_prefix("/v1/owners/").and_then(|rest| rest.split('/').next());
        if !holder.may_call(owner.unwrap_or_default(), api.rate) {
            let rate = api.rate;
            let message =
                format!("a token may make {rate} requests a second for one owner; `sayso serve --rate` sets that");
            return Err(Fault::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        Ok(Self { api: api.clone(), view, holder })
    }
}

/// What was asked for, or else what the credential is confined to.
fn within(asked: Option<String>, confined: Option<&String>, noun: &str) -> Result<Option<String>, Fault> {
    match (asked, confined) {
        (Some(asked), Some(only)) if asked != *only => {
            Err(Fault::forbidden(format!("this token is for the {noun} {only}")))
        }
        (asked, only) => Ok(asked.or_else(|| only.cloned())),
    }
}

impl Bearer {
    pub(super) fn owners(&self, asked: Option<Label>) -> Result<Option<String>, Fault> {
        within(asked.map(|owner| owner.0), self.holder.credential.owner.as_ref(), "owner")
    }

    pub(super) fn jobs(&self, asked: Option<Job>) -> Result<Option<String>, Fault> {
        within(asked.map(String::from), self.holder.credential.job.as_ref(), "job")
    }

    pub(super) fn job(&self, asked: Job) -> Result<String, Fault> {
        self.jobs(Some(asked)).map(Option::unwrap_or_default)
    }

    pub(super) fn sees(&self, job: &str) -> bool {
        self.holder.credential.job.as_deref().is_none_or(|only| only == job)
    }

    pub(super) fn sees_owner(&self, owner: &str) -> bool {
        self.holder.credential.owner.as_deref().is_none_or(|only| only == owner)
    }

    /// What the operator's own agents did on this machine is not for a token to read or amend.
    pub(super) fn sees_record(&self, job: &str, origin: &Origin) -> bool {
        self.sees(job) && origin.repository.as_deref() == Some(SERVED)
    }

    pub(super) fn consent_key(&self) -> Result<&ConsentKey, Fault> {
        let key = self.holder.credential.consent.as_ref();
        key.ok_or_else(|| Fault::forbidden("a worker token can ask and report; this needs a consent key"))
    }

    pub(super) fn acting_for(self, owner: Label) -> Result<Access, Fault> {
        let owner = self.owners(Some(owner))?.unwrap_or_default();
        if owner == LOCAL_OWNER && self.holder.credential.consent.is_some() {
            return Err(Fault::forbidden("a consent key acts for customers, and `local` is the operator"));
        }
        Ok(Access { bearer: self, owner, id: String::new() })
    }

    /// Another job's question is as good as absent.
    pub(super) fn question(&self, gate: &Gate, id: QuestionId) -> Result<Question, Fault> {
        let question = owner::questions::find(gate, id)?.question;
        let is_seen = self.sees_record(&question.job, &question.body.origin);
        is_seen.then_some(question).ok_or_else(|| Fault::not_found(format!("question {id}")))
    }

    pub(super) fn action(&self, gate: &Gate, id: ItemId) -> Result<Notice, Fault> {
        let notice = owner::notices::of_item(gate, id)?.notice;
        self.sees_record(&notice.job, &notice.body.origin)
            .then_some(notice)
            .ok_or_else(|| Fault::not_found(format!("action {id}")))
    }
}

/// A bearer who may act for the owner in the path.
pub(super) struct Access {
    pub(super) bearer: Bearer,
    pub(super) owner: String,
    id: String,
}

impl FromRequestParts<Arc<Api>> for Access {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Fault> {
        let bearer = Bearer::from_request_parts(parts, api).await?;
        let path = RawPathParams::from_request_parts(parts, api).await.map_err(Fault::invalid)?;
        let part = |name| path.iter().find(|(known, _)| *known == name).map(|(_, text)| text.to_owned());
        let access = bearer.acting_for(part("owner").unwrap_or_default().try_into().map_err(Fault::invalid)?)?;
        Ok(Self { id: part("id").unwrap_or_default(), ..access })
    }
}

impl Access {
    pub(super) fn id<T: FromStr<Err = String>>(&self) -> Result<T, Fault> {
        self.id.parse().map_err(Fault::invalid)
    }

    pub(super) async fn check<T: Send + 'static>(
        self,
        lookup: Lookup,
        work: impl FnOnce(&Gate, &Bearer) -> Result<T, Fault> + Clone + Send + 'static,
    ) -> Result<T, Fault> {
        let api = self.bearer.api.clone();
        api.queue.check(self.owner, lookup, move |gate| work(gate, &self.bearer)).await
    }

    pub(super) async fn write<T: Send + 'static>(
        self,
        work: impl FnOnce(&Gate, &Bearer) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let api = self.bearer.api.clone();
        api.queue.write(self.owner, move |gate| work(gate, &self.bearer)).await
    }

    pub(super) async fn read<T: Send + 'static>(
        self,
        work: impl FnOnce(&Gate, &Bearer) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let api = self.bearer.api.clone();
        api.queue.read(self.owner, move |gate| work(gate, &self.bearer)).await
    }
}
