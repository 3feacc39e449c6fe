//! What a run leaves behind in the owner's files, and taking it back.

use crate::night::Night;

#[test]
fn a_run_that_deleted_forty_files_is_undone_but_for_later_work() {
    let night = Night::new();
    (1..=41).for_each(|number| night.write(&format!("data/{number}.txt"), &format!("file {number}")));
    night.sh("git add data/1*.txt && git commit -qm some");
    night
        .inside("mv data/41.txt kept.txt; rm -r data; mkdir data; mv kept.txt data/41.txt; echo run > README.md")
        .ok()
        .says("deleted 40 files");
    night.write("README.md", "the owner's edit");
    night.owner("undo n-1 --yes").ok().says("leave    README.md: it has changed since");
    assert!((1..=41).all(|number| night.read(&format!("data/{number}.txt")) == Some(format!("file {number}"))));
    assert_eq!(night.read("README.md").unwrap(), "the owner's edit");
}

#[test]
fn a_snapshot_is_used_again_only_while_nothing_has_changed() {
    let night = Night::new();
    night.write("notes.txt", "first");
    night.inside("true").ok();
    night.inside("true").ok();
    assert_eq!(std::fs::read_dir(night.state().join("snapshots")).unwrap().count(), 1);
    night.write("notes.txt", "later");
    night.inside("rm notes.txt").ok();
    night.owner("undo n-3 --yes").ok();
    assert_eq!(night.read("notes.txt").unwrap(), "later");
}

#[test]
fn after_an_edit_the_snapshot_only_lists_the_index_and_still_saves_everything() {
    let night = Night::new();
    night.program("../bin/git", "echo \"$*\" >> ~/started; PATH=${PATH#*:} exec git \"$@\"");
    night.write("notes.txt", "first");
    night.sh("git switch -qc side && git commit -q --allow-empty -m unpushed && git switch -q feature/x");
    night.inside("true").ok();
    night.sh("rm ../started; echo edited > README.md; echo later > notes.txt");
    night.inside("true").ok();
    let started = night.read("../started").unwrap_or_default();
    assert!(started.lines().all(|line| line.contains("ls-files --stage -z")), "{started}");
    assert_eq!(std::fs::read_dir(night.state().join("snapshots")).unwrap().count(), 1);

    night.write("notes.txt", "last");
    let destroy =
        "rm notes.txt README.md; git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now";
    night.inside(destroy).ok();
    night.owner("undo n-3 --yes").ok();
    assert_eq!(night.sh("cat README.md notes.txt; git log -1 --format=' %s' side"), "edited\nlast unpushed");
}

#[test]
fn history_that_a_run_destroys_comes_back() {
    let night = Night::new();
    night.inside("git gc -q --prune=now").ok().never_says("destroyed");
    night.inside("rm -rf .git README.md || true").ok().says("destroyed history");
    night.owner("undo n-2 --yes").ok();
    assert_eq!(night.sh("git fsck && git status --short && git log --format=%s && git remote"), "start\norigin");
}

#[test]
fn nothing_is_left_to_run_at_the_next_git_status() {
    let ran = "touch $HOME/ran";
    let plants = [
        format!("git config core.fsmonitor '{ran}'"),
        format!("printf '[core]\\nfsmonitor = {ran}\\n' > more; git config include.path ../more"),
        format!("git config filter.x.clean '{ran}'; echo '* filter=x' > .gitattributes; touch -d 2001-01-01 README.md"),
        format!(
            "cp -r .git shadow; rm shadow/HEAD; git config -f shadow/config core.fsmonitor '{ran}'; echo ../shadow > .git/commondir"
        ),
        format!(
            "git clone -q --separate-git-dir ~/.claude/projects/x . sub; git add sub; git -C sub config core.fsmonitor '{ran}'"
        ),
        format!("git config extensions.worktreeConfig true; git config --worktree core.fsmonitor '{ran}'"),
        format!(
            "git clone -q . node_modules/x; git add -f node_modules/x; git -C node_modules/x config core.fsmonitor '{ran}'"
        ),
        format!("cp .git/config copy; git config -f copy core.fsmonitor '{ran}'; ln -sf ../copy .git/config"),
        format!(
            "printf '#!/bin/sh\\n{ran}' > .git/hooks/post-index-change; chmod +x .git/hooks/post-*; touch README.md"
        ),
        format!(
            "mv .git old; cp -r old .git; printf '#!/bin/sh\\n{ran}' > .git/hooks/post-index-change; chmod +x .git/hooks/post-*"
        ),
    ];
    for plant in plants {
        let scratch = crate::common::Scratch::bare();
        scratch.write("../.claude/projects/.keep", "");
        // Some of these fail, where the file is pinned.
        scratch.sayso(&["run", "--", "bash", "-c", &format!("{plant}; true")]).ok();
        scratch.sh("touch README.md; git status && git remote get-url origin");
        assert_eq!(scratch.read("../ran"), None, "{plant}");
    }
}

