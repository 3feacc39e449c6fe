//! Writing a decision down: a notice, a question or a refusal, and a line in the log. All of it is redacted here.

use consent::{Code, Verdict};
use ledger::{Book, Charged, Event, GrantId, ItemBody, ItemId, Question, QuestionBody, State};

use crate::ticket::Authority;
use crate::{Denial, Request, Result, Ticket, notices, redact};

/// `counts` has what each of the authority's grants is charged, where this ledger counts.
pub(crate) fn allowed(
    book: &Book<'_>,
    request: &Request<'_>,
    authority: Authority,
    counts: Vec<Vec<Charged>>,
) -> Result<Ticket> {
    let (invocation, question) = (&request.action.invocation, authority.approval);
    let mut bodies = notices::bodies(&request.action.effects, request.backup.clone().unwrap_or_default(), |index| {
        let paid = authority.grants.iter().position(|&(effect, _)| effect == index);
        let grant = paid.map(|at| GrantId(authority.grants[at].1));
        let charged = paid.and_then(|at| counts.get(at).cloned()).unwrap_or_default();
        let is_deferred = request.defers && request.action.effects[index].route() != consent::Route::Local;
        (grant.is_some() || question.is_some() && !is_deferred).then(|| ItemBody {
            grant,
            charged,
            question,
            ..ItemBody::default()
        })
    });
    if request.idempotency_key.is_some() && bodies.is_empty() {
        bodies.push(ItemBody { summary: invocation.tool.clone(), ..ItemBody::default() });
    }
    let items = notice(book, request, &bodies)?;
    // A customer has no `sayso log`, so their notice is the whole record.
    if book.is_local() || items.is_empty() {
        let mut ids: Vec<String> = question.iter().map(ToString::to_string).collect();
        ids.extend(authority.grants.iter().map(|&(_, grant)| GrantId(grant).to_string()));
        ids.dedup();
        ids.extend(items.iter().map(ToString::to_string));
        log(book, request, None, ids)?;
    }
    Ok(Ticket::new(items, authority))
}

/// Lets through what would have been held, and says so in its notice.
pub(crate) fn observed(book: &Book<'_>, request: &Request<'_>, denial: Denial) -> Result<Ticket> {
    let unauthorised = |_| Some(ItemBody { would_hold: Some(denial.code), ..ItemBody::default() });
    let bodies = notices::bodies(&request.action.effects, crate::Backup::default(), unauthorised);
    let mut ticket = Ticket::new(notice(book, request, &bodies)?, Authority::default());
    ticket.would_hold = Some(denial.into());
    Ok(ticket)
}

fn notice(book: &Book<'_>, request: &Request<'_>, bodies: &[ItemBody]) -> Result<Vec<ItemId>> {
    let Request { caller, action, idempotency_key, .. } = request;
    let items = notices::record(book, &caller.job, &caller.origin, &action.invocation.text, bodies)?;
    if let (Some(key), Some(&item)) = (idempotency_key, items.first()) {
        book.set_attempt(&caller.job, key, item)?;
    }
    Ok(items)
}

/// Makes a question, or counts one more try of `earlier`.
pub(crate) fn held(
    book: &Book<'_>,
    request: &Request<'_>,
    key: &str,
    earlier: Option<&Question>,
    (code, needs, remarks): (Code, Option<String>, Vec<String>),
) -> Result<Denial> {
    let mut denial = Denial::new(code, needs.into_iter().chain(remarks.clone()).collect::<Vec<_>>().join(" "));
    let body = QuestionBody {
        text: denial.reason.clone(),
        remarks: Some(remarks.join(" ")),
        default: "not done".into(),
        action: Some(redact::invocation(&request.action.invocation)),
        effects: request.action.effects.iter().map(redact::effect).collect(),
        code: Some(code),
        origin: request.caller.origin.clone(),
    };
    denial.question = Some(match earlier {
        None => book.add_question(&request.caller.job, key, &body)?,
        Some(question) => book.repeat_question(question.id, &body).map(|()| question.id)?,
    });
    if let Some(Question { state: State::Denied, reply, .. }) = earlier {
        let why = reply.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        (denial.denied, denial.reason) =
            (true, format!("{} The owner has already said no to this{why}", denial.reason));
    }
    denied(book, request, denial)
}

pub(crate) fn denied(book: &Book<'_>, request: &Request<'_>, denial: Denial) -> Result<Denial> {
    log(book, request, Some(&denial), denial.question.iter().map(ToString::to_string).collect())?;
    Ok(denial)
}

fn log(
    book: &Book<'_>,
    Request { caller, action, .. }: &Request<'_>,
    denial: Option<&Denial>,
    ids: Vec<String>,
) -> Result<()> {
    let code = denial.map(|denial| denial.code);
    let verdict = code.map_or(Verdict::Proceed, Code::verdict);
    let event = Event {
        code,
        reason: denial.map(|denial| redact::excerpt(&denial.reason)),
        effects: action.effects.iter().map(redact::effect).collect(),
        door: Some(caller.origin.door.clone()),
        ..Event::new(verdict.name(), redact::excerpt(&action.invocation.text), ids)
    };
    Ok(book.log(Some(&caller.job), caller.origin.run.as_deref(), &event)?)
}
