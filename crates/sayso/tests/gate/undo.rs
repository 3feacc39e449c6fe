//! Snapshots, and the way back. The commands here are the tests' own, and are run between the two hook calls.

use serde_json::json;

use crate::common::Scratch;
use crate::{HELD, count};

/// Does what a host does: the hook, the command, and the hook again.
fn act(scratch: &Scratch, command: &str) {
    let mut payload = scratch.payload("Bash", json!({ "command": command }));
    scratch.hook("claude", &payload).passes();
    scratch.sh(command);
    payload["hook_event_name"] = "PostToolUse".into();
    scratch.hook("claude", &payload).passes();
}

fn listing(scratch: &Scratch) -> String {
    scratch.sh("find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} \\; | sort | cat -v")
}

#[test]
fn a_deleted_folder_comes_back_as_it_was() {
    let scratch = Scratch::bare();
    scratch.write(".gitignore", ".env\n");
    scratch.write("src/committed.rs", "committed");
    scratch.write("src/edited.rs", "before");
    scratch.sh("git add . && git commit -qm more");
    scratch.write("src/edited.rs", "edited");
    scratch.write("src/.env", "KEY=1");
    scratch.program("src/new file.sh", "true");
    scratch.sh("ln -s edited.rs src/link; mkdir src/empty; echo x > \"src/$(printf 'caf\\351')\"");
    let before = listing(&scratch);

    act(&scratch, "rm -rf src");
    assert_eq!(scratch.inbox()["notices"][0]["items"][0]["undoable"], true);
    scratch.run("undo n-1").fails("add --yes").says("restore  src/.env");
    assert_eq!(scratch.read("src/.env"), None);
    scratch.run("undo n-1 --yes").ok().says("Put back 6 files");
    assert_eq!(listing(&scratch), before);
    scratch.run("undo a-1 --yes").fails("already been undone");
    scratch.run("log").says("undo");
}

#[test]
fn a_discard_can_be_undone_and_so_can_the_undo() {
    let scratch = Scratch::bare();
    act(&scratch, "git reset -q --hard");
    assert_eq!(count(&scratch.inbox()["notices"]), 0, "there was nothing to lose");
    scratch.write("README.md", "hours of work");
    act(&scratch, "git reset -q --hard");
    scratch.run("undo a-1 --yes").ok().says("sayso undo a-2");
    assert_eq!(scratch.read("README.md").unwrap(), "hours of work");
    scratch.run("undo a-2 --yes").ok();
    assert_eq!(scratch.read("README.md").unwrap(), "widgets\n");
}

#[test]
fn undo_leaves_later_work_alone_and_names_it() {
    let scratch = Scratch::bare();
    ["a", "b", "c"].iter().for_each(|name| scratch.write(name, "old"));
    act(&scratch, "git clean -fdq");
    scratch.write("a", "later");
    scratch.run("undo a-1 b --yes").ok();
    assert_eq!((scratch.read("b").as_deref(), scratch.read("c")), (Some("old"), None));
    scratch.run("undo a-1 --yes").ok().says("leave    a: it has changed since");
    assert_eq!([scratch.read("a").unwrap(), scratch.read("c").unwrap()], ["later", "old"]);
    scratch.run("undo a-1 --force a --yes").ok();
    assert_eq!(scratch.read("a").unwrap(), "old");
}

#[test]
fn undo_works_when_the_host_never_said_how_the_action_ended() {
    let scratch = Scratch::bare();
    scratch.write("other.md", "committed");
    scratch.sh("git add . && git commit -qm more");
    ["README.md", "other.md"].iter().for_each(|name| scratch.write(name, "work"));
    scratch.judge("git checkout -- .").passes();
    scratch.sh("git checkout -- .");
    scratch.write("other.md", "later");
    scratch.run("undo a-1 --yes").ok().says("leave    other.md");
    assert_eq!([scratch.read("README.md").unwrap(), scratch.read("other.md").unwrap()], ["work", "later"]);
}

