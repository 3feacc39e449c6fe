#!/usr/bin/env python3
"""Times the whole hook process beside /bin/true and two other guards. Exits 1 if a target is missed.

usage: bench/hook.py [BINARY]    (default: target/release/sayso)

It installs hyperfine and the other guards under target/, and works in a scratch home with no network.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / "target/bench-hook"
NODE = ROOT / "target/hosts/node/bin"
ROUNDS = 10
MAX_MEGABYTES = 15
FREE = "cargo test --workspace 2>&1 | tail -20 && git status --short"
GRANTED = "git push origin feature/x"
SET_UP = """
ssh-keygen -q -t ed25519 -N bench -f ../key
git init -q -b main && git -c user.name=b -c user.email=b@example.com commit -q --allow-empty -m start
git switch -q -c feature/x && git remote add origin https://github.com/acme/widgets.git
printf '#!/bin/sh\\necho bench\\n' > ../askpass && chmod +x ../askpass
echo 'prefix_rule(pattern=["git", "push"], decision="forbidden")' > ../policy.rules
"$0" init --key ../key && "$0" grant interactive git.push --max git.push=1000000/day --yes
"""


def install_tools() -> None:
    subprocess.run([ROOT / "tests/hosts/setup"], check=True)
    if not (TOOLS / "bin/hyperfine").exists():
        conda = ["micromamba", "create", "-q", "-y", "-p", TOOLS, "-c", "conda-forge"]
        subprocess.run([*conda, "hyperfine>=1.19"], check=True)
    if not (TOOLS / "node_modules/cc-safety-net").exists():
        npm = ["npm", "install", "--prefix", TOOLS, "--ignore-scripts", "--no-audit"]
        subprocess.run([*npm, "cc-safety-net@2.4.5"], check=True)


def measure(sayso: Path, home: Path) -> bool:
    project = home / "project"
    project.mkdir()
    env = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "SSH_ASKPASS": str(home / "askpass"),
    }

    def run(*command: object, stdin: object = subprocess.DEVNULL) -> str:
        words = ["unshare", "--map-root-user", "--net", *map(str, command)]
        done = subprocess.run(
            words,
            cwd=project,
            env=env,
            stdin=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(f"{shlex.join(words)} failed:\n{done.stderr}")
        return done.stdout

    def payload(name: str, command: str) -> Path:
        call = {
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": command},
        }
        place = {"session_id": "bench", "tool_use_id": name, "cwd": str(project)}
        (home / name).write_text(json.dumps(call | place))
        return home / name

    run("sh", "-ec", SET_UP, sayso)
    hook = [
        sayso,
        "hook",
        "claude",
        "--state",
        home / ".local/state/sayso",
        "--config",
        home / ".config/sayso",
    ]
    codex = next(
        (ROOT / "target/hosts/node_modules/@openai").glob(
            "codex-linux-*/vendor/*/bin/codex"
        )
    )
    safety_net = TOOLS / "node_modules/cc-safety-net/dist/bin/cc-safety-net.js"
    free, granted = payload("free", FREE), payload("granted", GRANTED)
    # Name, command, input, runs in each round, and the most that it may take in units of /bin/true.
    subjects = [
        ("/bin/true", ["/bin/true"], free, 200, None),
        ("sayso, no effects", hook, free, 200, 3.4),
        ("sayso, granted", hook, granted, 50, 15),
        (
            "codex execpolicy check",
            [
                codex,
                "execpolicy",
                "check",
                "--rules",
                home / "policy.rules",
                "cargo",
                "test",
            ],
            free,
            30,
            None,
        ),
        (
            "cc-safety-net",
            [NODE / "node", safety_net, "hook", "--coding-cli"],
            free,
            5,
            None,
        ),
    ]

    # Taking turns spreads any change in the machine's load over all of them.
    times: dict[str, list[float]] = {name: [] for name, *_ in subjects}
    for _ in range(ROUNDS):
        for name, command, given, runs, _ in subjects:
            options = [
                "-N",
                "--warmup",
                3,
                "--runs",
                runs,
                "--input",
                given,
                "--export-json",
                home / "times",
            ]
            run(TOOLS / "bin/hyperfine", *options, shlex.join(map(str, command)))
            times[name] += json.loads((home / "times").read_text())["results"][0][
                "times"
            ]
    recorded = json.loads(run(sayso, "grants", "--json"))["grants"][0]["used"][0]
    if recorded < len(times["sayso, granted"]):
        sys.exit(f"only {recorded} granted calls were recorded")

    met = True
    print(f"{'':24}{'median':>10}{'/bin/true':>11}{'peak':>10}")
    for name, command, given, _, most in subjects:
        with given.open() as stdin:
            run("/usr/bin/time", "-f", "%M", "-o", home / "peak", *command, stdin=stdin)
        megabytes = int((home / "peak").read_text()) * 1024 / 1e6
        median = statistics.median(times[name])
        ratio = median / statistics.median(times["/bin/true"])
        is_met = most is None or (ratio <= most and megabytes < MAX_MEGABYTES)
        target = (
            ""
            if most is None
            else f"  {'meets' if is_met else 'MISSES'} {most}x and {MAX_MEGABYTES} MB"
        )
        print(
            f"{name:24}{median * 1000:7.2f} ms{ratio:10.1f}x{megabytes:7.1f} MB{target}"
        )
        met &= is_met
    return met


def main() -> int:
    sayso = Path(
        sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/sayso"
    ).resolve()
    if not sayso.is_file():
        sys.exit(f"{sayso} is missing; run `cargo build --release`")
    install_tools()
    # On the project's disk: a temporary folder may be in memory, where a durable commit costs nothing.
    with tempfile.TemporaryDirectory(dir=TOOLS) as home:
        return 0 if measure(sayso, Path(home)) else 1


if __name__ == "__main__":
    sys.exit(main())
