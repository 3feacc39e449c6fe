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
        let granted = self.write(|book| match &claim {
            _ if book.has_statement(&signed.digest)? => Err(Error::conflict("that statement has been used")),
            Claim::Credential(credential) => {
                book.add_statement("credential", signed)?;
                book.log(None, None, &Event::new("token", sentence, [credential.id()]))?;
                Ok(None)
            }
            Claim::Grant { terms, replaces } => {
                // A customer who agrees twice, or lowers a limit, means the last yes alone. Grants would otherwise add up.
                let earlier = if signed.scheme == CONSENT_SCHEME { end_same_grants(book, terms)? } else { None };
                let id = book.add_grant(&terms.job, terms.expires, signed)?;
                earlier.map_or(Ok(()), |earlier| book.carry_counts(earlier, id))?;
                if let Some(old) = replaces.map(|old| book.grant(old)).transpose()?.flatten() {
                    book.revoke(&old.signed.digest)?;
                }
                book.log(Some(&terms.job), None, &Event::new("grant", sentence, [id]))?;
                Ok(Some(id))
            }
            Claim::Approve { actions, .. } => {
                book.add_statement("approve", signed)?;
                for yes @ Approval { question, job, .. } in actions {
                    let held = crate::questions::approvable(book, *question)?;
                    if Approval::of(&held)? != *yes {
                        return Err(crate::too_late(&held));
                    }
                    book.set_state(*question, State::Approved, None, Some(&signed.digest))?;
                    let action = held.body.action.unwrap_or_default().text;
                    book.log(
                        Some(job),
                        None,
                        &Event::new("approve", crate::redact::excerpt(&action) + &by, [question]),
                    )?;
                }
                Ok(None)
            }
            Claim::Resume { stops } => {
                book.add_statement("resume", signed)?;
                stops.iter().try_for_each(|stop| book.lift_stop(stop, &signed.digest))?;
                book.log(None, None, &Event::new("resume", sentence, [""; 0]))?;
                Ok(None)
            }
            Claim::AddPasskey { passkey } => {
                book.add_statement("add_passkey", signed)?;
                book.log(None, None, &Event::new("passkey", sentence, [passkey.code()]))?;
                self.file_enrolment(passkey, signed).map(|()| None)
            }
            Claim::Undo { items } => {
                book.add_statement("undo", signed)?;
                book.log(None, None, &Event::new("approve", sentence, items))?;
                Ok(None)
            }
            Claim::Trust { .. } => {
                book.add_statement("trust", signed)?;
                book.log(None, None, &Event::new("trust", sentence, [""; 0]))?;
                Ok(None)
            }
            Claim::AddSigner { .. } => {
                book.add_statement("add_signer", signed)?;
                book.log(None, None, &Event::new("init", sentence, [""; 0]))?;
                Ok(None)
            }
        })?;
        if let Claim::Resume { stops } = &claim {
            self.remove_markers(stops)?;
        }
        Ok(granted)
    }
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
