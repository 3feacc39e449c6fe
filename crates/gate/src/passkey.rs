//! Passkeys. One signs a statement's own hash, and counts only while a listed key's enrolment of it is on file.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use consent::Time;
use ledger::Signed;
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Home, Passkey, digest};

pub(crate) const SCHEME: &str = "webauthn";

/// The authenticator saw a person, and checked a fingerprint, face or PIN.
const PRESENT_AND_VERIFIED: u8 = 0b101;

#[derive(Clone, Debug, Serialize)]
pub struct EnrolledPasskey {
    pub code: String,
    #[serde(flatten)]
    pub passkey: Passkey,
    pub since: Time,
}

/// What `navigator.credentials.get` returned. It is stored as the signature.
#[derive(Deserialize)]
pub(crate) struct Assertion {
    pub(crate) credential: String,
    authenticator_data: String,
    client_data: String,
    signature: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientData {
    r#type: String,
    challenge: String,
    origin: String,
    #[serde(default)]
    cross_origin: bool,
}

/// A passkey's file: the statement that enrols it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Enrolment {
    pub(crate) body: String,
    pub(crate) signature: String,
}

pub(crate) fn folder(home: &Home) -> PathBuf {
    home.config.join("passkeys")
}

pub(crate) fn file(folder: &Path, credential: &str) -> PathBuf {
    folder.join(digest(credential)).with_extension("json")
}

impl Passkey {
    /// Short enough to compare between the browser and the terminal.
    pub fn code(&self) -> String {
        let hash = digest(&self.public_key);
        format!("{}-{}-{}", &hash[..4], &hash[4..8], &hash[8..12])
    }

    /// What the browser must be given as the challenge: the SHA-256 of the statement.
    pub fn challenge(statement: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(statement))
    }

    /// Unverified, like any [`Signed`].
    pub fn signed(statement: String, assertion: String) -> Signed {
        Signed { digest: digest(&statement), body: statement, scheme: SCHEME.into(), signature: assertion }
    }

    pub fn is_usable(&self) -> bool {
        self.key().is_some() && BASE64_URL_SAFE_NO_PAD.decode(&self.credential).is_ok_and(|id| !id.is_empty())
    }

    fn key(&self) -> Option<UnparsedPublicKey<Vec<u8>>> {
        // For each kind, what precedes the key itself has a fixed length.
        let (algorithm, header): (&'static dyn VerificationAlgorithm, usize) = match self.algorithm {
            -7 => (&signature::ECDSA_P256_SHA256_ASN1, 26),
            -8 => (&signature::ED25519, 12),
            -257 => (&signature::RSA_PKCS1_2048_8192_SHA256, 24),
            _ => return None,
        };
        let key = BASE64_URL_SAFE_NO_PAD.decode(&self.public_key).ok()?.get(header..)?.to_vec();
        Some(UnparsedPublicKey::new(algorithm, key))
    }

    pub(crate) fn check(&self, assertion: &Assertion, statement: &str) -> Result<(), &'static str> {
        const DAMAGED: &str = "its signature is damaged";
        let bytes = |text: &str| BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|_| DAMAGED);
        let (data, client) = (bytes(&assertion.authenticator_data)?, bytes(&assertion.client_data)?);
        let message = [&data[..], &Sha256::digest(&client)[..]].concat();
        self.key().ok_or(DAMAGED)?.verify(&message, &bytes(&assertion.signature)?).map_err(|_| DAMAGED)?;

        let client: ClientData = serde_json::from_slice(&client).map_err(|_| DAMAGED)?;
        if client.r#type != "webauthn.get" || client.challenge != Self::challenge(statement) {
            return Err("its passkey signed something else");
        }
        let host = self.origin.split("://").last().and_then(|address| address.split(':').next()).unwrap_or_default();
        if client.origin != self.origin || client.cross_origin || !data.starts_with(&Sha256::digest(host)) {
            return Err("its passkey signed for another site");
        }
        match data.get(32) {
            Some(flags) if flags & PRESENT_AND_VERIFIED == PRESENT_AND_VERIFIED => Ok(()),
            _ => Err("its passkey signed without checking who was there"),
        }
    }
}
