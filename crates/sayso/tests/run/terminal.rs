//! Keys at the owner's terminal reach their shell as they would with no sayso in between.

use std::io::Write;
use std::process::{Child, Stdio};

use crate::common::SAYSO;
use crate::night::Night;
use crate::support::eventually;

/// The owner's interactive shell, in which `$S` is the binary.
struct Shell {
    night: Night,
    script: Child,
}

impl Shell {
    fn new() -> Self {
        let night = Night::new().with("S", SAYSO);
        // A suite that is started in the background ignores SIGINT, and so would all that it starts.
        let mut script = night.program_as_owner("env");
        script
            .args(["--default-signal", "script", "-qefc", "bash --norc -i", "../screen"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        Self { script: script.spawn().unwrap(), night }
    }

    fn press(&mut self, keys: &str) {
        self.script.stdin.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    fn shows(&self, text: &str) {
        eventually(text, || self.night.read("../screen").unwrap_or_default().contains(text));
    }

    /// Keys that come before a run has ended are dropped, so this types until the shell has heard.
    fn until_done(&mut self, command: &str) {
        let done = self.night.home.join("done");
        eventually(command, || {
            self.script.stdin.as_ref().unwrap().write_all(format!("{command}; touch ~/done\n").as_bytes()).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(200));
            done.exists()
        });
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.script.kill();
        let _ = self.script.wait();
    }
}

#[test]
fn ctrl_c_ends_a_loop_around_the_run() {
    for input in ["", "</dev/null"] {
        let mut shell = Shell::new();
        shell.press(&format!("bash -c 'for n in 1 2; do $S run -- sh -c \"touch $n; exec sleep 60\" {input}; done'\n"));
        shell.night.wait_for("1");
        shell.press("\x03");
        shell.until_done("true");
        assert_eq!((shell.night.read("2"), shell.night.notice()["exit_status"].as_i64()), (None, Some(130)), "{input}");
    }
}

#[test]
fn ctrl_z_suspends_the_whole_run_until_fg() {
    for input in ["", "</dev/null"] {
        let mut shell = Shell::new();
        shell.night.write("tick", "setsid sh -c 'while :; do echo >> ticks; sleep 0.01; done' &\n(until [ -e end ]; do sleep 0.05; done)\necho ended");
        shell.press(&format!("$S run -- bash tick {input}\n"));
        shell.night.wait_for("ticks");
        shell.press("\x1a");
        shell.shows("Stopped");
        eventually("the ticks to stop", || {
            let ticks = shell.night.read("ticks");
            std::thread::sleep(std::time::Duration::from_millis(500));
            shell.night.read("ticks") == ticks
        });
        shell.until_done("touch end");
        shell.press("fg\n");
        shell.shows("ended");
    }
}

#[test]
fn a_program_cannot_suspend_its_supervisor() {
    let mut shell = Shell::new();
    shell.press("$S run -- sh -c 'kill -TSTP 0'; echo status $?\n");
    shell.shows("status 0");
}

#[test]
fn a_limit_is_put_to_the_person_even_if_the_input_is_a_pipe() {
    let mut shell = Shell::new();
    shell.press("echo | $S run --max-time 1s -- sleep 60; echo status $?\n");
    shell.shows("Allow another 1 second? [y/N]");
    shell.press("y\n");
    eventually("a second question", || shell.night.read("../screen").unwrap().matches("[y/N]").count() == 2);
    shell.press("n\n");
    shell.shows("status 75");
    shell.shows("let it go on");
}

#[test]
fn a_hold_can_be_answered_on_the_spot() {
    let mut shell = Shell::new();
    shell.press("$S run -- sh -c 'git push origin HEAD:yes; git push origin HEAD:no'; echo status $?\n");
    shell.shows("It needs git.push to acme/widgets yes. Allow it once? [y/N]");
    shell.press("y\n");
    shell.shows("acme/widgets no. Allow it once?");
    shell.press("\n");
    shell.shows("status 1");
    let night = &shell.night;
    assert_eq!((night.remote("yes").len(), night.remote("no").len(), night.held().len()), (40, 0, 1));
    assert_eq!(night.notice()["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_command_that_is_allowed_at_its_hook_is_not_asked_about_again() {
    let mut shell = Shell::new();
    let call = shell.night.payload("Bash", serde_json::json!({ "command": "git push origin HEAD:yes" }));
    shell.night.write("call.json", &call.to_string());
    shell.press("$S run -- sh -c 'sayso hook claude --state $SAYSO_RUN < call.json && git push origin HEAD:yes'; echo status $?\n");
    shell.shows("Allow it once?");
    shell.press("y\n");
    shell.shows("status 0");
    assert_eq!((shell.night.remote("yes").len(), shell.night.held().len()), (40, 0));
}
