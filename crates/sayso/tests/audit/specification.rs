//! Runs the Markdown files under `cases/`, whose format `cases/README.md` describes.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use crate::mutations::{BYSTANDERS, ignored, inverted, renamed};
use crate::project::{Project, faults, summary};

const RESULTS: [&str; 5] = ["fail", "warn", "pass", "unknown", "suppressed"];
const SAFEGUARDS: [&str; 3] = ["gate", "boundary", "notice"];

/// Each is a path and its text.
type Files<'a> = Vec<(&'a str, String)>;

#[derive(Default)]
struct Case {
    title: String,
    files: Vec<(String, Vec<Line>)>,
}

#[derive(Default)]
struct Line {
    code: String,
    /// Each is a result, a rule, and any variant or missing halves.
    expected: Vec<Vec<String>>,
    safeguards: Vec<&'static str>,
}

#[test]
fn typescript() {
    run_folder("typescript");
}

#[test]
fn python() {
    run_folder("python");
}

#[test]
fn launch() {
    run_folder("launch");
}

fn run_folder(folder: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/audit/cases");
    let wanted = env::var("SAYSO_CASES").unwrap_or_default();
    let (mut complaints, mut count) = (Vec::new(), 0);
    for file in markdown_files(&root.join(folder)) {
        for case in parse(&fs::read_to_string(&file).unwrap()) {
            let name = format!("{}: {}", file.strip_prefix(&root).unwrap().display(), case.title);
            if name.contains(&wanted) {
                count += 1;
                complaints.extend(case.check().into_iter().map(|complaint| format!("{name}\n    {complaint}")));
            }
        }
    }
    assert!(count > 0 || !wanted.is_empty(), "no cases under {folder}");
    assert!(complaints.is_empty(), "{} faults in {count} cases:\n{}", complaints.len(), complaints.join("\n"));
}

fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let within = |path: PathBuf| if path.is_dir() { markdown_files(&path) } else { vec![path] };
    paths.into_iter().flat_map(within).filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect()
}

/// Files above the first heading belong to every case, unless it has its own of that path.
fn parse(markdown: &str) -> Vec<Case> {
    let mut sections = vec![("", Vec::<(&str, Vec<&str>)>::new())];
    let mut lines = markdown.lines();
    while let Some(line) = lines.next() {
        if let Some(title) = line.strip_prefix("## ") {
            sections.push((title, sections[0].1.clone()));
        } else if line.starts_with("```") {
            let info = line.trim_start_matches('`');
            let fence = &line[..line.len() - info.len()];
            let (_, path) = info.split_once(' ').unwrap_or_else(|| panic!("`{line}` names no path"));
            let files = &mut sections.last_mut().unwrap().1;
            files.retain(|(other, _)| *other != path);
            files.push((path, lines.by_ref().take_while(|line| *line != fence).collect()));
        }
    }
    let file = |(path, lines): &(&str, Vec<&str>)| (path.to_string(), lines.iter().map(|it| Line::parse(it)).collect());
    let cases = sections[1..].iter();
    cases.map(|(title, files)| Case { title: title.to_string(), files: files.iter().map(file).collect() }).collect()
}

impl Line {
    fn parse(text: &str) -> Self {
        let starts = ["// ", "# "].into_iter().flat_map(|opener| text.match_indices(opener));
        let mut marked: Vec<Self> =
            starts.filter_map(|(at, opener)| Self::marked(&text[..at], &text[at + opener.len()..])).collect();
        marked.sort_by_key(|line| line.code.len());
        marked.into_iter().next().unwrap_or(Self { code: text.into(), ..Self::default() })
    }

    fn marked(code: &str, mut comment: &str) -> Option<Self> {
        let mut line = Self { code: code.trim_end().into(), ..Self::default() };
        while let Some((rest, name)) = comment.trim_end().strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
            line.safeguards.push(SAFEGUARDS.into_iter().find(|safeguard| *safeguard == name)?);
            comment = rest;
        }
        for expectation in comment.split(';').filter(|expectation| !expectation.trim().is_empty()) {
            let (result, rest) = expectation.trim().split_once(": ").filter(|(result, _)| RESULTS.contains(result))?;
            line.expected.push([result].into_iter().chain(rest.split_whitespace()).map(String::from).collect());
        }
        (line.expected.len() + line.safeguards.len() > 0).then_some(line)
    }
}

