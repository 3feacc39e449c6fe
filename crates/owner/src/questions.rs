//! Questions: reading them, and the owner's yes, no or answer.

use std::path::Path;

use consent::{Capability, Effect, Pending, Pin, Push, Severity, Source, Target, Time};
use gate::time::{self, DAY};
use gate::{Approval, Claim, Error, FullQuestion, Gate, Result, Statement, find_question, text, too_late};
use ledger::{Event, GrantId, Invocation, Question, QuestionBody, QuestionId, State};
use serde_json::Value;
use undo::{Outgoing, SentFile};

/// Long enough for a weekly job to come round again.
const APPROVAL_LIFE: Time = 8 * DAY;
/// Fields that people will read, in the order that they are shown.
const PROSE_FIELDS: [&str; 8] = ["title", "subject", "summary", "body", "description", "message", "text", "content"];

/// Newest first, of one job or of all.
pub fn list(gate: &Gate, states: &[State], job: Option<&str>, most: u64) -> Result<Vec<FullQuestion>> {
    gate.read(|book| {
        let asked = |question: Question| Ok(FullQuestion { parks: book.parked_by(question.id)?, question });
        book.questions(states, job, most)?.into_iter().map(asked).collect()
    })
}

pub fn find(gate: &Gate, id: QuestionId) -> Result<FullQuestion> {
    gate.read(|book| Ok(FullQuestion { question: find_question(book, id)?, parks: book.parked_by(id)? }))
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

/// Its effects in words, with no repeats.
pub fn needs(question: &Question) -> Vec<String> {
    let mut needs: Vec<_> = question.body.effects.iter().map(ToString::to_string).collect();
    needs.dedup();
    needs
}

/// What it is about, on one line.
pub fn subject(question @ Question { body, .. }: &Question) -> String {
    if body.action.is_some() {
        text::list(needs(question), 3)
    } else {
        format!("“{}”", text::line(&body.text, 120))
    }
}

/// Where it was asked, when, and how often.
pub fn circumstances(Question { body, created_at, attempts, .. }: &Question) -> Vec<String> {
    let folder = body.action.as_ref().and_then(|action| action.cwd.as_ref()).or(body.origin.repository.as_ref());
    let tried = (*attempts > 1).then(|| format!("tried {attempts} times"));
    [folder.map(text::place), Some(time::ago(*created_at)), tried].into_iter().flatten().collect()
}

/// Why it was held, beyond what it needs. Format 1 has the two in one text.
pub fn remarks(Question { body, .. }: &Question) -> Option<&String> {
    Some(body.remarks.as_ref().unwrap_or(&body.text)).filter(|why| !why.is_empty())
}

/// The named texts that a request or a tool call carries as JSON, such as a pull request's title and body.
pub fn fields(action: &Invocation) -> Vec<(String, String)> {
    fn gather(name: &str, value: &Value, found: &mut Vec<(String, String)>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, value)| gather(name, value, found)),
            Value::Array(values) => values.iter().for_each(|value| gather(name, value, found)),
            Value::String(text) if PROSE_FIELDS.contains(&name) => found.push((name.into(), text.clone())),
            _ => {}
        }
    }
    let json = action.text.find('{').filter(|_| action.tool != Invocation::SHELL).map(|start| &action.text[start..]);
    let value = json.and_then(|json| serde_json::Deserializer::from_str(json).into_iter::<Value>().next()?.ok());
    let mut found = Vec::new();
    gather("", &value.unwrap_or_default(), &mut found);
    found.retain(|(_, text)| !text.trim().is_empty());
    found.sort_by_key(|(name, _)| PROSE_FIELDS.iter().position(|known| known == name));
    found
}

/// The agent's text, or for a call that carries some for people to read, that alone.
pub fn gist(Question { body, .. }: &Question) -> String {
    let Some(action) = &body.action else { return body.text.clone() };
    let fields: String = fields(action).iter().map(|(name, text)| format!("{name}: {text}\n")).collect();
    if fields.is_empty() { action.text.clone() } else { fields }
}

/// What a held push would send to one ref.
pub enum PushContents {
    Commits(Outgoing, Option<NewCommit>),
    /// They are pinned, and not on this machine.
    Elsewhere,
    Unknown,
}

/// The commit that a held action makes before it pushes.
pub struct NewCommit {
    pub pending: Pending,
    /// The changes to the files that `pending` names. `None` if they have changed since, which ends any approval.
    pub files: Option<Vec<SentFile>>,
}

/// Each ref that the held action pushes to, but for those that it deletes. Reading one starts git, so that is lazy.
pub fn pushes(question: &Question) -> impl ExactSizeIterator<Item = (&Target, PushContents)> {
    let body = &question.body;
    let mut refs = Vec::new();
    for Effect { target, .. } in body.effects.iter().filter(|effect| effect.capability.is_push()) {
        let sources: Vec<_> =
            body.action.iter().flat_map(|action| &action.pushes).filter(|push| push.is_to(target)).collect();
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
        let outgoing = outgoing(folder, commit, push)?;
        let new = push.pending.clone().map(|pending| NewCommit { files: undo::uncommitted(folder, &pending), pending });
        Some(PushContents::Commits(outgoing, new))
    };
    let sent = move |push: &Push| {
        push.commit().map_or(PushContents::Unknown, |commit| read(push, commit).unwrap_or(PushContents::Elsewhere))
    };
    refs.into_iter().map(move |(target, push)| (target, push.map_or(PushContents::Unknown, sent)))
}

