//! A scratch project whose whole outside world is `tests/run/internet.py`.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use crate::common::{Done, SAYSO, Scratch};
use crate::support::{eventually, in_repository};

pub(crate) const TOKEN: &str = "gho_real1real1real1real1real1real1real1";

/// The real interpreter, since a version manager's shim needs the real home folder.
static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().into()
});

pub(crate) struct Night {
    scratch: Scratch,
    internet: Child,
    pub(crate) outside: PathBuf,
    pub(crate) variables: Vec<(String, String)>,
}

impl Deref for Night {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Night {
    /// `acme/widgets` is on the mock GitHub, with `main` pushed.
    pub(crate) fn new() -> Self {
        let scratch = Scratch::new();
        let outside = scratch.home.with_file_name("outside");
        scratch
            .sh(&format!("git clone -q --bare --single-branch -b main . {}/git/acme/widgets.git", outside.display()));
        scratch.sh("git update-ref refs/remotes/origin/main main && mkdir ../bin");
        let mut python = Command::new(&*PYTHON);
        python.arg("-B").arg(in_repository("tests/run/internet.py")).arg(&outside);
        let mut internet = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut port = String::new();
        BufReader::new(internet.stdout.take().unwrap()).read_line(&mut port).unwrap();

        let tools = in_repository("target/run-tools/bin");
        assert!(tools.join("gh").exists(), "run tests/run/setup first");
        let own = [&*PYTHON, Path::new(env!("CARGO"))].map(|program| program.parent().unwrap().to_owned());
        let usual = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
        let (first, last) = ([scratch.home.join("bin"), tools], [in_repository("target/hosts/node/bin")]);
        let path = std::env::join_paths(first.iter().chain(&own).chain(&usual).chain(&last)).unwrap();
        let proxy = format!("http://127.0.0.1:{}", port.trim());
        let variables = [
            ("PATH", path.to_str().unwrap()),
            ("HTTPS_PROXY", &proxy),
            ("HTTP_PROXY", &proxy),
            ("SSL_CERT_FILE", outside.join("ca.pem").to_str().unwrap()),
            ("GH_TOKEN", TOKEN),
            // gh reports one command in a hundred, which would upset the counts of requests.
            ("GH_TELEMETRY", "false"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self { scratch, internet, outside, variables: variables.into() }
    }

    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub(crate) fn program_as_owner(&self, program: &str) -> Command {
        let mut command = self.command(program);
        command.envs(self.variables.iter().cloned());
        command
    }

    /// `sayso`, with its arguments split at spaces.
    pub(crate) fn owner(&self, arguments: &str) -> Done {
        Done::of(self.program_as_owner(SAYSO).args(arguments.split_whitespace()))
    }

    /// Signs a grant for the job `night`.
    pub(crate) fn allow(&self, arguments: &str) {
        self.owner(&format!("grant night {arguments} --yes")).ok();
    }

    pub(crate) fn start(&self, flags: &str, script: &str) -> Child {
        let mut command = self.program_as_owner(SAYSO);
        // A test that goes wrong must end, not hang.
        let limit = (!flags.contains("--max-time")).then_some("--max-time=150s");
        command
            .args(["run", "night"])
            .args(limit)
            .args(flags.split_whitespace())
            .args(["--", "bash", "-ec", script])
            .spawn()
            .unwrap()
    }

    /// Runs the test's own shell text inside a run of the job `night`.
    pub(crate) fn inside(&self, script: &str) -> Done {
        self.start("", script).into()
    }

    /// What reached the outside, oldest first.
    pub(crate) fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.outside.join("requests.jsonl")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// How many of them mention `text` in their method, path or body.
    pub(crate) fn sent(&self, text: &str) -> usize {
        let line = |request: &Value| ["method", "path", "body"].map(|field| request[field].as_str().unwrap()).join(" ");
        self.requests().iter().filter(|request| line(request).contains(text)).count()
    }

    /// A branch's commit on the server, or nothing.
    pub(crate) fn remote(&self, branch: &str) -> String {
        self.sh(&format!(
            "git -C {}/git/acme/widgets.git for-each-ref --format='%(objectname)' refs/heads/{branch}",
            self.outside.display()
        ))
    }

    pub(crate) fn questions(&self) -> Vec<Value> {
        self.inbox()["questions"].as_array().unwrap().clone()
    }

    /// The capabilities that each open question needs, oldest first.
    pub(crate) fn held(&self) -> Vec<String> {
        let needs = |question: &Value| {
            let effects = question["effects"].as_array().unwrap().iter();
            effects.map(|effect| effect["capability"].as_str().unwrap()).collect::<Vec<_>>().join("+")
        };
        self.questions().iter().rev().map(needs).collect()
    }

    pub(crate) fn notice(&self) -> Value {
        self.inbox()["notices"][0].clone()
    }

    pub(crate) fn wait_for(&self, file: &str) {
        eventually(file, || self.project.join(file).exists());
    }
}

impl Drop for Night {
    fn drop(&mut self) {
        let _ = self.internet.kill();
        let _ = self.internet.wait();
    }
}
