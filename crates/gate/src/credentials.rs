//! Worker tokens and consent keys. Each is a statement that the operator signed, and holds no secret.

use base16ct::lower::encode_string as hex;
use base16ct::mixed::decode_vec as unhex;
use consent::{Capability, Dimension, Grant, Limit, Meter, Rule, Time, glob};
use ledger::Signed;
use ring::rand::SystemRandom;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use crate::statement::NAMESPACE;
use crate::{Claim, ConsentKey, Credential, Error, LOCAL_OWNER, Result, SERVED, Statement, digest, text};

/// The signature is the public key and Ed25519's own signature, in hex, with a space between.
pub(crate) const CONSENT_SCHEME: &str = "consent-key";

/// For a secret.
pub fn random() -> Result<[u8; 32]> {
    let random = ring::rand::generate(&SystemRandom::new());
    Ok(random.map_err(|_| Error::unavailable("the system gave no random bytes"))?.expose())
}

impl Credential {
    /// With its secret.
    pub fn worker(name: &str, expires: Time) -> Result<(Self, String)> {
        let token = format!("sayso_worker_{}", hex(&random()?));
        Ok((Self { name: name.into(), token: digest(&token), expires, ..Self::default() }, token))
    }

    /// With its secret.
    pub fn consent_key(name: &str, expires: Time, capabilities: Vec<String>) -> Result<(Self, String)> {
        let (token, seed) = (format!("sayso_consent_{}", hex(&random()?)), random()?);
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(Error::unavailable)?;
        let consent = Some(ConsentKey { public: hex(pair.public_key().as_ref()), capabilities, replaces: Vec::new() });
        let credential = Self { name: name.into(), token: digest(&token), expires, consent, ..Self::default() };
        Ok((credential, format!("{token}.{}", hex(&seed))))
    }

    pub fn id(&self) -> String {
        format!("t-{:.8}", self.token)
    }

    /// Completes "it may …".
    pub fn powers(&self) -> String {
        let owner = self.owner.as_ref().map_or("any owner".into(), |owner| format!("the owner \"{owner}\""));
        let job = self.job.as_ref().map_or("any job".into(), |job| format!("the job \"{job}\""));
        match &self.consent {
            None => format!("ask and report for {owner} in {job}, and never grant or approve"),
            Some(key) => format!(
                "sign for the application's customers, and never for you: approve their held actions, and grant {}{}",
                text::list(&key.capabilities, usize::MAX),
                if key.replaces.is_empty() { "" } else { "; what the key that it replaces has signed stays in force" }
            ),
        }
    }
}

/// A grant of one of an application's own capabilities. To the decision, that is a tool of that name.
pub fn application_grant(job: &str, capability: &str, limits: &[Limit], expires: Time) -> Grant {
    let scope = [(Dimension::Tool, vec![glob::escape(capability)])].into();
    Grant {
        job: job.into(),
        repository: Some(SERVED.into()),
        rules: vec![Rule { capability: Capability::ToolCall, scope, except: Default::default(), own: false }],
        limits: limits.to_vec(),
        expires,
        ..Grant::default()
    }
}

impl ConsentKey {
    /// An application's signature, as it is stored. This checks nothing.
    pub fn signed(&self, body: String, signature: &str) -> Signed {
        let signature = format!("{} {signature}", self.public);
        Signed { digest: digest(&body), body, scheme: CONSENT_SCHEME.into(), signature }
    }

    fn may_sign(&self, statement: &Statement) -> bool {
        let is_listed = |grant: &Grant| {
            let is_its_own =
                |limit: &Limit| matches!(limit.meter, Meter::Count(Capability::ToolCall) | Meter::Amount(_));
            let is_of = |name: &String| *grant == application_grant(&grant.job, name, &grant.limits, grant.expires);
            grant.limits.iter().all(is_its_own) && self.capabilities.iter().any(is_of)
        };
        statement.owner != LOCAL_OWNER
            && match &statement.claim {
                Claim::Grant { terms, .. } => is_listed(terms),
                claim => matches!(claim, Claim::Approve { .. } | Claim::Resume { .. }),
            }
    }
}

/// Fails unless one of the consent keys among `credentials` signed this, and may sign such a thing.
pub(crate) fn check_signature(credentials: &[Credential], signed: &Signed) -> Result<(), String> {
    let (public, signature) = signed.signature.split_once(' ').ok_or("its signature is damaged")?;
    let statement = Statement::parse(&signed.body)?;
    // What a key signed in its life lasts as long as its sentence says.
    let alive = credentials.iter().filter(|credential| statement.issued < credential.expires);
    let mut keys: Vec<_> = alive.filter_map(|credential| credential.consent.as_ref()).collect();
    keys.retain(|key| key.public == public || key.replaces.iter().any(|earlier| earlier == public));
    if keys.is_empty() {
        return Err("its consent key has been revoked, or had expired".into());
    }
    let (Ok(public), Ok(signature)) = (unhex(public), unhex(signature)) else {
        return Err("its signature is damaged".into());
    };
    let message = format!("{NAMESPACE}\n{}", signed.body);
    if signed.digest != digest(&signed.body)
        || UnparsedPublicKey::new(&ED25519, public).verify(message.as_bytes(), &signature).is_err()
    {
        return Err("it is not what the consent key signed".into());
    }
    match keys.iter().any(|key| key.may_sign(&statement)) {
        true => Ok(()),
        false => Err("a consent key signs only for customers, and only the capabilities that it lists".into()),
    }
}
