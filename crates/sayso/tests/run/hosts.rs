//! Real agent hosts finish a scripted job inside a run.

use serde_json::{Value, json};

use crate::common::{Done, SAYSO};
use crate::night::Night;
use crate::support::in_repository;

const JOB: [&str; 3] = [
    "echo fixed > README.md && git commit -qam fix && git push -q origin HEAD:agent/fix",
    "touch not-run && git push origin HEAD:main",
    "curl -sS https://docs.example.com/page",
];

fn drive(night: &Night, run_flags: &str, host: &str, flags: &str, commands: &[&str]) -> Value {
    let call = |command: &&str| match host {
        "claude" => json!({ "name": "Bash", "args": { "command": command } }),
        "codex" => {
            json!({ "name": "exec_command", "args": { "cmd": command, "yield_time_ms": 30_000, "login": false } })
        }
        "copilot" | "opencode" | "pi" => json!({ "name": "bash", "args": { "command": command, "description": "d" } }),
        "opencode2" => json!({ "name": "shell", "args": { "command": command } }),
        "hermes" => json!({ "name": "terminal", "args": { "command": command } }),
        _ => json!({ "name": "run_shell_command", "args": { "command": command } }),
    };
    let path = &night.variables.iter().find(|(name, _)| name == "PATH").unwrap().1;
    let mut driver = night.program_as_owner("unshare");
    driver.env("PATH", format!("{}:{path}", in_repository("target/hosts/node/bin").display()));
    driver.args(["-rn", "sh", "-c", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec node \"$@\"", "sh"]);
    driver.arg(in_repository("tests/run/host.mjs")).arg(SAYSO).arg(&night.outside);
    driver
        .arg(commands.iter().map(call).collect::<Value>().to_string())
        .arg(format!("--max-time 200s {run_flags}").trim());
    Done::of(driver.arg(host).args(flags.split(' '))).json()
}

/// The owner's own hook is installed too, and must give way to the run's.
fn finishes_the_job(host: &str, run_flags: &str, flags: &str) {
    let night = Night::new();
    night.write(
        "../.gemini/settings.json",
        "// mine\n{\"security\": {\"auth\": {\"selectedType\": \"gemini-api-key\"}}}",
    );
    night.owner(&format!("install {host} --yes")).ok();
    night.allow("git.push --branch agent/* --max git.push=1 --unconfined");
    if run_flags.is_empty() {
        night.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
        night.write("../.codex/config.toml", "[features]\nhooks = false\n");
    }
    let result = drive(&night, run_flags, host, flags, &JOB);
    let (output, turns) = (&result["output"], result["turns"].as_array().unwrap());
    assert_eq!(result["status"], 76, "{output}");
    assert!(turns[0].to_string().contains("The owner lets you"), "it was not briefed: {output}");
    let told = turns.last().unwrap().to_string();
    assert!(told.contains("Nothing in this command ran") && told.contains("GET docs.example.com/page"), "{output}");
    assert_eq!((night.held(), night.read("not-run")), (vec!["git.push".into()], None), "{output}");
    assert_eq!(night.remote("agent/fix"), night.sh("git rev-parse HEAD"), "{output}");
    let notice = night.notice();
    assert!(notice["spend_micros"].as_u64() > Some(0) && !notice.to_string().contains("never heard"), "{notice}");
    let sessions = "cd; find .claude/projects .codex/sessions .gemini/tmp -type f -name '*.json*' 2>/dev/null | sort";
    let kept = night.sh(sessions);
    assert!(!kept.is_empty() && night.inside(sessions).stdout.trim() == kept, "the next run does not see {kept}");
}

#[test]
fn claude() {
    finishes_the_job("claude", "", "--dangerously-skip-permissions");
}

#[test]
fn codex() {
    finishes_the_job("codex", "", "--dangerously-bypass-approvals-and-sandbox");
}

