//! The TypeScript and Python SDKs and their examples, against the real binary. `tests/sdk/setup` installs the rest.

#![allow(clippy::unwrap_used)]

#[path = "../../../../tests/serve/cluster.rs"]
mod cluster;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/manual.rs"]
mod manual;

use std::sync::OnceLock;

use common::{Done, SAYSO, Scratch};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs shell text in the project, with a network of loopback alone.
fn run(scratch: &Scratch, script: &str) -> Done {
    let mut command = scratch.command(format!("{ROOT}/tests/sdk/run"));
    command.args(["sh", "-ec", script]).env("ROOT", ROOT).env("SAYSO_BIN", SAYSO);
    command.env("SCRIPTED_MODEL", format!("{ROOT}/tests/sdk/model.mjs"));
    command.env("PYTHONPATH", format!("{ROOT}/sdk/python/src"));
    Done::of(command.env("PYTHONPYCACHEPREFIX", format!("{ROOT}/target/sdk/bytecode")))
}

/// The package as `tsc` checks and builds it, in a folder from which the agent SDKs can be found.
fn typescript() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let built = format!("{ROOT}/target/sdk/typescript");
        let copy = "cd \"$ROOT/sdk/typescript\"; cp -r package.json tsconfig.json src test";
        run(&Scratch::bare(), &format!("rm -rf '{built}'; mkdir '{built}'; {copy} '{built}'; tsc -p '{built}'")).ok();
        built
    })
}

#[test]
fn typescript_client() {
    run(&Scratch::bare(), &format!("node --test '{}/test/gate.test.mjs'", typescript())).ok();
}

#[test]
fn typescript_adapters() {
    run(&Scratch::bare(), &format!("node --test '{}/test/adapters.test.mjs'", typescript())).ok();
}

#[test]
fn typescript_chat() {
    run(&Scratch::bare(), &format!("node --test '{}/test/chat.test.mjs'", typescript())).ok();
}

#[test]
fn python_chat() {
    run(&Scratch::bare(), "python -m unittest discover -s \"$ROOT/sdk/python/tests\" -p test_chat.py").ok();
}

#[test]
fn python_client() {
    run(&Scratch::bare(), "python -m unittest discover -s \"$ROOT/sdk/python/tests\" -p test_gate.py").ok();
}

#[test]
fn python_adapters() {
    run(&Scratch::bare(), "python -m unittest discover -s \"$ROOT/sdk/python/tests\" -p test_adapters.py").ok();
}

#[test]
fn python_types() {
    run(&Scratch::bare(), "mypy --strict --cache-dir \"$ROOT/target/sdk/mypy\" \"$ROOT/sdk/python/src/sayso\"").ok();
}

fn copy_example(scratch: &Scratch, name: &str) {
    scratch.sh(&format!("find '{ROOT}/examples/{name}' -maxdepth 1 -type f -exec cp {{}} . ';'"));
}

/// The example works in a browser, over TLS and on PostgreSQL, and passes the audit until its chat has lost `adapter`.
fn check_served(name: &str, capability: &str, drive: &str, (file, adapter): (&str, &str)) {
    let (scratch, cluster) = (Scratch::new(), cluster::Cluster::new());
    copy_example(&scratch, name);
    let secret = |kind: &str| {
        let mut sayso = scratch.command(SAYSO);
        sayso.env("SAYSO_DATABASE_URL", cluster.url()).args(format!("token {kind} --yes").split(' '));
        Done::of(&mut sayso).ok().stdout.trim().to_owned()
    };
    let (token, key) = (secret("worker workers"), secret(&format!("consent web {capability}")));
    let settings = format!("SAYSO_TOKEN={token} SAYSO_CONSENT_KEY={key} SAYSO_DATABASE_URL='{}'", cluster.url());
    scratch.make_certificate();
    run(&scratch, &format!("export {settings} NODE_EXTRA_CA_CERTS=cert.pem SSL_CERT_FILE=cert.pem; {drive}")).ok();

    scratch.run("audit .").ok();
    scratch.write(file, &scratch.read(file).unwrap().replace(adapter, ""));
    let audit = scratch.run("audit .");
    assert_eq!(audit.status, Some(1), "{}{}", audit.stdout, audit.stderr);
}

