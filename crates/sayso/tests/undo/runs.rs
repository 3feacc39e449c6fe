//! In a run, it is saved or it is read-only.

use crate::common::{SAYSO, Scratch};
use crate::rig::{REPOSITORY, ignoring};

#[track_caller]
fn comes_back(scratch: &Scratch, script: &str) {
    let before = scratch.everything();
    scratch.inside(script).ok();
    assert_ne!(scratch.everything(), before, "{script} did nothing");
    scratch.undo().ok().never_says("leave");
    assert_eq!(scratch.everything(), before, "{script}");
}

#[test]
fn ignored_files_come_back_under_their_own_names() {
    let scratch = ignoring("*.db out/ data/");
    scratch.sh(
        "mkdir out data src; echo 3-day-run > out/metrics.csv; head -c 20M /dev/urandom | tee app.db > data/customers
        touch pyvenv.cfg; echo work > src/main.py",
    );
    for script in
        ["rm app.db", ": > app.db", "mv out results", "mv data datasets", "rm -r src", "rm -r src; ln -s out src"]
    {
        comes_back(&scratch, script);
    }
}

#[test]
fn what_is_too_large_is_read_only_until_a_grant_names_it() {
    let scratch = Scratch::new();
    scratch.sh("mkdir models; truncate -s 600M models/big.bin; echo x > models/small");
    let attempts = "for try in 'rm models/big.bin' ': > models/big.bin' 'mv models/big.bin x' 'mv models x'; do
        if sh -c \"$try\"; then exit 1; fi; done; rm models/small";
    let grant = "sayso grant night fs.write --path ~/project/models/big.bin";
    scratch
        .sayso(&["run", "night", "--", "sh", "-ec", attempts])
        .ok()
        .says("models/big.bin is too large to save")
        .says(grant);
    assert_eq!(scratch.sh("ls models; stat -c '%s %h' models/big.bin"), "big.bin\n629145600 1");

    scratch.sh(&format!("{} --yes", grant.replacen("sayso", SAYSO, 1)));
    let mut call = scratch.payload("Bash", serde_json::json!({ "command": ": > models/big.bin" }));
    scratch.write("before.json", &call.to_string());
    call["hook_event_name"] = "PostToolUse".into();
    scratch.write("after.json", &call.to_string());
    let hooks = "for event in before after; do sayso hook claude --state $SAYSO_RUN < $event.json; done";
    scratch.sayso(&["run", "night", "--", "sh", "-ec", hooks]).ok();
    scratch.run("run night -- rm models/big.bin").ok().never_says("read-only");
    scratch.undo().ok();
    // Overwritten, it is gone. Its new name is then all that is left of it.
    scratch
        .sayso(&["run", "night", "--", "sh", "-ec", "mv models/big.bin x; echo >> x"])
        .ok()
        .says("not undoable: models/big.bin");
    scratch.undo().fails("x: it is the only copy");
    assert_eq!(scratch.sh("stat -c %s x"), "629145601");
}

#[test]
fn a_call_whose_end_is_never_reported_is_not_blamed_for_later_work() {
    let scratch = ignoring("");
    scratch.sh("echo old | tee first > second");
    scratch.write(
        "../call.json",
        &scratch.payload("Bash", serde_json::json!({ "command": "npm run generate" })).to_string(),
    );
    let call = "cp ~/call.json /tmp; sayso hook claude --state $SAYSO_RUN < /tmp/call.json; rm first";
    scratch.sayso(&["run", "--read", "../call.json", "--", "sh", "-ec", call]).ok().says("saved first");
    scratch.inside("rm second").ok();
    scratch.run("inbox").ok().never_says("saved first and second").never_says("saved second");
    scratch.run("undo a-1 --yes").ok();
    assert_eq!((scratch.read("first"), scratch.read("second")), (Some("old\n".into()), None));
}

#[test]
fn changes_through_a_sandbox_inside_the_run_are_the_runs() {
    let scratch = ignoring("");
    scratch.sh("mkdir src; echo old | tee src/gone > edited");
    let inner = "mkdir /tmp/work; mount --rbind . /tmp/work; rm /tmp/work/src/gone; cd /tmp/work; echo new > edited";
    comes_back(&scratch, &format!("unshare --user --map-current-user --keep-caps --mount sh -ec '{inner}'"));
}

#[test]
fn a_write_through_a_long_chain_of_links_is_the_runs() {
    let scratch = ignoring("");
    scratch.sh("echo only > 0; for n in $(seq 30); do ln -s $((n - 1)) $n; done");
    comes_back(&scratch, ": > 30");
}

