//! Pastes each gate's fix into a program on the real library, and runs it. `cases/fixes.md` has the programs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::project::{Output, Project, faults, installed, repository_file};
use crate::samples::GATE;

const CASES: &str = include_str!("cases/fixes.md");

struct Case {
    title: &'static str,
    is_python: bool,
    /// The folder that its libraries are installed in.
    tools: &'static str,
    /// Each as `NAME`, or `NAME=FOLDER`. A `?` in front leaves it unpinned.
    libraries: Vec<&'static str>,
    program: &'static str,
}

/// Each fence's info string and text.
fn fences(markdown: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    markdown.split("```").skip(1).step_by(2).map(|fence| fence.split_once('\n').unwrap())
}

fn cases() -> impl Iterator<Item = Case> {
    CASES.split("\n## ").skip(1).map(|section| {
        let (info, program) = fences(section).next().unwrap();
        let words: Vec<&str> = info.split(' ').collect();
        let title = section.lines().next().unwrap();
        Case { title, is_python: words[0] == "py", tools: words[1], libraries: words[2..].to_vec(), program }
    })
}

fn run_all(tools: &[&str]) {
    let wanted = std::env::var("SAYSO_CASES").unwrap_or_default();
    let chosen = cases().filter(|case| tools.contains(&case.tools) && case.title.contains(&wanted));
    let complaints: Vec<String> =
        chosen.filter_map(|case| Some(format!("{}: {}", case.title, case.check().err()?))).collect();
    assert!(complaints.is_empty(), "{}", complaints.join("\n\n"));
}

#[test]
fn in_javascript() {
    run_all(&["node"]);
}

#[test]
fn in_python() {
    run_all(&["python"]);
}

#[test]
#[ignore = "needs tests/audit/setup --large"]
fn on_large_libraries() {
    run_all(&["node-large", "crewai", "google-adk", "langgraph-0"]);
}

fn expect(holds: bool, complaint: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

impl Case {
    fn check(&self) -> Result<(), String> {
        let project = self.project();
        let report = project.report(&[]);
        let finding = faults(&report).into_iter().find(|it| it["rule"] == GATE && it["result"] == "fail");
        let finding = finding.ok_or("the audit finds no failure to fix")?;
        let fix = finding["fix"].as_str().unwrap();
        let ungated = self.run(&project, "n")?;
        expect(ungated > 0, "the tool does not run before the fix")?;

        let pasted = self.paste(fix);
        project.write(self.file(), &pasted);
        self.keep(&pasted, &project);
        expect(self.run(&project, "n")? == 0, format!("the tool runs after this fix:\n{fix}"))?;
        if fix.contains("requestApproval") || fix.contains("request_approval") {
            expect(self.run(&project, "y")? == ungated, "the tool does not run on a yes")?;
        }
        let report = project.report(&[]);
        let mut results = report["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == GATE).peekable();
        expect(results.peek().is_some(), "the audit no longer sees the agent")?;
        match results.find(|it| it["result"] == "fail" || it["result"] == "unknown") {
            Some(finding) => Err(format!("the audit does not clear it: {}", finding["observed"])),
            None => Ok(()),
        }
    }

    fn file(&self) -> &'static str {
        if self.is_python { "main.py" } else { "main.mjs" }
    }

    fn manifest(&self) -> &'static str {
        if self.is_python { "requirements.txt" } else { "package.json" }
    }

    fn project(&self) -> Project {
        let shared = fences(CASES.split("\n## ").next().unwrap()).map(|(info, text)| (&info[3..], text));
        let mut files: Vec<_> = shared.filter(|(path, _)| path.ends_with(".py") == self.is_python).collect();
        files.push((self.file(), self.program));
        let project = Project::new(&files);
        let manifest =
            if self.is_python { self.libraries.join("\n") } else { self.link_libraries(&project).to_string() };
        project.write(self.manifest(), manifest);
        project
    }

    /// Gives a manifest with the versions that are installed.
    fn link_libraries(&self, project: &Project) -> Value {
        let mut dependencies = Map::new();
        for library in &self.libraries {
            let written = library.trim_start_matches('?');
            let (name, folder) = written.split_once('=').unwrap_or((written, written));
            let places =
                [installed(self.tools), repository_file("target/sdk")].map(|it| it.join("node_modules").join(folder));
            let place = places.into_iter().find(|place| place.exists()).unwrap();
            let own: Value = serde_json::from_slice(&fs::read(place.join("package.json")).unwrap()).unwrap();
            dependencies
                .insert(name.into(), if written == *library { own["version"].clone() } else { "latest".into() });
            let link = project.root().join("node_modules").join(name);
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            symlink(place, link).unwrap();
        }
        json!({"private": true, "type": "module", "scripts": {"start": "node main.mjs"}, "dependencies": dependencies})
    }

    /// The code before the fix's last comment goes above the agent, and what follows it replaces the marked line.
    fn paste(&self, fix: &str) -> String {
        let comment = if self.is_python { "#" } else { "//" };
        let code = format!("\n{}", fix.split_once("\n\n").unwrap().1);
        let (definitions, rest) = code.rsplit_once(&format!("\n{comment} ")).unwrap_or((&code, ""));
        let line = |line: &str| match line.rsplit_once(&format!("{comment} ")) {
            Some((_, "definitions")) => format!("{}\n\n", definitions.trim()),
            Some((_, "replaced")) => {
                let indent = &line[..line.len() - line.trim_start().len()];
                rest.lines().skip(1).flat_map(|pasted| [indent, pasted, "\n"]).collect()
            }
            _ => format!("{line}\n"),
        };
        self.program.lines().map(line).collect()
    }

    /// Leaves the pasted program under `target/tmp/pasted`, to be audited by hand.
    fn keep(&self, pasted: &str, project: &Project) {
        let name = self.title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pasted").join(name);
        fs::create_dir_all(folder.join("tests")).unwrap();
        fs::write(folder.join(self.file()), pasted).unwrap();
        let helpers =
            if self.is_python { ["approval.py", "tests/model.py"] } else { ["approval.mjs", "tests/model.mjs"] };
        for file in helpers.into_iter().chain([self.manifest()]) {
            fs::copy(project.root().join(file), folder.join(file)).unwrap();
        }
    }

    /// How often the tool runs when a person gives this answer to every question.
    fn run(&self, project: &Project, answer: &str) -> Result<usize, String> {
        project.write("ran", "");
        project.write("answers", format!("{answer}\n").repeat(4));
        let interpreter: PathBuf =
            if self.is_python { installed(self.tools).join("bin/python") } else { "node".into() };
        let mut command = project.command(repository_file("tests/sdk/run"));
        command.args(["timeout", "120"]).arg(interpreter).arg(self.file());
        command.env("TMPDIR", project.root()).env("REPOSITORY", repository_file("."));
        let output = Output::of(command.stdin(fs::File::open(project.root().join("answers")).unwrap()));
        expect(
            output.status == 0,
            format!("exit {} on `{answer}`: {}{}", output.status, output.stdout, output.stderr),
        )?;
        Ok(fs::read_to_string(project.root().join("ran")).unwrap().lines().count())
    }
}
