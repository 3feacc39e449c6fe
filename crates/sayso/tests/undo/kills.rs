//! Runs are killed at random beside an owner who keeps working. `SAYSO_KILLS=2000` is the whole trial.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::common::{Done, SAYSO, Scratch};
use crate::owner::LEFTOVERS;
use crate::rig::{Dice, ignoring, rounds};

/// Each batch has a new project, so that its configuration stays small.
const BATCH: u64 = 40;
const AGENT: &str =
    "git config user.name Run; echo run > made; echo run >> README.md; rm -f draft; git config pull.rebase true
    git add made; git branch -f night";

/// Edits files, settings and git's configuration until told to stop. Gives each key that git said it had written.
fn work(scratch: &Scratch, stop: &AtomicBool) -> (BTreeSet<String>, usize) {
    let (mut keys, mut number) = (BTreeSet::new(), 0);
    while !stop.load(Ordering::SeqCst) {
        number += 1;
        let key = format!("own.k{number}");
        keys.extend((Done::of(scratch.command("git").args(["config", &key, "v"])).status == Some(0)).then_some(key));
        for file in ["mine.md", ".mcp.json", ".git/hooks/pre-push"] {
            let earlier = scratch.read(file).unwrap_or_default();
            assert_eq!(earlier.lines().count(), number - 1, "{file} lost an edit");
            scratch.write(file, &(earlier + "x\n"));
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    (keys, number)
}

fn kill_runs(scratch: &Scratch, dice: &mut Dice, count: u64) {
    let began = Instant::now();
    scratch.inside(AGENT).ok();
    let whole_run = began.elapsed();
    for _ in 0..count {
        let mut run = scratch.command("env");
        run.args(["--default-signal", SAYSO, "run", "--", "sh", "-c", AGENT])
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut run = run.spawn().unwrap();
        std::thread::sleep(whole_run * dice.below(1200) as u32 / 1000);
        // The supervisor alone, or with the git that it has started, or with the sandbox too.
        let (signal, id) = (dice.pick(&["KILL", "KILL", "KILL", "INT", "TERM"]), run.id());
        let victims = match dice.below(3) {
            0 => id.to_string(),
            1 => format!("-{id}"),
            _ => format!("{id} $(cat /proc/{id}/task/*/children)"),
        };
        Done::of(scratch.command("bash").args(["-c", &format!("kill -{signal} -- {victims}")]));
        run.wait().unwrap();
    }
}

#[test]
fn runs_that_are_killed_at_random_lose_nothing() {
    let kills = rounds("SAYSO_KILLS", BATCH);
    for batch in 0..kills.div_ceil(BATCH) {
        let (scratch, stop) = (ignoring(""), AtomicBool::new(false));
        scratch.write("draft", "the only copy");
        let (keys, edits) = std::thread::scope(|scope| {
            let owner = scope.spawn(|| work(&scratch, &stop));
            let killed = scope.spawn(|| kill_runs(&scratch, &mut Dice(batch), BATCH)).join();
            stop.store(true, Ordering::SeqCst);
            killed.and(owner.join()).unwrap()
        });
        // A child of the last run may hold its lock for a moment.
        crate::support::eventually("the tidying", || {
            scratch.run("inbox").ok().status.is_some() && scratch.sh("ls ~/.local/state/sayso/runs").is_empty()
        });
        assert_eq!(scratch.sh(LEFTOVERS), "", "batch {batch}");
        for notice in (1..=BATCH + 1).rev() {
            scratch.run(&format!("undo n-{notice} --yes"));
        }
        let kept: BTreeSet<_> =
            scratch.sh("git config --name-only --get-regexp '^own'").lines().map(String::from).collect();
        assert_eq!(Vec::from_iter(keys.difference(&kept)), [""; 0], "batch {batch}");
        assert_eq!(
            scratch.sh("cat mine.md .mcp.json .git/hooks/pre-push | wc -l"),
            (3 * edits).to_string(),
            "batch {batch}"
        );
        assert_eq!(
            scratch.sh("git fsck --no-dangling; git remote; cat draft"),
            "origin\nthe only copy",
            "batch {batch}"
        );
        println!("{} runs killed, and nothing lost", (batch + 1) * BATCH);
    }
}
