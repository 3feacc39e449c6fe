//! The model-labelled commands in `tests/shell`, which are only ever read as text.

mod common;

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

#[test]
fn every_labelled_command_has_exactly_its_effects() {
    let (mut project, mut wrong, mut total) = (common::Project::new(), String::new(), 0);
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/shell")).unwrap() {
        let path = file.unwrap().path();
        for line in fs::read_to_string(&path).unwrap().lines().filter(|_| path.extension().unwrap() == "jsonl") {
            let case: Value = serde_json::from_str(line).unwrap();
            let wanted: BTreeSet<_> =
                case["needs"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
            let texts = |key: &str| {
                let pairs = case[key].as_object().into_iter().flatten();
                pairs.map(|(name, text)| (name.clone(), text.as_str().unwrap().to_owned())).collect::<Vec<_>>()
            };
            texts("files").iter().for_each(|(file, text)| project.write(file, text));
            project.variables = texts("env");
            let report = project.shell(case["command"].as_str().unwrap());
            if case["files"].is_object() {
                project.git("clean -qfdx");
            }
            let got: BTreeSet<_> = report.effects.iter().map(|effect| effect.capability.name()).collect();
            total += 1;
            if got != wanted {
                wrong += &format!("wanted {wanted:?}, got {got:?}: {}\n", case["command"]);
            }
        }
    }
    assert!(total > 300 && wrong.is_empty(), "of {total} commands:\n{wrong}");
}
