//! What a host sends its hook.

use effects::Classifier;
use gate::Policy;
use hook::{Call, Event, Host, Payload, Reply};
use serde_json::Value;

use crate::world::Project;

pub(crate) fn check(input: &[u8]) {
    let hosts: Vec<_> = Host::all().collect();
    let named = hosts[input.len() % hosts.len()];
    let payload = match Payload::parse(named, input) {
        Ok(payload) => payload,
        Err(denial) => return blocks(named, denial.into()),
    };
    let with_mark =
        Payload::parse(named, &[b"\r\n", input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input)].concat());
    assert_eq!(with_mark.ok().map(|same| same.call_key()), Some(payload.call_key()));
    if payload.event() != Event::BeforeTool || payload.call_folder().is_err() {
        return;
    }
    let project = Project("");
    let call = match Call::of(&payload, &project, &Policy::default()) {
        Ok(call) => call,
        Err(denial) => return blocks(payload.host, denial.into()),
    };
    assert!(
        call.action.effects.is_empty() || !call.action.invocation.text.is_empty(),
        "the owner would be asked about nothing"
    );
    if call.action.invocation.tool == "shell" {
        let shown = Classifier::new(&project).shell(&call.action.invocation.text).effects;
        assert!(
            shown.iter().all(|effect| call.action.effects.contains(effect)),
            "what is recorded is not what was judged"
        );
    }
}

fn blocks(host: Host, reply: Reply) {
    assert!(matches!(reply, Reply::Deny(_)));
    if let Some(output) = reply.output(host) {
        let said: Value = serde_json::from_str(&output).expect("hosts read JSON");
        assert!(said["hookSpecificOutput"]["permissionDecision"] == "deny");
    }
}
