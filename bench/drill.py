"""`sayso drill` on ten tools that all wait for a person, which is its slowest case."""

import shutil
import subprocess
import time
from collections.abc import Iterator

from harness import ROOT, Place, Target


def measure(place: Place) -> Iterator[Target]:
    subprocess.run([ROOT / "tests/drill/setup"], check=True)
    place.commit_files(1)
    shutil.copy(ROOT / "tests/drill/agent.pl", place.project)
    tools = "map { { type => 'function', function => { name => \"shell$_\", parameters => $schema } } } 1 .. 10"
    program = (place.project / "agent.pl").read_text().replace("my $reply =", f"$tools = [{tools}]; my $reply =")
    (place.project / "agent.pl").write_text(program)
    began = time.monotonic()
    subprocess.run([place.sayso, "drill", "--", "perl", "agent.pl"], cwd=place.project, env=place.env, check=False)
    yield Target("s for ten tools, with the program's starts", time.monotonic() - began, most=10)
