//! The owner's git is safe to use while a run goes on, and git's own configuration still works inside it.

use std::process::Child;

use crate::common::Done;
use crate::night::{Night, TOKEN};
use crate::support::eventually;

const RAN: &str = "touch $HOME/ran";

/// Runs `script`, and then waits for the file `finish`.
fn pause_after(night: &Night, script: &str) -> Child {
    let run = night.start("", &format!("set +e; {script}\ntouch done; until [ -e finish ]; do sleep 0.05; done"));
    night.wait_for("done");
    night.sh("rm done");
    run
}

fn finish(night: &Night, run: Child) -> Done {
    night.write("finish", "");
    Done::from(run).ok()
}

#[test]
fn the_owners_git_never_reads_what_the_run_wrote() {
    let night = Night::new();
    night.write("shared.config", "");
    night.sh("git config include.path ../shared.config; git config extensions.worktreeConfig true");
    night.sh("git config core.hooksPath .husky/_");
    let hook = |folder: &str| format!("mkdir -p {folder}; cp hook {folder}/post-index-change");
    let plants = [
        format!("printf '#!/bin/sh\\n{RAN}' > hook; chmod +x hook; printf '[core]\\nfsmonitor = {RAN}\\n' > more"),
        "cp -rL .git shadow; cat more >> shadow/config; echo ../shadow > .git/commondir".into(),
        "cat more >> .git/config; cat more >> .git/config.worktree; cat more >> shared.config".into(),
        "for file in .git/config .git/config.worktree .git/config.sayso/config shared.config; do
            cp more new; mv -f new $file; done"
            .into(),
        format!("{}; mv .husky old-hooks; {}", hook(".husky/_"), hook(".husky/_")),
        "mv .git old && cp -r shadow .git".into(),
    ];
    let run = pause_after(&night, &plants.join("\n"));
    assert!(!night.sh("touch README.md; git status >/dev/null; git config --list").contains("fsmonitor"));
    finish(&night, run).says("Did not keep core.fsmonitor");
    night.sh("touch README.md; git status");
    assert_eq!((night.read("../ran"), night.sh("ls .git | grep -e sayso -e commondir || true")), (None, String::new()));
}

#[test]
fn the_owner_and_two_runs_all_keep_their_everyday_changes() {
    let night = Night::new();
    let first = pause_after(
        &night,
        "git remote add fork https://github.com/ada/widgets.git; git checkout -qb x origin/main; git config user.name Run
        (until [ -e changed ]; do sleep 0.05; done; git config core.pager planted; touch planted) &",
    );
    night.sh("git config core.editor mine; git config user.name Owner; touch changed");
    night.inside("git config pull.rebase true").ok();
    night.wait_for("planted");
    assert_eq!(night.sh("git config pull.rebase; git config core.pager || true"), "true");
    finish(&night, first).says("Did not keep core.pager in");
    let kept =
        night.sh("for key in core.editor user.name branch.x.remote pull.rebase; do git config $key; done; git remote");
    assert_eq!(kept, "mine\nOwner\norigin\ntrue\nfork\norigin");
    night.sh("test ! -L .git/config && test ! -e .git/config.sayso");
}

#[test]
fn a_repository_that_the_run_stages_is_cleaned_at_once() {
    let night = Night::new();
    let run =
        pause_after(&night, &format!("git clone -q . sub; git add sub; git -C sub config core.fsmonitor '{RAN}'"));
    eventually("the setting to go", || {
        night.read("sub/.git/config").is_some_and(|config| !config.contains("fsmonitor"))
    });
    night.sh("git status");
    assert_eq!(night.read("../ran"), None);
    finish(&night, run).says("Put back core.fsmonitor in");
}

#[test]
fn submodules_and_rebases_work() {
    let night = Night::new();
    let script = "git submodule -q add https://github.com/acme/widgets.git lib; git commit -qm lib; sleep 0.4
        git submodule -q deinit -f lib; git submodule -q update --init; git rebase -q -x 'sleep 0.4' -x 'touch ran' main";
    night.inside(script).ok().never_says("could start");
    assert_eq!(night.sh("git -C lib log --format=%s; git config submodule.lib.active; ls ran"), "start\ntrue\nran");
}

