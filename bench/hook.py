"""The whole hook process, beside /bin/true and two other guards, with no network."""

import json
import shlex
import statistics
from collections.abc import Iterator

from harness import ROOT, TOOLS, Place, Target, codex, set_up

ROUNDS = 10
OFFLINE = ["unshare", "--map-root-user", "--net"]
FREE = "cargo test --workspace 2>&1 | tail -20 && git status --short"
CODEX_RULE = 'prefix_rule(pattern=["git", "push"], decision="forbidden")'


def measure(place: Place) -> Iterator[Target]:
    set_up("hosts")
    place.init()
    place.command("grant interactive git.push --max git.push=1000000/day --yes")
    home = place.home
    free, granted, rules, report = home / "free", home / "granted", home / "policy.rules", home / "report"
    free.write_text(place.tool_call(command=FREE))
    granted.write_text(place.tool_call(command="git push origin fix"))
    rules.write_text(CODEX_RULE)
    hook = [place.sayso, "hook", "claude", "--state", home / ".local/state/sayso", "--config", home / ".config/sayso"]
    safety_net = TOOLS / "node/node_modules/cc-safety-net/dist/bin/cc-safety-net.js"
    # Each has a command, an input, and a number of runs in a round.
    subjects = {
        "/bin/true": (["/bin/true"], free, 200),
        "no effects": (hook, free, 200),
        "granted": (hook, granted, 50),
        "codex execpolicy check": ([codex(), "execpolicy", "check", "--rules", rules, "cargo", "test"], free, 30),
        "cc-safety-net": ([ROOT / "target/hosts/node/bin/node", safety_net, "hook", "--coding-cli"], free, 5),
    }

    # Taking turns spreads any change in the machine's load over all of them.
    times: dict[str, list[float]] = {name: [] for name in subjects}
    for _ in range(ROUNDS):
        for name, (command, given, runs) in subjects.items():
            options = ["-N", "--warmup", 3, "--runs", runs, "--input", given, "--export-json", report]
            place.run(*OFFLINE, TOOLS / "conda/bin/hyperfine", *options, shlex.join(map(str, command)))
            times[name] += json.loads(report.read_text())["results"][0]["times"]
    recorded = json.loads(place.command("grants --json"))["grants"][0]["used"][0]
    assert recorded >= len(times["granted"]), f"only {recorded} granted calls were recorded"

    medians, peaks = {name: statistics.median(taken) * 1000 for name, taken in times.items()}, {}
    for name, (command, given, _) in subjects.items():
        place.run(*OFFLINE, "/usr/bin/time", "-f", "%M", "-o", report, *command, given=given.read_text())
        peaks[name] = int(report.read_text()) * 1024 / 1e6
        print(f"{name:24}{medians[name]:7.2f} ms{peaks[name]:7.1f} MB")
    yield Target("times /bin/true, with no effects", medians["no effects"] / medians["/bin/true"], most=2.2)
    yield Target("times /bin/true, granted", medians["granted"] / medians["/bin/true"], most=6)
    yield Target("of the fastest peer's time", medians["no effects"] / medians["codex execpolicy check"], most=0.5)
    yield Target("MB", peaks["granted"], most=15)
