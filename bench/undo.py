"""What saving costs in a large workspace: a hook call that may discard beside `git status`, and a run's start."""

import statistics
import time
from collections.abc import Iterator

from harness import Place, Target, milliseconds

FILES = 50_000
ROUNDS = 15


def measure(place: Place) -> Iterator[Target]:
    place.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
    place.commit_files(FILES)
    (place.project / "notes.txt").write_text("not committed")

    def run() -> None:
        place.run(place.sayso, "run", "--", "/bin/true")

    def discard(command: str) -> None:
        place.run(place.sayso, "hook", "claude", given=place.tool_call(command=command))

    print(f"{'the first snapshot':28}{milliseconds(discard, 'git clean -fd'):7.1f} ms")
    subjects = {
        "git status": lambda: place.run("git", "status", "--porcelain"),
        "hook, git clean": lambda: discard("git clean -fd"),
        "hook, git reset --hard": lambda: discard("git reset --hard"),
        "run, unchanged": run,
        "run, after an edit": run,
    }
    times: dict[str, list[float]] = {name: [] for name in subjects}
    for number in range(ROUNDS):
        for name, subject in subjects.items():
            if name == "run, after an edit":
                (place.project / f"part-0/{number}.txt").write_text("edited")
            # The kernel takes namespaces down in the background, and a file this new is read again next time.
            time.sleep(0.05)
            times[name].append(milliseconds(subject))
    medians = {name: statistics.median(taken) for name, taken in times.items()}

    for name, median in medians.items():
        print(f"{name:28}{median:7.1f} ms")
    for name in ["hook, git clean", "hook, git reset --hard"]:
        yield Target(f"ms beyond git status: {name}", medians[name] - medians["git status"], most=50)
    ratio = medians["run, after an edit"] / medians["run, unchanged"]
    yield Target("times an unchanged run, after an edit", ratio, most=1.3)
