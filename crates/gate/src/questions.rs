//! The owner's side of a question: approving, denying and answering.

use effects::Push;
use ledger::{Action, Book, Deed, Event, ItemId, Question, QuestionId, State};

use crate::{Approval, Call, Claim, Error, Gate, Kept, Result, Signers, notices, redact};

pub fn find_question(book: &Book<'_>, id: QuestionId) -> Result<Question> {
    book.question(id)?.ok_or_else(|| Error::missing(format!("question {id}")).hint("`sayso inbox` lists them"))
}

/// Fails unless `id` holds an action that has yet to happen.
pub fn approvable(book: &Book<'_>, id: QuestionId) -> Result<Question> {
    let question = find_question(book, id)?;
    match question.state {
        _ if question.body.action.is_none() => {
            Err(Error::conflict(format!("{id} holds no action"))
                .hint(format!("reply to it with `sayso answer {id} TEXT`")))
        }
        State::Done | State::Answered => Err(Error::conflict(format!("{id} has already been allowed"))),
        State::Open | State::Denied | State::Approved => Ok(question),
    }
}

/// A yes to a push is a yes to its commits, so there can be none while they are unknown.
pub fn ensure_pinned(id: QuestionId, pushes: &[Push]) -> Result<()> {
    pushes.iter().all(Push::is_pinned).then_some(()).ok_or_else(|| {
        Error::conflict(format!("sayso cannot tell which commits {id} would push")).hint(
            "have the agent push an existing branch or tag by name, \
             as a command of its own",
        )
    })
}

/// Why an approved question does not allow `action` after all.
pub(crate) fn lapse(
    book: &Book<'_>,
    signers: &Signers,
    owner: &str,
    question: &Question,
    action: &Action,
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
        Some(yes) if yes.pushes != action.pushes || yes.commit.is_some() && yes.commit != action.commit => {
            Some("it was for another commit".into())
        }
        Some(_) => None,
    })
}

impl Gate {
    pub fn question(&self, id: QuestionId) -> Result<Question> {
        if let Some(remote) = &self.remote {
            return remote.call(&Call::Question(id));
        }
        self.read(|book| find_question(book, id))
    }

    /// Records that a held action ran because a person said yes at their agent host's own prompt. It allows nothing.
    pub fn answered_at_prompt(&self, id: QuestionId, kept: Kept) -> Result<Vec<ItemId>> {
        let closed_there = self.remote.as_ref().map(|remote| remote.call(&Call::Prompted(id))).transpose()?;
        self.write(|book| {
            let Question { job, body, .. } = match closed_there {
                Some(question) => question,
                None => {
                    let question = approvable(book, id)?;
                    book.set_state(id, State::Done, Some("allowed at the prompt"), None)?;
                    question
                }
            };
            let action = body.action.unwrap_or_default().text;
            let deeds = notices::deeds(&body.effects, kept, |_| Some(Deed { question: Some(id), ..Deed::default() }));
            let event = Event { effects: body.effects, ..Event::new("prompt", redact::excerpt(&action), [id]) };
            book.log(Some(&job), None, &event)?;
            notices::record(book, &job, &body.origin, &action, &deeds)
        })
    }
}