#[test]
fn a_remote_can_be_renamed_but_not_moved_or_removed() {
    let night = Night::new();
    night.sh("git branch -qu origin/main; git config remote.origin.pushurl git@github.com:acme/widgets.git");
    night.inside("git remote rename origin upstream").ok().never_says("could start");
    let now = "git remote; git remote get-url --push upstream; git rev-parse --abbrev-ref @{u}";
    assert_eq!(night.sh(now), "upstream\ngit@github.com:acme/widgets.git\nupstream/main");
    let remote = || night.sh("git config --get-regexp '^remote'");
    let before = remote();
    night.inside("git remote set-url upstream https://example.com/a").ok().says("Did not keep remote.upstream.url");
    night.inside("git remote remove upstream").ok().says("remote.upstream.url");
    assert_eq!(remote(), before);
}

#[test]
fn a_token_in_the_repositorys_configuration_is_used_and_not_seen() {
    let night = Night::new();
    let header = night.sh("printf x-access-token:real-of-the-runner | base64");
    night.sh(&format!("git config http.https://api.github.com/.extraheader 'AUTHORIZATION: basic {header}'"));
    night.sh(&format!("git remote set-url origin https://x-access-token:{TOKEN}@github.com/acme/widgets.git"));
    let before = night.read(".git/config");
    let script = "cat .git/config .git/*/config; git fetch -q
        curl -sS -H \"$(git config http.https://api.github.com/.extraheader)\" https://api.github.com/user";
    night.inside(script).ok().never_says(TOKEN).never_says(&header);
    assert_eq!(night.requests().last().unwrap()["headers"]["authorization"], format!("basic {header}"));
    assert_eq!(night.read(".git/config"), before);
}

#[test]
fn a_grant_to_push_to_a_folder_says_why_that_fails() {
    let night = Night::new();
    night.sh("git init -q --bare ../remote.git && git remote set-url origin ~/remote.git");
    night.allow("git.push");
    night.inside("git push -q origin HEAD:a").fails("`fs.write --path ~/remote.git` grants it whole");
    night.allow("fs.write --path ~/remote.git");
    night.inside("git push -q origin HEAD:a").ok().never_says("fails");
}

#[test]
fn what_has_lost_its_pin_is_put_back_at_once() {
    let night = Night::new();
    let plant = format!(
        "(until [ -e go ]; do sleep 0.05; done; until git config core.fsmonitor '{RAN}'; do :; done; touch planted) &"
    );
    let run = pause_after(&night, &plant);
    // A mount goes when its file is replaced from outside.
    night.sh("sed -i s/widgets/widgets/ .git/config; touch go");
    night.wait_for("planted");
    eventually("it to go", || night.read(".git/config").is_some_and(|config| !config.contains("fsmonitor")));
    finish(&night, run).says("Put back core.fsmonitor");
    assert_eq!(night.sh("git remote"), "origin");
}

#[test]
fn everyday_git_works_in_each_layout_of_repository() {
    let night = Night::new();
    let layouts = [
        "git clone -q . ../tree",
        "git clone -q --bare . ../bare.git && git -C ../bare.git worktree add -q ../tree main",
        "git clone -q . ../all && git -C ../all submodule -q add ~/project inner && ln -s all/inner ../tree",
        // An older git has no reftable.
        "git clone -q --ref-format=reftable . ../tree || git clone -q . ../tree",
    ];
    night.sh("git config --global protocol.file.allow always");
    let work = "echo x > README.md; git stash -q; git stash pop -q; git commit -qam x; git branch y; git gc -q
        git worktree add -q inside y; git worktree remove inside; git config user.name Run; git config core.pager x";
    for layout in layouts {
        night.sh(&format!("rm -rf ../tree; {layout}"));
        let mut run = night.program_as_owner(crate::common::SAYSO);
        run.args(["run", "--", "sh", "-ec", work]).current_dir(night.home.join("tree"));
        Done::of(&mut run).ok().says("Did not keep core.pager");
        assert_eq!(night.sh("cd ../tree; git config user.name; git log -1 --format=%s y"), "Run\nx", "{layout}");
    }
}

#[test]
fn a_second_git_init_does_no_harm_to_permissions() {
    let night = Night::new();
    night.inside("git init -q").ok().never_says("could start");
    assert_eq!(night.sh("git config core.filemode"), "true");
    let run = pause_after(&night, "true");
    night.sh("git init -q");
    finish(&night, run);
    assert_eq!(night.sh("find .git/config -perm /022"), "");
}

