//! The one checkpoint: stop, never, grants, limits, record.

use std::time::Instant;

use consent::{Capability, Charge, Code, Decision, Effect, Facts, Standing, Target, decide};
use ledger::{Access, Book, Deed, Event, GrantId, Item, ItemId, Outcome, Question, QuestionBody, QuestionId, State};

use crate::calls::Authority;
use crate::grants::{charge, standing};
use crate::{Denial, Error, Gate, Kept, Request, Result, Signers, notices, questions, redact, review, words};

const MAX_EFFECTS: usize = 2000;

/// Leave to go ahead, already on record. Only [`Gate::check`] makes one:
///
/// ```compile_fail,E0451
/// let forged = sayso_gate::Permit { items: Vec::new() };
/// ```
#[derive(Debug)]
#[must_use]
pub struct Permit {
    items: Vec<ItemId>,
}

impl Permit {
    /// What its notice lists, in the order of the effects. A discard, or opaque text in confinement, has no item.
    pub fn items(&self) -> &[ItemId] {
        &self.items
    }
}

/// What came of a check that has an idempotency key.
#[derive(Debug)]
#[must_use]
pub enum Once {
    First(Permit),
    /// The action that went ahead under this key. This is no leave to do it again.
    Repeat(Box<Item>),
}

pub(crate) enum Passed {
    Now(Permit, Authority),
    Before(Box<Item>),
}

/// The slow work that an action needs before it may proceed. It is done outside the ledger's lock.
#[derive(Default)]
pub(crate) struct Prepared<'a> {
    /// The idempotency key.
    pub(crate) key: Option<&'a str>,
    /// What else tells this action from others.
    pub(crate) salt: Option<&'a str>,
    /// Of the action as it arrived.
    pub(crate) fingerprint: String,
    pub(crate) kept: Option<Kept>,
    /// Each reviewer's command, and its objection.
    pub(crate) reviews: Vec<(String, Option<String>)>,
    /// The approval that a run's allowance holds for these effects.
    pub(crate) allowed_by: Option<QuestionId>,
}

enum Step {
    Pass(Passed),
    Deny(Denial),
    Prepare { reviewers: Vec<String> },
}

impl Gate {
    /// Decides, and records the outcome durably before it returns. Any failure is a denial.
    pub fn check(&self, request: Request<'_>) -> Result<Permit, Denial> {
        match self.check_once(request, None)? {
            Once::First(permit) => Ok(permit),
            Once::Repeat(_) => Err(Denial::unavailable("it has been done before")),
        }
    }

    /// The same, but a job's `key` proceeds once, unless that action is reported to have failed.
    pub fn check_once(&self, request: Request<'_>, key: Option<&str>) -> Result<Once, Denial> {
        if key.is_some() {
            self.ensure_not_remote().map_err(Denial::unavailable)?;
        }
        Ok(match self.admit(request, Prepared { key, salt: key, ..Prepared::default() })? {
            Passed::Now(permit, _) => Once::First(permit),
            Passed::Before(item) => Once::Repeat(item),
        })
    }

    pub(crate) fn admit(&self, mut request: Request<'_>, mut prepared: Prepared<'_>) -> Result<Passed, Denial> {
        let all: Vec<Effect> = request.all_effects().cloned().collect();
        let is_recorded = !all.is_empty() || prepared.key.is_some();
        let marked = self.stops_at_hand(is_recorded).map_err(Denial::unavailable)?;
        if let Some(row) = marked.iter().find(|row| row.stop.halts(&request.caller.job, &all)) {
            return Err(self.refuse(&request, Denial::from(&row.stop)));
        }
        if !is_recorded {
            let kept = request.keeper.map(|keeper| keeper.keep(&[])).unwrap_or_default();
            if kept.failure.is_none() {
                self.spool(&request, kept.workspace).map_err(Denial::unavailable)?;
                let authority = Authority { approval: None, grants: Vec::new() };
                return Ok(Passed::Now(Permit { items: Vec::new() }, authority));
            }
            prepared.keep(kept, &mut request);
        }
        prepared.fingerprint = match prepared.salt {
            Some(salt) => crate::digest(request.fingerprint() + salt),
            None => request.fingerprint(),
        };
        if let Some(fault) = &request.policy.fault {
            return Err(self.refuse(&request, Denial::unavailable(fault)));
        }
        if all.len() > MAX_EFFECTS {
            return Err(Denial::unavailable(format!("one action may have at most {MAX_EFFECTS} effects")));
        }
        let decided = match &self.remote {
            Some(remote) => self.check_remotely(remote, request, prepared),
            None => self.decide_and_record(request, prepared),
        };
        decided.map_err(Denial::unavailable)?
    }

