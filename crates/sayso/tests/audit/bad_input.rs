//! Files that are broken, hostile or only saved differently never crash or stall the audit.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::project::{Project, summary};
use crate::samples::{GATE, PYTHON, SETTINGS, TYPESCRIPT, UNBOUNDED, UNGATED, WORKFLOW};

const SAMPLES: [(&str, &str); 6] = [
    ("agent.ts", TYPESCRIPT),
    ("agent.py", PYTHON),
    ("fix.sh", UNGATED),
    ("crontab", UNBOUNDED),
    (".github/workflows/tidy.yml", WORKFLOW),
    (".claude/settings.json", SETTINGS),
];

fn audit(file: &str, content: impl AsRef<[u8]>) -> Value {
    let project = Project::new(&[]);
    project.write(file, content);
    project.report(&[])
}

#[track_caller]
fn assert_unread(file: &str, content: &str, reason: &str) {
    let report = audit(file, content);
    let unread = &report["coverage"]["unreadable"][0];
    assert!(unread["file"] == file && unread["reason"].as_str().unwrap().contains(reason), "{file}: {report}");
    assert_eq!(report["verdict"], "incomplete", "{file}");
}

#[test]
fn files_as_people_save_them_read_as_clean_ones_do() {
    for (file, text) in SAMPLES {
        let clean = summary(&audit(file, text));
        assert!(!clean.is_empty(), "{file}");
        let comment: &[u8] =
            if file.ends_with(".ts") || file.ends_with(".json") { b"// caf\xe9\n" } else { b"# caf\xe9\n" };
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (form, bytes) in [
            ("CRLF", text.replace('\n', "\r\n").into_bytes()),
            ("CR alone", text.replace('\n', "\r").into_bytes()),
            ("a byte-order mark", format!("\u{feff}{text}").into_bytes()),
            ("no last newline", text.trim_end().into()),
            ("invalid UTF-8", [text.as_bytes(), comment].concat()),
            ("UTF-16", utf16),
        ] {
            assert_eq!(summary(&audit(file, bytes)), clean, "{file} with {form}");
        }
    }
}

#[test]
fn a_syntax_error_beside_an_agent_makes_the_audit_incomplete() {
    assert_unread("agent.ts", &format!("{TYPESCRIPT}function ({{"), "syntax error");
    assert_unread("agent.py", &format!("{PYTHON}def (:"), "syntax error");
    assert_unread("fix.sh", "if then fi (\nclaude -p x --dangerously-skip-permissions\n", "syntax error");
    assert_unread(".github/workflows/tidy.yml", &format!("{WORKFLOW}  - [\n"), "line");
    assert_unread(".claude/settings.json", "{\"permissions\": ", "line");
}

#[test]
fn a_syntax_error_elsewhere_is_only_listed() {
    let report = audit("notes.ts", "const = ;");
    assert_eq!(report["coverage"]["unreadable"][0]["file"], "notes.ts");
    assert_eq!(report["verdict"], "no-agents");
}

#[test]
fn minified_and_oversized_files_are_listed() {
    assert_unread("bundle.js", &(TYPESCRIPT.replace('\n', "") + &"f(a,b);".repeat(5000)), "minified");
    assert_unread("agent.ts", &(TYPESCRIPT.to_owned() + &"// Padding.\n".repeat(100_000)), "larger than 1 MiB");
    assert_unread("fix.sh", &(UNGATED.to_owned() + &"# Padding.\n".repeat(100_000)), "larger than 1 MiB");
}

