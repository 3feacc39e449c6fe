//! Snapshots that 0.1.0 made still undo. Those in `tests/undo/format-1` came from it, with the project's path as `PROJECT`.

use std::fs;
use std::path::Path;

use crate::common::Scratch;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/undo/format-1");

#[test]
fn each_kind_of_snapshot_still_undoes() {
    for (name, command) in [
        ("delete", "rm -rf src"),
        ("reset", "git reset -q --hard HEAD~1"),
        ("unsettled", "git checkout -q -- ."),
        ("run", "rm -r src; echo new > new; git branch -qD spike; git stash clear"),
    ] {
        let scratch = Scratch::bare();
        // Any item will do, to name the snapshot.
        scratch.write("any", "any");
        scratch.act("rm any");
        scratch.sh(&format!("rm -rf .git README.md; sh {FIXTURES}/project.sh"));
        let before = scratch.everything();
        scratch.sh(&format!(
            "{command}; git reflog expire --expire=now --expire-unreachable=now HEAD feature/x; git prune"
        ));

        let folder = scratch.sh("rm ~/.local/state/sayso/snapshots/*/*; ls -d ~/.local/state/sayso/snapshots/*");
        for file in fs::read_dir(Path::new(FIXTURES).join(name)).unwrap().map(|file| file.unwrap().path()) {
            let text = fs::read_to_string(&file).map(|text| text.replace("PROJECT", scratch.project.to_str().unwrap()));
            let bytes = text.map_or_else(|_| fs::read(&file).unwrap(), String::into_bytes);
            fs::write(Path::new(&folder).join(file.file_name().unwrap()), bytes).unwrap();
        }
        scratch.run("diff a-1").ok().says("-edited");
        // With no end on record, only a file that matches its commit is surely as git left it.
        if scratch.run("undo a-1 --yes").ok().stdout.contains("leave") {
            assert_eq!((name, scratch.sh("cat src/edited").as_str()), ("unsettled", "edited"));
            scratch.run("undo a-1 --force --yes").ok();
        }
        assert_eq!(scratch.everything(), before, "{name}");
    }
}