/// A shared branch that was never fetched is set against the main one. The commits may be on a work branch of the
/// remote already, and would then not be shown at all.
fn outgoing(folder: &Path, commit: &str, Push { remote, branch, .. }: &Push) -> Option<Outgoing> {
    let against = |branch| Outgoing::of(folder, commit, remote.as_deref(), branch).ok();
    let own = against(branch.as_deref())?;
    let push = Effect::once(Capability::GitPush, Target { branch: branch.clone(), ..Target::default() }, "");
    if own.base.is_some() || push.severity() == Severity::Easy {
        return Some(own);
    }
    let main =
        ["main", "master", "HEAD"].into_iter().filter_map(|main| against(Some(main))).find(|it| it.base.is_some());
    Some(main.map_or(own, |main| Outgoing { dropped: 0, ..main }))
}

/// A warning that names the files to which these commits add what looks like a secret. Code is shown as it is.
pub fn secret_warning(outgoing: &Outgoing, new: Option<&NewCommit>) -> Option<String> {
    let adds_one = |patch: &str| patch.lines().any(|line| line.strip_prefix('+').is_some_and(secrets::holds_a_secret));
    let sent = outgoing.files.iter().chain(new.and_then(|new| new.files.as_ref()).into_iter().flatten());
    let files: std::collections::BTreeSet<_> =
        sent.filter(|file| adds_one(&file.patch)).map(|file| &file.name).collect();
    (!files.is_empty()).then(|| format!("It would send what looks like a secret, in {}.", text::list(files, 10)))
}

/// What an approval of the held action is tied to, each as a name and a value.
pub fn pins(question: &Question) -> Vec<(&'static str, String)> {
    let Some(action) = &question.body.action else { return Vec::new() };
    let commits = action.pushes.iter().filter_map(|push| {
        let new = if push.pending.is_some() { "to be made on top of " } else { "" };
        Some(("commit", format!("{new}{:.10}", push.commit()?)))
    });
    let pending = action.pushes.iter().filter_map(|push| push.pending.as_ref()).filter(|pending| pending.count > 0);
    let pending = pending.map(|Pending { files, count, .. }| {
        let more = (*count > files.len()).then(|| format!("{} more", count - files.len()));
        ("pending", text::list(files.iter().cloned().chain(more), usize::MAX))
    });
    let depends_on_branch = question.body.effects.iter().any(Effect::depends_on_branch);
    let branch = action.branch.iter().filter(|_| depends_on_branch).map(|branch| ("branch", branch.clone()));
    let others = action.pins.iter().filter(|(_, value)| !value.is_empty()).map(|(pin, value)| match pin {
        Pin::Commit | Pin::Head => (pin.name(), format!("{value:.10}")),
        _ => (pin.name(), value.clone()),
    });
    let mut pins: Vec<_> = commits.chain(pending).chain(branch).chain(others).collect();
    pins.dedup();
    pins
}

/// A yes to each of these held actions, once. It fails for one that could not be pinned, or is approved already.
pub fn approval_statement(gate: &Gate, questions: &[Question]) -> Result<Statement> {
    let (mut actions, mut described) = (Vec::new(), Vec::new());
    for question in questions {
        if gate.is_approved(question)? {
            return Err(too_late(question));
        }
        actions.push(Approval::of(question)?);
        let pins: String = pins(question).iter().map(|(name, value)| format!(", {name} {value}")).collect();
        described.push(format!("{} ({}{pins})", question.id, text::list(&question.body.effects, usize::MAX)));
    }
    let expires = time::now() + APPROVAL_LIFE;
    let (described, until) = (text::list(described, usize::MAX), time::moment(expires));
    let once = if actions.len() == 1 { "once" } else { "once each" };
    Ok(gate.statement(format!("Allow {described}, {once}, before {until}."), Claim::Approve { actions, expires }))
}

/// Needs no signature, and takes back an approval that has not been used. `seen` is how it stood when it was shown.
pub fn deny(gate: &Gate, id: QuestionId, reason: Option<&str>, seen: Option<State>) -> Result<()> {
    gate.ensure_not_remote()?;
    gate.write(|book| {
        let question = find_question(book, id)?;
        match question.state {
            State::Denied if question.reply.as_deref() == reason => return Ok(()),
            State::Open | State::Approved if seen.is_none_or(|seen| seen == question.state) => {}
            _ => return Err(too_late(&question)),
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
        match question.state {
            State::Open => {}
            State::Answered if question.reply.as_deref() == Some(answer) => return Ok(book.parked_by(id)?),
            _ => return Err(too_late(&question)),
        }
        book.set_state(id, State::Answered, Some(answer), None)?;
        book.log(Some(&question.job), None, &Event::new("answer", answer, [id]))?;
        Ok(book.parked_by(id)?)
    })
}

/// Settles an open question as it was assumed: an agent's own takes its default, and a held action is not done.
pub fn accept_default(gate: &Gate, id: QuestionId) -> Result<()> {
    match find(gate, id)?.question.body {
        QuestionBody { action: Some(_), .. } => deny(gate, id, None, Some(State::Open)),
        QuestionBody { default, .. } => answer(gate, id, &default).map(drop),
    }
}

/// Closes held actions for which the owner has signed `grant`. It is the grant that allows them.
pub fn answer_by_grant(gate: &Gate, questions: &[QuestionId], grant: GrantId) -> Result<()> {
    let reply = format!("granted as {grant}");
    gate.write(|book| {
        Ok(questions.iter().try_for_each(|&id| book.set_state(id, State::Answered, Some(&reply), None))?)
    })
}
