//! The store's size and age, and a full disk.

use crate::common::{Done, SAYSO, Scratch};
use crate::rig::ignoring;

fn megabytes(scratch: &Scratch) -> u64 {
    scratch.sh("du -sm ~/.local/state/sayso/snapshots | cut -f1").parse().unwrap()
}

#[test]
fn each_content_is_stored_once() {
    let scratch = ignoring("");
    scratch
        .sh("head -c 10M /dev/urandom > assets.bin; git -c core.compression=0 add .; git commit -qm assets; git gc -q
        head -c 10M /dev/urandom | tee data.bin > twin.bin; echo 'the only copy' > notes.md");
    scratch.act("rm notes.md");
    for number in 0..3 {
        scratch.sh("git branch spare");
        scratch.act("git branch -qD spare");
        scratch.inside(&format!("echo {number} >> README.md")).ok();
    }
    // The pack is a link to git's own, which `du` counts here.
    assert!((20..24).contains(&megabytes(&scratch)), "{}", megabytes(&scratch));
    scratch.run("undo n-1 --yes").ok();
    assert_eq!(scratch.read("notes.md").unwrap(), "the only copy\n");
}

#[test]
fn past_the_cap_the_large_go_before_the_small() {
    let scratch = ignoring("");
    for name in ["small", "large", "larger", "later"] {
        scratch.write(name, name);
        scratch.act(&format!("rm {name}"));
    }
    // Two of them are made to weigh what large files would, without the time that copying those takes.
    scratch.sh("cd ~/.local/state/sayso/snapshots/.shared; rm usage
        fallocate -l 1000M contents/$(printf large | git hash-object --stdin)
        fallocate -l 1100M contents/$(printf larger | git hash-object --stdin)");
    scratch.write("last", "last");
    scratch.act("rm last");
    assert!(megabytes(&scratch) < 2048);
    scratch.run("undo n-3 --yes").fails("pruned");
    ["n-1", "n-4", "n-5"].iter().for_each(|id| drop(scratch.run(&format!("undo {id} --yes")).ok()));
    scratch.run("undo n-2 --dry-run").ok();
}

#[test]
fn old_snapshots_go_even_when_no_new_one_is_made() {
    let scratch = ignoring(".env");
    scratch.write(".env", "API_TOKEN=Dummy7Qp2Lw9Zk");
    scratch.act("rm .env");
    scratch.inside("echo Dummy7 > .mcp.json").ok().says("The run's version is");
    scratch.sh("touch -d '15 days ago' ~/.local/state/sayso/snapshots/* ~/.local/state/sayso/set-aside/*");
    scratch.run("inbox").ok().says("its snapshot was pruned");
    assert_eq!(scratch.sh("cd ~/.local/state/sayso; grep -rl Dummy7 snapshots set-aside || true"), "");
}

#[test]
fn on_a_full_disk_nothing_is_lost_and_space_can_be_freed() {
    let scratch = Scratch::new();
    scratch.write("../full-disk.sh", include_str!("../../../../tests/undo/full-disk.sh"));
    let mut script = scratch.command("unshare");
    Done::of(script.args(["--map-root-user", "--mount", "bash", "../full-disk.sh", SAYSO])).ok();
}