    fn decide_and_record(
        &self,
        mut request: Request<'_>,
        mut prepared: Prepared<'_>,
    ) -> Result<Result<Passed, Denial>> {
        let signers = self.signers()?;
        let deadline = Instant::now() + review::TIME_LIMIT;
        if request.deferred.is_empty() {
            prepared.allowed_by = request.allowance.and_then(|allowance| allowance.take(&request.effects));
        }
        // Each pass takes the snapshot or hears a new reviewer, so this ends.
        loop {
            match self.change(Access::Record, |book| self.step(book, &signers, &request, &prepared))? {
                Step::Deny(denial) => return Ok(Err(denial)),
                Step::Pass(passed) => {
                    if let (Some(allowance), Passed::Now(_, authority)) = (request.allowance, &passed)
                        && let Some(question) = authority.approval
                    {
                        allowance.add(question, &request.deferred);
                    }
                    return Ok(Ok(passed));
                }
                // A reviewer would hold up every call that shares this commit.
                Step::Prepare { reviewers } if self.batch.is_some() && !reviewers.is_empty() => {
                    let objection = Some("cannot be run by a server".to_owned());
                    prepared.reviews.extend(reviewers.into_iter().map(|command| (command, objection.clone())));
                }
                Step::Prepare { reviewers } => match request.keeper.filter(|_| reviewers.is_empty()) {
                    Some(keeper) => prepared.keep(keeper.keep(&request.effects), &mut request),
                    None => prepared.reviews.extend(reviewers.into_iter().map(|command| {
                        let objection =
                            review::review(&command, &self.home.config, for_review(&request), deadline).err();
                        (command, objection)
                    })),
                },
            }
        }
    }

