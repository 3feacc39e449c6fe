//! The worker tokens, consent keys and passkeys that are in force.

use std::fs;

use ledger::{Book, Event, Signed};

use crate::home::json_files;
use crate::passkey::{Enrolment, file, folder};
use crate::{
    Claim, Credential, Enrolled, Error, Gate, LOCAL_OWNER, Passkey, Result, Signers, Statement, time, write_atomically,
};

/// Those that verify and have not expired, each with its statement's digest. `book` is the operator's.
pub(crate) fn in_force(book: &Book<'_>, signers: &Signers) -> Result<Vec<(String, Credential)>> {
    let verified = |signed: Signed| match signers.verify(&signed, LOCAL_OWNER).ok()?.claim {
        Claim::Credential(credential) if book.now() < credential.expires => Some((signed.digest, *credential)),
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

    /// Those in force, oldest first.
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
    pub fn passkeys(&self) -> Result<Vec<Enrolled>> {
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
