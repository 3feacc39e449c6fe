//! What `notify`, `init`, `arm` and `run` do about channels.

use std::io::Write;
use std::process::Stdio;

use crate::common::{Done, SAYSO, Scratch};
use crate::servers::Endpoint;
use crate::{HOSTILE, configure};

#[test]
fn a_test_proves_each_channel_however_the_file_was_saved() {
    let (scratch, ntfy) = (Scratch::new(), Endpoint::new());
    let text =
        format!("\u{feff}# mine\r\n[[notify]]\r\nntfy = '{}/t'\r\n[[notify]]\r\ncommand = ['false']\r\n", ntfy.url);
    scratch.write("../.config/sayso/config.toml", &text);
    scratch.run("doctor").says("ntfy has not been tried");
    scratch.run("notify test").fails("false failed").says("ntfy took a message");
    assert!(ntfy.next().body.contains("This channel works"));
    assert!(scratch.run("notify test ntfy --json").json()["channels"][0]["delivered_at"].is_i64());
    scratch.run("notify test slack").fails("you have ntfy and command");
}

#[test]
fn a_mistaken_table_is_named_by_its_line_and_loses_nothing() {
    let scratch = Scratch::new();
    let mistakes = [
        ("", "line 1: a channel needs"),
        ("command = []", "a channel needs"),
        ("nfty = 'x'", "line 2: unknown field `nfty`"),
        ("ntfy = 'topic'", "must be like https://"),
        ("desktop = true\nslack = 'http://127.0.0.1/'", "one table is one channel"),
        ("webhook = 'http://127.0.0.1/'", "needs a `secret`"),
        ("mail = \"a@example.com\\r\\nDATA\"\nsmtp = 'smtp://127.0.0.1'", "write one address"),
    ];
    for (table, message) in mistakes {
        configure(&scratch, table);
        scratch.run("notify list").fails(message);
    }
    scratch.judge("npm publish").blocks("needs_consent");
    scratch.run("inbox").ok().says("Nothing is sent to you");
    scratch.run("doctor").fails("write one address");
    configure(&scratch, "command = ['sh', '-c', 'cat > ~/received']");
    scratch.run("notify send").ok();
    assert!(scratch.read("../received").unwrap().contains("sayso approve q-1"));
}

#[test]
fn init_offers_a_channel_and_saves_only_one_that_works() {
    let (scratch, ntfy) = (Scratch::new(), Endpoint::new());
    scratch.run("init").ok().says("sayso notify add");
    let init = || {
        let mut script = scratch.command("script");
        let mut child =
            script.args(["-qec", &format!("{SAYSO} init"), "/dev/null"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        write!(keyboard, "y\nntfy\n{}/topic\n\nn\n", ntfy.url).unwrap();
        Done::from(child)
    };
    ntfy.answers(403);
    init().ok().says("nothing was saved");
    ntfy.answers(200);
    init().ok().says("A test message was sent");
    assert_eq!(scratch.run("notify list --json").json()["channels"].as_array().unwrap().len(), 1);
}

#[test]
fn arming_needs_a_channel_that_works() {
    let scratch = Scratch::new();
    scratch.program("../bin/systemctl", "exit 1");
    scratch.program("../bin/crontab", "[ \"$1\" = -l ] || cat > ~/crontab");
    scratch.run("grant night git.push --yes").ok();
    let path = format!("{}/bin:{}", scratch.home.display(), std::env::var("PATH").unwrap());
    let arguments = "arm night --cron @daily --for 3d --yes -- true";
    let arm = || Done::of(scratch.command(SAYSO).args(arguments.split(' ')).env("PATH", &path));
    arm().fails("no channel is set up");
    configure(&scratch, "command = ['false']");
    arm().fails("no channel works");
    assert_eq!(scratch.read("../crontab"), None);
    configure(&scratch, "command = ['false']\n[[notify]]\ncommand = ['true']");
    arm().ok().says("Armed");
}

#[test]
fn a_run_delivers_before_it_exits_and_writes_the_job_summary() {
    let scratch = Scratch::new();
    configure(&scratch, "command = ['sh', '-c', 'cat >> ~/received']");
    scratch.write("../summary.md", "earlier step\n");
    let mut run = scratch.command(SAYSO);
    run.env("GITHUB_STEP_SUMMARY", scratch.home.join("summary.md"));
    Done::of(run.args(["run", "ci", "--", SAYSO, "ask", HOSTILE, "--default", "no"])).ok();
    assert!(scratch.read("../received").unwrap().contains("n-1 · ci ran: "));

    let summary = scratch.read("../summary.md").unwrap();
    let block = summary.strip_prefix("earlier step\n\n### sayso run n-1\n\n").unwrap();
    assert!(block.contains("sayso answer q-1") && block.contains("<b>é</b>"), "{block}");
    assert!(block.lines().all(|line| line.is_empty() || line.starts_with("    ")) && !block.contains(['\r', '\u{1b}']));
}
