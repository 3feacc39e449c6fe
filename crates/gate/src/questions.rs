//! Held actions: finding their questions, and whether an approval still holds.

use consent::{Pin, Push};
use ledger::{Book, Event, Invocation, ItemBody, Question, QuestionId, State};

use crate::action::sends;
use crate::ticket::Authority;
use crate::{Approval, Backup, Claim, Error, Gate, Message, Request, Result, Signers, Ticket, digest, notices, redact};

impl Approval {
    /// A yes to a push is a yes to its commits, so there can be none while they are unknown.
    pub fn of(Question { id, job, fingerprint, body, state, .. }: &Question) -> Result<Self> {
        let Invocation { text, pushes, pins, .. } = body.action.clone().unwrap_or_default();
        if !pushes.iter().all(Push::is_pinned) {
            return Err(Error::conflict(format!(
                "sayso cannot tell which commits {id} would push; have the agent push an existing branch or tag by name, \
                 as a command of its own"
            )));
        }
        Ok(Self {
            question: *id,
            job: job.clone(),
            fingerprint: fingerprint.clone(),
            commit: None,
            pushes,
            // A question of format 1 was not pinned either.
            pins: body.remarks.is_some().then_some(pins),
            shown: Some(digest(format!("{} {text}", state.name()))),
        })
    }

    /// What is not as it was approved.
    fn moved(&self, now: &Invocation) -> Option<String> {
        let is_elsewhere = self.pushes.is_empty() && self.commit.is_some() && self.commit != now.commit;
        if sends(&self.pushes) != sends(&now.pushes) || is_elsewhere {
            let is_pending = now.pushes.iter().any(|push| push.pending.is_some());
            return Some(format!("it was for another commit{}", if is_pending { ", or other changes" } else { "" }));
        }
        let (pin, _) = self.pins.as_ref()?.symmetric_difference(&redact::pins(&now.pins)).next()?.clone();
        Some(match pin {
            Pin::Edits => "the uncommitted changes were not these".into(),
            Pin::Files => "a file that it names has changed".into(),
            _ => format!("it was for another {}", pin.name()),
        })
    }
}

pub fn find_question(book: &Book<'_>, id: QuestionId) -> Result<Question> {
    book.question(id)?.ok_or_else(|| Error::missing(format!("question {id}")).hint("`sayso inbox` lists them"))
}

/// The request's question under either key, unless that is over and done with.
pub(crate) fn waiting(
    book: &Book<'_>,
    request: &Request<'_>,
    [key, first_key]: &[String; 2],
) -> Result<Option<Question>> {
    let mut questions = book.waiting_questions(&request.caller.job, key)?;
    if first_key != key {
        questions.extend(book.waiting_questions(&request.caller.job, first_key)?);
    }
    Ok(request.action.find_among(questions))
}

/// The error for an approval, a no or an answer that comes too late. It says how the question now stands.
pub fn too_late(Question { id, state, reply, .. }: &Question) -> Error {
    let reply = reply.as_ref().map(|reply| format!(": {reply}")).unwrap_or_default();
    Error::conflict(match state {
        State::Open => format!("{id} is open, and has changed since it was shown; read it again"),
        State::Done => format!("{id} is done: it has already gone ahead"),
        State::Failed | State::Lapsed => format!("{id} has already {}{reply}", state.name()),
        State::Approved | State::Denied | State::Answered | State::Withdrawn => {
            format!("{id} has already been {}{reply}", state.name())
        }
    })
}

/// Fails unless `id` holds an action that has yet to happen.
pub fn approvable(book: &Book<'_>, id: QuestionId) -> Result<Question> {
    let question = find_question(book, id)?;
    match question.state {
        _ if question.body.action.is_none() => {
            Err(Error::conflict(format!("{id} holds no action"))
                .hint(format!("reply to it with `sayso answer {id} TEXT`")))
        }
        State::Open | State::Denied | State::Approved => Ok(question),
        State::Done | State::Answered | State::Failed | State::Lapsed | State::Withdrawn => Err(too_late(&question)),
    }
}