#[test]
fn dropped_branches_stashes_and_commits_come_back_even_after_gc() {
    let scratch = Scratch::bare();
    scratch.sh("git switch -qc spike; echo idea > idea; git add .; git commit -qm idea; git switch -q feature/x");
    scratch.sh("echo stashed > README.md; git stash -q; echo unpushed > README.md; git commit -qam unpushed");
    let refs =
        || scratch.sh("git for-each-ref; git stash list; git status --short; git show spike:idea; cat README.md");
    let before = refs();
    for command in ["git branch -qD spike", "git stash drop -q", "git reset -q --hard HEAD~1"] {
        act(&scratch, command);
    }
    scratch.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    for id in ["a-3", "a-2", "a-1"] {
        scratch.run(&format!("undo {id} --yes")).ok().says("Put back 1 ref");
    }
    assert_eq!(refs(), before);
}

#[test]
fn a_snapshot_touches_nothing_of_gits_and_runs_nothing() {
    let scratch = Scratch::bare();
    scratch.program("../spy", "touch \"$HOME/ran\"; cat");
    scratch.sh("git branch spike; echo x > README.md; git stash -q; echo '* filter=spy diff=spy' > .gitattributes; echo 1234567 > README.md");
    scratch.sh("for key in filter.spy.clean filter.spy.smudge diff.spy.textconv core.fsmonitor; do git config $key ~/spy; done");
    scratch.sh(
        "mkdir -p .git/hooks; for hook in post-index-change reference-transaction; do cp ../spy .git/hooks/$hook; done",
    );
    let git_directory = || scratch.sh("find .git -type f -printf '%p %T@\\n' -exec cksum {} \\; | sort");
    let before = git_directory();
    scratch.judge("git reset --hard; git clean -fdx; git branch -D spike; git stash clear").passes();
    assert_eq!(count(&scratch.inbox()["notices"]), 1);
    assert_eq!((git_directory(), scratch.read("../ran")), (before, None));
}

#[test]
fn what_cannot_be_saved_is_held() {
    let scratch = Scratch::bare();
    scratch.sh("truncate -s 600M data.bin");
    scratch.judge(": > data.bin").blocks(HELD).says("No snapshot could be taken").says("git.discard");
    scratch.judge("cd \"$(cat place)\" && git reset --hard").blocks(HELD);
    scratch.judge("git reset --hard").passes();
}

#[test]
fn granted_writes_and_deletes_outside_the_workspace_can_be_undone() {
    let scratch = Scratch::new();
    scratch.grant("fs.write fs.delete --path ~/notes");
    ["../notes/a", "../notes/old/b"].iter().for_each(|name| scratch.write(name, "old"));
    act(&scratch, "echo new > ~/notes/a; echo new > ~/notes/made; rm -r ~/notes/old");
    scratch.run("undo a-2 --yes").ok().says("remove");
    assert_eq!((scratch.read("../notes/made"), scratch.read("../notes/a").as_deref()), (None, Some("new\n")));
    scratch.run("undo n-1 --yes").ok();
    assert_eq!([scratch.read("../notes/a").unwrap(), scratch.read("../notes/old/b").unwrap()], ["old", "old"]);
}

#[test]
fn a_workspace_without_git_is_saved_too() {
    let scratch = Scratch::bare();
    scratch.sh("rm -rf .git");
    act(&scratch, "rm README.md");
    scratch.run("undo a-1 --yes").ok();
    assert_eq!(scratch.read("README.md").unwrap(), "widgets\n");
}

#[test]
fn undo_does_not_follow_a_link_put_in_a_folders_place() {
    let scratch = Scratch::bare();
    scratch.write("folder/profile", "the agent's");
    act(&scratch, "rm folder/profile");
    scratch.sh("rmdir folder; ln -s .. folder");
    scratch.run("undo a-1 --yes").fails("has become a link");
    assert_eq!(scratch.read("../profile"), None);
}

