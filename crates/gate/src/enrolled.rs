//! The worker tokens, consent keys and passkeys that are in force.

use std::fs;

use consent::Time;
use ledger::{Book, Event, NoticeBody, Signed};

use crate::home::json_files;
use crate::passkey::{Enrolment, file, folder};
use crate::{
    Claim, Credential, EnrolledPasskey, Error, Gate, LOCAL_OWNER, Passkey, Result, Signers, Statement, time,
    write_atomically,
};

/// How long before a credential expires the operator is told.
const WARNING: Time = 14 * time::DAY;

/// Those that verify and have not expired, and expired consent keys, each with its statement's digest.
/// `book` is the operator's.
pub(crate) fn in_force(book: &Book<'_>, signers: &Signers) -> Result<Vec<(String, Credential)>> {
    let verified = |signed: Signed| match signers.verify(&signed, LOCAL_OWNER).ok()?.claim {
        Claim::Credential(credential) if book.now() < credential.expires || credential.consent.is_some() => {
            Some((signed.digest, *credential))
        }
        _ => None,
    };
    Ok(book.credentials()?.into_iter().filter_map(verified).collect())
}

impl Gate {
    pub fn credential_statement(&self, credential: Credential) -> Statement {
        let until = time::moment(credential.expires);
        let sentence = format!("Until {until}, whoever holds \"{}\" may {}.", credential.name, credential.powers());
        self.statement(sentence, Claim::Credential(Box::new(credential)))
    }

    /// The public keys that a successor of the consent key `id` answers for. That key may have expired or been revoked.
    pub fn keys_of(&self, id: &str) -> Result<Vec<String>> {
        let signers = self.signers()?;
        let named = |signed: &Signed| match signers.verify(signed, LOCAL_OWNER).ok()?.claim {
            Claim::Credential(credential) if credential.id().eq_ignore_ascii_case(id) => credential.consent,
            _ => None,
        };
        let key = self.read(|book| Ok(book.every_credential()?))?.iter().find_map(named);
        let key =
            key.ok_or_else(|| Error::missing(format!("consent key {id}")).hint("`sayso token list` lists them"))?;
        Ok([vec![key.public], key.replaces].concat())
    }

    /// Leaves the operator one notice for each token and key that is about to expire, and returns their words.
    pub fn remind_of_credentials(&self) -> Result<Vec<String>> {
        let (credentials, mut told) = (self.credentials()?, Vec::new());
        for credential @ Credential { name, expires, .. } in &credentials {
            let has_successor = credentials.iter().any(|other| other.name == *name && other.expires > *expires);
            if has_successor || !(0..WARNING).contains(&(expires - time::now())) {
                continue;
            }
            let (id, end) = (credential.id(), time::moment(*expires));
            let title = match credential.consent {
                Some(_) => format!(
                    "The consent key {name} expires {end}, and then no customer can say yes. \
                     Make another with `sayso token consent --replaces {id}`."
                ),
                None => format!("The token {name} ({id}) expires {end}. Make another with `sayso token worker`."),
            };
            let body = NoticeBody { title, ..NoticeBody::default() };
            let tell = |book: &Book<'_>| {
                let is_new = book.log_once(name, &format!("expiry:{id}"), &Event::new("expiry", &body.title, [&id]))?;
                Ok(is_new.then(|| book.add_closed_notice(name, &body)).transpose()?)
            };
            told.extend(self.write(tell)?.map(|_| body.title));
        }
        Ok(told)
    }

    /// Those in force, oldest first. That includes expired consent keys, whose grants go on.
    pub fn credentials(&self) -> Result<Vec<Credential>> {
        let signers = self.signers()?;
        Ok(self.read(|book| in_force(book, &signers))?.into_iter().map(|(_, credential)| credential).collect())
    }

    pub fn revoke_credential(&self, id: &str) -> Result<()> {
        let signers = self.signers()?;
        self.write(|book| {
            let mut named = in_force(book, &signers)?;
            named.retain(|(_, credential)| credential.id().eq_ignore_ascii_case(id));
            if named.is_empty() {
                return Err(Error::missing(format!("token {id}")).hint("`sayso token list` lists them"));
            }
            named.iter().try_for_each(|(statement, _)| book.revoke(statement))?;
            Ok(book.log(None, None, &Event::new("revoke", "", [id]))?)
        })
    }

    pub fn enrolment_statement(&self, passkey: Passkey) -> Statement {
        let (name, code, origin) = (&passkey.name, passkey.code(), &passkey.origin);
        let sentence = format!("Let the passkey \"{name}\" ({code}) grant, approve, resume and undo at {origin}.");
        self.statement(sentence, Claim::AddPasskey { passkey })
    }

    pub(crate) fn file_enrolment(&self, passkey: &Passkey, signed: &Signed) -> Result<()> {
        let enrolment = Enrolment { body: signed.body.clone(), signature: signed.signature.clone() };
        let json = serde_json::to_vec(&enrolment)?;
        write_atomically(&file(&folder(&self.home), &passkey.credential), &json)
    }

    /// Those whose enrolment verifies.
    pub fn passkeys(&self) -> Result<Vec<EnrolledPasskey>> {
        let signers = Signers::load(&self.home)?;
        Ok(json_files(&signers.passkeys)?.iter().filter_map(|file| signers.enrolled(file, &self.owner)).collect())
    }

    /// Needs no signature. What the passkey has signed stops counting.
    pub fn remove_passkey(&self, passkey: &Passkey) -> Result<()> {
        let file = file(&folder(&self.home), &passkey.credential);
        fs::remove_file(&file).map_err(Error::file(&file))?;
        let event = Event::new("revoke", format!("the passkey \"{}\"", passkey.name), [passkey.code()]);
        self.write(|book| Ok(book.log(None, None, &event)?))
    }
}