/// Why an approved question does not allow its action after all, or does not allow it as it is `now`.
pub(crate) fn lapse(
    book: &Book<'_>,
    signers: &Signers,
    owner: &str,
    question: &Question,
    now: Option<&Invocation>,
) -> Result<Option<String>> {
    let Some(signed) = book.statement(question.statement.as_deref().unwrap_or_default())? else {
        return Ok(Some("it was revoked, or never signed".into()));
    };
    let (actions, expires) = match signers.verify(&signed, owner).map(|statement| statement.claim) {
        Ok(Claim::Approve { actions, expires }) => (actions, expires),
        Ok(_) => return Ok(Some("what was signed is not an approval".into())),
        Err(cause) => return Ok(Some(cause)),
    };
    let same = |yes: &&Approval| {
        (yes.question, &yes.job, &yes.fingerprint) == (question.id, &question.job, &question.fingerprint)
    };
    Ok(match actions.iter().find(same) {
        None => Some("it was signed for another action".into()),
        Some(_) if expires <= book.now() => Some("it has expired".into()),
        Some(yes) => now.and_then(|now| yes.moved(now)),
    })
}

/// It allows nothing, so anyone who can ask may do it. The owner's no stands.
pub(crate) fn withdraw(book: &Book<'_>, id: QuestionId) -> Result<Question> {
    let question = approvable(book, id)?;
    if question.state != State::Denied {
        book.set_state(id, State::Withdrawn, Some("its runner says that it was dealt with there"), None)?;
        book.log(Some(&question.job), None, &Event::new("withdraw", "", [id]))?;
    }
    Ok(question)
}

/// Closes the question, unless it is a server's and has been `withdrawn` there, and logs the yes.
fn allow_at_prompt(book: &Book<'_>, id: QuestionId, withdrawn: Option<Question>) -> Result<Question> {
    let is_here = withdrawn.is_none();
    let question = withdrawn.map_or_else(|| approvable(book, id), Ok)?;
    if is_here {
        book.set_state(id, State::Done, Some("allowed at the prompt"), None)?;
    }
    let action = redact::excerpt(question.body.action.as_ref().map_or("", |action| &action.text));
    let event = Event { effects: question.body.effects.clone(), ..Event::new("prompt", action, [id]) };
    book.log(Some(&question.job), None, &event)?;
    Ok(question)
}

impl Gate {
    pub fn question(&self, id: QuestionId) -> Result<Question> {
        self.checkpoint().question(id)
    }

    /// The latest question that held this very request.
    pub fn question_of(&self, request: &Request<'_>) -> Result<Option<Question>> {
        let [key, _] = request.question_keys();
        self.read(|book| Ok(book.latest_question(&request.caller.job, &key)?))
    }

    /// Whether the question is approved, by a signature that still counts.
    pub fn is_approved(&self, question: &Question) -> Result<bool> {
        let holds = |book: &Book<'_>| Ok(lapse(book, &*self.signers()?, &self.owner, question, None)?.is_none());
        Ok(question.state == State::Approved && self.read(holds)?)
    }

    /// Closes a question whose action has passed by [`crate::Request::allowed_at_prompt`].
    pub fn close_as_allowed_at_prompt(&self, id: QuestionId) -> Result<()> {
        self.write(|book| allow_at_prompt(book, id, None).map(drop))
    }

    /// The one unsigned yes: a person allowed the held action at a live prompt on this machine. A server has only the
    /// runner's word for that, so there the question is merely withdrawn.
    pub fn answered_at_prompt(&self, id: QuestionId, backup: Backup) -> Result<Ticket> {
        let withdrawn = self.is_remote().then(|| self.checkpoint().call(Message::Withdraw(id))).transpose()?;
        self.write(|book| {
            let Question { job, body, .. } = allow_at_prompt(book, id, withdrawn)?;
            let action = body.action.unwrap_or_default().text;
            let bodies = notices::bodies(&body.effects, backup, |_| {
                Some(ItemBody { question: Some(id), ..ItemBody::default() })
            });
            let items = notices::record(book, &job, &body.origin, &action, &bodies)?;
            Ok(Ticket::new(items, Authority { approval: Some(id), grants: Vec::new() }))
        })
    }
}
