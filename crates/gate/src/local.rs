//! The checkpoint on this machine's ledger. A decision, its count and its notice are one transaction.

use std::cell::LazyCell;
use std::time::Instant;

use consent::{Code, Meter, Route, Standing};
use ledger::{Access, Book, Event, GrantId, Outcome, Question, QuestionBody, QuestionId, State};
use serde_json::{Value, json};

use crate::decision::{LedgerFacts, Obstacle};
use crate::grants::{charge, standing};
use crate::questions::{self, find_question};
use crate::ticket::Authority;
use crate::{
    Caller, Checkpoint, Denial, Error, FullQuestion, Gate, Message, NewQuestion, Report, Request, Result, Signers,
    Ticket, digest, record, redact, review, time,
};

/// For this long a job is told of a reply, which is long enough for a monthly one to come round.
const REPLY_LIFE: consent::Time = 45 * time::DAY;
const MOST_LISTED: u64 = 5000;

pub(crate) struct Local(pub(crate) Gate);

/// What one look at the ledger came to. The slow work that it may ask for is done outside the ledger's lock.
enum Attempt {
    Decided(Result<Ticket, Denial>),
    Review(Vec<String>),
    Keep,
}

/// Each reviewer's command, and its objection.
type Reviews = Vec<(String, Option<String>)>;

impl Checkpoint for Local {
    fn check(&self, request: Request<'_>) -> Result<Ticket, Denial> {
        self.0.admit(self, request, |request| self.decide(request))
    }

    fn finish(&self, ticket: Ticket, reports: &[Report]) -> Result<()> {
        ticket.finish(&self.0, reports)
    }

    fn answer(&self, message: Message) -> Result<Value> {
        let gate = &self.0;
        Ok(match message {
            Message::Check(..) => return Err(Error::invalid("a check needs its policy")),
            Message::Standing(caller) => {
                let signers = gate.signers()?;
                let (grants, _) = gate.read(|book| standing(book, &signers, &gate.owner, &caller, |_| true))?;
                grants.into_iter().map(|one| json!((one.id, one.grant, one.used))).collect()
            }
            Message::Ask(caller, new) => {
                self.ensure_no_server_is_meant()?;
                json!(gate.write(|book| find_question(book, ask(book, &caller, &new)?))?)
            }
            Message::Order(caller, task, after) => json!(gate.write(|book| {
                let order = |earlier: &String| {
                    book.order_tasks(place(&caller), &redact::excerpt(&task), &redact::excerpt(earlier))
                };
                Ok(after.iter().try_for_each(order)?)
            })?),
            Message::WaitsOn(caller, tasks) => gate.read(|book| {
                tasks.iter().map(|task| Ok(json!(book.waits_on(place(&caller), &redact::excerpt(task))?))).collect()
            })?,
            Message::Spend(caller, grant, micros) => {
                json!(gate.write(|book| match book.grant(grant)?.filter(|row| row.job == caller.job) {
                    Some(_) => Ok(book.charge(grant, Meter::Spend, micros.into(), Some(caller.run_key()))?),
                    None => Err(Error::conflict(format!("this job has no grant {grant}"))),
                })?)
            }
            Message::Questions(caller) => gate.read(|book| {
                let mut recent = book.recent_questions(&caller.job, book.now() - REPLY_LIFE, MOST_LISTED)?;
                recent.retain(|question| question.body.origin.repository == caller.origin.repository);
                recent
                    .into_iter()
                    .map(|question| Ok(json!(FullQuestion { parks: book.parked_by(question.id)?, question })))
                    .collect()
            })?,
            Message::Question(id) => json!(gate.read(|book| find_question(book, id))?),
            Message::Withdraw(id) => json!(gate.write(|book| questions::withdraw(book, id))?),
            Message::Trusted(server, tool) => json!(gate.trusted_tools(&server)?.remove(&tool)),
            Message::Stops => json!(gate.read(|book| Ok(book.binding_stops()?))?),
        })
    }
}

impl Local {
    /// A runner that has lost its `SAYSO_SERVER` has none of the owner's grants, and nobody would see its questions.
    fn ensure_no_server_is_meant(&self) -> Result<()> {
        let is_private = self.0.served.is_none() && !self.0.is_shared();
        if is_private && crate::home::variable("SAYSO_TOKEN").is_some() {
            return Err(Error::unavailable("SAYSO_TOKEN is set, and SAYSO_SERVER is not; set both or neither"));
        }
        Ok(())
    }

    fn decide(&self, mut request: Request<'_>) -> Result<Result<Ticket, Denial>> {
        self.ensure_no_server_is_meant()?;
        let (gate, signers) = (&self.0, self.0.signers()?);
        let (mut reviews, deadline) = (Reviews::new(), Instant::now() + review::TIME_LIMIT);
        // Each pass takes the snapshot or hears a new reviewer, so this ends.
        loop {
            match gate.change(Access::Record, |book| self.step(book, &signers, &request, &reviews))? {
                Attempt::Decided(decided) => return Ok(decided),
                Attempt::Keep => request.save(),
                Attempt::Review(commands) => reviews.extend(commands.into_iter().map(|command| {
                    let objection = match gate.served {
                        // It would hold up every call that shares this commit.
                        Some(_) => Some("cannot be run by a server".into()),
                        None => review::review(&command, &gate.home.config, for_review(&request), deadline).err(),
                    };
                    (command, objection)
                })),
            }
        }
    }

