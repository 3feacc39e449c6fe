//! The owner's signed word that some tools of an MCP server only read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use ledger::{Event, Signed};

use crate::home::is_absent;
use crate::{Claim, Error, Gate, Result, Signers, write_atomically};

#[derive(Clone, Debug)]
pub struct Trust {
    signed: Signed,
    /// The digest of each tool's definition, by its name.
    pub tools: BTreeMap<String, String>,
}

impl Gate {
    /// Takes a signed [`Claim::Trust`], in place of any earlier one for that server.
    pub fn accept_trust(&self, server: &str, signed: &Signed) -> Result<()> {
        self.accept(signed)?;
        self.forget_trust(server)?;
        write_atomically(&self.pointer(server), signed.digest.as_bytes())
    }

    /// Whether there was any to forget. It needs no signature.
    pub fn forget_trust(&self, server: &str) -> Result<bool> {
        let Some(digest) = self.pointed_at(server)? else { return Ok(false) };
        self.write(|book| {
            book.revoke(&digest)?;
            Ok(book.log(None, None, &Event::new("revoke", "trust in an MCP server", [""; 0]))?)
        })?;
        let pointer = self.pointer(server);
        fs::remove_file(&pointer).map(|()| true).map_err(Error::file(&pointer))
    }

    /// The trust that is in force now. If that is still `earlier`, its signature is not checked again.
    pub fn trust_in(&self, server: &str, earlier: Option<Trust>) -> Result<Option<Trust>> {
        let Some(digest) = self.pointed_at(server)? else { return Ok(None) };
        let Some(signed) = self.read(|book| Ok(book.statement(&digest)?))? else { return Ok(None) };
        if earlier.as_ref().is_some_and(|earlier| earlier.signed == signed) {
            return Ok(earlier);
        }
        Ok(match Signers::load(&self.home)?.verify(&signed, &self.owner).map(|statement| statement.claim) {
            Ok(Claim::Trust { server: signed_for, tools }) if signed_for == server => Some(Trust { signed, tools }),
            _ => None,
        })
    }

    /// Names the statement, so that a server that was never trusted costs no look at the ledger.
    fn pointer(&self, server: &str) -> PathBuf {
        self.folder("trust").join(crate::digest(server))
    }

    fn pointed_at(&self, server: &str) -> Result<Option<String>> {
        let pointer = self.pointer(server);
        match fs::read_to_string(&pointer) {
            Err(error) if is_absent(&error) => Ok(None),
            digest => digest.map(Some).map_err(Error::file(&pointer)),
        }
    }
}
