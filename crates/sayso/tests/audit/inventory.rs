//! `--inventory`

use serde_json::json;

use crate::project::Project;

const AGENT: &str = r#"import { generateText, tool } from "ai";
import cron from "node-cron";
import { execSync } from "node:child_process";

const add = tool({ execute: ({ a, b }) => a + b });
const shell = tool({ execute: ({ command }) => execSync(command) });

cron.schedule("0 3 * * *", async () => {
  await generateText({ model, prompt: "Tidy up", tools: { add, shell } });
});
console.log(await generateText({ model, prompt: "Say hello" }));
"#;

/// Each as its kind, its class and its line.
const LISTED: [(&str, &str, u32); 6] = [
    ("model call", "tied to an executor", 9),
    ("model call", "text-only", 11),
    ("executor", "no gate", 9),
    ("tool", "read", 5),
    ("tool", "one-way", 6),
    ("root", "unprompted", 8),
];

#[test]
fn json_gives_each_entry_with_its_class_and_line() {
    let inventory = Project::new(&[("job.ts", AGENT)]).report(&["--inventory"]);
    let entries = inventory.as_array().unwrap();
    let listed: Vec<_> = entries.iter().map(|it| json!([it["kind"], it["class"], it["file"], it["line"]])).collect();
    assert_eq!(listed, LISTED.map(|(kind, class, line)| json!([kind, class, "job.ts", line])));
    assert_eq!(entries[4]["note"], "shell calls `execSync`");
}

#[test]
fn text_gives_the_same_under_headings_and_keeps_the_exit_status() {
    let output = Project::new(&[("job.ts", AGENT)]).audit(&["--inventory"]);
    assert_eq!(output.status, 1);
    for (kind, class, line) in LISTED {
        let section = output.stdout.split("\n\n").find(|it| it.starts_with(&format!("{kind}s\n"))).unwrap();
        let is_it = |row: &str| row.trim_start().starts_with(class) && row.contains(&format!(" job.ts:{line} "));
        assert!(section.lines().any(is_it), "{}", output.stdout);
    }
}

#[test]
fn a_project_with_no_model_has_an_empty_one() {
    let project = Project::new(&[("index.ts", "export const sum = 1 + 1;\n")]);
    assert_eq!(project.audit(&["--inventory"]).stdout, "No model is called.\n");
    assert_eq!(project.report(&["--inventory"]), json!([]));
}

#[test]
fn other_formats_are_refused() {
    for format in ["sarif", "github", "markdown"] {
        let output = Project::new(&[("job.ts", AGENT)]).audit(&["--inventory", "--format", format]);
        assert_eq!((output.status, output.stdout.as_str()), (2, ""));
        assert!(output.stderr.contains("text or json"), "{}", output.stderr);
    }
}
