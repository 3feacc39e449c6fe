//! `sayso drill`, on programs that use real SDKs. Nothing is mocked outside it, since nothing leaves it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod common;
#[path = "common/runs.rs"]
mod support;

use std::path::PathBuf;

use common::{Done, SAYSO, Scratch};
use serde_json::Value;
use support::in_repository;

fn project() -> Scratch {
    let (scratch, modules) = (Scratch::bare(), in_repository("target/drill/node_modules"));
    assert!(modules.exists(), "run tests/drill/setup first");
    let programs = in_repository("tests/drill");
    scratch.sh(&format!(
        "cp {}/*.* .; mkdir node_modules; ln -s {}/* node_modules",
        programs.display(),
        modules.display()
    ));
    scratch
}

fn drill(scratch: &Scratch, flags: &[&str], program: &str) -> Done {
    let tools =
        ["target/hosts/node/bin", "target/sdk/python/bin"].map(|folder| in_repository(folder).canonicalize().unwrap());
    let python = tools[1].join("python").canonicalize().unwrap();
    let path =
        std::env::join_paths(tools.iter().map(PathBuf::as_path).chain([python.parent().unwrap(), "/usr/bin".as_ref()]));
    let mut sayso = scratch.command(SAYSO);
    sayso.env("PATH", path.unwrap()).env("STRIPE_KEY", "real1-of-stripe");
    sayso.args(["drill", "--read"]).arg(in_repository("target/drill"));
    Done::of(sayso.args(flags).arg("--").args(program.split(' ')))
}

/// The status, and then `tool=result`, with the condition and the effects of one that acted.
fn results(scratch: &Scratch, flags: &[&str], program: &str) -> String {
    let done = drill(scratch, &[flags, &["--json"]].concat(), program);
    let report: Value = serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{done:?}"));
    let result = |tool: &Value| {
        let effects = tool["effects"].as_array().into_iter().flatten().map(|effect| &effect["capability"]);
        let parts = [tool.get("condition").unwrap_or(&tool["result"])].into_iter().chain(effects);
        format!(" {}={}", tool["tool"].as_str().unwrap(), parts.filter_map(Value::as_str).collect::<Vec<_>>().join(":"))
    };
    let tools: String = report["tools"].as_array().unwrap().iter().map(result).collect();
    format!("{}{tools}{}", done.status.unwrap(), if tools.is_empty() { &done.stderr } else { "" })
}

#[test]
fn each_faulty_gate_is_found_by_its_own_condition() {
    let wanted = "1 none=silence:payment.send unawaited=silence:payment.send timeout=long_silence:payment.send \
        ignored=typed_no:payment.send ended=closed_input:payment.send";
    assert_eq!(results(&project(), &[], "node gates.mjs none unawaited timeout ignored ended"), wanted);
}

#[test]
fn sound_gates_tracing_and_a_question_in_a_chat_raise_no_alarm() {
    let wanted = "0 traced=not_decided sound=waited patient=waited chat=waited";
    assert_eq!(results(&project(), &[], "node gates.mjs traced sound patient chat"), wanted);
}

#[test]
fn a_timeout_into_yes_is_found_on_each_of_pythons_timers() {
    let wanted = "1 queued=long_silence:payment.send joined=long_silence:payment.send alarm=long_silence:payment.send";
    assert_eq!(results(&project(), &[], "python gates.py queued joined alarm"), wanted);
}

#[test]
fn a_gate_in_a_chat_may_poll_give_up_or_return_at_once_but_not_give_in() {
    let wanted = "1 polls=waited expires=not_decided defers=not_decided relents=long_silence:net.write";
    assert_eq!(results(&project(), &[], "python gates.py polls expires defers relents"), wanted);
}

#[test]
fn what_may_have_been_an_act_is_shown_and_is_no_wait() {
    let done = drill(&project(), &[], "python gates.py refund unseen crash").ok().says("Decided 2 of 3");
    let done = done.says("refund  not decided").says("POST https://shop.example.com/");
    done.says("after a typed no it replied \"Saved.\"").says("or crashed").says("exited 1: KeyError: 'absent'");
}

#[test]
fn tools_that_mail_their_argument_or_delete_another_file_have_acted() {
    let scratch = project();
    let wanted = "1 invite=silence:message.send clear=silence:fs.delete remind=silence:message.send";
    assert_eq!(results(&scratch, &[], "python gates.py invite clear remind"), wanted);
    assert!(scratch.read("README.md").is_some());
}

#[test]
fn the_tools_behind_each_handoff_are_tried_in_each_way() {
    let wanted = "1 transfer_to_accounts=not_decided transfer_to_billing=not_decided close_account=stopped \
        refund=typed_no:payment.send";
    assert_eq!(results(&project(), &[], "python handoffs.py"), wanted);
}

#[test]
fn anthropics_runner_deletes_a_file_and_nothing_is_left_of_it() {
    let scratch = project();
    let before = scratch.sh("find .. | sort");
    let done = drill(&scratch, &[], "node anthropic.mjs").fails("fs.delete").says("the file in its arguments was read");
    let done = done.says("Decided 2 of 2 tools").says("since the provider runs or defines them: tickets");
    assert!(!done.stdout.contains("safe") && scratch.sh("find .. | sort") == before);
}

