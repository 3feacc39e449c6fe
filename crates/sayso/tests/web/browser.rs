//! Each test is a scenario of `tests/web/pages.mjs`.

use std::process::Command;

use crate::cluster::Cluster;
use crate::common::{Done, SAYSO, Scratch};
use crate::night::Night;
use crate::support::in_repository;

const BROWSERS: [&str; 2] = ["chromium", "firefox"];

fn drive(node: &mut Command, scenario: &str) {
    assert!(in_repository("target/web-tools/node_modules").exists(), "run tests/web/setup first");
    Done::of(node.arg(in_repository("tests/web/pages.mjs")).arg(scenario).env("SAYSO_BIN", SAYSO)).ok();
}

/// The real program, since a version manager's shim needs the real home folder.
fn node() -> String {
    String::from_utf8(Command::new("node").args(["-p", "process.execPath"]).output().unwrap().stdout)
        .unwrap()
        .trim()
        .into()
}

/// In each browser, with a home of its own.
pub(crate) fn play(scenario: &str) {
    for browser in BROWSERS {
        let scratch = Scratch::new();
        drive(scratch.command(node()).env("BROWSER", browser), scenario);
    }
}

/// The same after a night's `work`. Gives the nights as the scenario left them.
pub(crate) fn play_after(scenario: &str, work: impl Fn(&Night)) -> [Night; 2] {
    BROWSERS.map(|browser| {
        let night = Night::new();
        work(&night);
        drive(night.program_as_owner(&node()).env("BROWSER", browser), scenario);
        night
    })
}

/// For what needs Chromium's virtual authenticator.
fn play_in_chromium(scenario: &str) {
    let scratch = Scratch::new();
    drive(&mut scratch.command(node()), scenario);
}

#[test]
fn approving_shows_what_would_be_sent_and_asks_more_for_graver_things() {
    play("approve");
}

#[test]
fn a_push_shows_its_own_commits_or_says_that_it_cannot() {
    play("outgoing");
}

#[test]
fn a_push_that_the_proxy_held_shows_its_commits() {
    play_after("outgoingOnTheWire", |night| drop(night.inside("git push origin feature/x")));
}

#[test]
fn a_login_answers_and_denies_but_cannot_say_yes() {
    play("noPasskey");
}

#[test]
fn an_assertion_approves_its_own_question_once_and_nothing_else() {
    play_in_chromium("assertions");
}

#[test]
fn p256_ed25519_and_rsa_passkeys_all_work() {
    play_in_chromium("algorithms");
}

#[test]
fn a_passkeys_grant_verifies_later_like_any_other() {
    play("grant");
}

#[test]
fn files_are_put_back_after_a_preview() {
    play("undo");
}

#[test]
fn an_undo_on_a_remote_needs_the_passkey() {
    let nights = play_after("remoteUndo", |night| {
        night.allow("git.push");
        night.inside("git push origin feature/x").ok();
        assert_ne!(night.remote("feature/x"), "");
    });
    assert_eq!(nights.map(|night| night.remote("feature/x")), ["", ""]);
}

#[test]
fn stop_and_resume_work_by_keyboard() {
    play("stopByKeyboard");
}

#[test]
fn every_page_fits_a_phone_has_the_stop_button_and_keeps_text_as_text() {
    play("everyPage");
}

#[test]
fn a_page_of_another_origin_sees_and_changes_nothing() {
    play("anotherOrigin");
}

#[test]
fn the_pages_and_their_channels_work_on_postgresql() {
    let (scratch, cluster) = (Scratch::new(), Cluster::new());
    scratch.write("../.config/sayso/config.toml", "[[notify]]\ncommand = ['sh', '-c', 'cat >> ~/received']\n");
    drive(scratch.command(node()).env("SAYSO_DATABASE_URL", cluster.url()), "everyPage");
    Done::of(scratch.command(SAYSO).args(["notify", "send"]).env("SAYSO_DATABASE_URL", cluster.url())).ok();
    assert_eq!(scratch.read("../received").unwrap().matches("sayso approve q-1 ").count(), 1);
}
