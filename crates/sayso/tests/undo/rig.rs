//! An agent at either door, and what its owner finds afterwards.

use std::process::Child;

use serde_json::{Value, json};

use crate::common::{Done, SAYSO, Scratch};
use crate::support::eventually;

/// A repository in the current folder, with a commit that only its branch `idea` has.
pub(crate) const REPOSITORY: &str = "git init -q; echo 1 > a; git add a; git commit -qm one; git switch -qc idea
    echo only-here > idea.txt; git add .; git commit -qm idea; git switch -q main";

/// A project that has committed these rules for ignoring.
pub(crate) fn ignoring(patterns: &str) -> Scratch {
    let scratch = Scratch::bare();
    scratch.write(".gitignore", &patterns.replace(' ', "\n"));
    scratch.sh("git add .; git commit -qm ignore; git config --global protocol.file.allow always");
    scratch
}

impl Scratch {
    /// Does what a host does: the hook, the work, and the hook again. Gives the first answer.
    pub(crate) fn call(&self, tool: &str, input: Value, work: impl FnOnce()) -> Done {
        let mut payload = self.payload(tool, input);
        let answer = self.hook("claude", &payload);
        if answer.status == Some(0) {
            work();
            payload["hook_event_name"] = "PostToolUse".into();
            self.hook("claude", &payload).passes();
        }
        answer
    }

    #[track_caller]
    pub(crate) fn act(&self, command: &str) {
        self.call("Bash", json!({ "command": command }), || drop(self.sh(command))).passes();
    }

    pub(crate) fn start_run(&self, script: &str) -> Child {
        // A suite that is started in the background ignores SIGINT, and so would the run.
        let mut env = self.command("env");
        env.args(["--default-signal", SAYSO, "run", "--max-time=150s", "--", "bash", "-ec", script]).spawn().unwrap()
    }

    pub(crate) fn inside(&self, script: &str) -> Done {
        self.start_run(script).into()
    }

    /// A run that does `script`, and then waits until [`Self::finish`]. A pipe is in no snapshot, so it serves as the sign.
    pub(crate) fn pause_after(&self, script: &str) -> Child {
        let run = self.start_run(&format!("{script}\nmkfifo .git/finish; read < .git/finish || true"));
        eventually("the run's work", || self.project.join(".git/finish").exists());
        run
    }

    pub(crate) fn finish(&self, run: Child) -> Done {
        self.sh("echo | timeout 60 tee .git/finish; rm .git/finish");
        Done::from(run).ok()
    }

    /// Waits until the run's log says that it has closed a file.
    pub(crate) fn wait_until_closed(&self, name: &str) {
        let search = format!("cat ~/.local/state/sayso/runs/*/writes | grep -zc '^E .*/{name}$' || true");
        eventually("the file to be closed", || self.sh(&search) != "0");
    }

    pub(crate) fn latest_notice(&self) -> String {
        self.inbox()["notices"][0]["id"].as_str().expect("there is no notice").into()
    }

    pub(crate) fn undo(&self) -> Done {
        self.run(&format!("undo {} --yes", self.latest_notice()))
    }

    /// Each file's kind, mode and contents (or its size, if it is large), and the refs, stashes and index of each repository.
    pub(crate) fn everything(&self) -> String {
        self.sh(r#"find . -name .git -prune -o -printf '%p %y %m %l\n' -type f \
                \( -size +100M -printf '%p %s\n' -o -exec cksum {} + \) | sort | cat -v
            find . -name .git -prune | sort | while read -r git; do (
                cd "${git%.git}"; echo "== $git"; git for-each-ref | grep -v refs/sayso/undone/ || true
                git symbolic-ref -q HEAD || git rev-parse HEAD; git stash list --format='%H %gs'; git ls-files --stage
                git fsck --connectivity-only --no-dangling 2>&1 | grep -v reflog || true
            ) done"#)
    }
}

/// Numbers that a seed fixes.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub(crate) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// How many times to try, if the variable asks for more than CI does.
pub(crate) fn rounds(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |rounds| rounds.parse().unwrap())
}
