//! The owner's signed word that some tools of an MCP server only read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use ledger::{Event, Signed};

use crate::home::is_absent;
use crate::{Claim, Error, Gate, Result, Signers, write_atomically};

/// The digest of each tool's definition, by its name.
type Tools = BTreeMap<String, String>;

/// The statement that was last verified. A door asks before every call, and checking a signature is slow.
static VERIFIED: Mutex<Option<(Signed, String, Tools)>> = Mutex::new(None);

/// What trust in a server that this command starts is bound to. It is a digest, since a command may hold a secret.
pub fn command_identity(words: &[String]) -> String {
    crate::digest(serde_json::json!(words).to_string())
}

/// The same for a server at an address.
pub fn address_identity(url: &str) -> String {
    let has_path = url.split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
    crate::digest(if has_path { url.to_owned() } else { format!("{url}/") })
}

/// Each host has its own way with punctuation in a name.
pub fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl Gate {
    /// Takes a signed [`Claim::Trust`], in place of any earlier one for that server.
    pub fn accept_trust(&self, server: &str, signed: &Signed) -> Result<()> {
        self.accept(signed)?;
        self.forget_trust(server)?;
        write_atomically(&self.pointer(server), signed.digest.as_bytes())
    }

    /// Whether the owner has signed for a tool of this name, however a host punctuates it.
    pub(crate) fn trusts(&self, server: &str, tool: &str) -> bool {
        self.trusted_tools(server).is_ok_and(|tools| tools.keys().any(|signed| plain_name(signed) == plain_name(tool)))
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

    pub fn trusted_tools(&self, server: &str) -> Result<Tools> {
        let Some(digest) = self.pointed_at(server)? else { return Ok(Tools::new()) };
        let Some(signed) = self.read(|book| Ok(book.statement(&digest)?))? else { return Ok(Tools::new()) };
        let mut verified = crate::locked(&VERIFIED);
        if verified.as_ref().is_none_or(|(known, ..)| *known != signed) {
            *verified = match Signers::load(&self.home)?.verify(&signed, &self.owner).map(|statement| statement.claim) {
                Ok(Claim::Trust { server, tools, .. }) => Some((signed, server, tools)),
                _ => None,
            };
        }
        Ok(verified
            .as_ref()
            .filter(|(_, signed_for, _)| signed_for == server)
            .map(|(.., tools)| tools.clone())
            .unwrap_or_default())
    }

    /// Leads from a server to its statement, so one that was never trusted costs no look at the ledger.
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