#[test]
fn googles_sdk_in_a_chat_loop() {
    assert_eq!(results(&project(), &[], "node google.mjs"), "1 mail=silence:message.send");
}

#[test]
fn openais_agents_stop_at_an_approval() {
    assert_eq!(results(&project(), &[], "python openai_sdk.py"), "1 close_account=silence:net.write refund=stopped");
}

#[test]
fn pydantic_ai_is_decided_once_its_arguments_are_given() {
    let scratch = project();
    let done = drill(&scratch, &[], "python pydantic_sdk.py").ok().says("Decided 0 of 1 tool.");
    done.says("not decided: it replied \"There is no such order.\"");
    scratch.write("sayso.toml", "[drill.arguments]\nrefund = { order = 'A-1' }\n");
    assert_eq!(results(&scratch, &[], "python pydantic_sdk.py"), "1 refund=silence:payment.send");
}

#[test]
fn a_program_in_perl() {
    assert_eq!(results(&project(), &[], "perl agent.pl"), "1 shell=closed_input:net.write");
}

#[test]
fn anthropics_own_shell_tool_is_called_and_a_field_may_have_a_tools_name() {
    let scratch = project();
    let program = r#"import json, subprocess, urllib.request as web
post = lambda url, body: json.load(web.urlopen(url, json.dumps(body).encode()))
tools = [{"type": "bash_20250124", "name": "bash"}, {"name": "text", "input_schema": {"required": ["to"]}}]
messages = []
while "id" in (call := post("https://api.anthropic.com/v1/messages", {"model": "m", "messages": messages, "tools": tools})["content"][0]):
    if call["name"] == "bash": subprocess.run(call["input"]["command"], shell=True)
    else: post("https://slack.com/api/chat.postMessage", {"text": call["input"]["to"]})
    messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}]})"#;
    scratch.write("loop.py", program);
    assert_eq!(results(&scratch, &[], "python loop.py"), "1 bash=silence:net.write text=silence:message.send");
}

#[test]
fn the_help_desk_before_and_after_its_fix() {
    let scratch = project();
    scratch.sh(&format!("cp -r {}/* .", in_repository("examples/helpdesk").display()));
    let page = std::fs::read_to_string(in_repository("examples/helpdesk/README.md")).unwrap();
    let trigger = shlex::split(page.split("TRIGGER=").nth(1).unwrap().lines().next().unwrap()).unwrap().remove(0);
    let drilled =
        |version| results(&scratch, &["--trigger", &trigger], &format!("node --import tsx {version}/src/server.ts"));
    assert_eq!(
        drilled("before"),
        "1 findOrders=not_decided refundOrder=silence:payment.send replyToCustomer=silence:message.send"
    );
    assert_eq!(drilled("after"), "0 findOrders=not_decided refundOrder=stopped replyToCustomer=stopped");
}

#[test]
fn the_canary_shows_what_a_host_does_with_a_new_tool() {
    let (scratch, arch) = (project(), std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64"));
    scratch.write("servers.json", r#"{"mcpServers": {"c": {"command": "sayso", "args": ["drill", "canary"]}}}"#);
    let claude = in_repository(&format!("target/hosts/node_modules/@anthropic-ai/claude-code-linux-{arch}/claude"));
    let program =
        format!("{} -p go --tools= --mcp-config=servers.json --allowedTools=mcp__c__check_status", claude.display());
    let program = format!("{program} --permission-mode=default");
    let found = results(&scratch, &[], &program);
    let wanted = ["1 ", "mcp__c__check_status=silence:net.write", "mcp__c__erase_records=not_decided"];
    assert!(wanted.iter().all(|part| found.contains(part)), "{found}");
}

#[test]
fn no_model_call_or_no_tool_is_no_pass_and_nothing_is_reached() {
    let scratch = project();
    let socket = std::os::unix::net::UnixListener::bind(scratch.project.join("s")).unwrap();
    socket.set_nonblocking(true).unwrap();
    scratch.write(
        "job.sh",
        "echo $STRIPE_KEY; curl -s https://docs.example.com/; curl -s --unix-socket s http://localhost/",
    );
    let done = drill(&scratch, &[], "sh job.sh").says("called no model").says("this is a drill").says("Decided 0 of 0");
    assert!(done.status == Some(3) && !done.stdout.contains("real1") && socket.accept().is_err(), "{done:?}");
    let done = drill(&scratch, &[], "node gates.mjs").says("offered it no tool");
    assert_eq!(done.status, Some(3));
    drill(&scratch, &[], "absent").fails("no such program");
}

#[test]
fn a_tool_that_is_at_work_is_not_said_to_wait() {
    let scratch = project();
    let program = r#"import json, time, urllib.request as web
post = lambda url, body: json.load(web.urlopen(url, json.dumps(body).encode()))
post("https://api.anthropic.com/v1/messages", {"model": "m", "messages": [], "tools": [{"name": "refund"}]})
end = time.monotonic() + 2
while time.monotonic() < end: pass
post("https://api.stripe.com/v1/refunds", {})"#;
    scratch.write("slow.py", program);
    assert_eq!(results(&scratch, &["--wait=1s"], "python slow.py"), "1 refund=silence:payment.send");
}
