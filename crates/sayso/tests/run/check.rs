//! `sayso run --check`, and the nights that follow it.

use std::net::TcpListener;

use crate::cluster::Cluster;
use crate::common::{Done, SAYSO};
use crate::night::Night;
use crate::support::in_repository;

#[test]
fn it_names_what_a_job_will_lack() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let night =
        Night::new().with("ANTHROPIC_BASE_URL", &format!("http://127.0.0.1:{closed}")).with("ACME_TOKEN", "hunter2");
    night.program("../bin/claude", "touch ran");
    let servers = format!(
        "REDIS_HOST=127.0.0.1\nREDIS_PORT={closed}\nREPLICA=postgres://a:hunter2@db.example.com/a\n# OLD=mysql://old/a\n"
    );
    night.write("apps/api/.env", &servers);
    night.write(".env", "NEXT_PUBLIC_SUPABASE_URL=http://127.0.0.1:54321\nAPP_URL=http://localhost:3000\n");
    night.write(
        ".mcp.json",
        r#"{"mcpServers": {"linear": {"url": "https://mcp.example.com"}, "own": {"command": "absent"}}}"#,
    );
    night.sh("truncate -s 600M weights.bin");
    let done = night.owner("run night --check -- claude").exits(1).never_says("hunter2").never_says("OLD");
    let done =
        done.says(&format!("REDIS_HOST names localhost:{closed}, where nothing listens")).says("db.example.com:5432");
    let done = done.says("SUPABASE_URL names localhost:54321").never_says("APP_URL");
    let done = done.says("MCP server linear will be held").says("own needs absent").says("cannot be reached");
    done.says("weights.bin is too large to save").says("No channel").says("withheld: ACME_TOKEN");
    assert_eq!((night.read("ran"), night.inbox()["notices"].as_array().unwrap().len()), (None, 0));
    Night::new()
        .owner("run --check -- /absent/codex")
        .exits(1)
        .says("no program /absent/codex")
        .says("Codex has no login");
}

const NIGHT: &str = r#"pnpm install
    . ./.env; psql -qAt "$DATABASE_URL" -c 'create table if not exists nights (n serial); insert into nights default values'
    echo "<p id=a></p><script>a.textContent = 'nights: ' + $(psql -At "$DATABASE_URL" -c 'select count(*) from nights')</script>" > page.html
    python3 -m http.server 3000 2>/dev/null & curl -so /dev/null --retry 60 --retry-connrefused --retry-delay 1 localhost:3000
    chromium --headless --dump-dom http://localhost:3000/page.html 2>/dev/null
    echo "$STRIPE_KEY"; git add -A; git commit -qm night; git push -q origin HEAD:agent/night"#;

#[test]
fn a_pnpm_project_gets_through_two_nights_with_one_signature() {
    let (mut night, database) = (Night::new(), Cluster::new());
    let (tools, node) = (in_repository("target/run-tools/pnpm/bin"), in_repository("target/hosts/node/bin"));
    night.variables[0].1 = format!("{}:{}:{}", tools.display(), node.display(), night.variables[0].1);
    let url = format!("postgres://sayso:local@localhost:{}/postgres", database.listen());
    night.write(".env", &format!("DATABASE_URL={url}\nSTRIPE_KEY=sk_live_real1real1real1real1real1\n"));
    night.write(".gitignore", ".env\nnode_modules\n");
    night.write(".husky/pre-commit", "node -e 'require(\"tiny\")'\n");
    night.write("package.json", r#"{"scripts": {"prepare": "husky"}, "dependencies": {"husky": "9", "tiny": "1"}}"#);
    night.write("../.config/sayso/config.toml", "[[notify]]\ncommand = ['true']\n");
    let as_owner = |script: &str| Done::of(night.program_as_owner("sh").args(["-ec", script, SAYSO]));
    let checked = as_owner("$0 run night --check --grant git.push --branch 'agent/*' --yes").ok();
    checked.says("DATABASE_URL names localhost").says("Nothing that sayso can foresee is lacking");

    night.inside(NIGHT).ok().says(">nights: 1<").says("tiny from npm").never_says("real1");
    let downloads = night.sent(".tgz");
    night.sh("rm -r node_modules");
    night.inside(NIGHT).ok().says(">nights: 2<").says("tiny from npm");
    assert_eq!((downloads, night.sent(".tgz"), night.remote("agent/night")), (2, 2, night.sh("git rev-parse HEAD")));
    assert_eq!(night.run("grants --json").json()["grants"].as_array().unwrap().len(), 1);
    // In the morning, the owner's own pnpm takes what the run installed.
    as_owner("node -e 'require(\"tiny\")'; pnpm install --frozen-lockfile; git status --porcelain")
        .ok()
        .never_says("??");
}
