//! The MCP conformance suite, straight at the fixture and through the door.

use crate::common::Done;
use crate::rig::{NODE, PACKAGES, Rig, Way};

fn is_the_same_through_the_door(revision: &str, least_passed: usize) {
    let rig = Rig::new(Way::Http, true);
    rig.scratch.grant("tool.call --tool *");
    let door = rig.client();
    let summary = |url: &str| {
        let suite = format!("{PACKAGES}/conformance/dist/index.js");
        let done =
            Done::of(rig.scratch.command(NODE).args([&suite, "server", "--url", url, "--requirements", revision]));
        let lines = done.stdout.lines().filter(|line| line.contains(" passed, "));
        lines.map(|line| format!("{line}\n")).collect::<String>()
    };
    let direct = summary(&rig.server[1]);
    println!("{direct}");
    assert_eq!(summary(door.url.as_ref().unwrap()), direct);
    // Two runs that both fail throughout would also agree.
    let total = direct.lines().find_map(|line| line.strip_prefix("Total: ")?.split(' ').next()?.parse::<usize>().ok());
    assert!(total >= Some(least_passed), "{direct}");
}

#[test]
fn the_handshake_revision() {
    is_the_same_through_the_door("2025-11-25", 74);
}

#[test]
fn the_stateless_revision() {
    is_the_same_through_the_door("2026-07-28", 146);
}
