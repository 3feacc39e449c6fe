//! The decision from end to end: what needs no ledger, the facts from the ledger, and the one call of [`decide`].

use consent::{Charge, Code, Decision, Effect, Facts, Standing, Stop, decide};
use ledger::{Book, StopRow};

use crate::grants::standing;
use crate::request::Redemption;
use crate::ticket::Authority;
use crate::{
    Action, Caller, Checkpoint, Denial, Gate, Policy, Request, Result, SERVED, Signers, Ticket, record, time, words,
};

const MAX_EFFECTS: usize = 2000;

/// What the decision needs to know, beyond the request.
#[derive(Default)]
pub(crate) struct LedgerFacts {
    pub(crate) grants: Vec<Standing>,
    /// A sentence on each grant that does not verify.
    pub(crate) ignored: Vec<String>,
    stops: Vec<Stop>,
    created: Vec<String>,
    pub(crate) is_approved: bool,
}

/// Why a request may not proceed.
pub(crate) enum Obstacle {
    Refusal(Denial),
    /// What it needs, then what more there is to say.
    Hold {
        code: Code,
        needs: String,
        remarks: Vec<String>,
    },
}

impl From<Obstacle> for Denial {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Refusal(denial) => denial,
            Obstacle::Hold { code, needs, remarks } => Self::new(code, [vec![needs], remarks].concat().join(" ")),
        }
    }
}

impl LedgerFacts {
    pub(crate) fn read(book: &Book<'_>, signers: &Signers, owner: &str, request: &Request<'_>) -> Result<Self> {
        let effects = &request.action.effects;
        let is_relevant = |grant: &consent::Grant| {
            grant.rules.iter().any(|rule| effects.iter().any(|effect| rule.speaks_of(effect.capability)))
        };
        let (grants, ignored) = standing(book, signers, owner, request.caller, is_relevant)?;
        let mut created = Vec::new();
        if grants.iter().flat_map(|standing| &standing.grant.rules).any(|rule| rule.own) {
            for object in effects.iter().filter_map(|effect| effect.target.object()) {
                created.extend(book.has_created(&request.caller.job, &object)?.then_some(object));
            }
        }
        Ok(Self { grants, ignored, created, ..Self::default() }.with(book.binding_stops()?))
    }

    fn with(mut self, stops: Vec<StopRow>) -> Self {
        self.stops.extend(stops.into_iter().map(|row| row.stop));
        self
    }

    /// What the request would be charged. An approved one is charged nothing.
    pub(crate) fn judge(&self, request: &Request<'_>) -> Result<Vec<Charge>, Obstacle> {
        let door = &request.caller.origin.door;
        let decision = decide(&Facts {
            effects: &request.action.effects,
            defers: request.defers,
            stops: &self.stops,
            never: &request.policy.never,
            grants: &self.grants,
            created: &self.created,
            approved: self.is_approved,
            // Until the snapshot is taken this is a hope, and the decision is made again after it.
            snapshotted: request.saver.is_some() && request.unsaved().is_none(),
            ..request.caller.facts(time::now())
        });
        let code = decision.code().unwrap_or(Code::NeedsConsent);
        match decision {
            Decision::Proceed(charges) => Ok(charges),
            Decision::Approved => Ok(Vec::new()),
            Decision::Stopped(stop) => Err(Obstacle::Refusal(Denial::from(&stop))),
            Decision::Never(rule, effect) => Err(Obstacle::Refusal(words::never(&rule, &effect, door))),
            Decision::Hold(short) => {
                let (needs, remarks) = (words::needs(&short, door), words::remedies(&short, &self.grants, door));
                Err(Obstacle::Hold { code, needs, remarks })
            }
        }
    }
}

/// Fails if one of these stops, or a `never` rule, speaks against the request. No yes could change that.
pub(crate) fn ensure_not_forbidden(request: &Request<'_>, stops: Vec<StopRow>) -> Result<(), Denial> {
    Ok(LedgerFacts { is_approved: true, ..LedgerFacts::default() }.with(stops).judge(request).map(drop)?)
}

