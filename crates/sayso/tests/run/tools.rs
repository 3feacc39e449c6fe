//! Everyday tools work inside a run, with no flags, and raise no question.

use crate::night::Night;

#[test]
fn a_quiet_run_says_nothing_and_needs_no_init() {
    let scratch = crate::common::Scratch::bare();
    let done = scratch.sayso(&["run", "--", "sh", "-c", "echo out; echo err >&2; exit 3"]).exits(3);
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("out\n", "err\n"));
    assert_eq!(scratch.inbox()["notices"][0]["exit_status"], 3);
    scratch.sayso(&["run", "--", "no-such-program"]).exits(127).says("cannot run");
}

#[test]
fn npm_installs_and_its_publish_is_held() {
    let night = Night::new().with("NPM_TOKEN", "npm_secret");
    night.write("package.json", r#"{"name": "widgets", "version": "1.0.0"}"#);
    night.write("../.npmrc", "//registry.npmjs.org/:_authToken=${NPM_TOKEN}\n");
    night.inside("npm install tiny && node -e 'require(\"tiny\")'").ok().says("tiny from npm");
    assert_eq!(night.requests()[0]["headers"]["authorization"], "Bearer npm_secret");
    night.inside("npm publish").fails("sayso [needs_consent]");
    assert_eq!((night.held(), night.sent("PUT")), (vec!["release.publish".into()], 0));
}

#[test]
fn pip_and_uv_install() {
    let script = "python3 -m pip install -q --target /tmp/site tiny && PYTHONPATH=/tmp/site python3 -m tiny
        uv venv -q && uv pip install -q tiny && .venv/bin/python -m tiny";
    assert_eq!(Night::new().inside(script).ok().stdout, "tiny from pypi\n".repeat(2));
}

#[test]
fn cargo_fetches_and_builds() {
    let night = Night::new();
    night.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ntiny = '1'\n[workspace]\n");
    night.write("src/main.rs", "fn main() { println!(\"{}\", tiny::NAME) }");
    night.inside("cargo run -q").ok().says("tiny from crates");
    assert!(!night.home.join(".cargo").exists(), "the cache is written through a layer");
}

#[test]
fn a_program_that_ignores_proxy_variables_still_reads() {
    let script = "env -i curl -sS https://docs.example.com/a http://docs.example.com/b
        node -e 'fetch(\"https://docs.example.com/c\").then(r => r.text()).then(console.log)'";
    Night::new()
        .inside(script)
        .ok()
        .says("GET docs.example.com/a")
        .says("docs.example.com/b")
        .says("docs.example.com/c");
}

#[test]
fn a_server_that_the_run_starts_is_free() {
    let script = "python3 -m http.server 3000 2>/dev/null &
        curl -sS --retry 60 --retry-connrefused --retry-delay 1 http://localhost:3000/README.md
        curl -s -o /dev/null -w '%{http_code}' -d x http://127.0.0.1:3000/";
    Night::new().inside(script).ok().says("widgets\n501");
}

#[test]
fn chromium_trusts_the_run_and_asks_for_nothing() {
    let night = Night::new();
    // The page is slow, so that the browser has time for its own errands.
    let script = "chromium --headless --dump-dom --timeout=12000 https://docs.example.com/slow 2>/dev/null";
    night.inside(script).ok().says("GET docs.example.com/slow").says("Read from docs.example.com, sending");
}

#[test]
fn the_telemetry_of_gh_and_claude_raises_no_question() {
    for url in ["https://cafe.github.com/twirp/events", "https://http-intake.logs.us5.datadoghq.com/api/v2/logs"] {
        let request = effects::Request { method: "POST", url, body: None };
        assert_eq!(effects::http::traffic(&request), effects::http::Traffic::Telemetry);
    }
}
