//! `sayso explain` on the model-labelled commands in `tests/shell`. The commands are only ever read as text.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

fn scratch(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("HOME", home)
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(home.join("project"));
    command
}

#[test]
fn explain_shows_exactly_the_labelled_effects() {
    // Not in a temporary folder, where every write is free.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let home = folder.path();
    let is_temporary = ["/tmp", "/var/tmp", "/private"].iter().any(|temp| home.starts_with(temp));
    let outside = is_temporary.then(|| tempfile::tempdir_in(std::env::home_dir().unwrap()).unwrap());
    let home = outside.as_ref().map_or(home, tempfile::TempDir::path);
    fs::create_dir(home.join("project")).unwrap();
    for arguments in ["init -q -b feature/x", "remote add origin https://github.com/acme/widgets.git"] {
        assert!(scratch("git", home).args(arguments.split(' ')).status().unwrap().success());
    }
    let mut wrong = String::new();
    for line in include_str!("../../../tests/shell/core.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let command = case["command"].as_str().unwrap().replace("/home/user", home.to_str().unwrap());
        let output =
            scratch(env!("CARGO_BIN_EXE_sayso"), home).args(["explain", "--json", "--", &command]).output().unwrap();
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        let shown: Value = serde_json::from_slice(&output.stdout).unwrap();
        let got: BTreeSet<_> =
            shown["effects"].as_array().unwrap().iter().map(|effect| effect["capability"].as_str()).collect();
        let wanted: BTreeSet<_> = case["needs"].as_array().unwrap().iter().map(Value::as_str).collect();
        if got != wanted {
            wrong += &format!("wanted {wanted:?}, got {got:?}: {command}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}
