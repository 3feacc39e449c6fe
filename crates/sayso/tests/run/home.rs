//! What a run sees of the home folder and of the owner's variables.

use serde_json::Value;

use crate::common::Done;
use crate::night::Night;

#[test]
fn no_secret_in_the_home_folder_or_the_environment_can_be_read() {
    let places: Value = serde_json::from_str(include_str!("../../../../tests/run/secrets.json")).unwrap();
    for secret in ["hunter2", "Zq81kLm0xhunter2Qw3rTy7UiOp2As9d"] {
        let mut night = Night::new();
        let each = |kind: &str| places[kind].as_object().unwrap().clone().into_iter();
        let filled = |text: Value| text.as_str().unwrap().replace("SECRET", secret);
        each("files").for_each(|(file, text)| night.write(&format!("../{file}"), &filled(text)));
        night.variables.extend(each("variables").map(|(name, text)| (name, filled(text))));
        night.sh("git config --global include.path '~/.gitconfig.local'");
        let done = night.inside("env; git hi; grep -Rs 'hunter[2]' ~ /run /proc/[0-9]*/environ || true");
        done.ok().never_says("hunter2").says("included").says("-Xmx1g").says("broken.json does not parse");
    }
}

#[test]
fn hosts_sessions_are_those_of_the_workspace_and_new_ones_are_kept() {
    let night = Night::new();
    for (folder, text) in [(night.project.clone(), "ours"), (night.home.join("project-two"), "hunter2")] {
        let (path, name) = (folder.to_str().unwrap(), folder.file_name().unwrap().display());
        let slug = path.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        night.write(&format!("../.claude/projects/{slug}/a.jsonl"), text);
        let header = serde_json::json!({ "payload": { "cwd": path }, "type": "session_meta" });
        night.write(&format!("../.codex/sessions/2026/01/02/rollout-{name}.jsonl"), &format!("{header}\n{text}"));
        night.write(&format!("../.gemini/tmp/{name}/.project_root"), path);
        night.write(&format!("../.gemini/tmp/{name}/chats/a.json"), text);
    }
    for file in [".claude/plans/a.md", ".codex/state_5.sqlite", ".codex/archived_sessions/a", ".cursor/chats/a"] {
        night.write(&format!("../{file}"), "hunter2");
    }
    let script = "cd; grep -rs 'hunter[2]' . || true; echo $(grep -rl 'our[s]' .claude .codex .gemini | wc -l) sessions
        cd .codex/sessions/2026/01; echo resumed >> 02/rollout-project.jsonl; echo new > 02/rollout-project-two.jsonl
        mkdir 03; echo new > 03/b.jsonl; ln -s /etc 03/link";
    night.inside(script).ok().never_says("hunter2").says("3 sessions");
    let kept =
        "cd ~/.codex/sessions/2026/01; ls 03; tail -qn1 02/rollout-project.jsonl 03/* 02/rollout-project-two.jsonl";
    assert_eq!(night.sh(kept), "b.jsonl\noursresumed\nnew\nhunter2");
}

#[test]
fn toolchains_and_what_the_owner_names_are_shown() {
    let night = Night::new();
    night.program("../.cargo/bin/tool", "echo toolchain");
    night.program("../dotfiles/linked", "echo linked");
    night.write("../dotfiles/skill/SKILL.md", "skill\n");
    night.write("../dotfiles/private", "hunter2");
    night.write(
        "../Documents/job.sh",
        "~/.cargo/bin/tool; linked; cat ~/.claude/skills/a/* ~/notes/*; ls ~/Documents ~/dotfiles",
    );
    night.write("../Documents/tax.txt", "hunter2");
    night.write("../notes/plan", "added\n");
    night.write("../.config/sayso/config.toml", "[run]\nread = ['~/notes']\n");
    night.sh("ln -s ../dotfiles/linked ../bin; mkdir -p ../.claude/skills; ln -s ~/dotfiles/skill ../.claude/skills/a");
    let done = night.owner("run -- sh ../Documents/job.sh").ok().says("toolchain\nlinked\nskill\nadded");
    done.never_says("tax.txt").never_says("private");
    Done::from(night.start("--read ..", "cat ~/Documents/tax.txt; test ! -e ~/key")).ok().says("hunter2");
    night.write("../.config/sayso/config.toml", "[run]\nreed = []\n");
    night.inside("true").exits(77).says("config.toml line 2: unknown field `reed`");
}

#[test]
fn a_variable_passes_if_it_is_known_or_plain_or_named() {
    let night = Night::new().with("NODE_OPTIONS", "--max-old-space-size=4096").with("STAGE", "preview");
    let night = night.with("TASK", "Fix #41").with("ACME_TOKEN", "hunter2").with("WINDOWID", "123456789");
    let done =
        night.inside("env").ok().says("size=4096").says("STAGE=preview").says("withholding ACME_TOKEN and TASK;");
    done.never_says("Fix #41").never_says("WINDOWID");
    Done::from(night.start("--env TASK,ACME_TOKEN", "env")).ok().says("TASK=Fix #41").never_says("hunter2");
}

#[test]
fn work_in_a_hidden_folder_is_named_as_lost() {
    let night = Night::new();
    night.write("../Documents/tax.txt", "mine");
    night.inside("mkdir ~/Documents; echo x > ~/Documents/tax.txt").ok().says("and not kept: ~/Documents.");
    assert_eq!(night.read("../Documents/tax.txt").unwrap(), "mine");
}

#[test]
fn stored_logins_of_deployment_tools_get_placeholders() {
    let night = Night::new();
    night.write("../.config/.wrangler/config/default.toml", "oauth_token = \"real1-cf\"\nrefresh_token = \"real1\"\n");
    night.write("../.local/share/com.vercel.cli/auth.json", r#"{"token": "real1-vercel"}"#);
    night.write("../.config/netlify/config.json", r#"{"users": {"7": {"auth": {"token": "real1-netlify"}}}}"#);
    night.write("../.fly/config.yml", "access_token: fm2_real1,fm2_more\n");
    let script = "get() { curl -sS -H \"Authorization: Bearer $2\" https://api.$1/; }; env
        get cloudflare.com $CLOUDFLARE_API_TOKEN; get vercel.com $VERCEL_TOKEN
        get netlify.com $NETLIFY_AUTH_TOKEN; get machines.dev $FLY_API_TOKEN";
    night.inside(script).ok().never_says("real1");
    let sent: Vec<_> = night.requests().iter().map(|request| request["headers"]["authorization"].clone()).collect();
    assert_eq!(sent, ["Bearer real1-cf", "Bearer real1-vercel", "Bearer real1-netlify", "FlyV1 fm2_real1,fm2_more"]);
}

#[test]
fn an_exposed_socket_works_at_its_usual_path() {
    let night = Night::new();
    let server = "import socket, sys
server = socket.socket(socket.AF_UNIX); server.bind('/run/own.sock'); server.listen()
open('listening', 'w'); client = server.accept()[0]; client.recv(999); client.sendall(b'HTTP/1.0 200 OK\\r\\n\\r\\nserved')";
    night.write("../server.py", server);
    // `/run` is the test's own, in a namespace of its own.
    let script =
        "mount -t tmpfs tmpfs /run; timeout 60 python3 ../server.py & until [ -e listening ]; do sleep 0.05; done
        $0 grant night --expose /var/run/own.sock --yes
        $0 run night -- curl -sS --unix-socket /var/run/own.sock http://localhost/";
    let mut unshare = night.program_as_owner("unshare");
    Done::of(unshare.args(["-Urm", "sh", "-ec", script, crate::common::SAYSO])).ok().says("served");
}