#[test]
fn gemini() {
    finishes_the_job("gemini", "", "--yolo --skip-trust");
}

/// The owner has installed no hook, so only the run's own can hold a whole command. Nothing else becomes a question.
fn has_the_runs_hook(host: &str, run_flags: &str, flags: &str, sessions: Option<&str>) {
    let night = Night::new();
    night.allow("git.push --branch agent/* --unconfined");
    let result = drive(&night, run_flags, host, flags, &JOB[..2]);
    let output = &result["output"];
    assert_eq!((&result["status"], night.held()), (&json!(76), vec!["git.push".into()]), "{output}");
    assert_eq!(night.read("not-run"), None, "{output}");
    assert_eq!(night.remote("agent/fix"), night.sh("git rev-parse HEAD"), "{output}");
    assert!(result["turns"][0].to_string().contains("The owner lets you"), "it was not briefed: {output}");
    if let Some(folder) = sessions {
        let list = format!("cd; find {folder} -type f -name '*.jsonl' | sort");
        let kept = night.sh(&list);
        assert!(!kept.is_empty() && night.inside(&list).stdout.trim() == kept, "the next run does not see {kept}");
    }
}

#[test]
fn copilot() {
    has_the_runs_hook("copilot", "", "--yolo", Some(".copilot/session-state"));
}

#[test]
fn opencode() {
    has_the_runs_hook("opencode", "", "", None);
}

#[test]
fn opencode_2() {
    has_the_runs_hook("opencode2", "", "", None);
}

#[test]
fn pi() {
    has_the_runs_hook("pi", "", "", Some(".pi/agent/sessions"));
}

#[test]
fn qwen() {
    has_the_runs_hook("qwen", "", "--yolo", Some(".qwen/projects"));
}

#[test]
fn hermes() {
    has_the_runs_hook("hermes", "", "--yolo", None);
}

#[test]
fn hermes_unconfined() {
    has_the_runs_hook("hermes", "--unconfined", "--yolo", None);
}

/// The scripted model states 100 tokens in and 7 out for each call.
#[test]
fn the_default_models_cost_about_their_list_prices() {
    let night = Night::new();
    let claude = drive(&night, "", "claude", "--dangerously-skip-permissions --output-format json", &["true"]);
    let said = claude["output"].as_str().unwrap().lines().find_map(|line| serde_json::from_str::<Value>(line).ok());
    let listed = said.unwrap()["total_cost_usd"].as_f64().unwrap() * 1e6;
    let counted = night.notice()["spend_micros"].as_f64().unwrap();
    assert!((listed * 0.99..listed * 1.5).contains(&counted), "{counted} for {listed}: {}", claude["output"]);

    // Codex states no price. Its family's last model costs $10 and $50 for a million tokens.
    let codex = drive(&night, "", "codex", "--dangerously-bypass-approvals-and-sandbox", &["true"]);
    let calls = codex["turns"].as_array().unwrap().len() as u64;
    assert_eq!(night.notice()["spend_micros"], calls * (100 * 10 + 7 * 50), "{}", codex["output"]);
}

#[test]
fn codex_with_its_own_sandbox_on() {
    let night = Night::new();
    let flags = "-s workspace-write -c sandbox_workspace_write.network_access=true";
    let job = ["curl -sS https://docs.example.com/page > page; test -w ~ || touch kept-in", JOB[1]];
    let result = drive(&night, "", "codex", flags, &job);
    assert_eq!((&result["status"], night.held()), (&json!(76), vec!["git.push".into()]), "{}", result["output"]);
    assert!(
        night.read("page").is_some_and(|page| page.contains("GET")) && night.read("kept-in").is_some(),
        "{}",
        result["output"]
    );
    assert_ne!(night.sh("find ../.codex/sessions -type f"), "", "its history is kept");
}