#[test]
fn deep_nesting_is_refused() {
    let deep = |open: &str, close: &str| open.repeat(50_000) + "1" + &close.repeat(50_000);
    assert_unread("agent.ts", &format!("{TYPESCRIPT}x = {}", deep("(\n", ")")), "nested");
    assert_unread("agent.ts", &format!("{TYPESCRIPT}x = {}", deep("!\n", "")), "nested");
    assert_unread("agent.py", &format!("{PYTHON}x = ({})", deep("-\n", "")), "");
    assert_unread("fix.sh", &format!("echo {}\n{UNGATED}", deep("$(", ")")), "");
    assert_unread(".claude/settings.json", &deep("[", "]"), "nesting");
    assert_unread(".github/workflows/tidy.yml", &format!("{WORKFLOW}x:\n  {}", deep("- ", "")), "nested");
}

#[test]
fn what_multiplies_itself_ends() {
    let aliases = (0..40).map(|n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    let report = audit(".github/workflows/tidy.yml", format!("a0: &a0 x\n{}{WORKFLOW}", aliases.collect::<String>()));
    assert_ne!(report["verdict"], "no-agents");
    let calls = (0..40).map(|n| format!("f{}() {{ f{n} claude; f{n} claude; }}\n", n + 1)).collect::<String>();
    let doubling = "a=\"$a$a\"; b=(\"${b[@]}\" \"${b[@]}\")\n".repeat(60);
    let report = audit("fix.sh", format!("{UNGATED}a=x; b=(x)\n{doubling}f0() {{ f40; }}\n{calls}f40\n"));
    assert_eq!(summary(&report), [format!("fix.sh:2 fail {GATE}")]);
}

#[test]
fn cycles_end() {
    let project = Project::new(&[
        ("agent.ts", &TYPESCRIPT.replace("./mail", "./a")),
        ("a.ts", "export * from './b';\nexport { resend } from './b';\n"),
        ("b.ts", "export * from './a';\nexport { resend } from './a';\n"),
        ("a.sh", "./b.sh\n"),
        ("b.sh", &format!("{UNGATED}./a.sh\n")),
    ]);
    symlink(".", project.root().join("loop")).unwrap();
    symlink("itself.ts", project.root().join("itself.ts")).unwrap();
    assert_eq!(summary(&project.report(&[])), [format!("agent.ts:7 fail {GATE}"), format!("b.sh:2 fail {GATE}")]);
}

/// Seeded, so that a failure repeats.
#[test]
fn damaged_launch_files_never_crash() {
    let pieces =
        ["\"", "'", "$(", "${{", "}}", "${", "é", "\n", "\\", "<<", "&a ", "*a", ": ", "=", "(", "\0", "`", "#", "@"];
    let (project, mut seed) = (Project::new(&[]), 1_usize);
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % limit
    };
    for copy in 0..150 {
        for (file, text) in &SAMPLES[2..] {
            let mut text = (*text).to_owned();
            for _ in 0..=below(3) {
                text.insert_str(text.floor_char_boundary(below(text.len())), pieces[below(pieces.len())]);
            }
            project.write(&format!("{copy}/{file}"), text);
        }
    }
    for format in ["text", "markdown"] {
        let output = project.audit(&["--format", format]);
        assert_eq!((output.status, output.stderr.as_str()), (1, ""));
    }
}

#[test]
fn launch_files_may_have_no_break_spaces() {
    for (file, text) in &SAMPLES[2..] {
        assert_eq!(summary(&audit(file, text.replace(' ', "\u{a0}"))), summary(&audit(file, text)), "{file}");
    }
}

#[test]
fn a_malformed_manifest_is_listed() {
    let harmless = TYPESCRIPT.replace("sendEmail", "getEmail").replace("emails.send", "emails.get");
    for (file, verdict) in [("vercel.json", "incomplete"), ("langgraph.json", "incomplete"), ("tsconfig.json", "ready")]
    {
        for (code, verdict) in [(harmless.as_str(), verdict), ("", "no-agents")] {
            let report = Project::new(&[("agent.ts", code), (file, "{\"crons\": [")]).report(&[]);
            let unread = report["coverage"]["unreadable"].as_array().unwrap();
            assert!(unread.len() == 1 && unread[0]["file"] == file && report["verdict"] == verdict, "{report}");
        }
    }
}
