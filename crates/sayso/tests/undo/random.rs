//! Odd trees, random destructive commands through both doors, and an undo. `SAYSO_TREES=500` tries more of them.

use serde_json::json;

use crate::common::{Done, Scratch};
use crate::rig::{Dice, REPOSITORY, ignoring, rounds};

/// Many of the commands fail, with names that are not UTF-8 in their messages.
const QUIET: &str = "exec > /dev/null 2>&1";
/// As the shell spells them.
const NAMES: [&str; 12] = [
    "a",
    "b.db",
    "'two words'",
    "./-rf",
    "$'new\\nline'",
    "$'caf\\351'",
    "'*'",
    "out",
    "node_modules",
    "é",
    "'q\"'",
    "x.log",
];
const FOLDERS: [&str; 5] = [".", "src", "src/deep", "build", "lib"];

/// `@` is a path, `%` another, `&` a folder and `#` a number.
const BUILDING: [&str; 20] = [
    "echo # > @",
    "echo # > @",
    "echo # > @; git add -f @",
    "echo # > @; git add -f @; git commit -qm #",
    "echo # > @; git add -f @; git commit -qm #; echo more >> @",
    "echo # > @; git add -f @; echo later > @",
    "echo # > @; git add -N -f @",
    "head -c 1500K /dev/urandom > @",
    "truncate -s 600M &/large",
    "echo # > @; chmod 0751 @",
    "mkdir -m 710 @",
    "ln -s % @",
    "ln -s /no/such/folder/file @",
    "echo # > @; ln @ %",
    "echo # >> README.md; git stash -q",
    "git switch -qc b#; git commit -q --allow-empty -m #; git switch -q -",
    "git tag -a -m # t#",
    "git gc -q",
    "git switch -q --detach; git commit -q --allow-empty -m #",
    "mkdir &/nested; cd &/nested; NESTED; echo # > a",
];
const DESTROYING: [&str; 24] = [
    "rm -rf @",
    "rm -rf src",
    "rm -rf lib build",
    "rm -f &/*",
    "rm -rf &/nested",
    "echo # > @",
    ": > &/large",
    "rm &/large",
    "mv @ %",
    "mv src moved",
    "cp README.md @",
    "rm -rf @; ln -s src @",
    "rm -rf @; mkdir @",
    "find src -type f -delete",
    "git clean -ffdxq",
    "git clean -fdXq",
    "git reset -q --hard",
    "git reset -q --hard HEAD~1",
    "git checkout -q -- .",
    "git stash -aq; git stash drop -q",
    "git stash clear",
    "git branch -qD main",
    "git rm -rfq .; git commit -qm gone",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
];

fn fill_in(dice: &mut Dice, template: &str) -> String {
    let [one, other] = [(); 2].map(|()| format!("{}/{}", dice.pick(&FOLDERS), dice.pick(&NAMES)));
    let (folder, number) = (dice.pick(&FOLDERS), dice.below(1000).to_string());
    let text = template.replace('&', folder).replace('#', &number).replace('@', &one).replace('%', &other);
    text.replace("NESTED", REPOSITORY)
}

fn bash(scratch: &Scratch, script: &str) {
    Done::of(scratch.command("bash").args(["-c", &format!("{QUIET}; {script}")]));
}

#[test]
fn the_tree_refs_and_index_are_as_before_or_the_command_did_not_happen() {
    for seed in rounds("SAYSO_FIRST_TREE", 0)..rounds("SAYSO_TREES", 10) {
        let (mut dice, scratch) = (Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)), ignoring("*.db build/ out large"));
        let steps: Vec<_> = (0..25)
            .map(|_| {
                let step = dice.pick(&BUILDING);
                format!("({})", fill_in(&mut dice, step))
            })
            .collect();
        bash(&scratch, &format!("mkdir -p {}\n{}", FOLDERS.join(" "), steps.join("\n")));
        for is_run in [false, true, false, true] {
            // Nothing is told when git has all that was lost, so each command also deletes something that it has not.
            scratch.write("draft", "the only copy");
            let commands: Vec<_> = (0..=dice.below(3))
                .map(|_| {
                    let step = dice.pick(&DESTROYING);
                    fill_in(&mut dice, step)
                })
                .collect();
            let (command, before) = (format!("rm draft; {}; true", commands.join("; ")), scratch.everything());
            let has_happened = match is_run {
                true => scratch.inside(&format!("set +e; {QUIET}; {command}")).ok().status == Some(0),
                false => {
                    scratch.call("Bash", json!({ "command": command }), || bash(&scratch, &command)).status == Some(0)
                }
            };
            let undone = has_happened.then(|| scratch.undo());
            let after = scratch.everything();
            let lines = |one: &str, other: &str| -> Vec<String> {
                one.lines().filter(|line| !other.lines().any(|it| it == *line)).map(Into::into).collect()
            };
            assert!(
                after == before,
                "seed {seed}, in a run: {is_run}: {command}\nlost {:#?}\ngained {:#?}\n{undone:#?}",
                lines(&before, &after),
                lines(&after, &before)
            );
        }
    }
}