/// Whether `grants` would let these effects through. It is for a door that cannot wait, and permits nothing.
pub fn would_proceed(caller: &Caller, policy: &Policy, grants: Vec<Standing>, effects: Vec<Effect>) -> bool {
    let request = Request::new(caller, policy, Action { effects, ..Action::default() });
    LedgerFacts { grants, ..LedgerFacts::default() }.judge(&request).is_ok()
}

impl Gate {
    /// What every check begins with, whoever has the grants. `decide` is called for what is left.
    pub(crate) fn admit(
        &self,
        checkpoint: &dyn Checkpoint,
        mut request: Request<'_>,
        decide: impl FnOnce(Request<'_>) -> Result<Result<Ticket, Denial>>,
    ) -> Result<Ticket, Denial> {
        self.spare_if_charged(&mut request);
        let is_recorded = !request.action.effects.is_empty() || request.idempotency_key.is_some();
        let marked = self.stops_at_hand(is_recorded).map_err(Denial::unavailable)?;
        if let Some(row) = marked.iter().find(|row| row.stop.halts(&request.caller.job, &request.action.effects)) {
            return Err(self.refuse(&request, Denial::from(&row.stop)));
        }
        if !is_recorded {
            request.save();
            if request.unsaved().is_none() {
                return self.spool(request).map(|()| Ticket::free()).map_err(Denial::unavailable);
            }
        }
        if let Some(fault) = &request.policy.fault {
            return Err(self.refuse(&request, Denial::unavailable(fault)));
        }
        if request.action.effects.len() > MAX_EFFECTS {
            return Err(Denial::unavailable(format!("one action may have at most {MAX_EFFECTS} effects")));
        }
        let Some(redemption) = request.redemption else { return decide(request).map_err(Denial::unavailable)? };
        let stops = checkpoint.stops().map_err(Denial::unavailable)?;
        ensure_not_forbidden(&request, stops).map_err(|denial| self.refuse(&request, denial))?;
        let approval = if let Redemption::Approved(question) = redemption { Some(question) } else { None };
        let authority = Authority { approval, grants: Vec::new() };
        self.write(|book| record::allowed(book, &request, authority, Vec::new())).map_err(Denial::unavailable)
    }

    /// A refusal stands whether or not it can be logged.
    pub(crate) fn refuse(&self, request: &Request<'_>, denial: Denial) -> Denial {
        if !request.action.effects.is_empty() {
            let _ = self.write(|book| record::denied(book, request, denial.clone()));
        }
        denial
    }

    /// What the checkpoint would charge, for people. It supposes that snapshots succeed and reviewers agree, knows of
    /// no approval, and makes no ledger.
    pub fn foresee(&self, caller: &Caller, policy: &Policy, effects: &[Effect]) -> Result<Vec<Charge>, Denial> {
        let mut caller = caller.clone();
        if self.is_remote() {
            caller.origin.repository = Some(SERVED.into());
        }
        let mut request = Request::new(&caller, policy, Action { effects: effects.into(), ..Action::default() });
        request.saver = Some(&crate::checkpoint::SavedElsewhere);
        let read = || match self.checkpoint() {
            _ if effects.is_empty() || !(self.is_remote() || self.has_ledger()) => Ok(LedgerFacts::default()),
            server if self.is_remote() => {
                Ok(LedgerFacts { grants: server.standing(&caller)?, ..LedgerFacts::default() }.with(server.stops()?))
            }
            _ => self.read(|book| LedgerFacts::read(book, &*self.signers()?, &self.owner, &request)),
        };
        let known = read().and_then(|known| Ok(known.with(self.marked_stops()?))).map_err(Denial::unavailable)?;
        match (known.judge(&request).map_err(Denial::from), policy.fault.as_ref().filter(|_| !effects.is_empty())) {
            (Err(denial), _) if denial.code == Code::Stopped => Err(denial),
            (_, Some(fault)) => Err(Denial::unavailable(fault)),
            (judged, None) => judged,
        }
    }
}
