//! A yes is for what was shown: the effects and their pins, in any wording.

use serde_json::json;

use crate::common::{Done, SAYSO, Scratch};
use crate::{HELD, PUSH};

/// The same as [`Scratch::judge`], where `gh` is a script that prints the file `../pull`.
fn judge_with_gh(scratch: &Scratch, command: &str) -> Done {
    scratch.program("../bin/gh", "echo $3 >~/asked; cat ~/pull");
    scratch.write("../payload", &scratch.payload("Bash", json!({ "command": command })).to_string());
    Done::of(scratch.command("sh").args(["-c", &format!("PATH=~/bin:$PATH exec {SAYSO} hook claude <../payload")]))
}

#[test]
fn a_merge_is_pinned_to_its_head_base_and_method() {
    let (scratch, merge) = (Scratch::new(), "gh pr merge 12 --squash");
    let pull = |head: &str, base: &str| {
        scratch.write("../pull", &json!({ "headRefOid": head, "baseRefName": base }).to_string())
    };
    pull("aaaa", "main");
    judge_with_gh(&scratch, merge).blocks(HELD);
    scratch.run("approve q-1").ok().says("head aaaa, base main, method squash");
    judge_with_gh(&scratch, "gh pr merge 12 --rebase --delete-branch").blocks(HELD).says("q-2");
    judge_with_gh(&scratch, "gh pr merge 12 --squash --delete-branch").blocks(HELD).says("q-2");
    for (head, base, moved) in [("bbbb", "main", "another head"), ("bbbb", "release", "another base")] {
        pull(head, base);
        judge_with_gh(&scratch, merge).blocks(HELD).says(moved).says("q-1");
        scratch.run("approve q-1").ok();
    }
    scratch.sh("git commit -q --allow-empty -m unrelated");
    judge_with_gh(&scratch, "gh pr merge -s -R acme/widgets 12 2>&1").passes();
}

