//! What the owner signs. The format is stored: add to it, and change nothing.

use consent::{Grant, Pins, Push, Time};
use ledger::{GrantId, QuestionId};
use serde::{Deserialize, Serialize};

use crate::{Result, time, unique_id};

/// Keeps a signature made for git or a file from passing as consent.
pub(crate) const NAMESPACE: &str = "sayso";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    version: u32,
    /// What the owner read.
    pub sentence: String,
    pub owner: String,
    pub issued: Time,
    nonce: String,
    pub claim: Claim,
    /// The person who said yes, where several share an owner. It is the signer's word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Claim {
    Grant {
        terms: Box<Grant>,
        /// The grant that this one renews, and so ends.
        replaces: Option<GrantId>,
    },
    Approve {
        actions: Vec<Approval>,
        expires: Time,
    },
    Resume {
        stops: Vec<String>,
    },
    AddPasskey {
        passkey: Passkey,
    },
    /// Lets the web inbox take these actions back on a remote, once.
    Undo {
        items: Vec<ledger::ItemId>,
    },
    /// These tools of an MCP server only read. Each name has the digest of its definition.
    Trust {
        server: String,
        tools: std::collections::BTreeMap<String, String>,
        /// What agent hosts called the server. Trust does not depend on it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// Lets one more key sign.
    AddSigner {
        key: String,
    },
    /// Makes a worker token or a consent key.
    Credential(Box<Credential>),
}

/// A yes to one held action, once. Signed and stored: add optional fields only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub question: QuestionId,
    pub job: String,
    pub fingerprint: String,
    /// In format 1, the commit that was checked out for a push. `pushes` says what is sent.
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<Push>,
    /// Format 1 has none, which is not the same as an action that has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pins: Option<Pins>,
    /// A digest of the question's text and state as the owner saw them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<String>,
}

/// Signed and stored: add optional fields only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub name: String,
    /// The SHA-256 of the bearer token.
    pub token: String,
    pub expires: Time,
    /// The one owner that it may act for.
    pub owner: Option<String>,
    /// The one job that it may act in.
    pub job: Option<String>,
    /// `None` for a worker token.
    pub consent: Option<ConsentKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConsentKey {
    /// Ed25519, in hex.
    pub public: String,
    /// The application's closed list.
    pub capabilities: Vec<String>,
    /// The public keys that this one replaces. What they signed counts as if this one had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
}

/// Signed and stored. Bytes are in base64url, as browsers write them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Passkey {
    pub credential: String,
    /// A COSE number: -7 (P-256), -8 (Ed25519) or -257 (RSA).
    pub algorithm: i32,
    /// A DER SubjectPublicKeyInfo.
    pub public_key: String,
    /// The one origin whose pages it signs for.
    pub origin: String,
    pub name: String,
}

impl Statement {
    pub(crate) fn new(owner: &str, sentence: String, claim: Claim) -> Self {
        Self {
            version: VERSION,
            sentence,
            owner: owner.into(),
            issued: time::now(),
            nonce: unique_id(),
            claim,
            by: None,
        }
    }

    pub fn text(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let statement = serde_json::from_str::<Self>(text).ok().filter(|statement| statement.version == VERSION);
        statement.ok_or_else(|| "it is damaged, or from a newer release".into())
    }
}
