//! Bringing a ledger of any earlier format to this one.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::sql::Session;
use crate::{Error, LOCAL_OWNER, Result};

const SCRIPTS: [&str; 2] = [include_str!("../migrations/001_start.sql"), include_str!("../migrations/002_events.sql")];

pub(crate) const FORMAT: usize = SCRIPTS.len();

/// `dialect` turns SQLite's text into the database's own.
pub(crate) fn from(format: usize, session: &dyn Session, dialect: fn(&str) -> String) -> Result<()> {
    SCRIPTS.get(format..).ok_or(Error::TooNew)?.iter().try_for_each(|script| session.script(&dialect(script)))?;
    if format == 1 { revoke_expired_keys(session) } else { Ok(()) }
}

/// In format 1 a consent key's expiry ended all that it had signed, and now only a revocation does. What had ended
/// must not come back.
fn revoke_expired_keys(session: &dyn Session) -> Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
    let sql = "SELECT id, body FROM statements WHERE owner = $1 AND kind = 'credential' AND revoked_at IS NULL";
    for mut row in session.run(sql, &[LOCAL_OWNER.into()])?.rows {
        // One that does not parse does not verify either.
        let (id, body) = (row.integer()?, row.json::<serde_json::Value>().unwrap_or_default());
        if let Some(expired) = body["claim"]["credential"]["expires"].as_u64().filter(|&expires| expires <= now) {
            let sql = "UPDATE statements SET revoked_at = $3 WHERE owner = $1 AND id = $2";
            session.run(sql, &[LOCAL_OWNER.into(), id.into(), expired.into()])?;
        }
    }
    Ok(())
}