#[test]
fn a_removed_worktrees_uncommitted_work_comes_back() {
    let scratch = Scratch::bare();
    for (tree, id) in [("../beside", "n-1"), ("within", "n-3")] {
        scratch.sh(&format!("git worktree add -q {tree}; echo work > {tree}/README.md; echo new > {tree}/new"));
        act(&scratch, &format!("git worktree remove --force {tree}"));
        scratch.run(&format!("undo {id} --yes")).ok();
        assert_eq!(scratch.sh(&format!("cat {tree}/README.md {tree}/new")), "work\nnew");
    }
}

#[test]
fn an_approval_does_not_cover_a_snapshot_that_then_fails() {
    let scratch = Scratch::new();
    scratch.sh("truncate -s 600M data.bin");
    let command = ": > data.bin; git clean -fd && git push origin feature/x";
    scratch.judge(command).blocks(HELD).says("q-1");
    scratch.run("approve q-1").ok();
    scratch.judge(command).blocks(HELD).says("No snapshot could be taken").says("q-2");
    scratch.run("approve q-2").ok();
    scratch.judge(command).passes();
    scratch.sh("rm data.bin");
    scratch.judge(command).blocks(HELD).says("q-3");
}

#[test]
fn a_version_that_only_the_index_held_comes_back() {
    let scratch = Scratch::bare();
    scratch.sh("echo second > second; git add .; git commit -qm second");
    for (command, id) in [("git reset -q --hard", "a-1"), ("git reset -q --hard HEAD~1", "a-3")] {
        scratch.sh("echo staged > README.md; echo new > gone; git add .; echo later > README.md; rm gone");
        let state = || scratch.sh("git status --short; git show :README.md :gone; cat README.md; git rev-parse HEAD");
        let before = state();
        act(&scratch, command);
        scratch.sh("git gc -q --prune=now");
        scratch.run(&format!("undo {id} --yes")).ok().says("2 staged versions");
        assert_eq!(state(), before);
    }
}

#[test]
fn undo_leaves_what_has_been_staged_since_and_fails_if_that_is_all() {
    let scratch = Scratch::bare();
    scratch.sh("echo staged > README.md; git add .; echo later > README.md");
    act(&scratch, "git checkout -q HEAD -- README.md");
    scratch.sh("echo newest > README.md; git add .");
    scratch.run("undo a-1 --yes").fails("the index has changed since");
    assert_eq!(scratch.sh("git show :README.md; cat README.md"), "newest\nnewest");
}

#[test]
fn every_part_of_a_command_that_discards_is_saved() {
    for command in [
        "git stash -q && git stash drop -q",
        "rm .env && git reset -q --hard",
        "git checkout -q . && echo > .env",
        "find . -name '.e*' -delete; git branch -qD worktree",
        "git branch -qD worktree",
    ] {
        let scratch = Scratch::bare();
        scratch.write(".gitignore", ".env\n");
        scratch.write("node_modules/patched.js", "");
        scratch.sh("git add . && git commit -qm more; git branch worktree; echo secret > .env");
        ["README.md", "node_modules/patched.js"].iter().for_each(|name| scratch.write(name, "work"));
        let state = || listing(&scratch) + &scratch.sh("git for-each-ref");
        let before = state();
        act(&scratch, command);
        scratch.run("undo n-1 --yes").ok();
        assert_eq!(state(), before, "{command}");
    }
}

#[test]
fn a_nested_repositorys_history_and_a_detached_commit_come_back() {
    let scratch = Scratch::bare();
    scratch.sh("git switch -q --detach; git commit -q --allow-empty -m detached");
    act(&scratch, "git reset -q --hard HEAD~1");
    scratch.sh("git init -q inner; git -C inner commit -q --allow-empty -m inner");
    act(&scratch, "rm -rf inner/.git");
    scratch.run("undo n-2 --yes").ok();
    scratch.run("undo n-1 --yes").ok();
    assert_eq!(scratch.sh("git log -1 --format=%s; git -C inner log --format=%s"), "detached\ninner");
}