    fn step(&self, book: &Book<'_>, signers: &Signers, request: &Request<'_>, reviews: &Reviews) -> Result<Attempt> {
        let (caller, owner) = (request.caller, &self.0.owner);
        if let Some(key) = request.idempotency_key
            && let Some(id) = book.attempt(&caller.job, key)?
            && let Some(earlier) = book.item(id)?.filter(|item| item.body.outcome != Outcome::Failed)
        {
            return Ok(Attempt::Decided(Err(Denial::repeat(&earlier))));
        }
        let mut known = LedgerFacts::read(book, signers, owner, request)?;
        let keys = LazyCell::new(|| request.question_keys());
        let mut question = match request.retry_of {
            Some(id) => book.question(id)?.filter(|question| question.state == State::Approved),
            None if book.recalls_no_waiting_question() => None,
            None => questions::waiting(book, request, &keys)?,
        };
        let mut remarks = std::mem::take(&mut known.ignored);
        if let Some(approved) = question.as_mut().filter(|question| question.state == State::Approved)
            && let Some(lapse) = questions::lapse(book, signers, owner, approved, Some(&request.action.invocation))?
        {
            book.set_state(approved.id, State::Open, None, None)?;
            approved.state = State::Open;
            remarks.push(format!("The approval of {} no longer holds: {lapse}.", approved.id));
        }
        remarks
            .extend(request.unsaved().map(|cause| format!("No snapshot could be taken: {}.", redact::excerpt(cause))));
        let approval =
            question.as_ref().filter(|question| question.state == State::Approved).map(|question| question.id);
        known.is_approved = approval.is_some();

        let hold =
            |code, needs, remarks| record::held(book, request, &keys[0], question.as_ref(), (code, needs, remarks));
        let charges = match known.judge(request) {
            Ok(charges) => charges,
            Err(Obstacle::Refusal(denial)) => return Ok(Attempt::Decided(Err(record::denied(book, request, denial)?))),
            Err(obstacle) if request.only_observes => {
                return Ok(Attempt::Decided(Ok(record::observed(book, request, obstacle.into())?)));
            }
            Err(Obstacle::Hold { code, needs, remarks: remedies }) => {
                if code == Code::OverLimit {
                    for Standing { id, grant, .. } in &known.grants {
                        grant.limits.iter().try_for_each(|limit| book.note_clock(GrantId(*id), limit.meter))?;
                    }
                }
                return Ok(Attempt::Decided(Err(hold(code, Some(needs), [remedies, remarks].concat())?)));
            }
        };
        let charged = known.grants.iter().filter(|standing| charges.iter().any(|charge| charge.grant == standing.id));
        let mut unheard = Vec::new();
        for command in charged.filter_map(|standing| standing.grant.review.as_ref()) {
            match reviews.iter().find(|(heard, _)| heard == command) {
                Some((_, None)) => {}
                Some((_, Some(objection))) => {
                    let why =
                        format!("It is granted only if the owner's reviewer agrees, and the reviewer {objection}");
                    return Ok(Attempt::Decided(Err(hold(Code::NeedsConsent, None, vec![why])?)));
                }
                None => unheard.push(command.clone()),
            }
        }
        if !unheard.is_empty() {
            return Ok(Attempt::Review(unheard));
        }
        if request.saver.is_some() && request.backup.is_none() {
            return Ok(Attempt::Keep);
        }

        // Records are read before any is written, so that a damaged one fails no other call that shares this commit.
        let while_saved = request.unsaved().map(|_| questions::waiting(book, request, &request.keys())).transpose()?;
        let counts = crate::grants::counts(book, &known.grants, &charges, caller.run_key());
        let grants = charges.iter().map(|charge| (charge.effect, charge.grant)).collect();
        let ticket = record::allowed(book, request, Authority { approval, grants }, counts.clone())?;
        // Deferred effects have yet to pass the wire, so only an approval settles their question here.
        let is_deferred = request.defers && request.action.effects.iter().any(|effect| effect.route() != Route::Local);
        if approval.is_some() || !is_deferred {
            for settled in question.into_iter().chain(while_saved.flatten()) {
                book.set_state(settled.id, State::Done, None, settled.statement.as_deref())?;
            }
        }
        charge(book, &charges, &counts)?;
        Ok(Attempt::Decided(Ok(ticket)))
    }
}

fn for_review(Request { caller, action, .. }: &Request<'_>) -> String {
    let effects: Vec<_> = action.effects.iter().map(redact::effect).collect();
    json!({ "job": caller.job, "action": redact::invocation(&action.invocation), "effects": effects }).to_string()
}

fn place(caller: &Caller) -> &str {
    caller.origin.repository.as_deref().unwrap_or_default()
}

fn ask(book: &Book<'_>, caller: &Caller, new: &NewQuestion) -> Result<QuestionId> {
    let key = digest(json!([place(caller), new.text.trim(), new.parks]).to_string());
    let (text, default) = (redact::excerpt(&new.text), redact::excerpt(&new.default));
    let body = QuestionBody { text, default, origin: caller.origin.clone(), ..QuestionBody::default() };
    let is_current = |earlier: &Question| match earlier.state {
        State::Open => true,
        State::Lapsed => false,
        _ => book.now() - earlier.updated_at < REPLY_LIFE,
    };
    let id = match book.latest_question(&caller.job, &key)?.filter(is_current) {
        Some(earlier) if earlier.state != State::Open => return Ok(earlier.id),
        Some(earlier) => book.repeat_question(earlier.id, &body).map(|()| earlier.id)?,
        None => book.add_question(&caller.job, &key, &body)?,
    };
    new.parks.iter().try_for_each(|task| book.park(place(caller), &redact::excerpt(task), id))?;
    book.log(Some(&caller.job), caller.origin.run.as_deref(), &Event::new("ask", &body.text, [id]))?;
    Ok(id)
}
