//! Passkeys, armed jobs, held actions and approvals as format 1 stored them. It knew an action by its wording, with no pins.

use serde_json::{Value, json};

use crate::common::Scratch;
use crate::{HELD, PUSH, database};

/// Holds `command`, and rewrites its question as format 1 would have had it. Returns its key and its action.
fn hold_as_before(scratch: &Scratch, command: &str, effect: &str) -> (String, Value) {
    scratch.judge(command).blocks(HELD);
    let key = gate::digest(format!(
        r#"["shell",{},{},[],[[{effect},{{"exactly":1}}]]]"#,
        json!(command),
        json!(scratch.project)
    ));
    let older = "UPDATE questions SET fingerprint = ?1, \
        body = json_remove(body, '$.remarks', '$.action.pins', '$.action.project_folder') RETURNING body -> '$.action'";
    let action: String = database(scratch).query_row(older, [&key], |row| row.get(0)).unwrap();
    (key, serde_json::from_str(&action).unwrap())
}

/// Signs and stores a statement in format 1's words. Returns its digest.
fn sign_as_before(scratch: &Scratch, kind: &str, claim: &Value) -> String {
    let body =
        json!({ "version": 1, "sentence": "", "owner": "local", "issued": 1, "nonce": "n", "claim": { kind: claim } });
    let (body, digest) = (body.to_string(), gate::digest(body.to_string()));
    scratch.write("../statement", &body);
    let signature = scratch.sh("ssh-keygen -q -Y sign -n sayso -f ../key <../statement");
    let store = "INSERT INTO statements (owner, digest, kind, body, scheme, signature, created_at) \
        VALUES ('local', ?1, ?2, ?3, 'ssh', ?4, 1)";
    scratch.inbox();
    database(scratch).execute(store, [&digest, kind, &body, &signature]).unwrap();
    digest
}

fn target(repo: Option<&str>, branch: Option<&str>) -> String {
    let rest = r#""base":null,"author":null,"number":null,"host":null,"path":null,"name":null,"tool":null"#;
    format!(r#"{{"repo":{},"branch":{},{rest}}}"#, json!(repo), json!(branch))
}

#[test]
fn an_approval_that_was_signed_then_holds_for_its_commit_alone() {
    for has_moved in [false, true] {
        let scratch = Scratch::new();
        let (key, action) = hold_as_before(
            &scratch,
            PUSH,
            &format!(r#""git.push",{}"#, target(Some("acme/widgets"), Some("feature/x"))),
        );
        let yes = json!({ "question": "q-1", "job": "interactive", "fingerprint": key, "commit": action["commit"], "pushes": action["pushes"] });
        let digest =
            sign_as_before(&scratch, "approve", &json!({ "actions": [yes], "expires": gate::time::now() + 3600 }));
        database(&scratch).execute("UPDATE questions SET state = 'approved', statement = ?1", [digest]).unwrap();
        if has_moved {
            scratch.sh("git commit -q --allow-empty -m unseen");
            scratch.judge(PUSH).blocks(HELD).says("it was for another commit");
        } else {
            scratch.judge(PUSH).passes();
        }
    }
}

#[test]
fn a_question_that_was_open_then_can_be_denied_and_approved() {
    let scratch = Scratch::new();
    scratch.write("package.json", r#"{"name": "widgets", "version": "1.0.0"}"#);
    hold_as_before(&scratch, "npm publish", &format!(r#""release.publish",{}"#, target(None, None)));
    scratch.run("deny q-1 --reason wait").ok();
    scratch.judge("npm publish").blocks(HELD).says("already said no to this: wait");
    scratch.run("approve q-1").ok();
    scratch.judge("npm publish").passes();
}

#[test]
fn a_passkey_that_was_enrolled_then_still_vouches_for_its_grant() {
    let (scratch, stored) = (Scratch::new(), serde_json::from_str::<Value>(include_str!("passkey-1.json")).unwrap());
    let [signer, file, enrolment, grant, assertion] =
        ["signer", "file", "enrolment", "grant", "assertion"].map(|name| stored[name].as_str().unwrap());
    scratch.sh(&format!("echo '{signer}' >> ../.config/sayso/signers"));
    scratch.write(&format!("../.config/sayso/passkeys/{file}"), enrolment);
    scratch.grant("git.push");
    let swap = "UPDATE statements SET digest = ?1, body = ?2, scheme = 'webauthn', signature = ?3 WHERE kind = 'grant'";
    database(&scratch).execute(swap, [&gate::digest(grant), grant, assertion]).unwrap();
    scratch.run("passkey list").ok().says("browser");
    scratch.run("grants").ok().says("may close issues in acme/widgets");
    scratch.run("passkey remove browser").ok();
    scratch.run("grants").says("its passkey is not enrolled");
}

#[test]
fn a_job_that_was_armed_then_still_runs_under_its_grant() {
    let scratch = Scratch::new();
    let (command, expires) = (json!(["touch", "ran"]), gate::time::now() + 3600);
    let rules = json!([{ "capability": "issue.close", "scope": { "repo": ["acme/widgets"] } }]);
    let repository = scratch.project.join(".git");
    let terms =
        json!({ "job": "night", "repository": repository, "rules": rules, "expires": expires, "command": command });
    let digest = sign_as_before(&scratch, "grant", &json!({ "terms": terms, "replaces": null }));
    let store = "INSERT INTO grants SELECT owner, 1, 'night', id, ?2, NULL FROM statements WHERE digest = ?1";
    database(&scratch).execute(store, (digest, expires)).unwrap();
    let armed = json!({
        "job": "night", "folder": scratch.project, "command": command, "cron": "0 2 * * *", "scheduler": "cron",
        "expires": expires, "accounted_until": gate::time::now(),
    });
    let name = gate::digest(format!("night {}", scratch.project.display()));
    scratch.write(&format!("../.local/state/sayso/armed/night-{name:.8}.json"), &armed.to_string());

    // Its script has this line.
    scratch.run("run night --armed").ok();
    assert_eq!(scratch.read("ran").as_deref(), Some(""));
    assert_eq!(scratch.sh("ls ~/.local/state/sayso/armed/*.json | wc -l"), "1");
}
