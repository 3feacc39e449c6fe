//! Passkeys. One signs a statement's own hash, and counts only while a listed key's enrolment of it is on file.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use consent::Time;
use ledger::Signed;
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::home::json_files;
use crate::signers::SSH_SCHEME;
use crate::{Claim, Error, Gate, Home, Result, Signers, Statement, digest, write_atomically};

pub(crate) const SCHEME: &str = "webauthn";

/// The authenticator saw a person, and checked a fingerprint, face or PIN.
const PRESENT_AND_VERIFIED: u8 = 0b101;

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

#[derive(Clone, Debug, Serialize)]
pub struct Enrolled {
    pub code: String,
    #[serde(flatten)]
    pub passkey: Passkey,
    pub since: Time,
}

/// What `navigator.credentials.get` returned. It is stored as the signature.
#[derive(Deserialize)]
struct Assertion {
    credential: String,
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
struct Enrolment {
    body: String,
    signature: String,
}

pub(crate) fn folder(home: &Home) -> PathBuf {
    home.config.join("passkeys")
}

fn file(folder: &Path, credential: &str) -> PathBuf {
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

    fn check(&self, assertion: &Assertion, statement: &str) -> Result<(), &'static str> {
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

impl Signers {
    fn enrolled(&self, file: &Path, owner: &str) -> Option<Enrolled> {
        let Enrolment { body, signature } = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let signed = Signed { digest: digest(&body), body, scheme: SSH_SCHEME.into(), signature };
        match self.verify(&signed, owner).ok()? {
            Statement { claim: Claim::AddPasskey { passkey }, issued, .. } => {
                Some(Enrolled { code: passkey.code(), passkey, since: issued })
            }
            _ => None,
        }
    }

    pub(crate) fn verify_passkey(&self, signed: &Signed, owner: &str) -> Result<Statement, String> {
        let assertion: Assertion = serde_json::from_str(&signed.signature).map_err(|_| "its signature is damaged")?;
        let enrolled = self.enrolled(&file(&self.passkeys, &assertion.credential), owner);
        enrolled.ok_or("its passkey is not enrolled")?.passkey.check(&assertion, &signed.body)?;
        let statement = Statement::parse(&signed.body)?;
        match statement.claim {
            _ if signed.digest != digest(&signed.body) => Err("it was changed after it was signed".into()),
            _ if statement.owner != owner => Err("it belongs to another owner".into()),
            Claim::Grant { .. } | Claim::Approve { .. } | Claim::Resume { .. } | Claim::Undo { .. } => Ok(statement),
            _ => Err("a passkey can only grant, approve, resume and undo".into()),
        }
    }
}

impl Gate {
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
        let event = ledger::Event::new("revoke", format!("the passkey \"{}\"", passkey.name), [passkey.code()]);
        self.write(|book| Ok(book.log(None, None, &event)?))
    }
}
