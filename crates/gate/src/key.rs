//! The owner's key. OpenSSH does the signing, so sayso never sees a passphrase or a private key.

use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use ledger::Signed;
use ssh_key::PublicKey;

use crate::home::create_private;
use crate::signers::{SSH_SCHEME, needs_touch, signer_of};
use crate::statement::NAMESPACE;
use crate::{Error, Home, Result, Signers, Statement, digest, write_atomically};

/// Holds the path of the key in use.
const POINTER: &str = "signing-key";

#[derive(Clone, Debug)]
pub struct Key {
    pub path: PathBuf,
}

impl Key {
    /// The key that `sayso init` set up.
    pub fn of(home: &Home) -> Result<Self> {
        let pointer = fs::read_to_string(home.config.join(POINTER));
        let path =
            pointer.map_err(|_| Error::unavailable("there is no key to sign with yet").hint("run `sayso init`"))?;
        Ok(Self { path: home.config.join(path.trim_end()) })
    }

    /// Makes a key, for which OpenSSH asks a passphrase, and lists it as a signer.
    pub fn create(home: &Home) -> Result<Self> {
        create_private(&home.config)?;
        let key = Self { path: home.config.join("key") };
        if key.path.exists() {
            return Self::adopt(home, &key.path);
        }
        run(ssh_keygen().args(["-q", "-t", "ed25519", "-C", "sayso", "-f"]).arg(&key.path))
            .map_err(|cause| Error::unavailable(format!("no key was made: {cause}")))?;
        if key.opens_without_passphrase()? {
            for file in [key.path.clone(), key.path.with_extension("pub")] {
                fs::remove_file(&file).map_err(Error::file(&file))?;
            }
            return Err(Error::invalid("the key needs a passphrase, or any agent could sign with it")
                .hint("run `sayso init` again and give one"));
        }
        let public = key.public().ok_or_else(|| Error::unavailable("ssh-keygen wrote no public key"))?;
        key.enrol(home, &public)
    }

    /// Lists an existing key as a signer, once it has shown that it can sign.
    pub fn adopt(home: &Home, path: &Path) -> Result<Self> {
        let key = Self { path: std::path::absolute(path).map_err(Error::file(path))? };
        let proof = key.sign_texts(vec![format!("This key signs for sayso. {}", crate::unique_id())])?.remove(0);
        key.enrol(home, &signer_of(&proof).map_err(Error::unavailable)?)
    }

    pub fn sign(&self, statement: &Statement) -> Result<Signed> {
        self.sign_all(std::slice::from_ref(statement)).map(|mut signed| signed.remove(0))
    }

    /// Fails if the key is gone, or would sign for anyone who can read it.
    pub fn check(&self) -> Result<()> {
        fs::metadata(&self.path).map_err(Error::file(&self.path))?;
        let is_public = self.path.extension().is_some_and(|extension| extension == "pub");
        if self.is_hardware() || !(is_public || self.opens_without_passphrase()?) {
            return Ok(());
        }
        let path = self.path.display();
        Err(Error::unavailable(if is_public {
            format!("{path} is a public key, and an ssh-agent would sign with it unasked; give its private key")
        } else {
            format!(
                "{path} needs neither a passphrase nor a touch, so an agent could sign with it; add a passphrase with `ssh-keygen -p -f {path}`"
            )
        }))
    }

    /// Asks for the passphrase once.
    pub fn sign_all(&self, statements: &[Statement]) -> Result<Vec<Signed>> {
        self.sign_texts(statements.iter().map(Statement::text).collect::<Result<_>>()?)
    }

    fn sign_texts(&self, bodies: Vec<String>) -> Result<Vec<Signed>> {
        self.check()?;
        let folder = tempfile::tempdir().map_err(Error::file(&env::temp_dir()))?;
        let files: Vec<_> = (0..bodies.len()).map(|at| folder.path().join(format!("statement-{at}"))).collect();
        for (file, body) in files.iter().zip(&bodies) {
            fs::write(file, body).map_err(Error::file(file))?;
        }
        let mut command = ssh_keygen();
        if !self.is_hardware() {
            // An ssh-agent that holds the key would sign without asking.
            command.env_remove("SSH_AUTH_SOCK");
        }
        command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(&self.path).args(&files);
        // OpenSSH gives up at the first mistyped passphrase.
        let retries = if std::io::stdin().is_terminal() && !self.is_hardware() { 2 } else { 0 };
        (0..retries)
            .fold(run(&mut command), |signed, _| signed.or_else(|_| run(&mut command)))
            .map_err(|cause| Error::unavailable(format!("nothing was signed: {cause}")))?;
        files.iter().zip(bodies).map(|(file, body)| self.signature_of(file, body)).collect()
    }

    fn signature_of(&self, file: &Path, body: String) -> Result<Signed> {
        let signature = fs::read_to_string(file.with_extension("sig")).map_err(Error::file(file))?;
        let signed = Signed { digest: digest(&body), body, scheme: SSH_SCHEME.into(), signature };
        let signer = signer_of(&signed).map_err(|cause| Error::unavailable(format!("nothing was signed: {cause}")))?;
        if self.is_hardware() && !needs_touch(&signer) {
            return Err(Error::unavailable(format!("{} does not match its public key", self.path.display())));
        }
        Ok(signed)
    }

    fn public(&self) -> Option<PublicKey> {
        let read = |path: PathBuf| PublicKey::from_openssh(fs::read_to_string(path).ok()?.trim()).ok();
        read(self.path.with_added_extension("pub")).or_else(|| read(self.path.clone()))
    }

    fn is_hardware(&self) -> bool {
        self.public().as_ref().is_some_and(needs_touch)
    }

    fn opens_without_passphrase(&self) -> Result<bool> {
        let mut command = Command::new("ssh-keygen");
        let tried = command.args(["-y", "-P", "", "-f"]).arg(&self.path).stdin(Stdio::null()).output();
        Ok(tried.map_err(|error| Error::unavailable(not_started(&error)))?.status.success())
    }

    fn enrol(self, home: &Home, public: &PublicKey) -> Result<Self> {
        let file = Signers::own_file(home);
        let line = PublicKey::from(public.key_data().clone()).to_openssh();
        let line = line.map_err(|error| Error::unavailable(format!("the public key cannot be written: {error}")))?;
        let listed = fs::read_to_string(&file).unwrap_or_default();
        if !listed.contains(&line) {
            write_atomically(&file, format!("{}\n{line}\n", listed.trim_end()).trim_start().as_bytes())?;
        }
        let pointer = self.path.strip_prefix(&home.config).unwrap_or(&self.path);
        write_atomically(&home.config.join(POINTER), pointer.as_os_str().as_bytes())?;
        Ok(self)
    }
}

fn ssh_keygen() -> Command {
    let mut command = Command::new("ssh-keygen");
    // Left to itself, OpenSSH uses `SSH_ASKPASS` only where there is a display.
    if env::var_os("SSH_ASKPASS").is_some()
        && env::var_os("SSH_ASKPASS_REQUIRE").is_none()
        && !std::io::stdin().is_terminal()
    {
        command.env("SSH_ASKPASS_REQUIRE", "force");
    }
    command
}

/// OpenSSH keeps the terminal, to ask for the passphrase or a touch and to say what went wrong.
fn run(command: &mut Command) -> Result<(), String> {
    match command.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err("ssh-keygen failed. It needs the right passphrase, at a terminal or through SSH_ASKPASS".into()),
        Err(error) => Err(not_started(&error)),
    }
}

fn not_started(error: &std::io::Error) -> String {
    format!("ssh-keygen cannot be started ({error}); install OpenSSH")
}