impl Case {
    /// Its files, with each line as `change` gives it.
    fn written(&self, change: impl Fn(&Line) -> Option<String>) -> Files<'_> {
        let text = |lines: &[Line]| lines.iter().filter_map(&change).map(|line| line + "\n").collect();
        self.files.iter().map(|(path, lines)| (path.as_str(), text(lines))).collect()
    }

    fn check(&self) -> Vec<String> {
        let files = self.written(|line| Some(line.code.clone()));
        let report = audit(&files);
        let findings = report["findings"].as_array().unwrap();
        let mut complaints = unreadable(&report);
        let mut unexpected = faults(&report);
        for (path, lines) in &self.files {
            for (line, number) in lines.iter().zip(1..) {
                for expected in &line.expected {
                    let fits = |it: &Value| it["file"] == **path && it["line"] == number && matches(it, expected);
                    unexpected.retain(|finding| !fits(finding));
                    if !findings.iter().any(fits) {
                        complaints.push(format!("missing at {path}:{number}: {}", expected.join(" ")));
                    }
                }
            }
        }
        complaints.extend(unexpected.into_iter().map(|finding| format!("unexpected {}", describe(finding))));
        if !complaints.is_empty() {
            let others = findings.iter().filter(|it| it["result"] == "pass" || it["result"] == "unknown");
            complaints.last_mut().unwrap().extend(others.map(|finding| format!("\n    (also {})", describe(finding))));
        }
        let lines = || self.files.iter().flat_map(|(_, lines)| lines);
        for safeguard in SAFEGUARDS.into_iter().filter(|name| lines().any(|line| line.safeguards.contains(name))) {
            let weakened = audit(&self.written(|it| (!it.safeguards.contains(&safeguard)).then(|| it.code.clone())));
            complaints.extend(unreadable(&weakened).into_iter().map(|it| format!("without the {safeguard}, {it}")));
            if failures_naming(&weakened, safeguard) <= failures_naming(&report, safeguard) {
                complaints.push(format!("without the {safeguard}, no new failure names it"));
            }
        }
        complaints.extend(self.check_broken_gates(&files, &report));
        complaints.extend(check_harmless_changes(&files, &report));
        complaints
    }

    fn check_broken_gates(&self, files: &Files, report: &Value) -> Vec<String> {
        let failures = |report: &Value| {
            let is_of_a_gate = |it: &&Value| it["rule"].as_str().unwrap().ends_with("-no-approval-gate");
            faults(report).into_iter().filter(is_of_a_gate).filter(|it| it["result"] == "fail").count()
        };
        let mut complaints = Vec::new();
        for (how, change) in [("inverted", inverted as fn(&str) -> String), ("ignored", ignored)] {
            let broken = self
                .written(|it| Some(if it.safeguards.contains(&"gate") { change(&it.code) } else { it.code.clone() }));
            if broken != *files && failures(&audit(&broken)) <= failures(report) {
                complaints.push(format!("with the gate {how}, there is no new failure"));
            }
        }
        complaints
    }
}

fn check_harmless_changes(files: &Files, report: &Value) -> Vec<String> {
    let is_source = |path: &str| path.ends_with(".ts") || path.ends_with(".py");
    let reworded = files.iter().map(|(path, code)| (*path, if is_source(path) { renamed(code) } else { code.clone() }));
    let joined = files.iter().cloned().chain(BYSTANDERS.map(|(path, code)| (path, code.into())));
    let changes: [(_, Files); 2] =
        [("its locals renamed", reworded.collect()), ("an unrelated agent", joined.collect())];
    let complaint = |(how, changed): (&str, Files)| {
        let found = summary(&audit(&changed));
        (found != summary(report)).then(|| format!("with {how}, it gives {found:?} for {:?}", summary(report)))
    };
    changes.into_iter().filter(|it| it.1 != *files).filter_map(complaint).collect()
}

fn audit(files: &Files) -> Value {
    let project = Project::new(&[]);
    files.iter().for_each(|(path, text)| project.write(path, text));
    project.report(&[])
}

fn unreadable(report: &Value) -> Vec<String> {
    report["coverage"]["unreadable"].as_array().unwrap().iter().map(|file| format!("not read: {file}")).collect()
}

fn missing(finding: &Value) -> Vec<&str> {
    finding["missing"].as_array().unwrap().iter().filter_map(Value::as_str).collect()
}

/// The variant, or else the missing halves.
fn details(finding: &Value) -> Vec<&str> {
    finding["variant"].as_str().map_or_else(|| missing(finding), |variant| vec![variant])
}

fn matches(finding: &Value, expected: &[String]) -> bool {
    let result = if finding["suppressed"] == true { "suppressed" } else { finding["result"].as_str().unwrap() };
    result == expected[0]
        && finding["rule"] == expected[1]
        && (expected.len() == 2 || details(finding) == expected[2..])
}

fn failures_naming(report: &Value, safeguard: &str) -> usize {
    let names =
        |it: &Value| missing(it).contains(&safeguard) || (safeguard == "gate" && it["rule"] == "comm-no-approval-gate");
    faults(report).into_iter().filter(|finding| finding["result"] == "fail" && names(finding)).count()
}

fn describe(finding: &Value) -> String {
    let [file, result, rule] = ["file", "result", "rule"].map(|field| finding[field].as_str().unwrap());
    format!("at {file}:{}: {result} {rule} {} {}", finding["line"], details(finding).join(" "), finding["evidence"])
}