    fn step(&self, book: &Book<'_>, signers: &Signers, request: &Request<'_>, prepared: &Prepared<'_>) -> Result<Step> {
        let caller = request.caller;
        if let Some(key) = prepared.key
            && let Some(id) = book.attempt(&caller.job, key)?
            && let Some(earlier) = book.item(id)?.filter(|item| item.deed.outcome != Outcome::Failed)
        {
            return Ok(Step::Pass(Passed::Before(Box::new(earlier))));
        }
        let relevant = |grant: &consent::Grant| {
            grant.rules.iter().any(|rule| request.all_effects().any(|effect| rule.speaks_of(effect.capability)))
        };
        let (grants, mut remarks) = standing(book, signers, &self.owner, caller, relevant)?;
        let stops: Vec<_> = book.binding_stops()?.into_iter().map(|row| row.stop).collect();
        let fingerprint = prepared.fingerprint(request);
        let question = book.latest_question(&caller.job, &fingerprint)?;
        let mut question = question.filter(|question| !matches!(question.state, State::Done | State::Answered));
        if let Some(approved) = question.as_mut().filter(|question| question.state == State::Approved)
            && let Some(lapse) = questions::lapse(book, signers, &self.owner, approved, &request.action)?
        {
            book.set_state(approved.id, State::Open, None, None)?;
            approved.state = State::Open;
            remarks.push(format!("The approval of {} no longer holds: {lapse}.", approved.id));
        }
        let approval =
            question.as_ref().filter(|question| question.state == State::Approved).map(|question| question.id);
        let failure = prepared.kept.as_ref().and_then(|kept| kept.failure.as_ref());
        remarks.extend(failure.map(|cause| format!("No snapshot could be taken: {}.", redact::excerpt(cause))));

        let decision = decide(&Facts {
            effects: &request.effects,
            deferred: &request.deferred,
            stops: &stops,
            never: &request.policy.never,
            grants: &grants,
            created: &created(book, request, &grants)?,
            approved: approval.or(prepared.allowed_by).is_some(),
            // Until the snapshot is taken this is a hope, and the decision is made again after it.
            snapshotted: request.keeper.is_some() && failure.is_none(),
            ..caller.facts(book.now())
        });
        let code = decision.code().unwrap_or(Code::NeedsConsent);
        let charges = match decision {
            Decision::Stopped(stop) => return log_denial(book, request, Denial::from(&stop)).map(Step::Deny),
            Decision::Never(rule, effect) => {
                return log_denial(book, request, words::never(&rule, &effect)).map(Step::Deny);
            }
            Decision::Hold(shortfalls) => {
                remarks.insert(0, words::shortfalls(&shortfalls, &grants));
                return hold(book, request, &fingerprint, question, Denial::new(code, remarks.join(" ")))
                    .map(Step::Deny);
            }
            Decision::Proceed(charges) => charges,
            Decision::Approved => Vec::new(),
        };

        let charged = grants.iter().filter(|standing| charges.iter().any(|charge| charge.grant == standing.id));
        let mut reviewers = Vec::new();
        for command in charged.filter_map(|standing| standing.grant.review.as_ref()) {
            match prepared.reviews.iter().find(|(heard, _)| heard == command) {
                Some((_, None)) => {}
                Some((_, Some(objection))) => {
                    let reason =
                        format!("It is granted only if the owner's reviewer agrees, and the reviewer {objection}");
                    return hold(book, request, &fingerprint, question, Denial::new(code, reason)).map(Step::Deny);
                }
                None => reviewers.push(command.clone()),
            }
        }
        if !reviewers.is_empty() || (request.keeper.is_some() && prepared.kept.is_none()) {
            return Ok(Step::Prepare { reviewers });
        }

        // Records are read before any is written, so that a damaged one fails no other call that shares this commit.
        let while_saved = failure.map(|_| book.latest_question(&caller.job, &prepared.fingerprint)).transpose()?;
        let permit = record(book, request, &charges, approval.or(prepared.allowed_by), prepared)?;
        // Deferred effects have yet to pass the wire, so only an approval settles their question here.
        if approval.is_some() || request.deferred.is_empty() {
            for settled in question.into_iter().chain(while_saved.flatten()) {
                book.set_state(settled.id, State::Done, None, settled.statement.as_deref())?;
            }
        }
        charge(book, &grants, &charges, caller.run_key())?;
        let grants = charges.iter().map(|charge| (charge.effect, charge.grant)).collect();
        Ok(Step::Pass(Passed::Now(permit, Authority { approval, grants })))
    }

    /// A refusal stands whether or not it can be logged.
    pub(crate) fn refuse(&self, request: &Request<'_>, denial: Denial) -> Denial {
        if request.all_effects().next().is_some() {
            let _ = self.write(|book| log_denial(book, request, denial.clone()));
        }
        denial
    }
}

impl Prepared<'_> {
    /// A yes that counted on a snapshot is no yes to going ahead without one, so that is another question.
    pub(crate) fn fingerprint(&self, request: &Request<'_>) -> String {
        match self.kept.as_ref().is_some_and(|kept| kept.failure.is_some()) && request.retry_of.is_none() {
            true => crate::digest(format!("unsaved {}", self.fingerprint)),
            false => self.fingerprint.clone(),
        }
    }

    /// Deleting what could not be saved is a discard, even inside the workspace.
    pub(crate) fn keep(&mut self, kept: Kept, request: &mut Request<'_>) {
        if kept.failure.is_some() && !request.effects.iter().any(|effect| effect.capability == Capability::GitDiscard) {
            let target = Target { path: request.action.cwd.clone(), ..Target::default() };
            request.effects.push(Effect::once(Capability::GitDiscard, target, &request.action.text));
        }
        self.kept = Some(kept);
    }
}

