//! `SAYSO_SERVER`: a runner with no key and no grants of its own.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::common::{Done, SAYSO, Scratch};
use crate::site::{Server, Site};

const PUSH: &str = "git push origin feature/x";

struct Runner {
    scratch: Scratch,
    server: String,
    token: String,
}

impl Runner {
    fn of(site: &Site, server: &Server) -> Self {
        Self { scratch: Scratch::bare(), server: server.url.clone(), token: site.worker_token.clone() }
    }

    fn sayso(&self, arguments: &[&str]) -> Command {
        let mut command = self.scratch.command(SAYSO);
        command.args(arguments).env("SAYSO_SERVER", &self.server).env("SAYSO_TOKEN", &self.token);
        command
            .env("DEPLOY_PASSWORD", "known-only-here")
            .env("SAYSO_CONSENT_KEY", "sayso_consent_0123456789abcdef0123.4567");
        command
    }

    fn feed(&self, arguments: &[&str], input: &Value) -> Done {
        let mut child = self.sayso(arguments).stdin(Stdio::piped()).spawn().unwrap();
        writeln!(child.stdin.take().unwrap(), "{input}").unwrap();
        child.into()
    }

    fn judge(&self, command: &str) -> Done {
        self.feed(&["hook", "claude"], &self.scratch.payload("Bash", json!({ "command": command })))
    }
}

#[test]
fn runners_share_the_servers_grants_limits_and_questions() {
    let site = Site::sqlite();
    let server = site.serve();
    let (one, two) = (Runner::of(&site, &server), Runner::of(&site, &server));
    let with_secret = format!("{PUSH} -o known-only-here");
    one.judge(&with_secret).blocks("needs_consent").says("q-1");
    assert!(!site.run("questions --json").ok().stdout.contains("known-only-here"));
    site.run("approve q-1 --yes").ok();
    one.judge(&with_secret).passes();
    one.judge(&with_secret).blocks("needs_consent");

    site.run("grant interactive git.push --max git.push=2 --server --yes").ok();
    one.scratch.write("sayso.toml", "[[never]]\nbranch = \"feature/x\"\n");
    one.judge(PUSH).blocks("never");
    one.scratch.write("sayso.toml", "");
    one.judge(PUSH).passes();
    two.judge(PUSH).passes();
    two.judge(PUSH).blocks("over_limit");
    assert_eq!(site.scratch.inbox()["notices"].as_array().unwrap().len(), 3);

    Done::of(&mut one.sayso(&["ask", "Keep it?", "--default", "keep", "--parks", "api"])).ok().says("q-4");
    assert_eq!(Done::of(&mut two.sayso(&["ready", "api", "docs"])).stdout.trim(), "docs");
    let mut prompted = one.scratch.payload("Bash", json!({ "command": "npm publish" }));
    prompted["permission_mode"] = "default".into();
    one.feed(&["hook", "claude"], &prompted).ok().says("q-5");
    prompted["hook_event_name"] = "PostToolUse".into();
    one.feed(&["hook", "claude"], &prompted).passes();
    assert_eq!(server.worker.get("local/questions/q-5").ok()["state"], "withdrawn");
    server.worker.post("local/relay", json!({ "call": { "prompted": "q-3" } })).fails(403, "cannot record a yes");
    assert_eq!(site.scratch.inbox()["notices"].as_array().unwrap().len(), 3);
    // An agent can reach a runner's token, so its word gives no count back.
    server.worker.post("local/actions/a-3/outcome", json!({ "status": "failed" })).ok();
    two.judge(PUSH).blocks("over_limit");
    Done::of(&mut one.sayso(&["revoke", "--all"])).fails("SAYSO_SERVER is set");
    site.run("stop --reason incident").ok();
    two.judge(PUSH).blocks("stopped").says("incident");
}

