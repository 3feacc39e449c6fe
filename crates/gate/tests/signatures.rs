//! Statements as they are stored, signed here by a stand-in for a security key.

#![allow(clippy::unwrap_used)]

use ledger::Signed;
use sayso_gate::{Claim, Gate, Home, Signers, digest, time};
use sha2::{Digest, Sha256};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{KeyData, SkEd25519};
use ssh_key::{Algorithm, HashAlg, LineEnding, PublicKey, Signature, SshSig};

const TOUCHED: u8 = 1;

struct Owner {
    folder: tempfile::TempDir,
    pair: Ed25519Keypair,
}

impl Owner {
    fn new() -> Self {
        let owner = Self { folder: tempfile::tempdir().unwrap(), pair: Ed25519Keypair::from_seed(&[7; 32]) };
        std::fs::write(Signers::own_file(&owner.home()), PublicKey::from(owner.key()).to_openssh().unwrap()).unwrap();
        owner
    }

    fn home(&self) -> Home {
        Home { state: self.folder.path().into(), config: self.folder.path().into() }
    }

    fn key(&self) -> KeyData {
        KeyData::SkEd25519(SkEd25519::new(self.pair.public, "ssh:"))
    }

    fn sign(&self, body: &str, namespace: &str, flags: u8) -> Signed {
        let message = SshSig::signed_data(namespace, HashAlg::Sha512, body.as_bytes()).unwrap();
        let trailer = [flags, 0, 0, 0, 1];
        let inner: Signature = signature::Signer::sign(
            &self.pair,
            &[&Sha256::digest("ssh:")[..], &trailer, &Sha256::digest(message)].concat(),
        );
        let whole = Signature::new(Algorithm::SkEd25519, [inner.as_bytes(), &trailer].concat()).unwrap();
        let signature =
            SshSig::new(self.key(), namespace, HashAlg::Sha512, whole).unwrap().to_pem(LineEnding::LF).unwrap();
        Signed { digest: digest(body), body: body.into(), scheme: "ssh".into(), signature }
    }
}

/// A grant in the first released form, which every later release must go on reading.
fn stored_grant(expires: i64) -> String {
    r#"{"version":1,"sentence":"…","owner":"local","issued":1,"nonce":"n","claim":{"grant":{"replaces":null,"terms":{
        "job":"train","repository":"/r/.git","expires":EXPIRES,
        "rules":[{"capability":"git.push","scope":{"repo":["a/b"],"branch":["*"]},"except":{"branch":["main"]}}],
        "limits":[{"meter":"git.push","max":3,"per":"day"},{"meter":"spend","max":5000000,"per":"run"}]}}}}"#
        .replace("EXPIRES", &expires.to_string())
}

#[test]
fn a_signature_counts_once_with_a_touch_for_sayso_and_for_its_owner() {
    let (owner, body) = (Owner::new(), stored_grant(time::now() + 30 * time::DAY));
    let gate = Gate::new(owner.home());
    let refusal = |gate: &Gate, signed| gate.accept(&signed).unwrap_err().to_string();
    assert!(refusal(&gate, owner.sign(&body, "sayso", 0)).contains("without a touch"));
    assert!(refusal(&gate, owner.sign(&body, "git", TOUCHED)).contains("does not count"));
    assert!(refusal(&gate.for_owner("other"), owner.sign(&body, "sayso", TOUCHED)).contains("another owner"));
    let narrowed_by_a_later_release = body.replace(r#""job""#, r#""weekdays_only":true,"job""#);
    assert!(refusal(&gate, owner.sign(&narrowed_by_a_later_release, "sayso", TOUCHED)).contains("newer release"));

    let id = gate.accept(&owner.sign(&body, "sayso", TOUCHED)).unwrap().unwrap();
    let clauses = gate.grant(id).unwrap().grant.clauses();
    assert_eq!(
        clauses,
        ["push to any branch but main in a/b (at most 3 in any 24 hours)", "spend at most $5 in one run on models"]
    );
    assert!(gate.for_owner("other").grants().unwrap().is_empty());
    gate.revoke(id).unwrap();
    assert!(gate.accept(&owner.sign(&body, "sayso", TOUCHED)).is_err(), "a revoked grant came back");
}

#[test]
fn a_long_grants_coming_expiry_leaves_one_notice() {
    let owner = Owner::new();
    let gate = Gate::new(owner.home());
    for days in [30, 2] {
        gate.accept(&owner.sign(&stored_grant(time::now() + days * time::DAY), "sayso", TOUCHED)).unwrap();
    }
    let terms = Box::new(gate.grants().unwrap().remove(1).grant);
    let short = gate.statement(String::new(), Claim::Grant { terms, replaces: None });
    gate.accept(&owner.sign(&short.text().unwrap(), "sayso", TOUCHED)).unwrap();

    gate.remind_of_expiry().and_then(|()| gate.remind_of_expiry()).unwrap();
    let told = gate.read(|book| Ok(book.notices(None, 10)?)).unwrap();
    assert!(matches!(&told[..], [one] if one.body.title.ends_with("sayso renew g-2")), "{told:?}");
    assert_eq!(gate.read(|book| Ok(book.peek_outbox(9)?)).unwrap(), ["n-1"]);
}
