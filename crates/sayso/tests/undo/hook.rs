//! Under the hook, it is saved or it is held.

use serde_json::json;

use crate::common::Scratch;
use crate::rig::{REPOSITORY, ignoring};

const HELD: &str = "needs_consent";

#[track_caller]
fn comes_back(scratch: &Scratch, command: &str) {
    let before = scratch.everything();
    scratch.act(command);
    assert_ne!(scratch.everything(), before, "{command} did nothing");
    scratch.undo().ok().never_says("leave");
    assert_eq!(scratch.everything(), before, "{command}");
}

#[test]
fn ignored_files_are_saved_whatever_their_size() {
    let scratch = ignoring("*.db uploads/");
    scratch.sh("head -c 20M /dev/urandom > app.db; mkdir -p uploads/deep; truncate -s 600M model.bin
        for n in $(seq 100); do truncate -s 3M uploads/deep/$n.jpg; echo $n >> uploads/deep/$n.jpg; done");
    for command in ["rm app.db", ": > app.db", "git clean -fdxq", "git clean -fXq uploads/deep", "mv model.bin other"] {
        comes_back(&scratch, command);
    }
}

#[test]
fn what_is_too_large_to_copy_can_be_deleted_but_not_overwritten() {
    let scratch = ignoring("*.db");
    scratch.sh("truncate -s 600M big.db; echo x > small");
    for command in [": > big.db", "cp small big.db", "mv big.db other; echo > other", "sqlite3 big.db 'delete from t'"]
    {
        scratch.judge(command).blocks(HELD).says("big.db is too large to save");
    }
    scratch.hook("claude", &scratch.payload("Write", json!({ "file_path": "big.db" }))).blocks(HELD);
    for command in ["git reset -q --hard", "echo >> big.db", "git clean -fdq"] {
        scratch.act(command);
    }
    assert_eq!(scratch.sh("stat -c %h big.db"), "1");
    // A forced checkout overwrites it, once some commit has a file of its name.
    scratch.sh(
        "git switch -qc other; git update-index --add --cacheinfo 100644,$(echo | git hash-object -w --stdin),big.db
        git commit -qm small; git symbolic-ref HEAD refs/heads/feature/x; git reset -q",
    );
    scratch.judge("git reset --hard other").blocks(HELD);
}

#[test]
fn writing_in_place_needs_a_copy_whether_or_not_the_text_names_the_file() {
    let scratch = ignoring("data/");
    scratch.sh("mkdir data; head -c 20M /dev/urandom > data/app.db");
    comes_back(&scratch, "python3 -c \"open('data/app.db', 'w')\"");
    comes_back(&scratch, "git archive -o data/app.db HEAD");
    scratch.sh("truncate -s 600M data/big.db");
    for command in [
        "python3 -c \"open('data/big.db', 'w')\"",
        "python3 -c \"import glob; [open(f, 'wb') for f in glob.glob('data/*.db')]\"",
        "node -e \"fs.writeFileSync('data/big.db', '')\"",
        "find data -name '*.db' -exec truncate -s 0 {} +",
        "shred -u data/big.db",
        "tar --overwrite -xf old.tar",
        "python3 -m zipfile -e old.zip .",
        "npx fixtures generate --out=data",
        "openssl rand -out data/big.db 8",
    ] {
        scratch.judge(command).blocks(HELD).says("big.db is too large to save");
    }
    for command in [
        "tar xf old.tar",
        "npx prisma generate",
        "sed -i d data/big.db",
        "date > \"log-$(date +%s).txt\"",
        "python3 -c \"open('data/big.db', 'a')\"",
    ] {
        scratch.judge(command).passes();
    }
}

#[test]
fn a_discard_saves_tracked_edits_in_a_committed_node_modules() {
    let scratch = ignoring("");
    scratch.sh("mkdir -p node_modules/a; touch node_modules/a/package.json node_modules/a/i.js
        touch -d '1 minute ago' node_modules/.package-lock.json; git add .; git commit -qm vendored; echo work > node_modules/a/i.js");
    comes_back(&scratch, "git reset -q --hard");
}

#[test]
fn an_ignored_file_that_a_checkout_replaces_is_saved() {
    let scratch = ignoring(".env");
    scratch.sh("git switch -qc old; echo OLD=1 > .env; git add -f .env; git commit -qm env; git switch -q -
        echo MINE=1 > .env; echo work >> README.md; echo draft > draft");
    scratch.act("git stash -uq && git checkout -qb next");
    assert_eq!(scratch.inbox()["notices"], json!([]));
    comes_back(&scratch, "git checkout -q old");
    for command in [
        "git merge -q old",
        "git -C . checkout -q old",
        "git cherry-pick old",
        "git reset -q --keep old",
        "git restore --source old .env",
    ] {
        comes_back(&scratch, command);
    }
}

#[test]
fn ignored_files_that_git_clears_away_are_saved() {
    let scratch = ignoring("data build");
    scratch.sh("git switch -qc old; mkdir build; echo old | tee data > build/a; git add -f .; git commit -qm old
        git switch -q -; mkdir data; echo mine > data/rows");
    comes_back(&scratch, "git checkout -q old");
    scratch.sh("rm -r data; echo mine > build");
    comes_back(&scratch, "git checkout -q old");
    scratch.sh("git worktree add -q done; echo mine > done/data");
    comes_back(&scratch, "git worktree remove done");
    scratch.sh("mkdir lib; touch lib/a; git add lib; git commit -qm lib; echo mine > lib/data");
    scratch.act("git sparse-checkout set src");
    assert_eq!(scratch.read("lib/data"), None);
    scratch.undo().ok();
    assert_eq!(scratch.read("lib/data").unwrap(), "mine\n");
}

#[test]
fn a_version_that_only_the_index_has_is_saved() {
    let scratch = ignoring("");
    scratch.sh("echo staged | tee README.md > same; git add .; echo later > README.md");
    scratch.act("git restore --staged same");
    assert_eq!(scratch.inbox()["notices"], json!([]));
    for command in ["git reset -q", "git restore --staged README.md", "git rm -qf --cached README.md"] {
        comes_back(&scratch, command);
    }
}

#[test]
fn a_tag_or_a_branch_that_is_replaced_is_saved() {
    let scratch = ignoring("");
    scratch.sh("git tag -a v1 -m notes; git switch -qc idea; git commit -q --allow-empty -m idea; git switch -q -");
    scratch.act("git branch -M renamed; git branch -M renamed; git tag -f v2");
    assert_eq!(scratch.inbox()["notices"], json!([]));
    for command in ["git tag -d v1", "git tag -f v1 idea", "git branch -M idea"] {
        comes_back(&scratch, command);
    }
}

#[test]
fn a_slow_generators_loss_is_told_though_it_may_be_the_owners() {
    let scratch = ignoring(".env");
    scratch.write(".env", "MINE=1");
    let slowly = || drop(scratch.sh("touch -d '5 minutes ago' ~/.local/state/sayso/snapshots/*/about; echo > .env"));
    scratch.call("Bash", json!({ "command": "vercel env pull" }), slowly).passes();
    scratch.undo().fails(".env: the change may be yours");
    scratch.run("undo n-1 --force --yes").ok();
    assert_eq!(scratch.read(".env").unwrap(), "MINE=1");
}

#[test]
fn giving_up_a_conflict_keeps_the_work_of_resolving_it() {
    for (start, command) in [
        ("merge", "git merge --abort"),
        ("rebase", "git rebase --abort"),
        ("cherry-pick", "git cherry-pick --abort"),
        ("merge", "git checkout -q --theirs README.md"),
    ] {
        let scratch = ignoring("");
        scratch.sh(&format!(
            "git switch -qc f; echo f > README.md; git commit -qam f; git switch -q feature/x
            echo m > README.md; git commit -qam m; git {start} f || true; echo 'an hour of resolving' > README.md"
        ));
        let status = scratch.sh("git status");
        comes_back(&scratch, command);
        assert_eq!(scratch.sh("git status"), status);
    }
}

#[test]
fn commands_that_do_not_name_their_victims_are_saved_too() {
    let scratch = ignoring(".env");
    scratch.program("../vercel", "echo PULLED=1 > .env");
    scratch.sh("mkdir ../old; echo old > ../old/README.md; tar cf ../old.tar -C ../old README.md
        echo work >> README.md; echo K=1 > .env; echo work > a.py; mkdir notes; echo x > notes/a; head -c 20M /dev/urandom > video.mp4");
    for command in [
        "git diff | git apply -R",
        "git stash -aq && git stash drop -q",
        "git stash -uq && git stash drop -q",
        "tar xf ../old.tar",
        "python3 -c \"import os,glob; [os.remove(f) for f in glob.glob('*.py')]\"",
        "../vercel env pull",
        "sed -i d a.py",
        "echo old | gzip > a.py.gz; gzip -df a.py.gz",
        "python3 -c \"import shutil; shutil.copytree('../old', '.', dirs_exist_ok=True)\"",
        "ls notes | xargs -I{} rm notes/{}",
    ] {
        comes_back(&scratch, command);
    }
}

#[test]
fn a_loss_is_told_even_if_the_host_never_reports_the_end() {
    let scratch = ignoring("");
    scratch.sh("git archive -o ../old.tar HEAD; echo work >> README.md");
    scratch.judge("tar xf ../old.tar").passes();
    scratch.run("inbox").ok().never_says("saved");
    scratch.sh("tar --no-same-permissions -xf ../old.tar");
    scratch.run("inbox").says("saved README.md");
    scratch.undo().ok();
    assert_eq!(scratch.read("README.md").unwrap(), "widgets\nwork\n");
}

#[test]
fn ordinary_work_leaves_no_notice_and_no_snapshot() {
    let scratch = ignoring("");
    scratch.sh("echo notes > notes.md; tar cf ../a.tar notes.md");
    for command in
        ["echo more >> notes.md", "chmod +x notes.md", "echo new > README.md", "mkdir x; tar xf ../a.tar -C x"]
    {
        scratch.act(command);
    }
    scratch.call("Edit", json!({ "file_path": "notes.md" }), || scratch.write("notes.md", "edited")).passes();
    scratch.call("Write", json!({ "file_path": ".gitignore" }), || scratch.write(".gitignore", "x")).passes();
    assert_eq!(
        (scratch.inbox()["notices"].clone(), scratch.sh("ls ~/.local/state/sayso/snapshots")),
        (json!([]), "".into())
    );
}

#[test]
fn a_file_tool_that_overwrites_the_only_copy_can_be_undone() {
    let scratch = ignoring(".env");
    scratch.write(".env", "MINE=1");
    scratch.call("Write", json!({ "file_path": ".env" }), || scratch.write(".env", "EXAMPLE=1")).passes();
    scratch.undo().ok();
    assert_eq!(scratch.read(".env").unwrap(), "MINE=1");
}

#[test]
fn another_repository_is_judged_as_that_place() {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        "mkdir ../other; cd ../other; {REPOSITORY}; echo '*.db' > .gitignore; head -c 20M /dev/urandom > prod.db"
    ));
    scratch.judge("git -C ~/other clean -fdx").blocks(HELD).says("fs.delete");
    scratch.judge("cd ../other && git reset --hard").blocks(HELD).says("fs.delete");
    scratch.judge("git -C ~/other apply x.patch").blocks(HELD).says("fs.write");
    scratch.judge("git -C ~/other status").passes();
    scratch.grant("fs.delete --path ~/other");
    scratch.act("git -C ~/other clean -fdxq");
    scratch.undo().ok();
    assert_eq!(scratch.sh("stat -c %s ../other/prod.db"), "20971520");
}

#[test]
fn a_folders_name_proves_nothing() {
    let scratch = ignoring("scratch/ out/ deps/ node_modules/");
    scratch.sh(&format!(
        "mkdir -p scraper src scratch/bin scratch/out out node_modules/mine deps/lib
        touch pyvenv.cfg scraper/pyvenv.cfg; echo 'Signature: 8a477f597d28d172789f06886806bc55' > scraper/CACHEDIR.TAG
        for file in src/main.py thesis.md scraper/scrape.py scratch/bin/backfill.sh scratch/out/results.csv \
            out/metrics.csv node_modules/mine/index.js; do echo $file > $file; done; cd deps/lib; {REPOSITORY}"
    ));
    for command in ["rm -rf src thesis.md", "rm scraper/scrape.py", "rm -rf scratch", "rm -rf out deps node_modules"] {
        comes_back(&scratch, command);
    }
    scratch.sh("rm -rf .git");
    comes_back(&scratch, "rm -rf src thesis.md");
}

#[test]
fn only_a_tools_own_files_are_left_out_and_the_notice_says_so() {
    for command in ["rm -rf node_modules target .venv .next .mypy_cache", "git stash -aq; git stash drop -q"] {
        let scratch = ignoring("node_modules/ target/ .venv/ .next/ .mypy_cache/");
        scratch.write("../tools.sh", "packages=.venv/lib/python3.12/site-packages; hash=0123456789abcdef
            mkdir -p node_modules/{a,byhand} target/debug/{deps,build/a-$hash} $packages/{a,a-1.dist-info} .next/server .mypy_cache/3.12
            echo 'Signature: 8a477f597d28d172789f06886806bc55' | tee {target,.mypy_cache}/CACHEDIR.TAG; touch .venv/pyvenv.cfg
            touch -d '1 hour ago' node_modules/a/own.js node_modules/a/package.json node_modules/.package-lock.json \
                $packages/a/own.py $packages/a-1.dist-info/RECORD node_modules/byhand/mine.js node_modules/mine.md $packages/mine.py
            touch target/debug/{.cargo-lock,own,deps/own-$hash,build/a-$hash/own} .next/{build-manifest.json,server/own.js} .mypy_cache/3.12/own
            echo mine | tee node_modules/a/mine.js {target,target/debug/deps,.next,.mypy_cache}/mine.md target/debug/mine{,.db} $packages/a/mine.py
            chmod +x target/debug/{mine,own}");
        scratch.sh("bash -e ../tools.sh");
        scratch.act(command);
        if command.starts_with("rm") {
            scratch.run("inbox").says("left out what a tool makes again in .mypy_cache, .next");
        }
        scratch.undo().ok().says("node_modules: its tool can make it again").says("target/debug: its tool");
        assert_eq!(scratch.sh("find . -name 'mine*' | wc -l"), "11", "{command}");
        assert_eq!(scratch.sh("find . -name 'own*'"), "");
    }
}

#[test]
fn nested_repositories_and_submodules_are_saved() {
    let scratch = ignoring("");
    scratch.sh(&format!("mkdir -p libs/tool ../up; (cd libs/tool; {REPOSITORY}); (cd ../up; {REPOSITORY})
        git submodule -q add ~/up sub; git commit -qm sub; cd sub; git switch -qc fix; git commit -q --allow-empty -m unpushed
        git switch -q main; echo wip >> a"));
    for command in [
        "rm -rf libs",
        "git -C libs/tool branch -qD idea",
        "git submodule -q update --force",
        "git submodule -q foreach git reset -q --hard",
        "git reset -q --hard --recurse-submodules",
        "git submodule deinit -q -f sub && git rm -qf sub && rm -rf .git/modules/sub",
    ] {
        comes_back(&scratch, command);
    }
    assert_eq!(scratch.sh("git -C sub log -1 --format=%s fix; git config submodule.sub.active"), "unpushed\ntrue");
}

#[test]
fn a_database_comes_back_with_its_log_while_a_server_has_it_open() {
    let scratch = ignoring("app.db*");
    let open = || rusqlite::Connection::open(scratch.project.join("app.db")).unwrap();
    let rows =
        |db: &rusqlite::Connection| db.query_row("SELECT count(*) FROM users", [], |row| row.get::<_, i64>(0)).unwrap();
    let delete = || {
        let command = json!({ "command": "sqlite3 app.db 'delete from users'" });
        scratch.call("Bash", command, || open().execute_batch("DELETE FROM users").unwrap()).passes();
    };
    let server = open();
    server.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE users (n); INSERT INTO users VALUES (1), (2), (zeroblob(20000000))").unwrap();
    server.execute_batch("INSERT INTO users VALUES (4)").unwrap();
    delete();
    scratch.undo().ok().never_says("leave");
    assert_eq!(rows(&server), 4);

    // Closing it folds the log in, which is no later work. A new row is.
    delete();
    drop(server);
    scratch.undo().ok();
    let server = open();
    server.execute_batch("INSERT INTO users VALUES (5)").unwrap();
    delete();
    server.execute_batch("INSERT INTO users VALUES (6)").unwrap();
    scratch.undo().fails("app.db: it has changed since");
    drop(server);
    scratch.run(&format!("undo {} --force --yes", scratch.latest_notice())).ok();
    assert_eq!(rows(&open()), 5);
}

#[test]
fn modes_times_and_hard_links_come_back() {
    let scratch = ignoring("");
    scratch.sh(
        "mkdir -m 700 private; mkdir private/shut; echo x > private/a; ln private/a private/b; touch private/shut/c
        chmod 2750 private/a; touch -d 2020-01-01 private/a; chmod 555 private/shut",
    );
    let state = || scratch.sh("stat -c '%a %h %Y' private/a private/b; stat -c %a private private/shut");
    let before = state();
    comes_back(&scratch, ": > private/a");
    scratch.sh("touch -d 2020-01-01 private/a");
    scratch.act("chmod u+w private/shut; rm -r private");
    scratch.undo().ok();
    assert_eq!(state(), before);
    scratch.sh("chmod u+w private/shut");
}

#[test]
fn what_changes_beside_a_call_is_not_taken_for_its_work() {
    let scratch = ignoring("");
    scratch.sh("echo a > a; echo mine > mine");
    scratch.call("Bash", json!({ "command": "rm a" }), || drop(scratch.sh("rm a; echo later > mine"))).passes();
    scratch.undo().ok().says("leave    mine: the change may be yours").says("sayso undo n-1 --force");
    assert_eq!(scratch.sh("cat a mine"), "a\nlater");
}

#[test]
fn a_file_that_git_has_pruned_is_copied_again() {
    let scratch = ignoring("");
    scratch.sh("echo only > staged; git add staged; sleep 0.05");
    scratch.act("git checkout -q README.md");
    scratch.sh("git rm -q --cached staged; git gc -q --prune=now");
    comes_back(&scratch, "rm staged");
}
