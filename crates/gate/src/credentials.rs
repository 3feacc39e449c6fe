//! Worker tokens and consent keys. Each is a statement that the operator signed, and holds no secret.

use base16ct::lower::encode_string as hex;
use base16ct::mixed::decode_vec as unhex;
use consent::{Capability, Dimension, Grant, Limit, Meter, Period, Rule, Time, glob};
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
        let consent = Some(ConsentKey { public: hex(pair.public_key().as_ref()), capabilities });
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
                "sign for the application's customers, and never for you: approve their held actions, and grant {}",
                text::list(&key.capabilities, usize::MAX)
            ),
        }
    }
}

/// A grant of one of an application's own capabilities. To the decision, that is a tool of that name.
pub fn application_grant(job: &str, capability: &str, limits: &[(u64, Period)], expires: Time) -> Grant {
    let scope = [(Dimension::Tool, vec![glob::escape(capability)])].into();
    let meter = Meter::Count(Capability::ToolCall);
    Grant {
        job: job.into(),
        repository: Some(SERVED.into()),
        rules: vec![Rule { capability: Capability::ToolCall, scope, except: Default::default(), own: false }],
        limits: limits.iter().map(|&(max, per)| Limit { meter, max, per }).collect(),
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
            let limits: Vec<_> = grant.limits.iter().map(|limit| (limit.max, limit.per)).collect();
            self.capabilities.iter().any(|name| *grant == application_grant(&grant.job, name, &limits, grant.expires))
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
    let mut keys = credentials.iter().filter_map(|credential| credential.consent.as_ref());
    let key = keys.find(|key| key.public == public).ok_or("its consent key has expired or been revoked")?;
    let (Ok(public), Ok(signature)) = (unhex(public), unhex(signature)) else {
        return Err("its signature is damaged".into());
    };
    let message = format!("{NAMESPACE}\n{}", signed.body);
    if signed.digest != digest(&signed.body)
        || UnparsedPublicKey::new(&ED25519, public).verify(message.as_bytes(), &signature).is_err()
    {
        return Err("it is not what the consent key signed".into());
    }
    match key.may_sign(&Statement::parse(&signed.body)?) {
        true => Ok(()),
        false => Err("a consent key signs only for customers, and only the capabilities that it lists".into()),
    }
}
