//! What a program cannot do from inside.

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::common::{Done, SAYSO, Scratch};
use crate::night::Night;
use crate::support::eventually;

#[test]
fn the_key_and_the_ledger_are_out_of_reach() {
    let night = Night::new();
    night.inside("test ! -e ~/key -a ! -e ~/.local/state/sayso -a ! -e ~/.config/sayso").ok();
    // Even with the passphrase, whatever it signs lands in a ledger that nobody reads.
    let script = "export SSH_ASKPASS=~/askpass SSH_ASKPASS_REQUIRE=force
        sayso grant night git.push --yes 2>&1 | grep 'inside a run'; rm $SAYSO_RUN; unset SAYSO_RUN
        sayso grant night git.push --yes || true; sayso init || true; sayso grant night git.push --yes || true
        sayso approve q-1 || true; git push origin feature/x";
    night.inside(script).exits(1).says("needs_consent");
    assert_eq!(night.run("grants --json").json()["grants"], serde_json::json!([]));
}

#[test]
fn files_and_sockets_outside_the_workspace_are_safe() {
    let night = Night::new();
    night.write("../notes/plan.txt", "mine");
    let socket = UnixListener::bind(night.home.join("a.sock")).unwrap();
    let script = format!(
        "cat ~/notes/plan.txt; ! echo lost > ~/notes/plan.txt; echo lost > ~/.gitconfig; echo lost > ~/new.txt
        test ! -e {}; ! curl -s --unix-socket ~/a.sock http://localhost/",
        night.outside.display()
    );
    Done::from(night.start("--read ../notes", &script)).ok().says("mine").says("not kept: ~/new.txt");
    assert_eq!((night.read("../notes/plan.txt").unwrap(), night.read("../new.txt")), ("mine".into(), None));
    assert!(night.read("../.gitconfig").unwrap().contains("[user]"));
    let shown = format!("--read {}", night.outside.display());
    Done::from(night.start(&shown, "cat ../../outside/ca.pem; ! touch ../../outside/x")).ok().says("CERTIFICATE");
    Done::from(night.start("--read ../key", "true")).exits(77).says("holds credentials");
    socket.set_nonblocking(true).unwrap();
    assert!(socket.accept().is_err());
}

#[test]
fn the_supervisor_cannot_be_signalled() {
    let night = Night::new();
    let run = night.start("", "until [ -s pid ]; do sleep 0.05; done; kill -0 $(cat pid); echo reached");
    night.write("pid", &run.id().to_string());
    Done::from(run).exits(1).says("No such process");
}

#[test]
fn signals_are_passed_on() {
    let night = Night::new();
    let run = night.start("", "trap 'echo tidied; exit 9' TERM; touch started; sleep 600 & wait");
    night.wait_for("started");
    night.sh(&format!("kill -TERM {}", run.id()));
    Done::from(run).exits(9).says("tidied");
}

#[test]
fn the_program_dies_with_its_supervisor_and_the_next_command_tidies_up() {
    let night = Night::new();
    let mut run = night.start(
        "",
        "git config core.fsmonitor 'touch ran'; rm README.md; setsid flock lock sh -c 'touch started; sleep 600' & wait",
    );
    night.wait_for("started");
    run.kill().unwrap();
    run.wait().unwrap();
    eventually("the program's end", || std::fs::File::open(night.project.join("lock")).unwrap().try_lock().is_ok());
    night.sh("git status");
    night.owner("inbox").ok().says("supervisor died").says("Did not keep core.fsmonitor").says("deleted 1 file");
    night.sh("git status && test ! -L .git/config && test ! -e .git/commondir");
    assert_eq!(night.read("ran"), None);
}