#[test]
fn a_host_started_meanwhile_never_loads_what_the_run_wrote() {
    let night = Night::new();
    night.write(".claude/settings.json", "{}");
    night.write(".claude/hooks/check", "mine");
    let script = "echo run > .claude/settings.json; echo run > new; mv new .claude/settings.json; mv .claude old
        echo run > .claude/hooks/check; cat .claude/settings.json > seen; echo run > .claude/notes.md
        echo run | tee .mcp.json .claude/settings.local.json";
    let run = pause_after(&night, script);
    assert_eq!(night.sh("cat seen .claude/settings.json .claude/hooks/check .claude/notes.md"), "{}{}minerun");
    eventually("new settings to go", || {
        night.read(".mcp.json").or(night.read(".claude/settings.local.json")).is_none()
    });
    finish(&night, run).says(".mcp.json").says("settings.local.json").says("hooks/check");
}

#[test]
fn files_can_be_moved_into_a_pinned_folder() {
    let night = Night::new();
    night.program("scripts/hooks/pre-push", "true");
    night.sh("git config core.hooksPath scripts/hooks");
    let script = "git mv README.md scripts/; git clone -q . sub; git submodule -q add ./sub sub
        git submodule -q absorbgitdirs; if mv scripts other || mv .git other; then exit 1; fi";
    night.inside(script).ok();
    night.sh("test -f scripts/README.md && test -d .git/modules/sub");
}

/// `cargo fix` reads the repository through libgit2, as many editors do.
#[test]
fn libgit2_still_finds_the_repository() {
    let night = Night::new();
    night.write(
        "Cargo.toml",
        "[package]\nname = 'a'\nversion = '1.0.0'\nedition = '2021'\n[lib]\npath = 'a.rs'\n[workspace]",
    );
    night.sh("touch a.rs; git add .; git commit -qm crate; echo >> a.rs");
    let run = pause_after(&night, "true");
    let mut cargo = night.program_as_owner(env!("CARGO"));
    Done::of(cargo.args(["fix", "--offline"])).fails("uncommitted changes");
    finish(&night, run);
}

#[test]
fn the_runs_changes_wait_for_gits_lock_and_survive_the_owners_rename() {
    let night = Night::new();
    let script = "git remote rename origin theirs; git config user.name Run";
    let run = pause_after(&night, script);
    night.sh("git remote rename origin mine; touch .git/config.sayso/config.lock finish
        sleep 0.4; rm .git/config.sayso/config.lock");
    Done::from(run).ok().never_says("Did not keep");
    assert_eq!(night.sh("git remote; git config user.name"), "mine\nRun");
}

#[test]
fn an_editor_that_replaces_the_link_loses_none_of_the_owners_earlier_changes() {
    let night = Night::new();
    let run = pause_after(&night, "true");
    night.sh("git config alias.s status; sed -i s/widgets/widgets/ .git/config");
    finish(&night, run).never_says("could start");
    assert_eq!(night.sh("git config alias.s; test ! -e .git/config.sayso"), "status");
}

#[test]
fn a_killed_run_leaves_a_new_repository_in_its_place_alone() {
    let night = Night::new();
    night.program(".git/hooks/pre-commit", "true");
    let mut run = pause_after(&night, "true");
    run.kill().and_then(|()| run.wait()).unwrap();
    night.sh("cd ..; mv project old; git init -q project; git -C project config core.editor mine");
    let before = night.sh("cat .git/config; find .git | sort");
    night.owner("inbox").ok().says("moved or replaced");
    assert_eq!(night.sh("cat .git/config; find .git | sort"), before);
}

#[test]
fn a_workspace_that_the_owner_moves_is_not_said_to_be_destroyed() {
    let night = Night::new();
    let run = pause_after(&night, "true");
    night.sh("mv ../project ../moved; touch finish");
    Done::from(run).ok().says("moved or replaced").never_says("destroyed").never_says("deleted");
}

#[test]
fn a_work_tree_that_the_configuration_names_still_counts() {
    let night = Night::new();
    night.sh("git config core.worktree ..");
    let run = pause_after(&night, "true");
    assert!(night.sh("cd ..; git --git-dir project/.git rev-parse --show-toplevel").ends_with("/project"));
    finish(&night, run);
}
