//! Reading, listing and ending grants. Every one is verified each time that it is read.

use consent::{Charge, Grant, Period, Standing, Time};
use ledger::{Book, Charged, Event, GrantId, GrantRow, NoticeBody};
use serde::Serialize;

use crate::time::{self, DAY};
use crate::{Caller, Claim, Error, Gate, Result, Signers, Statement};

/// A grant of at least this life sends a notice this long before it ends.
const LONG_GRANT: Time = 7 * DAY;
const REMINDER: Time = 3 * DAY;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "state", content = "problem")]
pub enum GrantState {
    Active,
    Expired,
    Revoked,
    /// Why it does not verify.
    Ignored(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct ListedGrant {
    pub id: GrantId,
    #[serde(flatten)]
    pub state: GrantState,
    /// Only the job is set for one that does not verify.
    #[serde(flatten)]
    pub grant: Grant,
    pub issued: Time,
    /// What each limit has counted in its current period.
    pub used: Vec<u64>,
    /// What was read before it was signed.
    #[serde(skip)]
    pub signed_sentence: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

fn terms(statement: Statement) -> Result<(Grant, Time), String> {
    match statement.claim {
        Claim::Grant { terms, .. } => Ok((*terms, statement.issued)),
        _ => Err("what was signed is not a grant".into()),
    }
}

fn used(book: &Book<'_>, id: GrantId, grant: &Grant, run: &str) -> Result<Vec<u64>> {
    grant.limits.iter().map(|limit| Ok(book.used(id, limit.meter, limit.per, run)?)).collect()
}

/// What each charge adds to its grant's meters. Only what a limit will read is counted.
pub(crate) fn counts(book: &Book<'_>, grants: &[Standing], charges: &[Charge], run: &str) -> Vec<Vec<Charged>> {
    let of_charge = |charge @ Charge { grant: id, meters, .. }: &Charge| {
        let limits = || grants.iter().filter(|one| one.id == *id).flat_map(|one| &one.grant.limits);
        let charged = |&meter| {
            let is_by_run = limits().any(|limit| (limit.meter, limit.per) == (meter, Period::Run));
            Charged { meter, amount: charge.on(meter), at: book.now(), run: is_by_run.then(|| run.into()) }
        };
        meters.iter().filter(|&&meter| limits().any(|limit| limit.meter == meter)).map(charged).collect()
    };
    charges.iter().map(of_charge).collect()
}

pub(crate) fn charge(book: &Book<'_>, charges: &[Charge], counts: &[Vec<Charged>]) -> Result<()> {
    for (charge, counts) in charges.iter().zip(counts) {
        for Charged { meter, amount, run, .. } in counts {
            book.charge(GrantId(charge.grant), *meter, *amount, run.as_deref())?;
        }
    }
    Ok(())
}

/// The wanted grants that hold for `caller`, oldest first, and a sentence on each that does not verify.
pub(crate) fn standing(
    book: &Book<'_>,
    signers: &Signers,
    owner: &str,
    caller: &Caller,
    wanted: impl Fn(&Grant) -> bool,
) -> Result<(Vec<Standing>, Vec<String>)> {
    let (mut grants, mut ignored) = (Vec::new(), Vec::new());
    let applies = |grant: &Grant| !caller.approved_only && caller.facts(book.now()).admits(grant) && wanted(grant);
    for GrantRow { id, signed, .. } in book.live_grants(&caller.job)? {
        // Unverified text may rule a grant out, which saves checking its signature, but never in.
        let read = Statement::parse(&signed.body);
        if matches!(&read, Ok(Statement { claim: Claim::Grant { terms, .. }, .. }) if !applies(terms)) {
            continue;
        }
        match signers.vouch(&signed, read, owner).and_then(terms) {
            Ok((grant, _)) => {
                grants.push(Standing { id: id.0, used: used(book, id, &grant, caller.run_key())?, grant })
            }
            Err(cause) => ignored.push(format!("The grant {id} is ignored, because {cause}.")),
        }
    }
    Ok((grants, ignored))
}

impl Gate {
    pub fn grant_statement(&self, terms: Grant, replaces: Option<GrantId>) -> Statement {
        self.statement(terms.sentence(&time::moment(terms.expires)), Claim::Grant { terms: Box::new(terms), replaces })
    }

    /// The grants that hold for `caller` now, oldest first.
    pub fn standing(&self, caller: &Caller) -> Result<Vec<Standing>> {
        self.checkpoint().standing(caller)
    }

    /// Every grant, ended ones included, oldest first.
    pub fn grants(&self) -> Result<Vec<ListedGrant>> {
        self.list(|book| book.grants())
    }

    /// Those neither expired nor revoked, oldest first.
    pub fn current_grants(&self) -> Result<Vec<ListedGrant>> {
        self.list(|book| book.unended_grants())
    }

    pub fn grant(&self, id: GrantId) -> Result<ListedGrant> {
        let found = self.list(|book| Ok(book.grant(id)?.into_iter().collect()))?.pop();
        found.ok_or_else(|| Error::missing(format!("grant {id}")).hint("`sayso grants --all` lists them"))
    }

    fn list(&self, rows: impl FnOnce(&Book<'_>) -> ledger::Result<Vec<GrantRow>>) -> Result<Vec<ListedGrant>> {
        let signers = self.signers()?;
        self.read(|book| {
            let listed = |GrantRow { id, job, signed, revoked_at }| {
                let statement = signers.verify(&signed, &self.owner);
                let (signed_sentence, by) =
                    statement.as_ref().map(|read| (read.sentence.clone(), read.by.clone())).unwrap_or_default();
                let (grant, issued, state) = match statement.and_then(terms) {
                    Ok((grant, issued)) if grant.expires <= book.now() => (grant, issued, GrantState::Expired),
                    Ok((grant, issued)) => (grant, issued, GrantState::Active),
                    Err(cause) => (Grant { job, ..Grant::default() }, 0, GrantState::Ignored(cause)),
                };
                let state = if revoked_at.is_some() { GrantState::Revoked } else { state };
                Ok(ListedGrant { id, state, used: used(book, id, &grant, "")?, grant, issued, signed_sentence, by })
            };
            rows(book)?.into_iter().map(listed).collect()
        })
    }

    pub fn revoke(&self, id: GrantId) -> Result<()> {
        self.ensure_not_remote()?;
        self.write(|book| {
            let missing = || Error::missing(format!("grant {id}")).hint("`sayso grants` lists them");
            let row = book.grant(id)?.ok_or_else(missing)?;
            book.revoke(&row.signed.digest)?;
            Ok(book.log(Some(&row.job), None, &Event::new("revoke", "", [id]))?)
        })
    }

    /// Leaves one notice for each long grant that is about to end.
    pub fn remind_of_expiry(&self) -> Result<()> {
        for ListedGrant { id, grant, issued, state, .. } in self.current_grants()? {
            if state != GrantState::Active
                || grant.expires - issued < LONG_GRANT
                || grant.expires - time::now() > REMINDER
            {
                continue;
            }
            let title = format!("The grant {id} ends {}. To keep it: sayso renew {id}", time::moment(grant.expires));
            let body = NoticeBody { title, ..NoticeBody::default() };
            self.write(|book| {
                if book.mark_reminded(id)? {
                    book.add_closed_notice(&grant.job, &body)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