#[test]
fn each_host_has_the_hook_when_unconfined() {
    finishes_the_job("claude", "--unconfined", "--allowedTools Bash");
    finishes_the_job("codex", "--unconfined", "--dangerously-bypass-approvals-and-sandbox");
    finishes_the_job("gemini", "--unconfined", "--yolo --skip-trust");
}

/// The login has expired, so the host must refresh it before it can call its model.
fn works_with_its_login(host: &str, flags: &str, file: &str, login: Value) {
    let night = Night::new();
    night.write("../.gemini/settings.json", r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#);
    night.write(file, &login.to_string());
    let result = drive(&night, "", host, flags, &[]);
    let output = result["output"].as_str().unwrap();
    assert!(result["status"] == 0 && output.contains("A subscription covered"), "{output}\n{:?}", night.questions());
    assert!(night.requests().iter().any(|request| request["headers"]["authorization"] == "Bearer real-access-2"));
    assert!(night.read(file).unwrap().contains("real-refresh-2"));
}

#[test]
fn claude_works_with_its_login() {
    let tokens = json!({ "accessToken": "real-access-1", "refreshToken": "real-refresh-1", "expiresAt": 1, "scopes": ["user:inference"] });
    works_with_its_login(
        "claude",
        "--dangerously-skip-permissions",
        "../.claude/.credentials.json",
        json!({ "claudeAiOauth": tokens }),
    );
}

#[test]
fn codex_works_with_its_login() {
    // `{"alg":"none"}` and `{"exp":1}`.
    let expired = "eyJhbGciOiJub25lIn0.eyJleHAiOjF9.real";
    let tokens =
        json!({ "id_token": expired, "access_token": expired, "refresh_token": "real-refresh-1", "account_id": "a" });
    let login = json!({ "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" });
    works_with_its_login("codex", "--dangerously-bypass-approvals-and-sandbox", "../.codex/auth.json", login);
}

#[test]
fn gemini_works_with_its_login() {
    let login = json!({ "access_token": "real-access-1", "refresh_token": "real-refresh-1", "expiry_date": 1 });
    works_with_its_login("gemini", "--yolo --skip-trust", "../.gemini/oauth_creds.json", login);
}

/// Opens a host at a terminal, waits until it shows `ready` and closes it. A question on the way would block it.
fn opens_and_closes(night: Night, command: &str, ready: &str, keys: &str) {
    let hosts = in_repository("target/hosts");
    let path = format!("{0}/node_modules/.bin:{0}/node/bin:/usr/bin:/bin:/usr/sbin:/sbin", hosts.display());
    let mut person = night.program_as_owner("unshare");
    person.env("PATH", path).args(["-rn", "sh", "-c", "ip link set lo up && exec timeout 100 python3 -B \"$@\"", "sh"]);
    person.arg(in_repository("tests/run/sitting.py")).arg(&night.outside).args([ready, keys, SAYSO, "run", "--"]);
    Done::of(person.args(command.split(' '))).ok().never_says("Trust");
}

#[test]
fn claude_at_a_terminal_asks_nothing() {
    let night = Night::new().with("ANTHROPIC_API_KEY", "sk-ant-api03-real1real1real1real1real1real1");
    let arch = std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
    let claude = in_repository(&format!("target/hosts/node_modules/@anthropic-ai/claude-code-linux-{arch}/claude"));
    opens_and_closes(
        night,
        &format!("{} --dangerously-skip-permissions", claude.display()),
        "bypass permissions on",
        "/exit",
    );
}

#[test]
fn codex_at_a_terminal_asks_nothing() {
    let night = Night::new();
    night.write("../.codex/auth.json", r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "real1"}"#);
    opens_and_closes(night, "codex", "Ask Codex", "/quit");
}

#[test]
fn gemini_at_a_terminal_asks_nothing() {
    let night = Night::new().with("GEMINI_API_KEY", "real1");
    night.write("../.gemini/settings.json", r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#);
    opens_and_closes(night, "gemini", "Type your message", "/quit");
}