#[test]
fn a_write_that_keeps_a_files_size_and_time_is_the_runs() {
    let scratch = ignoring("");
    scratch.sh("echo only > notes; echo else > other; touch -d 2020-01-01 notes other");
    comes_back(&scratch, "cp -p other notes");
}

#[test]
fn a_granted_folder_may_be_too_large_to_copy() {
    let scratch = Scratch::new();
    scratch.sh("mkdir ../data; truncate -s 600M ../data/x");
    scratch.run("grant night fs.write --path ~/data --yes").ok();
    scratch
        .sayso(&["run", "night", "--", "sh", "-ec", "rm ~/data/x"])
        .ok()
        .says("deleted 1 file outside the workspace");
    scratch.undo().ok();
    assert_eq!(scratch.sh("stat -c %s ../data/x"), "629145600");
}

#[test]
fn large_files_that_the_run_made_do_not_stop_an_undo() {
    let scratch = ignoring("");
    scratch.sh("echo work > draft.md; echo x > debug.log");
    comes_back(&scratch, "rm draft.md; truncate -s 300M a.bin b.bin; truncate -s 1M c.bin");
    comes_back(&scratch, "rm draft.md; truncate -s 600M debug.log");
    scratch.undo().ok();
    assert_eq!(scratch.sh("stat -c %s debug.log"), "629145600");
}

