//! The owner's signed word that some tools of an MCP server only read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use ledger::{Event, Signed};

use crate::home::is_absent;
use crate::{Claim, Error, Gate, Result, Signers, write_atomically};

#[derive(Clone)]
struct Trust {
    /// The digest of each tool's definition, by its name.
    tools: BTreeMap<String, String>,
    name: Option<String>,
}

/// The statement that was last verified. A door asks before every call, and checking a signature is slow.
static VERIFIED: Mutex<Option<(Signed, String, Trust)>> = Mutex::new(None);

/// Each host has its own way with punctuation in a name.
pub(crate) fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl Gate {
    /// Takes a signed [`Claim::Trust`], in place of any earlier one for that server.
    pub fn accept_trust(&self, server: &str, name: Option<&str>, signed: &Signed) -> Result<()> {
        self.accept(signed)?;
        self.forget_trust(server)?;
        write_atomically(&self.pointer(server), signed.digest.as_bytes())?;
        name.map_or(Ok(()), |name| write_atomically(&self.pointer(&plain(name)), server.as_bytes()))
    }

    /// Whether the owner has signed for the tool that a host calls `mcp__NAME__TOOL`, under that name.
    pub(crate) fn is_trusted_by_name(&self, called: &str) -> bool {
        let Some(called) = called.strip_prefix("mcp__").map(plain) else { return false };
        let is_signed = |name: &str, tool: &str| {
            let server = self.pointed_at(name).ok().flatten();
            server.and_then(|server| self.trust_in(&server).ok().flatten()).is_some_and(|trust| {
                trust.name.as_deref().map(plain).as_deref() == Some(name)
                    && trust.tools.keys().any(|signed| plain(signed) == tool)
            })
        };
        called.match_indices("__").take(8).any(|(at, _)| is_signed(&called[..at], &called[at + 2..]))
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

    /// The digest of each trusted tool's definition, by its name.
    pub fn trusted_tools(&self, server: &str) -> Result<BTreeMap<String, String>> {
        Ok(self.trust_in(server)?.map(|trust| trust.tools).unwrap_or_default())
    }

    fn trust_in(&self, server: &str) -> Result<Option<Trust>> {
        let Some(digest) = self.pointed_at(server)? else { return Ok(None) };
        let Some(signed) = self.read(|book| Ok(book.statement(&digest)?))? else { return Ok(None) };
        let mut verified = crate::locked(&VERIFIED);
        if verified.as_ref().is_none_or(|(known, ..)| *known != signed) {
            *verified = match Signers::load(&self.home)?.verify(&signed, &self.owner).map(|statement| statement.claim) {
                Ok(Claim::Trust { server, tools, name }) => Some((signed, server, Trust { tools, name })),
                _ => None,
            };
        }
        Ok(verified.as_ref().filter(|(_, signed_for, _)| signed_for == server).map(|(.., trust)| trust.clone()))
    }

    /// Leads from a server to its statement, or from a host's name for it to the server. So one that was never
    /// trusted costs no look at the ledger.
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
