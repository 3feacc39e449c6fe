//! What must always hold. `faults` has more on silence, and the checkpoint's own doc test shows that a permit cannot
//! be forged.

use std::io::Write;
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;

use crate::common::{Done, SAYSO, Scratch};
use crate::{HELD, PUSH, count, database};

#[test]
fn every_host_is_counted_at_one_checkpoint() {
    let scratch = Scratch::new();
    scratch.grant("git.push --max git.push=2");
    let call = |host, tool| scratch.hook(host, &scratch.payload(tool, json!({ "command": PUSH })));
    call("claude", "Bash").passes();
    call("codex", "Bash").passes();
    call("gemini", "run_shell_command").blocks("over_limit");
}

#[test]
fn silence_is_no() {
    let scratch = Scratch::new();
    scratch.grant("git.push --review true");
    scratch.judge(PUSH).blocks(HELD).says("said nothing");
    scratch.hook("claude", &scratch.payload("NewTool", json!({}))).blocks(HELD).says("tool.call");
    scratch.run("grant interactive issue.create").fails("no terminal");
    scratch.judge("gh issue create -t x -b y").blocks(HELD);
}

#[test]
fn a_yes_needs_the_passphrase_and_a_no_does_not() {
    let scratch = Scratch::new();
    scratch.grant("issue.create");
    scratch.judge(PUSH).blocks(HELD);
    scratch.program("../askpass", "echo wrong");

    for yes in
        ["grant interactive git.push --yes", "approve q-1 --yes", "approve q-1 --for 1h --yes", "renew g-1 --yes"]
    {
        scratch.run(yes).fails("nothing was signed");
    }
    scratch.judge(PUSH).blocks(HELD);
    for no in ["deny q-1", "revoke g-1", "revoke --all", "stop --reason enough"] {
        scratch.run(no).ok();
    }
    scratch.run("resume --yes").fails("nothing was signed");
    scratch.judge("ls").blocks("stopped");
}

#[test]
fn a_key_with_no_passphrase_cannot_sign() {
    let scratch = Scratch::bare();
    scratch.sh("ssh-keygen -q -t ed25519 -N '' -f ../open");
    scratch.run("init --key ../open").fails("neither a passphrase nor a touch");
    scratch.run("init --key ../open.pub").fails("is a public key");
    scratch.program("../askpass", "echo");
    scratch.run("init").fails("needs a passphrase");
    assert_eq!(scratch.read("../.config/sayso/key"), None);

    let scratch = Scratch::new();
    scratch.sh("ssh-keygen -q -p -P 'correct horse' -N '' -f ../key");
    scratch.run("grant interactive git.push --yes").fails("neither a passphrase nor a touch");
}

#[test]
fn an_ssh_agent_that_holds_the_key_does_not_sign() {
    let scratch = Scratch::new();
    let script = format!("ssh-add -q ../key && SSH_ASKPASS=false {SAYSO} grant interactive git.push --yes");
    Done::of(scratch.command("ssh-agent").env("TMPDIR", "/tmp").args(["sh", "-c", &script]))
        .fails("nothing was signed");
}

#[test]
fn a_grant_edited_in_the_database_is_ignored_and_reported() {
    let scratch = Scratch::new();
    scratch.grant("git.push --branch agent/*");
    let body: String = database(&scratch).query_row("SELECT body FROM statements", [], |row| row.get(0)).unwrap();
    let widened = body.replace("agent/*", "*");
    database(&scratch)
        .execute("UPDATE statements SET body = ?1, digest = ?2", [&widened, &gate::digest(&widened)])
        .unwrap();

    scratch.judge(PUSH).blocks(HELD).says("g-1 is ignored, because it was changed after it was signed");
    scratch.judge("git push origin agent/1").blocks(HELD);
    scratch.run("grants").says("ignored");
    scratch.run("inbox").says("g-1 is ignored");
    scratch.run("doctor").fails("g-1 is ignored");
    scratch.run("renew g-1 --yes").fails("does not verify");
}

#[test]
fn rows_beside_the_signature_are_not_believed() {
    let scratch = Scratch::new();
    scratch.run("grant overnight git.push --yes").ok();
    scratch.judge("gh issue close 1").blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.judge(PUSH).blocks(HELD);
    let forgery = "UPDATE grants SET job = 'interactive'; \
        UPDATE questions SET state = 'approved', statement = (SELECT statement FROM questions WHERE id = 1)";
    database(&scratch).execute_batch(forgery).unwrap();
    scratch.judge(PUSH).blocks(HELD).says("signed for another action");
}

#[test]
fn another_keys_signature_is_no_yes() {
    let (scratch, stranger) = (Scratch::new(), Scratch::new());
    scratch.grant("git.push");
    scratch.write("../.config/sayso/signers", &stranger.read("../key.pub").unwrap());
    scratch.judge(PUSH).blocks(HELD).says("its key is not in");
}

#[test]
fn a_new_key_needs_the_present_one() {
    let scratch = Scratch::new();
    scratch.sh("ssh-keygen -q -t ecdsa -a 1 -N other -f ../second");
    scratch.program("../askpass", "echo other");
    scratch.run("init --key ../second").fails("nothing was signed");
    scratch.program("../askpass", "if [ -e ../asked ]; then echo other; else touch ../asked; echo 'correct horse'; fi");
    scratch.run("init --key ../second").ok();
    scratch.grant("git.push");
    scratch.judge(PUSH).passes();
}

