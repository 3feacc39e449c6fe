//! The only way that a yes gets in, and what follows from each kind.

use consent::{Grant, Period};
use ledger::{Book, Event, GrantId, Signed, State};

use crate::credentials::CONSENT_SCHEME;
use crate::{Approval, Claim, Error, Gate, Result, Statement};

impl Gate {
    /// Something for the owner to sign.
    pub fn statement(&self, sentence: String, claim: Claim) -> Statement {
        Statement::new(&self.owner, sentence, claim)
    }

    /// Who is named in the approval that a question was given.
    pub fn approver(&self, question: &ledger::Question) -> Result<Option<String>> {
        let Some(digest) = &question.statement else { return Ok(None) };
        let text = self.read(|book| Ok(book.statement_text(digest)?))?;
        Ok(text.and_then(|text| Statement::parse(&text).ok()?.by))
    }

    /// What `signed` says, if its signature counts.
    pub fn verify(&self, signed: &Signed) -> Result<Statement> {
        let statement = self.signers()?.verify(signed, &self.owner);
        statement.map_err(|cause| Error::forbidden(format!("the signature does not count: {cause}")))
    }

    /// Returns the new grant's id, if it is one.
    pub fn accept(&self, signed: &Signed) -> Result<Option<GrantId>> {
        let Statement { sentence, claim, by, .. } = self.verify(signed)?;
        let by = by.map(|person| format!(" (by {person})")).unwrap_or_default();
        let sentence = sentence + &by;
        if !matches!(claim, Claim::Resume { .. } | Claim::AddSigner { .. }) {
            self.ensure_not_remote()?;
        }
        let granted = self.write(|book| {
            if book.has_statement(&signed.digest)? {
                return Err(Error::conflict("that statement has been used"));
            }
            // How the statement is filed, and its line in the log.
            let (kind, event, ids) = match &claim {
                Claim::Grant { terms, replaces } => return grant(book, signed, terms, *replaces, &sentence).map(Some),
                Claim::Approve { actions, .. } => return approve(book, signed, actions, &by).map(|()| None),
                Claim::Resume { stops } => {
                    stops.iter().try_for_each(|stop| book.lift_stop(stop, &signed.digest))?;
                    ("resume", "resume", Vec::new())
                }
                Claim::Credential(credential) => ("credential", "token", vec![credential.id()]),
                Claim::AddPasskey { passkey } => ("add_passkey", "passkey", vec![passkey.code()]),
                Claim::Undo { items } => ("undo", "approve", items.iter().map(ToString::to_string).collect()),
                Claim::Trust { .. } => ("trust", "trust", Vec::new()),
                Claim::AddSigner { .. } => ("add_signer", "init", Vec::new()),
            };
            book.add_statement(kind, signed)?;
            book.log(None, None, &Event::new(event, &sentence, ids))?;
            match &claim {
                Claim::AddPasskey { passkey } => self.file_enrolment(passkey, signed).map(|()| None),
                _ => Ok(None),
            }
        })?;
        if let Claim::Resume { stops } = &claim {
            self.remove_markers(stops)?;
        }
        Ok(granted)
    }
}

fn grant(book: &Book<'_>, signed: &Signed, terms: &Grant, replaces: Option<GrantId>, text: &str) -> Result<GrantId> {
    // A customer who agrees twice, or lowers a limit, means the last yes alone. Grants would otherwise add up.
    let earlier = if signed.scheme == CONSENT_SCHEME { end_same_grants(book, terms)? } else { None };
    let id = book.add_grant(&terms.job, terms.expires, signed)?;
    earlier.map_or(Ok(()), |earlier| book.carry_counts(earlier, id))?;
    if let Some(old) = replaces.map(|old| book.grant(old)).transpose()?.flatten() {
        book.revoke(&old.signed.digest)?;
    }
    book.log(Some(&terms.job), None, &Event::new("grant", text, [id]))?;
    Ok(id)
}

fn approve(book: &Book<'_>, signed: &Signed, actions: &[Approval], by: &str) -> Result<()> {
    book.add_statement("approve", signed)?;
    for yes @ Approval { question, job, .. } in actions {
        let held = crate::approvable(book, *question)?;
        if Approval::of(&held)? != *yes {
            return Err(crate::too_late(&held));
        }
        book.set_state(*question, State::Approved, None, Some(&signed.digest))?;
        let action = crate::redact::excerpt(&held.body.action.unwrap_or_default().text);
        book.log(Some(job), None, &Event::new("approve", action + by, [question]))?;
    }
    Ok(())
}

/// Revokes the job's grants of the same rules as `terms`, and returns the one whose counts go on. A limit "in all"
/// starts again once that one has ended; a day, week or month never does.
fn end_same_grants(book: &Book<'_>, terms: &Grant) -> Result<Option<GrantId>> {
    let (mut latest, has_total) = (None, terms.limits.iter().any(|limit| limit.per == Period::Grant));
    for row in book.grants()?.into_iter().filter(|row| row.job == terms.job) {
        let claim = Statement::parse(&row.signed.body).map(|statement| statement.claim);
        if let Ok(Claim::Grant { terms: old, .. }) = claim
            && old.rules == terms.rules
        {
            let is_live = row.revoked_at.is_none() && book.now() < old.expires;
            if is_live {
                book.revoke(&row.signed.digest)?;
                book.log(Some(&row.job), None, &Event::new("revoke", "", [row.id]))?;
            }
            latest = (is_live || !has_total).then_some(row.id);
        }
    }
    Ok(latest)
}