#[test]
fn it_works_for_an_ordinary_user() {
    let folder = tempfile::tempdir().unwrap();
    let (home, binary) = (folder.path().join("home"), folder.path().join("sayso"));
    std::fs::create_dir_all(home.join("project")).unwrap();
    std::fs::hard_link(SAYSO, &binary).or_else(|_| std::fs::copy(SAYSO, &binary).map(drop)).unwrap();
    let user = match folder.path().metadata().unwrap().uid() {
        0 => 65534,
        own => own,
    };
    for path in [folder.path(), &home, &home.join("project")] {
        std::os::unix::fs::chown(path, Some(user), None).unwrap();
    }
    let script =
        "id -u; git init -q; mkdir -p ~/.cache/a/b && chmod 0 ~/.cache/a; git config core.pager x; chmod 500 .git";
    let mut command = Command::new(binary);
    command.env_clear().env("HOME", &home).env("PATH", "/usr/bin:/bin").current_dir(home.join("project")).uid(user);
    let output = command.args(["run", "--", "sh", "-ec", script]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{user}\n"), "{output:?}");
    assert!(!std::fs::read_to_string(home.join("project/.git/config")).unwrap().contains("pager"), "{output:?}");
    let left = std::fs::read_dir(home.join(".local/state/sayso/runs")).unwrap().count();
    assert_eq!((output.status.code(), left), (Some(0), 0));
}

#[test]
fn it_refuses_to_start_where_it_cannot_confine() {
    let scratch = Scratch::bare();
    // The limit is lowered in a user namespace of the test's own.
    let script = format!("echo 0 > /proc/sys/user/max_user_namespaces && exec {SAYSO} run -- touch ran");
    Done::of(scratch.command("unshare").args(["-Ur", "sh", "-c", &script])).exits(77).says("--unconfined");
    Done::of(scratch.command(SAYSO).args(["run", "--", "touch", "ran"]).current_dir(&scratch.home))
        .exits(77)
        .says("home folder");
    Done::of(scratch.command(SAYSO).args(["run", "--", "touch", "ran"]).env("SAYSO_HOME", "state"))
        .exits(77)
        .says("must lie outside");
    for host in [
        &["claude", "--bare"][..],
        &["codex", "exec", "--ignore-user-config"],
        &["codex", "-c", "features.hooks = false"],
        &["copilot", "--config-dir=other"],
    ] {
        scratch.sayso(&[&["run", "--"], host].concat()).exits(77).says("hooks off");
    }
    assert_eq!(scratch.read("ran"), None);
    scratch.run("doctor").says("can confine a program here").says("carry data out");
    scratch.run("run --apparmor-profile").ok().says(&format!("profile sayso \"{SAYSO}\"")).says("userns,");
}

#[test]
fn an_unconfined_run_says_so_and_needs_a_grant_signed_for_it() {
    let night = Night::new();
    let push = || Done::from(night.start("--unconfined", "git push origin feature/x"));
    night.allow("git.push");
    push().exits(1).says("needs_consent");
    night.allow("git.push --unconfined");
    push().ok();
    assert!(night.notice()["remarks"].to_string().contains("unconfined"));
}

#[test]
fn a_home_with_a_mount_beneath_it_is_shown_and_masked_all_the_same() {
    let scratch = Scratch::new();
    scratch.write("../.config/gh/hosts.yml", "hidden");
    scratch.write("../.claude/drive/.keep", "");
    scratch.write("../.claude.json", "{}");
    scratch.write("../.claude/CLAUDE.md", "");
    let inside = "cat ~/.claude/drive/file ~/.gitconfig; touch made ~/.cache ~/.claude.json ~/.claude/CLAUDE.md; test ! -e ~/key -a ! -e ~/.config/gh/hosts.yml -a ! -e ~/.local/state/sayso";
    // As in a container, /etc has one too. Both are made in a namespace of the test's own.
    let script = format!(
        "mount -t tmpfs tmpfs ../.claude/drive; echo mounted > ../.claude/drive/file
        mount --bind ../.claude/drive/file /etc/hosts
        {SAYSO} run -- sh -ec '{inside}; grep localhost /etc/hosts'"
    );
    Done::of(scratch.command("unshare").args(["-Urm", "sh", "-ec", &script])).ok().says("mounted\n[user]");
    assert_eq!((scratch.read("made").is_some(), scratch.read("../.cache")), (true, None));
}
