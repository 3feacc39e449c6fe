//! Questions: reading them, and the owner's yes, no or answer.

use std::path::Path;

use consent::{Capability, Effect, Push, Severity, Source, Target, Time};
use gate::time::{self, DAY};
use gate::{Approval, Claim, Error, Gate, Result, Statement, find_question, text};
use ledger::{Event, GrantId, Question, QuestionId, State};
use serde::Serialize;
use undo::Outgoing;

/// Long enough for a weekly job to come round again.
const APPROVAL_LIFE: Time = 8 * DAY;

#[derive(Serialize)]
pub struct Asked {
    #[serde(flatten)]
    pub question: Question,
    /// The tasks that wait for it.
    pub parks: Vec<String>,
}

/// Newest first, of one job or of all.
pub fn list(gate: &Gate, states: &[State], job: Option<&str>, most: u64) -> Result<Vec<Asked>> {
    gate.read(|book| {
        let asked = |question: Question| Ok(Asked { parks: book.parked_by(question.id)?, question });
        book.questions(states, job, most)?.into_iter().map(asked).collect()
    })
}

pub fn find(gate: &Gate, id: QuestionId) -> Result<Asked> {
    gate.read(|book| Ok(Asked { question: find_question(book, id)?, parks: book.parked_by(id)? }))
}

/// Stops counting at `most`.
pub fn count_open(gate: &Gate, most: u64) -> Result<u64> {
    gate.read(|book| Ok(book.count_questions(State::Open, most)?))
}

/// Fails unless `id` holds an action that has yet to happen.
pub fn held(gate: &Gate, id: QuestionId) -> Result<Question> {
    gate.ensure_not_remote()?;
    gate.read(|book| gate::approvable(book, id))
}

/// The effect that is hardest to reverse, which sets how much is asked before a yes.
pub fn gravest(effects: &[Effect]) -> (Severity, Capability) {
    let weighed = effects.iter().map(|effect| (effect.severity(), effect.capability));
    weighed.max().unwrap_or((Severity::Final, Capability::Opaque))
}

/// What a held push would send to one ref.
pub enum Sent {
    Commits(Outgoing),
    /// They are pinned, and not on this machine.
    Elsewhere,
    Unknown,
}

/// Each ref that the held action pushes to, but for those that it deletes. Reading one starts git, so that is lazy.
pub fn pushes(question: &Question) -> impl ExactSizeIterator<Item = (&Target, Sent)> {
    let body = &question.body;
    let mut refs = Vec::new();
    for Effect { target, .. } in body.effects.iter().filter(|effect| effect.capability.is_push()) {
        let is_source = |push: &&Push| (&push.repo, &push.branch) == (&target.repo, &target.branch);
        let sources: Vec<_> = body.action.iter().flat_map(|action| &action.pushes).filter(is_source).collect();
        refs.extend(sources.is_empty().then_some((target, None)));
        refs.extend(sources.into_iter().filter(|push| push.source != Source::Nothing).map(|push| (target, Some(push))));
    }
    refs.dedup();
    let read = move |push: &Push, commit: &str| {
        // A runner's folder is on the runner, and one of that name here would be another repository.
        let repository = body.origin.repository.as_ref();
        let cwd = body.action.as_ref().filter(|_| repository.is_none_or(|place| place != gate::SERVED))?.cwd.as_ref();
        // A push that the proxy held has no folder, but names its commit.
        let folder = push.folder.as_deref().or(cwd.or(repository).map(Path::new))?;
        Outgoing::of(folder, commit, push.remote.as_deref(), push.branch.as_deref()).ok()
    };
    refs.into_iter().map(move |(target, push)| match push.and_then(|push| Some(read(push, push.commit()?))) {
        Some(Some(outgoing)) => (target, Sent::Commits(outgoing)),
        Some(None) => (target, Sent::Elsewhere),
        None => (target, Sent::Unknown),
    })
}

/// A yes to each of these held actions, once. It fails for one that could not be pinned.
pub fn approval_statement(gate: &Gate, questions: &[Question]) -> Result<Statement> {
    let (mut actions, mut described) = (Vec::new(), Vec::new());
    for Question { id, job, fingerprint, body, .. } in questions {
        let is_push = body.effects.iter().any(|effect| effect.capability.is_push());
        let commit = body.action.as_ref().and_then(|action| action.commit.clone()).filter(|_| is_push);
        let pushes = body.action.as_ref().map(|action| action.pushes.clone()).unwrap_or_default();
        gate::ensure_pinned(*id, &pushes)?;
        let at = pushes.first().map_or(commit.as_deref(), Push::commit);
        let at = at.map(|commit| format!(" at commit {commit:.10}")).unwrap_or_default();
        described.push(format!("{id} ({}{at})", text::list(&body.effects, usize::MAX)));
        actions.push(Approval { question: *id, job: job.clone(), fingerprint: fingerprint.clone(), commit, pushes });
    }
    let expires = time::now() + APPROVAL_LIFE;
    let (described, until) = (text::list(described, usize::MAX), time::moment(expires));
    let once = if actions.len() == 1 { "once" } else { "once each" };
    Ok(gate.statement(format!("Allow {described}, {once}, before {until}."), Claim::Approve { actions, expires }))
}

/// Needs no signature, and takes back an approval that has not been used.
pub fn deny(gate: &Gate, id: QuestionId, reason: Option<&str>) -> Result<()> {
    gate.ensure_not_remote()?;
    gate.write(|book| {
        let question = find_question(book, id)?;
        if question.state == State::Done {
            return Err(
                Error::conflict(format!("{id} has already gone ahead")).hint("`sayso inbox` shows what can be undone")
            );
        }
        book.set_state(id, State::Denied, reason, None)?;
        Ok(book.log(Some(&question.job), None, &Event::new("deny", reason.unwrap_or_default(), [id]))?)
    })
}

/// Words only: an answer allows nothing. Returns the tasks that the question parked.
pub fn answer(gate: &Gate, id: QuestionId, answer: &str) -> Result<Vec<String>> {
    gate.ensure_not_remote()?;
    crate::ensure!(!answer.trim().is_empty(), "the answer is empty");
    gate.write(|book| {
        let question = find_question(book, id)?;
        if question.body.action.is_some() {
            let hint = format!("use `sayso approve {id}` or `sayso deny {id}`");
            return Err(Error::conflict(format!("{id} is a held action")).hint(hint));
        }
        book.set_state(id, State::Answered, Some(answer), None)?;
        book.log(Some(&question.job), None, &Event::new("answer", answer, [id]))?;
        Ok(book.parked_by(id)?)
    })
}

/// Closes held actions for which the owner has signed `grant`. It is the grant that allows them.
pub fn answer_by_grant(gate: &Gate, questions: &[QuestionId], grant: GrantId) -> Result<()> {
    let reply = format!("granted as {grant}");
    gate.write(|book| {
        Ok(questions.iter().try_for_each(|&id| book.set_state(id, State::Answered, Some(&reply), None))?)
    })
}
