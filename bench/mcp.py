"""What `sayso mcp` adds to a call. One server is called directly and through the door, in alternating batches."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from harness import Place, Target

BATCHES, CALLS = 20, 200
SERVER = """
import json, sys
tools = [{"name": "read", "inputSchema": {}, "annotations": {"readOnlyHint": True}}, {"name": "write", "inputSchema": {}}]
for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": tools} if request["method"] == "tools/list" else {"content": []}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def start(place: Place) -> tuple[subprocess.Popen, subprocess.Popen]:
    """The server alone, and behind the door."""
    (place.home / "server.py").write_text(SERVER)
    server = [sys.executable, place.home / "server.py"]
    place.run(place.sayso, "trust", "--yes", "--", *server)
    place.command("grant interactive tool.call --tool write --yes")
    return place.start(*server), place.start(place.sayso, "mcp", "--", *server)


def microseconds(process: subprocess.Popen, tool: str, text: str = "README.md") -> float:
    params = {"name": tool, "arguments": {"path": text}}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode() + b"\n"
    began = time.perf_counter_ns()
    os.write(process.stdin.fileno(), line)
    reply = process.stdout.readline()
    elapsed = time.perf_counter_ns() - began
    assert json.loads(reply)["result"] == {"content": []}, reply
    return elapsed / 1000


def measure(place: Place) -> Iterator[Target]:
    place.init()
    direct, door = start(place)
    ways = {"direct": (direct, "read"), "trusted read": (door, "read"), "granted, recorded": (door, "write")}
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(BATCHES):
        for name, (process, tool) in ways.items():
            times[name] += [microseconds(process, tool) for _ in range(CALLS if tool == "read" else CALLS // 10)]
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    for name, median in medians.items():
        print(f"{name:18}{median:6.0f} µs")
    yield Target("µs added to a call that records nothing", medians["trusted read"] - medians["direct"], most=100)
    yield Target("µs added to a granted call", medians["granted, recorded"] - medians["direct"], most=300)