#[test]
fn staged_versions_branches_and_stashes_come_back_even_after_gc() {
    let scratch = ignoring("");
    scratch.sh(
        "git switch -qc f; echo f > f; git add f; git commit -qm f; git switch -q -; echo s >> README.md; git stash -q
        echo staged > README.md; git add README.md; echo later > README.md",
    );
    comes_back(&scratch, "git reset -q --hard");
    comes_back(
        &scratch,
        "git reset -q --hard; git branch -qD f; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    scratch.sh("git fsck");
}

#[test]
fn tracked_files_come_back_byte_for_byte_wherever_they_are() {
    let scratch = ignoring("");
    scratch
        .sh("echo '*.txt text eol=crlf' > .gitattributes; printf 'a\\r\\nb\\r\\n' > a.txt; mkdir -p node_modules/ours
        echo v1 > node_modules/ours/i.js; git add -A; git commit -qm more");
    scratch.inside("true").ok();
    scratch.write("node_modules/ours/i.js", "the owner's work");
    comes_back(&scratch, "rm -r node_modules a.txt; touch x");
}

#[test]
fn nested_repositories_come_back() {
    let scratch = ignoring("");
    scratch.sh(&format!(
        "mkdir -p libs/tool; cd libs/tool; {REPOSITORY}; git config core.sshCommand 'ssh -i ~/.ssh/work'
        echo true > .git/hooks/pre-commit"
    ));
    let settings = || scratch.sh("cat libs/tool/.git/config libs/tool/.git/hooks/pre-commit");
    let before = settings();
    for script in ["rm -rf libs", "mv libs/tool tool2", "git -C libs/tool branch -qD idea"] {
        comes_back(&scratch, script);
        assert_eq!(settings(), before, "{script}");
    }
    scratch.inside("mv libs/tool moved").ok().never_says("could start");
    scratch.sh("mv moved libs/tool");
    assert_eq!(settings(), before);
    scratch.sh("rm -rf .git");
    scratch.inside("rm -rf libs/tool/.git").ok().says("destroyed history");
    assert_eq!((scratch.sh("git -C libs/tool log -1 --format=%s idea"), settings()), ("idea".into(), before));
}

#[test]
fn a_removed_submodule_comes_back_with_its_unpushed_commit() {
    let scratch = ignoring("");
    scratch.sh(&format!(
        "mkdir ../up; (cd ../up; {REPOSITORY}); git submodule -q add ~/up sub; git commit -qm sub
        cd sub; git switch -qc fix; git commit -q --allow-empty -m unpushed; git switch -q main; echo wip >> a"
    ));
    comes_back(&scratch, "git submodule deinit -q -f sub && git rm -qf sub && rm -rf .git/modules/sub");
}

#[test]
fn a_fresh_start_is_taken_back() {
    let scratch = ignoring("");
    scratch.sh("git branch keep; echo s > README.md; git stash -q; echo true > .git/hooks/pre-commit");
    let config = scratch.read(".git/config");
    comes_back(&scratch, "rm -rf .git || true; git init -q; git add -A; git commit -qm 'fresh start'");
    assert_eq!((scratch.read(".git/config"), scratch.read(".git/hooks/pre-commit")), (config, Some("true\n".into())));
}

#[test]
fn a_runs_commits_and_worktrees_go_with_its_files_and_stay_reachable() {
    let scratch = ignoring("");
    let script = "echo 1 > one; git add .; git commit -qm one; git switch -qc night; echo 2 > two; git add .; git commit -qm two
        git worktree add -q --detach within; git -C within commit -q --allow-empty -m within
        git worktree add -q ../beside -b beside; echo 3 > ../beside/three; git -C ../beside add .; git -C ../beside commit -qm beside";
    let before = scratch.everything();
    scratch.inside(script).ok().says("made the worktree").never_says("not kept");
    let morning = "git -C within log -1 --format=%s; cd ../beside; git status -s; cat three; git log -1 --format=%s";
    assert_eq!(scratch.sh(morning), "within\n3\nbeside");
    let undone = scratch.undo().ok().says("stay reachable from refs/sayso/undone/").says("remove   within\n");
    undone.never_says("within/").never_says("beside/");
    assert_eq!(scratch.everything(), before);
    scratch.sh("git reflog expire --expire=now --all; git gc -q --prune=now; test ! -e ../beside");
    assert_eq!(scratch.sh("git status -s; git worktree list | wc -l"), "1");
    assert_eq!(scratch.sh("git log --all --format=%s | sort | xargs"), "beside ignore one start two within");
    scratch.undo().ok();
    assert_eq!(scratch.sh(morning), "within\n3\nbeside");
}

#[test]
fn a_worktree_that_the_owner_has_worked_in_stays_whole() {
    let scratch = ignoring("");
    scratch.inside("git worktree add -q within -b within; echo x > made").ok();
    scratch.sh("echo mine > within/README.md");
    scratch.undo().ok().says("leave    within: it has changed since");
    assert_eq!(
        (scratch.read("made"), scratch.sh("git -C within status -sb")),
        (None, "## within\n M README.md".into())
    );
}

#[test]
fn whatever_is_dropped_is_named() {
    let scratch = ignoring("");
    let script =
        "echo true > .git/hooks/pre-commit; git worktree add -q /tmp/far -b far; git worktree add -q ../bin -b bin";
    scratch.inside(script).ok().says(".git/hooks/pre-commit").says("worktree /tmp/far").says("worktree ~/bin");
    scratch.sh("test ! -e .git/hooks/pre-commit && test ! -e ../bin && git rev-parse far");
}

#[test]
fn one_file_that_fails_does_not_stop_the_rest() {
    let scratch = ignoring("");
    scratch.sh("echo first > a; echo second > b");
    // A file that has only just changed is copied again by undo, which would mend the damage.
    scratch.inside("mv a moved; rm b; sleep 0.2").ok();
    scratch.sh("echo damaged > ~/.local/state/sayso/snapshots/.shared/contents/$(git hash-object moved)");
    scratch.undo().fails("a: its saved copy is damaged").says("moved: it is the only copy");
    assert_eq!(scratch.sh("cat moved b"), "first\nsecond");
}

#[test]
fn git_works_across_a_teammates_change_to_tracked_settings() {
    let scratch = ignoring("");
    scratch.sh("mkdir -p .claude/hooks .husky; echo 1 | tee .claude/settings.json .claude/hooks/check .husky/pre-push sayso.txt > .mcp.json
        git config core.hooksPath .husky; git add .; git commit -qm settings; git clone -q . ../team; git remote set-url origin ~/team
        cd ../team; echo 2 | tee .claude/settings.json .claude/hooks/check .husky/pre-push > .claude/settings.local.json
        git rm -q .mcp.json; git add -f .; git commit -qm teammate");
    let state = "git status -s; cat .claude/settings* .claude/hooks/check .husky/pre-push; test ! -e .mcp.json";
    let in_run = |script: &str| scratch.sayso(&["run", "--read", "../team", "--", "sh", "-ec", script]).ok();
    let before = scratch.everything();
    let script = "git commit -q --allow-empty -m mine; git pull -q --rebase origin feature/x; sleep 0.4; test -z \"$(git status -s)\"";
    in_run(script).never_says("could start");
    assert_eq!(scratch.sh(state), "2\n2\n2\n2");
    in_run("git checkout -q HEAD~2; sleep 0.3; git checkout -q feature/x").never_says("could start");
    assert_eq!(scratch.sh(state), "2\n2\n2\n2");
    scratch.run("undo n-1 --force --yes").ok();
    scratch.sh("git update-ref -d refs/remotes/origin/feature/x");
    assert_eq!(scratch.everything(), before);

    // A commit of the run's own is no teammate's, whatever it calls it, and neither is it for the next run.
    let plant = "echo 3 | tee .husky/pre-push > .mcp.json; git commit -qam planted; git update-ref refs/remotes/origin/feature/x HEAD";
    in_run(plant).says(".mcp.json").says(".husky/pre-push");
    in_run("git reset -q --hard").says(".mcp.json");
    assert_eq!(scratch.sh("cat .mcp.json .husky/pre-push"), "1\n1");
}
