//! A scratch home with a git project in it, and the real binary run there with an empty environment.

// Each test target uses a part of this.
#![allow(dead_code, unreachable_pub, clippy::unwrap_used, clippy::panic)]

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub const SAYSO: &str = env!("CARGO_BIN_EXE_sayso");
pub const PASSPHRASE: &str = "correct horse";

pub struct Scratch {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    /// A repository of `acme/widgets`, on the branch `feature/x`, with one commit on `main`.
    pub project: PathBuf,
    pub temp: PathBuf,
}

#[derive(Debug)]
pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// Before `sayso init`.
    pub fn bare() -> Self {
        // Writing in a temporary folder is free, so the home must be elsewhere.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let is_temporary = ["/tmp", "/var/tmp", "/dev/shm"].iter().any(|folder| target.starts_with(folder));
        let parent = if is_temporary { std::env::home_dir().unwrap() } else { target.to_owned() };
        let folder = tempfile::Builder::new().prefix("sayso-test-").tempdir_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, temp) = (root.join("home"), root.join("tmp"));
        let scratch = Self { project: home.join("project"), home, temp, _folder: folder };
        fs::create_dir_all(&scratch.temp).unwrap();
        scratch.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
        scratch.write("README.md", "widgets\n");
        scratch.program("../askpass", &format!("echo '{PASSPHRASE}'"));
        scratch.sh("git init -q && git add . && git commit -qm start && git switch -qc feature/x");
        scratch.sh("git remote add origin https://github.com/acme/widgets.git");
        scratch
    }

    /// With a key that is quick to unlock.
    pub fn new() -> Self {
        let scratch = Self::bare();
        scratch.sh(&format!("ssh-keygen -q -t ed25519 -a 1 -N '{PASSPHRASE}' -f ../key"));
        scratch.sayso(&["init", "--key", "../key"]).ok();
        scratch
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(".local/state/sayso")
    }

    /// In the project, with nothing of the caller's environment but `PATH`.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.project).env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &self.home).env("TMPDIR", &self.temp).env("TZ", "UTC");
        command.env("SSH_ASKPASS", self.home.join("askpass")).env("SSH_ASKPASS_REQUIRE", "force");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn sayso(&self, arguments: &[&str]) -> Done {
        Done::of(self.command(SAYSO).args(arguments))
    }

    /// The same, with the arguments split at spaces.
    pub fn run(&self, arguments: &str) -> Done {
        self.sayso(&arguments.split(' ').collect::<Vec<_>>())
    }

    /// Signs a grant for the job `interactive`.
    pub fn grant(&self, arguments: &str) {
        self.run(&format!("grant interactive {arguments} --yes")).ok();
    }

    pub fn inbox(&self) -> Value {
        self.run("inbox --json").json()
    }

    /// Runs a test's own shell text in the project, and returns what it printed.
    pub fn sh(&self, script: &str) -> String {
        Done::of(self.command("sh").args(["-ec", script])).ok().stdout.trim().to_owned()
    }

    /// `path` starts at the project.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(&self.project).and_then(|()| fs::create_dir_all(path.parent().unwrap())).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn program(&self, path: &str, script: &str) {
        self.write(path, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.project.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.project.join(path)).ok()
    }

    /// TLS before a test's own port or socket, with `cert.pem`. It ends when the child is dropped. Also gives its port.
    pub fn tls_front(&self, target: &str) -> (Child, String) {
        self.make_certificate();
        let mut python = Command::new("python3");
        python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/serve/tls.py"), "cert.pem", "key.pem", target]);
        let mut front = python.current_dir(&self.project).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = std::io::BufRead::lines(std::io::BufReader::new(front.stdout.take().unwrap())).next();
        (front, port.unwrap().unwrap())
    }

    /// `cert.pem` and `key.pem`, for loopback.
    pub fn make_certificate(&self) {
        self.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
            -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE");
    }

    /// What Claude Code sends before a tool runs, with its own prompts off.
    pub fn payload(&self, tool: &str, input: Value) -> Value {
        json!({
            "session_id": "session", "cwd": self.project, "permission_mode": "bypassPermissions",
            "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input, "tool_use_id": "call",
        })
    }

    pub fn start_hook(&self, host: &str, payload: &[u8]) -> Child {
        let mut child = self.command(SAYSO).args(["hook", host]).stdin(Stdio::piped()).spawn().unwrap();
        // The hook stops reading a payload that is too large.
        let _ = child.stdin.take().unwrap().write_all(payload);
        child
    }

    pub fn hook(&self, host: &str, payload: &Value) -> Done {
        self.start_hook(host, payload.to_string().as_bytes()).into()
    }

    /// Asks the hook about a shell command. The command is not run.
    pub fn judge(&self, command: &str) -> Done {
        self.hook("claude", &self.payload("Bash", json!({ "command": command })))
    }
}

impl From<Child> for Done {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Done {
    pub fn of(command: &mut Command) -> Self {
        command.spawn().unwrap().into()
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, saying: &str) -> Self {
        assert_ne!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.says(saying)
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} is in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "{text:?} is not in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }

    /// The hook let the call through, in silence.
    #[track_caller]
    pub fn passes(self) {
        assert_eq!((self.status, self.stdout.as_str(), self.stderr.as_str()), (Some(0), "", ""));
    }

    /// The hook blocked the call, in the form that all three hosts obey.
    #[track_caller]
    pub fn blocks(self, code: &str) -> Self {
        assert_eq!(self.status, Some(2), "{}{}", self.stdout, self.stderr);
        let reason = self.stderr.trim_end();
        assert!(reason.starts_with(&format!("sayso [{code}]: ")), "{reason}");
        let decision =
            json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason });
        let expected = json!({ "decision": "block", "reason": reason, "hookSpecificOutput": decision });
        assert_eq!(serde_json::from_str::<Value>(&self.stdout).unwrap(), expected);
        self
    }
}
