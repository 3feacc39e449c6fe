//! Grants that reach past one repository, or only part of a capability.

use serde_json::json;

use crate::common::Scratch;

const HELD: &str = "needs_consent";
const INSERT: &str = "psql -h 127.0.0.1 -c 'insert into t values (1)'";

#[test]
fn a_grant_for_everywhere_holds_in_another_repository() {
    let scratch = Scratch::new();
    scratch.sh("git init -q ../other");
    let mut payload = scratch.payload("Bash", serde_json::json!({ "command": INSERT }));
    (payload["cwd"], payload["session_id"]) = (scratch.home.join("other").to_str().into(), "other".into());
    scratch.grant("db.write --host localhost");
    scratch.hook("claude", &payload).blocks(HELD);
    scratch.run("grant interactive db.write --host ::1 --everywhere --yes").ok().says("in every repository");
    scratch.hook("claude", &payload).passes();
    scratch.run("grant interactive git.push --everywhere --yes").fails("needs --repo");
}

#[test]
fn release_branches_must_be_named() {
    let scratch = Scratch::new();
    scratch.grant("git.push");
    scratch.judge("git push origin HEAD:production").blocks(HELD);
    scratch.judge("git push origin HEAD:product-page").passes();
    scratch.grant("git.push --branch production");
    scratch.judge("git push origin HEAD:production").passes();
}

#[test]
fn the_system_is_granted_whole_or_in_parts() {
    let scratch = Scratch::new();
    scratch.run("grant interactive system.change --name apt --yes").fails("packages");
    scratch.grant("system.change --name packages --name sudo");
    scratch.judge("sudo apt-get install -y jq").passes();
    scratch.judge("sudo systemctl stop nginx").blocks(HELD);
    scratch.grant("system.change");
    scratch.judge("sudo systemctl stop nginx").passes();
}

#[test]
fn a_preview_is_not_production() {
    let scratch = Scratch::new();
    scratch.grant("deploy --name */preview --name shop");
    scratch.judge("vercel deploy").passes();
    scratch.judge("vercel deploy --prod").blocks(HELD);
    scratch.judge("fly deploy -a shop").passes();
    scratch.write("sayso.toml", "[[never]]\ncapability = 'deploy'\nname = 'production'\n");
    scratch.judge("fly deploy -a shop").blocks("never");
}

#[test]
fn a_rule_that_can_match_nothing_is_refused() {
    let scratch = Scratch::new();
    scratch.write("sayso.toml", "[[never]]\nbranch = '^main$'\n");
    scratch.judge("git push origin main").blocks("unavailable").says("would match nothing");
}

#[test]
fn a_linked_worktree_is_the_workspace() {
    let scratch = Scratch::new();
    scratch.judge("git worktree add ../review -b review").passes();
    scratch.judge("git worktree add ../.config/autostart").blocks(HELD);
    scratch.sh("git worktree add -q ../review -b review; mkdir ../copy; cp ../review/.git ../copy");
    scratch.judge("echo more >> ../review/README.md; rm ../review/README.md").passes();
    scratch.judge("rm -rf ../review").blocks(HELD);
    scratch.judge("echo more >> ../copy/README.md").blocks(HELD);
}

#[test]
fn a_grant_for_the_local_database_reaches_no_other() {
    let scratch = Scratch::new();
    scratch.grant("db.destroy --host localhost");
    let hook = |client: &str| {
        let command = format!("{client} -c 'drop table orders'");
        scratch.hook("claude", &scratch.payload("Bash", json!({ "command": command })))
    };
    hook("psql shop").passes();
    for client in ["psql \"$(heroku config:get DATABASE_URL)\"", "PGSERVICE=live psql", "psql 'postgres:///a?host=far'"]
    {
        hook(client).blocks(HELD).says("db.destroy");
    }
}