#[test]
fn a_server_that_cannot_be_used_refuses_one_way_actions_alone() {
    let site = Site::sqlite();
    site.run("grant interactive git.push --server --yes").ok();
    let server = site.serve();
    let mut runner = Runner::of(&site, &server);
    runner.judge(PUSH).passes();
    runner.token = "sayso_worker_00".into();
    runner.judge(PUSH).blocks("unavailable").says("unknown, expired or revoked");
    Done::of(&mut runner.sayso(&["doctor"])).fails("unknown, expired or revoked");
    runner.token = String::new();
    runner.judge(PUSH).blocks("unavailable").says("SAYSO_TOKEN");

    // The port stays the test's own, and nothing answers there.
    site.scratch.sh(&format!("kill -STOP {}", server.process.id()));
    runner.token = site.worker_token.clone();
    runner.judge(PUSH).blocks("unavailable").says("SAYSO_SERVER");
    runner.judge("cargo test && git status").passes();
}

#[test]
fn a_runners_spend_counts_against_its_own_jobs_grant() {
    let site = Site::sqlite();
    let server = site.serve();
    site.run("grant ci --spend 5 --server --yes").ok();
    let spend =
        |job| server.worker.post("local/relay", json!({ "call": { "spend": [{ "job": job }, "g-1", 2_000_000] } }));
    spend("ci").ok();
    spend("other").fails(409, "no grant g-1");
    assert_eq!(server.worker.get("local/grants").ok()["grants"][0]["limits"][0]["left"], 3_000_000);
}

#[test]
fn the_mcp_door_asks_the_server() {
    let site = Site::sqlite();
    let server = site.serve();
    let runner = Runner::of(&site, &server);
    let reply = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"it ran"}]}}"#;
    runner.scratch.program("../tools", &format!("read -r call && echo '{reply}'"));
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "wipe", "arguments": {} } });
    let relay = || runner.feed(&["mcp", "--job", "ci", "--", "../tools"], &call);
    relay().says("needs_consent");
    site.run("grant ci tool.call --tool wipe --server --yes").ok();
    relay().says("it ran");
}

#[test]
fn a_run_asks_the_server_and_keeps_the_token_from_its_program() {
    let site = Site::sqlite();
    let server = site.serve();
    let runner = Runner::of(&site, &server);
    site.run("grant ci schedule.change --server --yes").ok();
    let judge = |command: &str| {
        format!(
            "echo '{}' | sayso hook claude --state $SAYSO_RUN",
            runner.scratch.payload("Bash", json!({ "command": command }))
        )
    };
    let script = format!("env; {} && echo granted; {}; true", judge("crontab -r"), judge(PUSH));
    let run = || Done::of(&mut runner.sayso(&["run", "ci", "--", "sh", "-c", &script]));
    let ran = run().says("granted\n").says("needs_consent");
    assert!(
        ran.status == Some(76) && !ran.stdout.contains(&site.worker_token) && !ran.stdout.contains("0123.4567"),
        "{ran:?}"
    );
    assert_eq!(site.scratch.inbox()["questions"][0]["job"], "ci");
    site.run("stop ci --reason incident").ok();
    assert_eq!(run().says("incident").status, Some(77));
}

#[test]
fn a_runner_names_its_job_and_hears_what_the_server_knows() {
    let site = Site::sqlite();
    site.run("grant ci git.push --server --yes").ok().says("working through sayso serve");
    let token = site.token("worker runners --owner local --job ci");
    let server = site.serve();
    let runner = Runner { token, ..Runner::of(&site, &server) };
    runner.judge(PUSH).blocks("unavailable").says("SAYSO_JOB");
    let in_ci = |arguments: &[&str], input: Value| {
        let mut child = runner.sayso(arguments).env("SAYSO_JOB", "ci").stdin(Stdio::piped()).spawn().unwrap();
        let _ = writeln!(child.stdin.take().unwrap(), "{input}");
        Done::from(child)
    };
    let command = |text: &str| runner.scratch.payload("Bash", json!({ "command": text }));
    in_ci(&["hook", "claude"], command(PUSH)).passes();
    in_ci(&["hook", "claude"], command("npm publish")).blocks("needs_consent");
    in_ci(&["explain", PUSH], Value::Null).ok().says("granted by g-1");
    in_ci(&["doctor"], Value::Null).ok().says("none is needed here");
    in_ci(&["inbox"], Value::Null).ok().says("this machine alone");
    in_ci(&["grant", "ci", "git.push"], Value::Null).fails("do this where it runs");
    in_ci(&["run", "--", "true"], Value::Null).fails("must name its job");

    site.run("approve q-1 --yes").ok();
    site.run("stop ci --target release/* --reason frozen").ok();
    let start = json!({ "hook_event_name": "SessionStart", "session_id": "next", "cwd": runner.scratch.project });
    in_ci(&["hook", "claude"], start).ok().says("is approved").says("frozen");
}