#[test]
fn the_served_typescript() {
    let drive = format!("{}; node \"$ROOT/tests/sdk/served.mjs\" ts", link_typescript());
    let adapter = ("agent.ts", "toolApproval: toolApproval(gate, { pause }),");
    check_served("weekly-tidy", "draft.archive", &drive, adapter);
}

#[test]
fn the_served_python() {
    let adapter = ("worker.py", "capabilities=[SaysoCapability(gate, pause=pause)],");
    check_served("overdue-invoice", "waive_fees", "node \"$ROOT/tests/sdk/served.mjs\" python", adapter);
}

/// The demo prints what the README shows, and the audit passes until `bare` rewrites what lies between `gated`.
fn check_example(name: &str, demo: &str, file: &str, gated: (&str, &str), bare: impl Fn(&str) -> String) {
    let scratch = Scratch::bare();
    copy_example(&scratch, name);
    let printed = run(&scratch, demo).ok().stdout;
    assert!(
        scratch.read("README.md").unwrap().contains(&format!("\n{printed}```")) && !printed.is_empty(),
        "{printed}"
    );

    scratch.run("audit .").ok();
    let source = scratch.read(file).unwrap();
    let (before, rest) = source.split_once(gated.0).unwrap();
    let (inside, after) = rest.rsplit_once(gated.1).unwrap();
    scratch.write(file, &format!("{before}{}{after}", bare(inside)));
    let audit = scratch.run("audit .");
    assert_eq!(audit.status, Some(1), "{}{}", audit.stdout, audit.stderr);
}

/// Shell text that lets the project import the package, and the agent SDKs.
fn link_typescript() -> String {
    let sdk = format!("mkdir -p ../node_modules/@sayso; ln -s '{}' ../node_modules/@sayso/sdk", typescript());
    format!("{sdk}; ln -s \"$ROOT/target/sdk/node_modules\" ../../node_modules")
}

/// The manual's samples are one program, which archives two drafts and restores them, and so were the first release's.
/// `given` has what they leave out.
fn check_manual(language: &str, file: &str, given: &str, check_and_run: &str) {
    for page in ["docs/sdk.md", "tests/sdk/manual-1.md"] {
        let scratch = Scratch::new();
        scratch.write(file, &[given].into_iter().chain(manual::Page::read(page).samples(language)).collect::<String>());
        let key = scratch.run("token consent web-app draft.archive --yes").ok().stdout;
        let printed = run(&scratch, &format!("export SAYSO_CONSENT_KEY={key}{check_and_run}")).ok().stdout;
        assert!(printed.ends_with("archived d1 d2\nrestored ann d1 d2\n"), "{page}: {printed}");
    }
}

#[test]
fn the_manuals_typescript() {
    let given = r#"const [user, ids, week] = [{ id: "ann" }, ["d1", "d2"], 1];
const archive = async (ids: string[]) => console.log("archived", ...ids);
const restore = (owner: string, ids: string[]) => console.log("restored", owner, ...ids);
"#;
    let types = "tsc --strict --noEmit --skipLibCheck --module nodenext --types node app.mts";
    check_manual("ts", "app.mts", given, &format!("{}; {types}; node app.mts", link_typescript()));
}

#[test]
fn the_manuals_python() {
    let given = r#"import types
user, ids, week = types.SimpleNamespace(id="ann"), ["d1", "d2"], 1
def archive(ids: list[str]) -> None: print("archived", *ids)
def restore(owner: str, ids: list[str]) -> None: print("restored", owner, *ids)
"#;
    check_manual("python", "app.py", given, "mypy --strict --cache-dir ../mypy app.py; python app.py");
}

#[test]
fn the_weekly_tidy() {
    let demo = format!("{}; node demo.ts", link_typescript());
    check_example("weekly-tidy", &demo, "agent.ts", ("toolApproval: ", "report,"), |_| String::new());
}

#[test]
fn the_overdue_invoice() {
    let call = |inside: &str| format!("await {}", inside.split_once("lambda: ").unwrap().1.lines().next().unwrap());
    check_example("overdue-invoice", "python demo.py", "app.py", ("gate = sayso", "result.question}"), call);
}