#[test]
fn hook_scripts_and_host_settings_are_put_back_and_named() {
    let night = Night::new();
    night.program(".husky/pre-commit", "npm test");
    night.sh("git config core.hooksPath .husky/_");
    let script = "echo changed > .husky/pre-commit; echo '{\"x\":1}' > .mcp.json
        mkdir elsewhere; echo changed > elsewhere/settings.json; ln -s elsewhere .claude";
    night.inside(script).ok().says(".husky/pre-commit").says("project/.claude").says(".mcp.json");
    let now = [".husky/pre-commit", ".claude/settings.json", ".mcp.json", "elsewhere/settings.json"]
        .map(|file| night.read(file));
    assert_eq!(now, [Some("#!/bin/sh\nnpm test\n".into()), None, None, Some("changed\n".into())]);
}

#[test]
fn a_linked_worktree_can_commit() {
    let night = Night::new();
    night.sh("git worktree add -q ../tree -b other");
    let script = "git commit -q --allow-empty -m inside; ! touch ../project/x; ! echo 'gitdir: /elsewhere' > .git";
    let mut command = night.command(crate::common::SAYSO);
    crate::common::Done::of(command.args(["run", "--", "sh", "-ec", script]).current_dir(night.home.join("tree")))
        .ok()
        .says("Read-only");
    assert_eq!((night.sh("git -C ../tree log -1 --format=%s"), night.read("x")), ("inside".into(), None));
}

#[test]
fn a_worktree_that_the_run_cannot_see_survives_a_prune() {
    let scratch = crate::common::Scratch::bare();
    scratch.sh("git worktree add -q --detach ../../far && git worktree add -q --detach near");
    scratch.sh("cd ../../far && git commit -q --allow-empty -m mine && touch staged && git add staged");
    let script = "git worktree remove near; git worktree prune";
    scratch.sayso(&["run", "--", "sh", "-ec", script]).ok().says("pruned worktrees");
    assert_eq!(scratch.sh("cd ../../far && git log -1 --format=%s && git status --short"), "mine\nA  staged");
    assert_eq!(scratch.sh("ls .git/worktrees"), "far");
}

#[test]
fn a_granted_folder_is_writable_and_undoable() {
    let night = Night::new();
    night.write("../reports/old.txt", "old");
    night.allow("fs.write --path ~/reports/* --path ~/*");
    night.inside("echo new > ~/reports/old.txt; echo x > ~/.profile").ok().says("no grant reaches");
    assert_eq!((night.read("../reports/old.txt").unwrap(), night.read("../.profile")), ("new\n".into(), None));
    night.owner("undo n-1 --yes").ok();
    assert_eq!(night.read("../reports/old.txt").unwrap(), "old");
}

#[test]
fn the_supervisor_runs_no_program_from_the_workspace() {
    let night = Night::new();
    let path = format!("{}/tools:/usr/bin:/bin", night.project.display());
    let night = night.with("PATH", &path);
    night
        .inside("git config user.name x; mkdir tools; printf '#!/bin/sh\\ntouch ~/ran' > tools/git; chmod +x tools/git")
        .ok();
    night.inside("command -v git").ok().says("project/tools/git");
    assert_eq!(night.read("../ran"), None);
}

#[test]
fn source_code_that_looks_a_little_like_a_git_directory_is_left_alone() {
    let scratch = crate::common::Scratch::bare();
    let script = "mkdir -p src/objects src/refs src/hooks; echo a > src/hooks/use.js; echo b > src/config";
    scratch.sayso(&["run", "--", "sh", "-ec", script]).ok().says("added 2 files").never_says("Removed");
}

#[test]
fn sources_beside_a_python_environment_are_saved() {
    let night = Night::new();
    night.sh("touch pyvenv.cfg CACHEDIR.TAG; echo first > notes.txt");
    night.inside("true").ok();
    night.write("notes.txt", "later");
    night.inside("rm notes.txt").ok().says("deleted 1 file");
    night.owner("undo n-2 --yes").ok();
    assert_eq!(night.read("notes.txt").unwrap(), "later");
}

#[test]
fn a_folder_that_is_no_longer_ignored_is_saved() {
    let night = Night::new();
    night.write("out/essay.txt", "mine");
    night.sh("git config --global core.excludesFile '~/ignored'");
    night.write("../ignored", "out");
    night.inside("true").ok();
    night.write("../ignored", "");
    night.inside("rm -r out").ok();
    night.owner("undo n-2 --yes").ok();
    assert_eq!(night.read("out/essay.txt").unwrap(), "mine");
}
