//! Links and sessions of the web inbox, each under the hash of its secret, and its receipts. None of them is consent.

use consent::Time;
use gate::{Gate, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn store(gate: &Gate, digest: &str, login: &impl Serialize, life: Time) -> Result<()> {
    gate.write(|book| Ok(book.set_login(digest, login, book.now() + life)?))
}

pub fn find<T: DeserializeOwned>(gate: &Gate, digest: &str) -> Result<Option<T>> {
    gate.read(|book| Ok(book.login(digest)?))
}

/// Uses a link up, if `accept` takes it. `accept` also gives what, if anything, stands in its place for `life`.
pub fn redeem<T: Serialize + DeserializeOwned, V>(
    gate: &Gate,
    digest: &str,
    life: Time,
    accept: impl Fn(T) -> Option<(V, Option<T>)>,
) -> Result<Option<V>> {
    // Reading first keeps a stranger's guess from taking the ledger's lock.
    if find(gate, digest).ok().flatten().and_then(&accept).is_none() {
        return Ok(None);
    }
    gate.write(|book| {
        let Some((value, next)) = book.login(digest)?.and_then(&accept) else { return Ok(None) };
        match next {
            Some(next) => book.set_login(digest, &next, book.now() + life)?,
            None => book.end_login(digest)?,
        }
        Ok(Some(value))
    })
}

pub fn end(gate: &Gate, digest: &str) -> Result<()> {
    gate.write(|book| Ok(book.end_login(digest)?))
}

pub fn end_all(gate: &Gate) -> Result<()> {
    gate.write(|book| Ok(book.end_logins()?))
}
