"""How long `sayso mcp` adds to a call. usage: python3 bench/mcp.py [BINARY]

The same server is called directly and through the door, in alternating batches.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BATCHES, CALLS = 20, 200
TOOLS = [
    {"name": "read", "inputSchema": {}, "annotations": {"readOnlyHint": True}},
    {"name": "write", "inputSchema": {}},
]


def serve():
    for line in sys.stdin:
        request = json.loads(line)
        result = (
            {"tools": TOOLS} if request["method"] == "tools/list" else {"content": []}
        )
        if "id" in request:
            print(
                json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}),
                flush=True,
            )


def microseconds(process, tool):
    params = {"name": tool, "arguments": {"path": "README.md"}}
    line = (
        json.dumps(
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        ).encode()
        + b"\n"
    )
    start = time.perf_counter_ns()
    os.write(process.stdin.fileno(), line)
    reply = process.stdout.readline()
    elapsed = time.perf_counter_ns() - start
    assert json.loads(reply)["result"] == {"content": []}, reply
    return elapsed / 1000


def measure(sayso, home):
    askpass = home / "askpass"
    askpass.write_text("#!/bin/sh\necho benchmark\n")
    askpass.chmod(0o700)
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "SSH_ASKPASS": str(askpass),
        "SSH_ASKPASS_REQUIRE": "force",
    }
    server = [sys.executable, str(Path(__file__).resolve()), "--serve"]
    for words in (
        ["init"],
        ["trust", "--yes", "--", *server],
        ["grant", "interactive", "tool.call", "--tool", "write", "--yes"],
    ):
        subprocess.run(
            [sayso, *words], cwd=home, env=env, check=True, capture_output=True
        )

    pipes = {
        "cwd": home,
        "env": env,
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
    }
    with (
        subprocess.Popen(server, **pipes) as direct,
        subprocess.Popen([sayso, "mcp", "--", *server], **pipes) as door,
    ):
        ways = {
            "direct": (direct, "read"),
            "trusted read": (door, "read"),
            "granted, recorded": (door, "write"),
        }
        times = {name: [] for name in ways}
        for _ in range(BATCHES):
            for name, (process, tool) in ways.items():
                times[name] += [
                    microseconds(process, tool)
                    for _ in range(CALLS if tool == "read" else CALLS // 10)
                ]
    for name, taken in times.items():
        median = statistics.median(taken)
        print(
            f"{name:18} median {median:6.0f} µs, added {median - statistics.median(times['direct']):6.0f} µs"
        )


if sys.argv[1:] == ["--serve"]:
    serve()
else:
    binary = Path(sys.argv[1] if sys.argv[1:] else "target/release/sayso").resolve()
    with tempfile.TemporaryDirectory(dir=binary.parent) as folder:
        measure(binary, Path(folder))