#[test]
fn without_a_server_the_environment_cannot_choose_the_job() {
    let scratch = Scratch::new();
    scratch.run("grant ci git.push --yes").ok();
    Done::of(scratch.command(SAYSO).args(["explain", PUSH]).env("SAYSO_JOB", "ci")).ok().says("hold:");
}

#[test]
fn a_runner_with_a_token_and_no_server_keeps_no_questions_to_itself() {
    let runner = Runner { scratch: Scratch::bare(), server: String::new(), token: "sayso_worker_00".into() };
    runner.judge(PUSH).blocks("unavailable").says("SAYSO_SERVER is not");
    Done::of(&mut runner.sayso(&["ask", "Which one?", "--default", "neither"])).fails("SAYSO_SERVER is not");
    runner.judge("cargo test && git status").passes();
}

#[test]
fn a_grant_that_a_server_could_never_use_is_not_signed() {
    let scratch = Scratch::new();
    scratch.run("grant ci pull.close --own --server --yes").fails("does not learn what a job created");
    scratch.run("grant ci git.push --review true --server --yes").fails("runs no reviewer");
    scratch.write("../terms.toml", "review = 'true'\n[[allow]]\ncapability = 'git.push'\n");
    scratch.run("grant ci --file ../terms.toml --server --yes").fails("runs no reviewer");
    assert_eq!(scratch.run("grants --json").json()["grants"], json!([]));
}

#[test]
fn a_stop_on_the_server_ends_a_run_that_is_under_way() {
    let site = Site::sqlite();
    let server = site.serve();
    let runner = Runner::of(&site, &server);
    let mut run =
        runner.sayso(&["run", "ci", "--max-time", "2m", "--", "sh", "-c", "echo; sleep 600"]).spawn().unwrap();
    std::io::Read::read_exact(run.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    site.run("stop ci --reason incident").ok();
    assert_eq!(Done::from(run).says("Stopped by the owner: incident").status, Some(77));
}

#[test]
fn an_armed_job_asks_the_server_and_its_crontab_holds_no_secret() {
    let site = Site::sqlite();
    let server = site.serve();
    let runner = Runner::of(&site, &server);
    let scratch = &runner.scratch;
    scratch.program("../bin/systemctl", "exit 1");
    scratch.program("../bin/crontab", "[ \"$1\" = -l ] || cat > ~/crontab");
    scratch.write("../.config/sayso/config.toml", "[[notify]]\ncommand = [\"true\"]\n");
    let arm = || {
        let mut command = runner.sayso(&["arm", "ci", "--cron", "* * * * *", "--yes", "--", "sayso", "ask", "Still?"]);
        Done::of(command.env("PATH", format!("{}/bin:/usr/bin:/bin", scratch.home.display())))
    };
    arm().fails("has no grant");
    site.run("grant ci schedule.change --server --yes").ok();
    arm().ok();
    let table = scratch.read("../crontab").unwrap();
    assert!(!table.contains(&site.worker_token), "{table}");
    assert_eq!(scratch.sh("stat -c %a ~/.local/state/sayso/armed/*.sh"), "600");
    let fire = || Done::of(scratch.command("/bin/sh").env_clear().args(["-c", table.trim_start_matches("* ")]));
    fire().ok();
    assert_eq!(site.scratch.inbox()["questions"][0]["text"], "Still?");
    site.run("revoke g-1").ok();
    assert_eq!((fire().status, scratch.read("../crontab").unwrap()), (Some(77), String::new()));
}
