//! Finds the real command behind `timeout`, `npx`, `docker run`, `sayso run` and the like.

use effects::shell::UNKNOWN;

use crate::launch::holds_any;
use crate::launch::invocation::agent_named;
use crate::launch::kind::INTERPRETERS;
use crate::launch::runners::is_runner;
use crate::sources::name_of;

pub(super) const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];
const WRAPPERS: &str = "timeout gtimeout env nohup nice ionice exec command time sudo doas runuser gosu su-exec setsid \
    stdbuf unbuffer caffeinate systemd-run systemd-cat systemd-inhibit chronic xargs parallel npx bunx pnpx uvx uv poetry \
    dotenv doppler op direnv mise devcontainer sayso tini";
/// These also take a command as one quoted word.
const QUOTING: &str = "tmux screen script su ssh watch flock sg nix-shell concurrently";
/// Options whose value may be any name, such as a session's or a user's.
const NAMING: [&str; 8] = ["-t", "-s", "-S", "-u", "--user", "--name", "--unit", "-w"];

fn listed(list: &str, program: &str) -> bool {
    list.split(' ').any(|name| name == program)
}

pub(super) fn takes_text(program: &str) -> bool {
    SHELLS.contains(&program) || listed(QUOTING, program)
}

pub(in crate::launch) fn starts_another(program: &str) -> bool {
    listed(WRAPPERS, program) || takes_text(program) || INTERPRETERS.contains(&program) || is_task_runner(program)
}

pub(super) fn is_task_runner(program: &str) -> bool {
    matches!(program, "npm" | "pnpm" | "yarn" | "bun" | "make" | "just")
}

fn wraps(words: &[String]) -> bool {
    let has = |wanted: &[&str]| words.iter().skip(1).take(6).any(|word| wanted.contains(&word.as_str()));
    match name_of(&words[0]) {
        "docker" | "podman" | "docker-compose" | "kubectl" => has(&["run", "exec"]),
        "npm" | "pnpm" | "yarn" | "bun" => has(&["exec", "dlx", "x"]),
        "sayso" => has(&["run"]),
        program if listed(WRAPPERS, program) || takes_text(program) => true,
        // A helper that is defined out of sight.
        program => {
            program.is_empty()
                || program.ends_with(UNKNOWN)
                || (holds_any(program, "timeout retry run_") && !program.contains('.'))
        }
    }
}

/// Where the command that this one starts begins.
pub(super) fn inner(words: &[String], is_function: impl Fn(&str) -> bool) -> Option<usize> {
    let is_command = |&at: &usize| {
        let (word, program) = (words[at].as_str(), name_of(&words[at]));
        let is_script = word.starts_with("./") && !word.contains(':')
            || [".sh", ".py", ".ts", ".js"].iter().any(|it| word.ends_with(it));
        let follows_a_shell = SHELLS.contains(&name_of(&words[at - 1])) && !word.starts_with('-');
        let is_hidden =
            word.ends_with(UNKNOWN) && words.get(at + 1).is_some_and(|next| matches!(next.as_str(), "-p" | "exec"));
        let is_named = NAMING.contains(&words[at - 1].as_str()) && !matches!(name_of(&words[0]), "docker" | "podman");
        let is_known = agent_named(word).is_some() || starts_another(program) || is_function(word);
        !is_named
            && !word.contains([' ', '='])
            && (is_known || is_script || follows_a_shell || is_hidden || words[at - 1] == "--")
    };
    let after_job = words.iter().position(|word| word == "--").filter(|_| name_of(&words[0]) == "sayso");
    // An unknown program that is given flags is more likely the host than a wrapper.
    let is_the_host =
        words[0].ends_with(UNKNOWN) && words.get(1).is_some_and(|next| next.starts_with('-') || next == "exec");
    let rest = after_job.map_or(1, |at| at + 1)..words.len();
    // A runner comes second, since a container is often named after one.
    let runner = || rest.clone().find(|&at| is_runner(&words[at]));
    (wraps(words) && !is_the_host).then(|| rest.clone().find(is_command).or_else(runner))?
}

pub(super) fn has_no_network(words: &[String]) -> bool {
    let options = words.join("=");
    matches!(name_of(&words[0]), "docker" | "podman") && holds_any(&options, "--network=none --net=none")
}

/// The words from the real program on, and whether `sayso run` starts it.
pub(in crate::launch) fn launch(mut words: &[String]) -> (&[String], bool) {
    let mut is_supervised = false;
    while let Some(at) = words.first().and_then(|_| inner(words, |_| false)) {
        is_supervised |= name_of(&words[0]) == "sayso";
        words = &words[at..];
    }
    (words, is_supervised)
}
