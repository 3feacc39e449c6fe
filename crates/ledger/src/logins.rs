//! Links and sessions of the web inbox, each under the hash of its secret. None of them is consent.

use consent::Time;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sql::{Row, Value};
use crate::{Book, Result};

impl Book<'_> {
    pub fn set_login(&self, digest: &str, body: &impl Serialize, expires: Time) -> Result<()> {
        self.execute("DELETE FROM logins WHERE owner = $1 AND expires_at <= $2", &[self.now.into()])?;
        let sql = "INSERT INTO logins (owner, digest, body, expires_at) VALUES ($1, $2, $3, $4) \
            ON CONFLICT (owner, digest) DO UPDATE SET body = $3, expires_at = $4";
        self.execute(sql, &[digest.into(), Value::json(body)?, expires.into()]).map(drop)
    }

    /// `None` once it has expired.
    pub fn login<T: DeserializeOwned>(&self, digest: &str) -> Result<Option<T>> {
        let sql = "SELECT body FROM logins WHERE owner = $1 AND digest = $2 AND expires_at > $3";
        self.first(sql, &[digest.into(), self.now.into()], Row::json)
    }

    pub fn end_login(&self, digest: &str) -> Result<()> {
        self.execute("DELETE FROM logins WHERE owner = $1 AND digest = $2", &[digest.into()]).map(drop)
    }

    pub fn end_logins(&self) -> Result<()> {
        self.execute("DELETE FROM logins WHERE owner = $1", &[]).map(drop)
    }
}
