//! `sayso run` in a real Docker engine, which the test starts for itself on a private socket, with no bridge.

#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::path::Path;

use common::{Done, SAYSO, Scratch};

fn in_repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path).display().to_string()
}

#[test]
fn a_gated_job_runs_in_docker_once_its_refusal_is_followed() {
    let scratch = Scratch::bare();
    scratch.write("sayso-seccomp.json", &scratch.run("run --container-profile seccomp").ok().stdout);
    // Ubuntu's kernel has AppArmor, and the test loads no profile into it.
    let script = format!(
        "start() {{ docker run --rm --network none --user 1000 --cap-drop ALL --security-opt apparmor=unconfined \
            -v /usr:/usr:ro -v {SAYSO}:/opt/bin/sayso:ro -v {}:/tests:ro -e PATH=/opt/bin:/usr/bin -e HOME=/home/ada \"$@\"; }}
        start system sh -c 'cd; mkdir a; cd a; sayso run -- true' 2> /run/refusal || cat /run/refusal
        start $(sed -n 's/^ *Docker  *//p' /run/refusal) --tmpfs /home/ada/.claude:uid=1000 system /tests/containers/job",
        in_repository("tests")
    );
    let is_root = scratch.sh("id -u") == "0";
    let mut engine = scratch.command(if is_root { "env" } else { "sudo" });
    engine
        .args(["timeout", "-s", "KILL", "300", &in_repository("tests/containers/engine")])
        .arg(scratch.temp.join("data"));
    let done = Done::of(engine.arg(script)).ok().says("Podman").says(r#""securityOpt": ["seccomp=unconfined""#);
    let done = done.says("status 76").says("pushed agent/fix main").says("held: git.push");
    let done = done.says("GET docs.example.com/direct").says("no secret was found");
    // The state is on the container's own overlay, which cannot hold a layer.
    done.says("not kept: ~/lost.txt").says("Did not keep the change to ~/project/.husky/pre-commit");
}

#[test]
fn the_apparmor_profile_compiles() {
    let (scratch, tools) = (Scratch::bare(), in_repository("target/container-tools/root"));
    scratch.write("profile", &scratch.run("run --container-profile apparmor").ok().stdout);
    let flags = format!("--skip-kernel-load --skip-cache --config-file /dev/null --base {tools}/etc/apparmor.d");
    scratch.sh(&format!("PATH={tools}/sbin:{tools}/usr/sbin apparmor_parser {flags} profile"));
}

/// All of it is in a process namespace of the test's own, in which a mount masks a part of `/proc` as an engine's does.
#[test]
fn with_proc_masked_a_run_reaches_no_other_process_and_leaves_none() {
    let scratch = Scratch::new();
    let inside = "kill -0 $1 || kill -0 $PPID || prlimit --pid $1 --nofile=9 || cat /proc/$1/environ || echo refused
        ulimit -n 99; setsid flock lock sh -c 'touch started; sleep 300' & until [ -e started ]; do sleep 0.05; done; exit 3";
    let script = "mount --bind /dev/null /proc/version; sleep 300 &
        $0 run -- bash -ec \"$1\" bash $! || echo status $?; kill $!; flock -n lock echo ended";
    let mut unshare = scratch.command("unshare");
    Done::of(unshare.args(["-Urpf", "--mount-proc", "bash", "-ec", script, SAYSO, inside]))
        .ok()
        .says("refused\nstatus 3\nended");
}
