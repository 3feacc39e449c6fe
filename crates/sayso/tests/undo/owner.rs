//! sayso never harms the owner's own work.

use crate::common::{Done, SAYSO};
use crate::rig::ignoring;

pub(crate) const LEFTOVERS: &str = "find .git -maxdepth 1 \\( -name '*sayso*' -o -name commondir -o -name '*.lock' -o -type l -o -type f -links +1 \\)";

#[test]
fn the_owners_edits_beside_a_run_are_not_the_runs() {
    let scratch = ignoring("");
    scratch.sh("echo v1 > mine.md; git add .; git commit -qm mine");
    let run = scratch.pause_after("echo agent > agent.txt; git branch night");
    scratch.sh("echo owner >> mine.md; git commit -qam owner; echo owner > new.md; rm README.md; git branch day
        printf '[[never]]\\ncapability = \"deploy\"\\n' > sayso.toml; echo 'exit 1' > .git/hooks/pre-push; sleep 0.3");
    scratch.finish(run).says("added 1 file and changed 1 ref").never_says("Removed");
    scratch.undo().ok().never_says("leave");
    let state = "git status -s; git log -1 --format=%s; git branch --list day night; cat .git/hooks/pre-push";
    assert_eq!(scratch.sh(state), "D README.md\n?? new.md\n?? sayso.toml\nowner\n  day\nexit 1");
}

#[test]
fn what_both_changed_is_shown_and_one_command_restores_it() {
    let scratch = ignoring("");
    scratch.sh("echo old | tee before after > opened; mkfifo .git/go");
    let run = scratch.start_run("echo run > after; : >> opened; read < .git/go; echo run >> before");
    scratch.wait_until_closed("opened");
    scratch.sh("echo owner | tee -a before after >> opened; echo | timeout 60 tee .git/go");
    Done::from(run).ok().says("may have changed 2 paths");
    scratch
        .undo()
        .fails("before: the change may be yours")
        .says("after: the change may be yours")
        .says("sayso undo n-1 --force");
    scratch.run("diff n-1").ok().says("# This change may be yours.").never_says("opened");
    scratch.run("undo n-1 --force --yes").ok();
    assert_eq!(scratch.sh("cat before after opened"), "old\nold\nold\nowner");
}

#[test]
fn what_the_owner_makes_during_a_run_is_not_removed_nor_lost_in_silence() {
    let scratch = ignoring("");
    scratch.sh("mkdir notes; echo old > notes/old; mkfifo .git/go");
    let own = "echo run > notes/own; echo run > temporary; touch started";
    let run =
        scratch.start_run(&format!("{own}; read < .git/go; mv moved elsewhere; mv notes docs; rm gone temporary"));
    scratch.wait_until_closed("started");
    scratch.sh("echo owner | tee moved gone > notes/new; echo | timeout 60 tee .git/go");
    Done::from(run).ok().says("Its snapshot lacks that version of gone.");
    scratch.undo().ok().says("elsewhere: the change may be yours").says("docs/new: the change may be yours");
    assert_eq!(scratch.sh("cat elsewhere docs/* notes/*"), "owner\nowner\nold");
}

#[test]
fn stashes_that_both_made_are_shown_and_stay() {
    let scratch = ignoring("");
    let run = scratch.pause_after("echo run > README.md; git stash -q");
    scratch.wait_until_closed("stash");
    scratch.sh("sleep 0.3; echo owner > README.md; git stash -q");
    scratch.finish(run).says("may have changed");
    scratch.undo().fails("refs/stash: the change may be yours");
    assert_eq!(scratch.sh("git stash list | wc -l"), "2");
}

#[test]
fn a_parallel_runs_changes_are_its_own() {
    let scratch = ignoring("");
    let first = scratch.pause_after("echo a > a.txt");
    scratch.inside("echo b > b.txt").ok();
    scratch.finish(first);
    scratch.run("undo n-1 --yes").ok();
    assert_eq!(scratch.sh("git status -s"), "?? b.txt");
}

#[test]
fn work_after_a_killed_run_is_left_alone() {
    let scratch = ignoring("");
    scratch.sh("mkdir .husky .claude; echo 'npm test' > .husky/pre-commit; echo '{}' > .claude/settings.json
        git add .; git commit -qm hooks; git config core.hooksPath .husky");
    let mut run = scratch.pause_after("echo run | tee made > both");
    scratch.wait_until_closed("both");
    run.kill().and_then(|()| run.wait()).unwrap();
    scratch.sh("echo gitleaks >> .husky/pre-commit; echo '{ }' > .claude/settings.json; git commit -qam tighten
        echo '{}' > .mcp.json; touch sayso.toml; echo work | tee new.md >> both");
    let before = scratch.everything();
    scratch.run("grants").ok().says("tidied up");
    assert_eq!((scratch.everything(), scratch.sh(LEFTOVERS)), (before, String::new()));
    scratch.undo().ok().says("both: the change may be yours");
    assert_eq!(
        scratch.sh("git status -s | xargs; git log -1 --format=%s"),
        "?? .mcp.json ?? both ?? new.md ?? sayso.toml\ntighten"
    );
}

#[test]
fn a_killed_runs_git_leaves_no_lock_and_the_owners_lock_stays() {
    let scratch = ignoring("");
    let commit = "echo run >> README.md; GIT_EDITOR='mkfifo .git/finish; sleep 100 #' git commit -a";
    let mut run = scratch.pause_after(commit);
    scratch.sh("test -e .git/index.lock; touch .git/packed-refs.lock");
    run.kill().and_then(|()| run.wait()).unwrap();
    scratch.run("inbox").ok();
    assert_eq!(scratch.sh("find .git -name '*.lock'"), ".git/packed-refs.lock");
}

#[test]
fn a_lock_that_is_newer_than_the_last_sign_of_life_goes_too() {
    let scratch = ignoring("");
    let mut run = scratch.start_run("exec 3> .git/index.lock; while echo >&3; do sleep 0.01; done");
    crate::support::eventually("the lock", || scratch.read(".git/index.lock").is_some_and(|text| text.len() > 10));
    // With the sandbox's first process goes the log's end.
    scratch.sh(&format!("kill -KILL $(cat /proc/{0}/task/*/children) {0}", run.id()));
    run.wait().unwrap();
    crate::support::eventually("the tidying", || {
        scratch.run("inbox").ok().status.is_some() && scratch.sh("ls ~/.local/state/sayso/runs").is_empty()
    });
    assert_eq!(scratch.sh(LEFTOVERS), "");
}

#[test]
fn a_closed_folder_stays_closed_and_one_that_the_run_closed_comes_back() {
    let scratch = ignoring("");
    scratch.sh("mkdir -m 755 open; mkdir -m 300 shut; touch open/a");
    scratch.inside("chmod 0 open").ok();
    scratch.undo().ok().never_says("leave");
    assert_eq!(scratch.sh("stat -c %a open shut; chmod 700 shut"), "755\n300");
}

#[test]
fn a_run_that_is_interrupted_in_its_snapshot_leaves_nothing() {
    let scratch = ignoring("");
    scratch.sh("truncate -s 450M big");
    let mut run = scratch.start_run("true");
    crate::support::eventually("the snapshot", || {
        !scratch.sh("ls ~/.local/state/sayso/snapshots 2>/dev/null || true").is_empty()
    });
    scratch.sh(&format!("kill -INT {}", run.id()));
    run.wait().unwrap();
    scratch.run("inbox").ok();
    assert_eq!(scratch.sh(&format!("{LEFTOVERS}; find ~/.local/state/sayso -name 'partial*'")), "");
}

#[test]
fn no_write_to_the_configuration_is_lost_as_runs_come_and_go() {
    let scratch = ignoring("");
    let script = format!("(for n in $(seq 25); do {SAYSO} run -- git config user.name run$n; done; touch ../stop) 2>/dev/null &
        n=0; until [ -e ../stop ]; do n=$((n + 1)); if git config own.k$n v 2>/dev/null; then echo own.k$n; fi; done; wait");
    assert_eq!(scratch.sh(&script), scratch.sh("git config --name-only --get-regexp '^own'"));
    assert_eq!(scratch.sh(&format!("git remote; git config user.name; {LEFTOVERS}")), "origin\nrun25");
}

#[test]
fn an_editor_that_replaces_the_link_keeps_its_edit() {
    let scratch = ignoring("");
    let run = scratch.pause_after("git config pull.rebase true");
    scratch.sh("sed -i '$a [alias]\\n\\tst = status' .git/config; sleep 0.3; git config user.name Me");
    scratch.finish(run).never_says("Put back");
    let state = format!("git remote; git config alias.st; git config user.name; git config pull.rebase; {LEFTOVERS}");
    assert_eq!(scratch.sh(&state), "origin\nstatus\nMe\ntrue");
}

#[test]
fn gits_own_files_get_no_second_name() {
    let scratch = ignoring("");
    scratch.sh("git worktree add -q ../beside");
    let run = scratch.pause_after("true");
    assert_eq!(scratch.sh("find .git -type f -links +1"), "");
    scratch.finish(run);
}

#[test]
fn an_unconfined_run_says_that_it_cannot_tell_whose_a_change_is() {
    let scratch = ignoring("");
    scratch.sh("echo old | tee gone > edited");
    scratch.sayso(&["run", "--unconfined", "--", "sh", "-c", "rm gone; echo new > edited"]).ok();
    scratch.undo().ok().says("restore  gone").says("edited: the change may be yours");
    scratch.run("undo n-1 --force --yes").ok();
    assert_eq!(scratch.sh("cat gone edited"), "old\nold");
}
