//! A scratch project to audit.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Project(TempDir);

pub(crate) struct Output {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::create_dir(project.root()).unwrap();
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.0.path().join("project")
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Runs in the project, with a scratch home and nothing else from the environment but `PATH`.
    pub(crate) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.root()).env_clear().env("HOME", self.0.path());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    pub(crate) fn sayso(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_sayso"))
    }

    pub(crate) fn audit(&self, arguments: &[&str]) -> Output {
        Output::of(self.sayso().arg("audit").args(arguments))
    }

    pub(crate) fn report(&self, arguments: &[&str]) -> Value {
        let output = self.audit(&[&["--format", "json"], arguments].concat());
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("exit {}: {}", output.status, output.stderr))
    }
}

impl Output {
    pub(crate) fn of(command: &mut Command) -> Self {
        let done = command.output().unwrap_or_else(|cause| panic!("cannot run {:?}: {cause}", command.get_program()));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: done.status.code().unwrap_or(-1), stdout: text(done.stdout), stderr: text(done.stderr) }
    }
}

/// The failures and warnings of a JSON report, suppressed ones included.
pub(crate) fn faults(report: &Value) -> Vec<&Value> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["result"] == "fail" || it["result"] == "warn")
        .collect()
}

/// Each failure and warning as `FILE:LINE RESULT RULE`.
pub(crate) fn summary(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{}:{} {} {}", it["file"], it["line"], it["result"], it["rule"]).replace('"', "");
    faults(report).into_iter().map(line).collect()
}

pub(crate) fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A file that `tests/audit/setup` installs.
pub(crate) fn installed(path: &str) -> PathBuf {
    let path = repository_file("target/audit-tools").join(path);
    assert!(path.exists(), "run tests/audit/setup to install {}", path.display());
    path
}
