"""A whole `sayso run` beside bubblewrap and `codex sandbox`."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from harness import Place, Target, codex, milliseconds, set_up

ROUNDS = 200
BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/true"


def measure(place: Place) -> Iterator[Target]:
    set_up("hosts", "run")
    run = [place.sayso, "run", "--", "/bin/true"]
    edited = place.beside("edited")
    for there in [place, edited]:
        there.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
        there.commit_files(20)
    commands = {
        "bubblewrap": (place, BUBBLEWRAP.split()),
        "codex sandbox": (place, [codex(), "sandbox", "--", "/bin/true"]),
        "unchanged": (place, run),
        "after an edit": (edited, run),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(ROUNDS):
        (edited.project / "notes.txt").write_text(str(number))
        for name, (there, command) in commands.items():
            time.sleep(0.03)  # The kernel takes namespaces down in the background.
            times[name].append(milliseconds(there.run, *command))
    medians = {name: statistics.median(taken) for name, taken in times.items()}

    stubborn = ["run", "job", "--", "sh", "-c", "trap '' TERM; echo; sleep 60"]
    running = place.start(place.sayso, *stubborn, stderr=subprocess.DEVNULL)
    running.stdout.readline()
    medians["from stop to exit"] = milliseconds(lambda: (place.command("stop job --reason bench"), running.wait()))

    for name, median in medians.items():
        print(f"{name:28}{median:7.1f} ms")
    for name in ["unchanged", "after an edit"]:
        yield Target(f"of codex sandbox's time, {name}", medians[name] / medians["codex sandbox"], most=0.5)
    yield Target("times bubblewrap", medians["unchanged"] / medians["bubblewrap"], most=2.8)
    yield Target("ms from stop to exit", medians["from stop to exit"], most=1000)