pub(crate) fn created(book: &Book<'_>, request: &Request<'_>, grants: &[Standing]) -> Result<Vec<String>> {
    let mut created = Vec::new();
    if grants.iter().flat_map(|standing| &standing.grant.rules).any(|rule| rule.own) {
        for object in request.all_effects().filter_map(|effect| effect.target.object()) {
            created.extend(book.has_created(&request.caller.job, &object)?.then_some(object));
        }
    }
    Ok(created)
}

fn for_review(request: &Request<'_>) -> String {
    let effects: Vec<_> = request.effects.iter().map(redact::effect).collect();
    serde_json::json!({ "job": request.caller.job, "action": redact::action(&request.action), "effects": effects })
        .to_string()
}

pub(crate) fn record(
    book: &Book<'_>,
    request: &Request<'_>,
    charges: &[Charge],
    question: Option<QuestionId>,
    prepared: &Prepared<'_>,
) -> Result<Permit> {
    let mut ids: Vec<String> = question.iter().map(ToString::to_string).collect();
    ids.extend(charges.iter().map(|charge| GrantId(charge.grant).to_string()));
    ids.dedup();
    let mut deeds = notices::deeds(&request.effects, prepared.kept.clone().unwrap_or_default(), |index| {
        let grant = charges.iter().find(|charge| charge.effect == index).map(|charge| GrantId(charge.grant));
        (grant.is_some() || question.is_some()).then(|| Deed { grant, question, ..Deed::default() })
    });
    if prepared.key.is_some() && deeds.is_empty() {
        deeds.push(Deed { summary: request.action.tool.clone(), ..Deed::default() });
    }
    let items = notices::record(book, &request.caller.job, &request.caller.origin, &request.action.text, &deeds)?;
    if let (Some(key), Some(&item)) = (prepared.key, items.first()) {
        book.set_attempt(&request.caller.job, key, item)?;
    }
    // A customer has no `sayso log`, so their notice is the whole record.
    if book.is_local() || items.is_empty() {
        ids.extend(items.iter().map(ToString::to_string));
        log(book, request, None, ids)?;
    }
    Ok(Permit { items })
}

fn hold(
    book: &Book<'_>,
    request: &Request<'_>,
    fingerprint: &str,
    earlier: Option<Question>,
    mut denial: Denial,
) -> Result<Denial> {
    let body = QuestionBody {
        text: denial.reason.clone(),
        default: "not done".into(),
        action: Some(redact::action(&request.action)),
        effects: request.all_effects().map(redact::effect).collect(),
        code: Some(denial.code),
        origin: request.caller.origin.clone(),
    };
    denial.question = Some(match earlier {
        None => book.add_question(&request.caller.job, fingerprint, &body)?,
        Some(question) => {
            book.repeat_question(question.id, &body)?;
            if question.state == State::Denied {
                denial.denied = true;
                denial.reason += " The owner has already said no to this";
                denial.reason += &question.reply.map_or(".".into(), |reason| format!(": {reason}"));
            }
            question.id
        }
    });
    log_denial(book, request, denial)
}

fn log_denial(book: &Book<'_>, request: &Request<'_>, denial: Denial) -> Result<Denial> {
    log(book, request, Some(denial.code), denial.question.iter().map(ToString::to_string).collect())?;
    Ok(denial)
}

fn log(book: &Book<'_>, request: &Request<'_>, code: Option<Code>, ids: Vec<String>) -> Result<()> {
    let caller = request.caller;
    let event = Event {
        code,
        effects: request.all_effects().map(redact::effect).collect(),
        door: Some(caller.origin.door.clone()),
        ..Event::new(
            code.map_or(consent::Verdict::Proceed, Code::verdict).name(),
            redact::excerpt(&request.action.text),
            ids,
        )
    };
    book.log(Some(&caller.job), caller.origin.run.as_deref(), &event).map_err(Error::from)
}