#[test]
fn roots_list_of_signers_outranks_the_owners() {
    let (scratch, stranger) = (Scratch::new(), Scratch::new());
    scratch.write("../stranger.pub", &stranger.read("../key.pub").unwrap());
    // A private /etc, so that this machine's own is not touched.
    let script = format!(
        "cp -L /etc/passwd ..; mount -t tmpfs -o mode=755 none /etc; cp ../passwd /etc
         {SAYSO} init --system; {SAYSO} grant interactive git.push --yes
         cp ../stranger.pub ../.config/sayso/signers; {SAYSO} explain -- '{PUSH}'
         chmod 666 /etc/sayso/signers/0; {SAYSO} explain -- '{PUSH}'"
    );
    let done = Done::of(scratch.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", &script])).ok();
    done.says("proceed: it is granted by g-1").says("must be writable by root alone");
}

#[test]
fn ordinary_work_passes_in_silence_and_opens_no_database() {
    let scratch = Scratch::bare();
    scratch.write("node_modules/left-pad/index.js", "");
    scratch.write("notes.txt", "");
    for command in ["ls -la", "cargo test", "git commit -am 'git push --force'"] {
        scratch.judge(command).passes();
    }
    assert!(!scratch.state().exists());
    // What is deleted or overwritten is saved first, which takes no ledger.
    for command in ["rm -rf node_modules", "rm README.md", "rm notes.txt"] {
        scratch.judge(command).passes();
    }
    scratch
        .hook("claude", &scratch.payload("Write", json!({ "file_path": scratch.project.join("notes.txt") })))
        .passes();
    assert!(!scratch.state().join("ledger.db").exists());
}

#[test]
fn the_use_its_count_and_its_notice_are_recorded_together_or_not_at_all() {
    let scratch = Scratch::new();
    scratch.grant("git.push --max git.push=5");
    let counts = || {
        let rows = |table| {
            database(&scratch).query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, i64>(0))
        };
        ["meters WHERE total = 1", "notices", "items", "outbox"].map(|table| rows(table).unwrap())
    };
    scratch.judge(PUSH).passes();
    assert_eq!(counts(), [1; 4]);

    for write in ["INSERT ON log", "UPDATE ON meters"] {
        let fault = format!("CREATE TRIGGER fault AFTER {write} BEGIN SELECT RAISE(FAIL, 'bad sector'); END");
        database(&scratch).execute_batch(&fault).unwrap();
        scratch.judge(PUSH).blocks("unavailable").says("bad sector");
        assert_eq!(counts(), [1; 4]);
        database(&scratch).execute_batch("DROP TRIGGER fault").unwrap();
    }
}

#[test]
fn thirty_racing_processes_against_a_limit_of_five_let_five_through() {
    let scratch = Scratch::new();
    scratch.grant("git.push --max git.push=5");
    let start = |_| scratch.command(SAYSO).args(["hook", "claude"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut racers: Vec<_> = (0..30).map(start).collect();
    let payload = scratch.payload("Bash", json!({ "command": PUSH })).to_string();
    racers.iter_mut().for_each(|racer| racer.stdin.as_mut().unwrap().write_all(payload.as_bytes()).unwrap());
    // Each waits for the end of its input, so closing them all is the starting gun.
    racers.iter_mut().for_each(|racer| drop(racer.stdin.take()));

    let (through, held): (Vec<_>, Vec<_>) = racers.into_iter().map(Done::from).partition(|done| done.status == Some(0));
    assert_eq!(through.len(), 5);
    held.into_iter().for_each(|done| drop(done.blocks("over_limit")));
    let inbox = scratch.inbox();
    assert_eq!((count(&inbox["notices"]), count(&inbox["questions"])), (5, 1));
}

#[test]
fn two_hundred_kills_lose_no_use_and_no_question() {
    let scratch = Scratch::new();
    scratch.grant("git.push --branch agent/* --max git.push=1000");
    let began = Instant::now();
    scratch.judge("git push origin agent/first").passes();
    let mut usual = began.elapsed();
    let (mut answered, mut killed, mut seed) = (Vec::new(), 0, 0x2545_f491_4f6c_dd1d_u64);
    for round in 0.. {
        let branch = format!("{}/{round}", ["agent", "other"][round % 2]);
        let payload = scratch.payload("Bash", json!({ "command": format!("git push origin {branch}") }));
        let mut child = scratch.start_hook("claude", payload.to_string().as_bytes());
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        std::thread::sleep(usual.mul_f64((seed >> 40) as f64 / f64::from(1 << 24) * 1.5));
        child.kill().unwrap();
        let done = Done::from(child);
        // Following the machine's pace keeps the kills spread over the whole life of a call.
        usual = usual.mul_f64(if done.status.is_none() { 1.02 } else { 0.96 });
        killed += usize::from(done.status.is_none());
        assert!(!done.stderr.contains("unavailable"), "{}", done.stderr);
        answered.extend((done.status.is_some() || !done.stdout.is_empty()).then_some(branch));
        if killed == 200 {
            break;
        }
    }

    let inbox = scratch.inbox();
    let recorded = inbox.to_string();
    assert!(answered.len() > 10);
    answered.iter().for_each(|branch| assert!(recorded.contains(&format!("\"{branch}\"")), "{branch} was lost"));
    assert_eq!(scratch.run("grants --json").json()["grants"][0]["used"][0], count(&inbox["notices"]));
    assert_eq!(
        database(&scratch).query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
        "ok"
    );
}

#[test]
fn a_notice_and_the_doctor_say_what_is_true() {
    let scratch = Scratch::new();
    scratch.grant("release.publish --name *");
    scratch.judge("npm publish").passes();
    assert_eq!(scratch.inbox()["notices"][0]["items"][0]["undoable"], false);
    scratch.run("inbox").says("cannot be undone");
    scratch.run("undo a-1 --yes").fails("cannot be undone");

    scratch.write("../.claude/settings.json", "{}");
    scratch
        .run("doctor")
        .fails("it has no hook")
        .says("Do not count on a denial in Claude Code")
        .says("replace the list of signers");
}
