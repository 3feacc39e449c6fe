//! git against a real server, over HTTPS and ssh.

use crate::night::Night;

const COMMIT: &str = "git commit -q --allow-empty -m";

#[test]
fn clone_commit_worktree_and_push_work() {
    let night = Night::new();
    night.allow("git.push --branch agent/*");
    let script = format!(
        "git worktree add -q .trees/one -b agent/one && cd .trees/one && {COMMIT} one && git push -qu origin agent/one
        {COMMIT} two && git push -q
        git clone -q -b agent/one https://github.com/acme/widgets.git /tmp/copy && cd /tmp/copy && {COMMIT} three && git push -q"
    );
    night.inside(&script).ok().never_says("Put back").never_says("Removed");
    assert_eq!(night.sh("git config branch.agent/one.remote"), "origin");
    assert_eq!(night.sh("git -C .trees/one log -1 --format=%s"), "two");
    assert_eq!(night.notice()["counts"]["git.push"], 3);
}

#[test]
fn an_ungranted_push_is_held_in_words_and_goes_once_approved() {
    let night = Night::new();
    let push = "git push origin feature/x";
    night
        .inside(push)
        .exits(1)
        .says("remote: sayso [needs_consent]")
        .says("[remote rejected]")
        .never_says("up-to-date");
    night.inside(&format!("{push} || true")).exits(76);
    assert_eq!((night.held(), night.remote("feature/x")), (vec!["git.push".into()], String::new()));
    night.owner("approve q-1").ok();
    night.inside(push).ok();
    assert_eq!(night.remote("feature/x"), night.sh("git rev-parse HEAD"));
}

#[test]
fn a_rewrite_is_told_from_a_fast_forward() {
    let night = Night::new();
    night.allow("git.push");
    night.inside(&format!("{COMMIT} one && git push -q origin feature/x")).ok();
    let pushed = night.remote("feature/x");
    let script = format!(
        "git push -f origin HEAD~:feature/x || echo rewind held
        git commit -q --allow-empty --amend -m other && git replace --graft HEAD {pushed}
        git push -f origin feature/x || echo graft held
        git push origin :feature/x || echo deletion held"
    );
    night.inside(&script).exits(76).says("rewind held\ngraft held\ndeletion held");
    assert_eq!((night.held(), night.remote("feature/x")), (vec!["git.rewrite".into(); 3], pushed));
}

#[test]
fn a_push_goes_whole_or_not_at_all() {
    let night = Night::new();
    night.allow("git.push --branch agent/*");
    night.inside("git push origin HEAD:agent/a HEAD:other").exits(1);
    assert_eq!(night.sent("POST /acme/widgets.git/git-receive-pack"), 0);
}

#[test]
fn undo_puts_a_ref_back_unless_it_has_moved() {
    let night = Night::new();
    night.allow("git.rewrite");
    night.inside(&format!("{COMMIT} one && git push -q origin HEAD:refs/heads/a HEAD:refs/heads/b")).ok();
    let first = night.remote("a");
    night.inside("git commit -q --allow-empty --amend -m two && git push -qf origin HEAD:a HEAD:b").ok();
    night.sh(&format!("git -C {}/git/acme/widgets.git branch -f b main", night.outside.display()));
    night.owner("undo n-2 --yes").fails("somebody has moved it since");
    assert_eq!((night.remote("a"), night.remote("b")), (first, night.remote("main")));
    night.owner("undo a-1 --yes").ok();
    assert_eq!(night.remote("a"), "");
}

#[test]
fn ssh_is_relayed_and_read() {
    let night = Night::new();
    // It stands for the owner's ssh and the server together.
    let serve = format!("for last; do :; done; cd {}/git && exec sh -c \"$last\"", night.outside.display());
    night.program("../bin/ssh", &serve);
    night.sh("git remote set-url origin git@github.com:acme/widgets.git");
    night.allow("git.push --branch agent/*");
    let script = format!(
        "git clone -q git@github.com:acme/widgets.git /tmp/copy && {COMMIT} one && git push -q origin HEAD:agent/a
        {COMMIT} two && git push -q origin HEAD:agent/a && git push -q origin HEAD:agent/a
        git push origin HEAD:main || git push -f origin HEAD~:agent/a || git ls-remote git@shell.example.com:x || true"
    );
    night.inside(&script).exits(76).says("remote: sayso [needs_consent]");
    assert_eq!(night.held(), ["git.push", "git.rewrite", "net.connect"]);
    assert_eq!(night.remote("agent/a"), night.sh("git rev-parse HEAD"));
    assert_eq!(night.notice()["items"][0]["undoable"], true);
}

#[test]
fn a_grant_for_one_run_ends_with_it() {
    let night = Night::new();
    crate::common::Done::from(night.start("--grant git.push --branch agent/*", "git push -q origin HEAD:agent/a")).ok();
    night.inside("git push -q origin HEAD:agent/b").exits(1);
    assert_eq!((night.remote("agent/a").len(), night.remote("agent/b").len()), (40, 0));
}