#[test]
fn a_merge_by_branch_is_pinned_to_its_head_too() {
    for (merge, branch) in [("gh pr merge --squash", "feature/x"), ("gh pr merge other -s -t Done", "other")] {
        let scratch = Scratch::new();
        scratch.write("../pull", r#"{"headRefOid": "aaaa", "baseRefName": "main"}"#);
        judge_with_gh(&scratch, merge).blocks(HELD);
        assert_eq!(scratch.sh("cat ~/asked"), branch);
        scratch.run("approve q-1").ok().says("head aaaa, base main");
        scratch.sh("sed -i s/aaaa/bbbb/ ~/pull");
        judge_with_gh(&scratch, merge).blocks(HELD).says("another head");
    }
}

#[test]
fn the_files_that_a_command_names_are_pinned() {
    let scratch = Scratch::new();
    scratch.sh("echo dist >.gitignore");
    let cases = [
        ("curl -d @data.json https://api.example.com", "data.json", "{}"),
        ("cd sql && psql -h db.example.com -f drop.sql", "sql/drop.sql", "drop table a;"),
        ("bash ship.sh", "ship.sh", "gh issue comment 4 -b nice"),
        ("gh issue comment 4 -b \"$(cat note)\"", "note", "nice"),
        ("gh issue comment 5 -F - <note", "note", "nice"),
        ("twine upload dist/*", "dist/widgets-1.0.tar.gz", "1"),
    ];
    for (index, (command, file, text)) in cases.into_iter().enumerate() {
        let approve = format!("approve q-{}", index + 1);
        scratch.write(file, text);
        scratch.judge(command).blocks(HELD);
        scratch.run(&approve).ok().says(&format!("files {file}"));
        scratch.write(file, &format!("{text}\n\n"));
        scratch.run(&format!("{approve} --run")).fails("names has changed");
        scratch.judge(command).blocks(HELD).says("a file that it names has changed");
        scratch.run(&approve).ok();
        scratch.judge(command).passes();
    }
    // A push of commits sends no file that the rest of its command names.
    scratch.judge(&format!("cat note && {PUSH}")).blocks(HELD);
    scratch.run("approve q-7").ok();
    scratch.judge(PUSH).passes();
}

#[test]
fn a_push_of_what_is_stashed_is_pinned_to_the_stash() {
    let (scratch, ship) = (Scratch::new(), "git stash pop && git commit -am fix && git push");
    scratch.sh("echo one >README.md; git stash -q");
    scratch.judge(ship).blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.sh("echo two >README.md; git stash -q");
    scratch.judge(ship).blocks(HELD).says("no longer holds");
}

#[test]
fn an_ending_that_only_shows_how_it_went_makes_no_other_action() {
    let (scratch, comment) = (Scratch::new(), "gh issue comment 4 -b \"$(cat <<E\nthanks\nE\n)\"");
    for ending in ["", ";", " 2>&1|tail", "; echo \"exit: $?\"", " && echo done || echo failed"] {
        scratch.judge(&format!("{comment}{ending}")).blocks(HELD).says("q-1");
    }
    let document = "gh issue comment 4 -F - <<E\nthanks\nE";
    scratch.judge(document).blocks(HELD);
    scratch.run("approve q-2").ok();
    scratch.judge(&format!("{document}; echo rude")).blocks(HELD);
    scratch.judge(document).passes();
}

#[test]
fn a_merge_whose_head_cannot_be_looked_up_is_pinned_to_what_is_checked_out() {
    let (scratch, merge) = (Scratch::new(), "gh pr merge 12 --squash");
    judge_with_gh(&scratch, merge).blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.sh("git commit -q --allow-empty -m more");
    judge_with_gh(&scratch, merge).blocks(HELD).says("another commit");
}

#[test]
fn a_release_is_pinned_to_its_package_and_version() {
    let scratch = Scratch::new();
    let manifests = [
        ("npm publish", "package.json", "\u{feff}{\"name\": \"NAME\",\r\n\"version\": \"VERSION\"}"),
        ("cargo publish", "Cargo.toml", "[package]\nname = 'NAME'\nversion = 'VERSION'"),
        ("uv publish", "pyproject.toml", "[project]\nname = 'NAME'\nversion = 'VERSION'"),
    ];
    for (index, (publish, file, form)) in manifests.into_iter().enumerate() {
        let package = |name, version| scratch.write(file, &form.replace("NAME", name).replace("VERSION", version));
        let approve = format!("approve q-{}", 2 * index + 1);
        package("widgets", "1.0.0");
        scratch.judge(publish).blocks(HELD).says("release.publish of widgets");
        scratch.run(&approve).ok().says("package widgets 1.0.0");
        package("other", "1.0.0");
        scratch.judge(publish).blocks(HELD);
        package("widgets", "2.0.0");
        scratch.judge(publish).blocks(HELD).says("another package");
        scratch.run(&approve).ok().says("widgets 2.0.0");
        scratch.judge(&format!("{publish} 2>&1 | tail -n 5")).passes();
    }
    scratch.judge("npm publish ../elsewhere").blocks(HELD).says("an unknown target");
}

#[test]
fn a_release_of_a_member_or_a_tarball_is_pinned_to_that_package() {
    let scratch = Scratch::new();
    scratch.write("package.json", r#"{"name": "root", "version": "9.0.0", "workspaces": ["packages/*"]}"#);
    scratch.write("packages/api/package.json", r#"{"name": "api", "version": "3.0.0"}"#);
    let pack = |version: &str| {
        scratch.write("packages/ui/package.json", &format!(r#"{{"name": "@acme/ui", "version": "{version}"}}"#));
        scratch.sh("tar czf ui.tgz -C packages ui");
    };
    for (index, choice) in ["-w @acme/ui", "--workspace=packages/ui", "ui.tgz", "./packages/ui"].iter().enumerate() {
        let (publish, approve) = (format!("npm publish {choice}"), format!("approve q-{}", index + 1));
        pack("1.0.0");
        scratch.judge(&publish).blocks(HELD).says("release.publish of @acme/ui");
        scratch.run(&approve).ok().says("package @acme/ui 1.0.0");
        pack("2.0.0");
        scratch.judge(&publish).blocks(HELD).says("another package");
        scratch.run(&approve).ok().says("@acme/ui 2.0.0");
        scratch.judge(&publish).passes();
    }
    scratch.judge("npm publish -w api -w @acme/ui").blocks(HELD);
    scratch.run("questions q-5").says("api 3.0.0").says("@acme/ui 2.0.0");
    for unsure in ["-w packages", "-w api -w gone", "-w api --include-workspace-root", "--workspaces", "gone.tgz"] {
        scratch.judge(&format!("npm publish {unsure}")).blocks(HELD).says("an unknown target");
    }
}

#[test]
fn a_push_that_commits_first_is_pinned_to_the_pending_changes() {
    let (scratch, ship) = (Scratch::new(), "git add -A && git commit -m fix && git push");
    scratch.write("fix.txt", "fixed");
    scratch.judge(ship).blocks(HELD);
    scratch.run("inbox").says("fix.txt");
    let changes =
        ["echo x >.env", "echo other >fix.txt", "echo more >>README.md", "git add README.md", "chmod +x README.md"];
    for change in changes {
        scratch.run("approve q-1").ok();
        scratch.sh(change);
        scratch.judge(ship).blocks(HELD).says("other changes");
    }
    scratch.run("approve q-1").ok().says("pending .env, README.md and fix.txt");
    scratch.judge("git add -A && git commit --amend -m fix && git push").blocks(HELD).says("q-2");
    scratch.sh("touch fix.txt README.md");
    scratch.judge(ship).passes();
}

#[test]
fn a_push_after_a_version_was_raised_is_no_plain_push() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("approve q-1").ok();
    for raise in ["npm version patch", "cz bump"] {
        scratch.judge(&format!("{raise} && {PUSH}")).blocks(HELD);
    }
    scratch.run("questions q-2").says("to be made on top of");
    scratch.judge(&format!("npm test && {PUSH}")).passes();
}

#[test]
fn what_ships_the_workspace_is_pinned_to_its_commit_and_its_edits() {
    for ship in ["vercel --prod", "npm publish", "npx prisma migrate deploy"] {
        let scratch = Scratch::new();
        scratch.judge(ship).blocks(HELD);
        for (change, why) in [
            ("git commit -q --allow-empty -m more", "another commit"),
            ("echo one >README.md", "uncommitted changes"),
            ("echo two >README.md", "uncommitted changes"),
            ("mkdir new; echo 'drop table a' >new/up.sql", "uncommitted changes"),
        ] {
            scratch.run("approve q-1").ok();
            scratch.sh(change);
            scratch.judge(ship).blocks(HELD).says(why);
        }
        scratch.run("approve q-1").ok().says("edits README.md and new/up.sql");
        scratch.sh("echo later | tee agent.log NOTES.md");
        scratch.judge(ship).passes();
    }
}

#[test]
fn a_pull_request_with_no_number_is_that_of_its_branch() {
    let scratch = Scratch::new();
    let commands = ["gh pr merge --squash", "gh pr close", "gh pr review --approve", "gh pr comment -b thanks"];
    commands.iter().for_each(|command| drop(scratch.judge(command).blocks(HELD)));
    scratch.run("approve q-1 q-2 q-3 q-4").ok().says("branch feature/x");
    scratch.sh("git switch -qc other");
    commands.iter().for_each(|command| drop(scratch.judge(command).blocks(HELD)));
    scratch.sh("git switch -q feature/x");
    commands.iter().for_each(|command| scratch.judge(command).passes());
}

#[test]
fn the_reason_for_a_close_is_pinned() {
    let scratch = Scratch::new();
    scratch.judge("gh issue close 5 -r completed").blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.judge("gh issue close 5 -r 'not planned'").blocks(HELD);
    scratch.judge("gh issue close 5 -R acme/widgets -r completed").passes();
}

#[test]
fn a_body_in_the_workspace_is_shown_and_pinned() {
    let (scratch, create) = (Scratch::new(), "gh pr create -t Prices --body-file notes/body.md");
    scratch.write("notes/body.md", "Rounds to the cent");
    scratch.judge(create).blocks(HELD);
    scratch.run("approve q-1").ok().says("Rounds to the cent");
    scratch.write("notes/body.md", "Something else");
    scratch.judge(create).blocks(HELD);
    scratch.write("notes/body.md", "Rounds to the cent");
    scratch.judge(create).passes();
}

#[test]
fn the_same_effects_and_pins_are_one_action_in_any_wording_or_checkout() {
    let scratch = Scratch::new();
    scratch.sh("git clone -q . ../second && git -C ../second remote set-url origin git@github.com:acme/widgets.git");
    let in_second = |command: &str| {
        let mut payload = scratch.payload("Bash", json!({ "command": command }));
        payload["cwd"] = json!(scratch.home.join("second"));
        scratch.hook("claude", &payload)
    };
    let wordings = ["git push origin feature/x 2>&1", "git push -u origin HEAD | tail -3", "git status; git push -q"];
    for (index, wording) in wordings.into_iter().enumerate() {
        scratch.judge(PUSH).blocks(HELD);
        scratch.run(&format!("approve q-{}", index + 1)).ok();
        if index == 0 { in_second(wording).passes() } else { scratch.judge(wording).passes() }
    }
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("deny q-4 --reason frozen").ok();
    wordings
        .into_iter()
        .for_each(|wording| drop(in_second(wording).blocks(HELD).says("already said no to this: frozen")));

    scratch.judge("gh issue comment 4 -b thanks").blocks(HELD);
    scratch.run("approve q-5").ok();
    scratch.judge("echo rude | gh issue comment 4 -F -").blocks(HELD);
    in_second("gh issue comment 4 -b thanks 2>&1 | head").passes();

    // The folder's own settings choose this database.
    scratch.judge("npx prisma migrate deploy").blocks(HELD).says("q-7");
    in_second("npx prisma migrate deploy").blocks(HELD).says("q-8");
}

#[test]
fn a_push_with_other_options_is_another_action() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.judge("git push -o merge_request.create origin feature/x").blocks(HELD);
    scratch.run("inbox").says("-o merge_request.create");
    scratch.judge("git push --follow-tags origin feature/x").blocks(HELD);
    scratch.judge(PUSH).passes();
}

#[test]
fn only_what_is_sent_is_pinned() {
    let scratch = Scratch::new();
    for branch in ["a", "b", "c"] {
        scratch.sh(&format!("git switch -qc {branch} main && git commit -q --allow-empty -m {branch}"));
        scratch.judge(&format!("git push origin {branch}")).blocks(HELD);
    }
    scratch.run("approve q-1 q-2 q-3").ok();
    ["a", "b", "c"].into_iter().for_each(|branch| scratch.judge(&format!("git push origin {branch}")).passes());
}

#[test]
fn any_assignment_of_grants_that_fits_will_do() {
    let orders = [["agent/a", "other"], ["other", "agent/a"]];
    for (order, at_once) in orders.into_iter().flat_map(|order| [(order, true), (order, false)]) {
        let scratch = Scratch::new();
        scratch.grant("git.push --branch * --max git.push=1");
        scratch.grant("git.push --branch agent/* --max git.push=1");
        let pushes = order.map(|branch| format!("git push origin HEAD:{branch}"));
        let commands = if at_once { vec![pushes.join(" && ")] } else { pushes.into() };
        commands.iter().for_each(|command| scratch.judge(command).passes());
        scratch.judge("git push origin HEAD:agent/b").blocks("over_limit");
    }
}

#[test]
fn half_an_emoji_is_no_error() {
    let scratch = Scratch::bare();
    let judge = |command: &str| -> Done {
        let payload = scratch.payload("Bash", json!({ "command": command })).to_string().replace("HALF", "\\ud83d");
        scratch.start_hook("claude", payload.as_bytes()).into()
    };
    judge("echo HALF").passes();
    judge("gh issue comment 4 -b 'HALF \\ud83d 🙂'").blocks(HELD);
    assert_eq!(scratch.inbox()["questions"][0]["action"]["text"], "gh issue comment 4 -b '\u{fffd} \\ud83d 🙂'");
}
