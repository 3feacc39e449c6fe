//! Whose signature is a yes, and checking it.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ledger::Signed;
use sha2::{Digest, Sha256};
use ssh_key::{Algorithm, HashAlg, PublicKey, SshSig};

use crate::credentials::{self, CONSENT_SCHEME};
use crate::home::is_absent;
use crate::passkey::{Assertion, Enrolment, file};
use crate::statement::NAMESPACE;
use crate::{Claim, Credential, EnrolledPasskey, Error, Home, Result, Statement, digest, locked};

pub(crate) const SSH_SCHEME: &str = "ssh";

/// A security key's signature ends with a byte of flags and a four-byte counter.
const FLAGS_FROM_END: usize = 4;
const USER_PRESENT: u8 = 1;
const MOST_REMEMBERED: usize = 200_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Signers {
    keys: Vec<PublicKey>,
    pub file: PathBuf,
    /// Known to a server alone.
    pub(crate) credentials: Vec<Credential>,
    verified: Verified,
    pub(crate) passkeys: PathBuf,
}

impl Signers {
    /// Root's list for this user if there is one, else the owner's own.
    pub fn load(home: &Home) -> Result<Self> {
        let system = Self::system_file();
        let file = match fs::metadata(&system) {
            Err(error) if is_absent(&error) => Self::own_file(home),
            _ => {
                for path in system.ancestors().take(3) {
                    let found = fs::metadata(path).map_err(Error::file(path))?;
                    if found.uid() != 0 || found.mode() & 0o022 != 0 {
                        return Err(Error::unavailable(format!("{} must be writable by root alone", path.display())));
                    }
                }
                system
            }
        };
        let text = match fs::read_to_string(&file) {
            Err(error) if is_absent(&error) => String::new(),
            text => text.map_err(Error::file(&file))?,
        };
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let keys = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(line, number)| {
            PublicKey::from_openssh(line).map_err(|_| {
                Error::unavailable(format!("{} line {number} is not an OpenSSH public key", file.display()))
            })
        });
        let keys: Vec<_> = keys.collect::<Result<_>>()?;
        let verified = Verified::against(&keys);
        Ok(Self { keys, file, credentials: Vec::new(), verified, passkeys: crate::passkey::folder(home) })
    }

    pub(crate) fn with(&self, credentials: Vec<Credential>) -> Self {
        Self { credentials, verified: Verified::default(), ..self.clone() }
    }

    pub fn own_file(home: &Home) -> PathBuf {
        home.config.join("signers")
    }

    pub fn system_file() -> PathBuf {
        format!("/etc/sayso/signers/{}", rustix::process::getuid().as_raw()).into()
    }

    pub fn is_roots(&self) -> bool {
        self.file == Self::system_file()
    }

    pub fn fingerprints(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.fingerprint(HashAlg::Sha256).to_string()).collect()
    }

    /// The statement, if a listed key signed exactly this for `owner`.
    pub fn verify(&self, signed: &Signed, owner: &str) -> Result<Statement, String> {
        self.vouch(signed, Statement::parse(&signed.body), owner)
    }

    /// The same, where `read` is what came of parsing its body.
    pub(crate) fn vouch(
        &self,
        signed: &Signed,
        read: Result<Statement, String>,
        owner: &str,
    ) -> Result<Statement, String> {
        if signed.scheme == crate::passkey::SCHEME {
            return self.verify_passkey(signed, owner);
        }
        self.verified.once(signed, || self.check_signature(signed))?;
        let statement = read?;
        if statement.owner == owner { Ok(statement) } else { Err("it belongs to another owner".into()) }
    }

    fn check_signature(&self, signed: &Signed) -> Result<(), String> {
        if signed.scheme == CONSENT_SCHEME {
            return credentials::check_signature(&self.credentials, signed);
        }
        if signed.scheme != SSH_SCHEME {
            return Err("it is signed in a way that this release does not know".into());
        }
        let signer = signer_of(signed)?;
        if !self.keys.iter().any(|key| key.key_data() == signer.key_data()) {
            return Err(format!("its key is not in {}", self.file.display()));
        }
        Ok(())
    }
}

impl Signers {
    pub(crate) fn enrolled(&self, file: &Path, owner: &str) -> Option<EnrolledPasskey> {
        let Enrolment { body, signature } = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let signed = Signed { digest: digest(&body), body, scheme: SSH_SCHEME.into(), signature };
        match self.verify(&signed, owner).ok()? {
            Statement { claim: Claim::AddPasskey { passkey }, issued, .. } => {
                Some(EnrolledPasskey { code: passkey.code(), passkey, since: issued })
            }
            _ => None,
        }
    }

    fn verify_passkey(&self, signed: &Signed, owner: &str) -> Result<Statement, String> {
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

/// Hashes of the records whose signatures have been checked against one list of signers.
#[derive(Clone, Debug, Default)]
struct Verified(Arc<Mutex<HashSet<[u8; 32]>>>);

/// It is no part of who may sign.
impl PartialEq for Verified {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Verified {
    /// A door that lives long loads the list for every call. What it has checked holds until the list changes.
    fn against(keys: &[PublicKey]) -> Self {
        static LAST: Mutex<Option<(Vec<PublicKey>, Verified)>> = Mutex::new(None);
        let mut last = locked(&LAST);
        last.take_if(|(known, _)| known != keys);
        last.get_or_insert_with(|| (keys.to_vec(), Self::default())).1.clone()
    }

    fn once(&self, signed: &Signed, check: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
        let mut hash = Sha256::new();
        for part in [&signed.digest, &signed.body, &signed.scheme, &signed.signature] {
            hash.update(part.len().to_le_bytes());
            hash.update(part);
        }
        let hash: [u8; 32] = hash.finalize().into();
        if !locked(&self.0).contains(&hash) {
            check()?;
            let mut known = locked(&self.0);
            if known.len() >= MOST_REMEMBERED {
                known.clear();
            }
            known.insert(hash);
        }
        Ok(())
    }
}

pub(crate) fn needs_touch(key: &PublicKey) -> bool {
    matches!(key.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256)
}

/// The key that made a sound signature, listed or not.
pub(crate) fn signer_of(signed: &Signed) -> Result<PublicKey, String> {
    let signature = SshSig::from_pem(&signed.signature).map_err(|_| "its signature is damaged")?;
    let key = PublicKey::from(signature.public_key().clone());
    if signed.digest != digest(&signed.body) || key.verify(NAMESPACE, signed.body.as_bytes(), &signature).is_err() {
        return Err("it was changed after it was signed".into());
    }
    let flags = signature.signature_bytes().iter().nth_back(FLAGS_FROM_END);
    if needs_touch(&key) && flags.is_none_or(|flags| flags & USER_PRESENT == 0) {
        return Err("its security key signed without a touch".into());
    }
    Ok(key)
}
