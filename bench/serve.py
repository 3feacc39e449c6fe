"""`sayso serve` and OPA's server, loaded in turn by 64 connections from one wrk thread that shares the machine."""

import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from application import GRANTED, Application, call
from harness import ROOT, TOOLS, Place, Target, free_port, peak_megabytes, set_up, wait_for_port

ROUNDS = 5
SECONDS = 2
OWNERS = 10_000
USES = 1_000_000
FREE = GRANTED | {"stakes": "low", "reversibility": "easy"}
BATCH = GRANTED | {"items": [f"d{number}" for number in range(6)], "key": "x" * 12}
POLICY = """package gate
default allow := false
allow if {
    input.stakes == "low"
    input.reversibility == "easy"
}
"""
# Requests are made ahead and replies are not parsed, so that wrk takes little of the machine. A key of x's is replaced.
LOAD = """
local requests, is_keyed = {}, false
function init(args)
  wrk.headers["Authorization"] = "Bearer " .. args[1]
  for owner = 1, tonumber(args[4]) do
    requests[owner] = wrk.format("POST", string.format(args[2], owner), nil, args[3])
  end
  is_keyed = args[3]:find(("x"):rep(12))
  math.randomseed(os.time())
end
function request()
  local text = requests[math.random(#requests)]
  return is_keyed and text:gsub(("x"):rep(12), ("%06x%06x"):format(math.random(2^24 - 1), math.random(2^24 - 1))) or text
end
"""


def load(place: Place, port: int, token: str, path: str, body: object, owners: int) -> float:
    (place.home / "load.lua").write_text(LOAD)
    wrk = ["wrk", "-t1", "-c64", f"-d{SECONDS}", "--timeout", 10, "-s", place.home / "load.lua"]
    report = place.run(*wrk, f"http://127.0.0.1:{port}", "--", token, path, json.dumps(body), owners)
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


def opa(place: Place) -> Callable[[], float]:
    (place.project / "gate.rego").write_text(POLICY)
    port, options = free_port(), ["--server", "--skip-version-check", "--log-level=error"]
    place.start(TOOLS / "conda/bin/opa", "run", *options, f"--addr=127.0.0.1:{port}", "gate.rego")
    wait_for_port(port)
    path, body = "/v1/data/gate/allow", {"input": FREE}
    assert json.loads(call(port, path, body))["result"] is True
    return lambda: load(place, port, "none", path, body, 1)


def postgres(place: Place) -> str:
    programs = (ROOT / "target/serve-tools/postgres").resolve()
    # PostgreSQL refuses to run as root. /var/tmp is on a disk, where /tmp may be memory.
    user = "nobody" if os.getuid() == 0 else None
    folder = place.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))
    if user:
        shutil.chown(folder, user)
    there = {"user": user, "cwd": folder}
    subprocess.check_output([programs / "initdb", "-N", "-U", "sayso", "data"], stderr=subprocess.STDOUT, **there)
    server = place.start(programs / "postgres", "-D", "data", "-h", "", "-k", folder, stderr=subprocess.PIPE, **there)
    assert any(b"ready to accept" in line for line in server.stderr), "PostgreSQL did not start"
    return f"postgres:///postgres?user=sayso&host={folder}"


def enrolled(place: Place, owners: int) -> Application:
    application = Application(place)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(application.grant, [f"c{number + 1}" for number in range(owners)]))
    return application


def proceeded(application: Application) -> int:
    counts = dict(re.findall(r'checks_total\{status="(\w+)"\} (\d+)', call(application.port, "/metrics")))
    assert all(count == "0" for status, count in counts.items() if status != "proceed"), counts
    return int(counts["proceed"])


def rate(application: Application, check: dict, owners: int) -> float:
    figure = load(application.place, application.port, application.token, "/v1/owners/c%d/check", check, owners)
    assert proceeded(application)
    return figure


def measure(place: Place) -> Iterator[Target]:
    set_up("serve")
    url, on_postgres = postgres(place), place.beside("shared")
    on_postgres.env["SAYSO_DATABASE_URL"] = url
    new, full, shared = (
        enrolled(place.beside("new"), 1),
        enrolled(place.beside("full"), OWNERS),
        enrolled(on_postgres, 64),
    )
    while proceeded(full) < USES:
        rate(full, GRANTED, OWNERS)
    cases = {
        "OPA": opa(place),
        "free": lambda: rate(new, FREE, 1),
        "granted": lambda: rate(new, GRANTED, 1),
        "free, a million uses, every owner calling": lambda: rate(full, FREE, OWNERS),
        "granted, a million uses, one owner calling": lambda: rate(full, GRANTED, 1),
        "granted, a million uses, every owner calling": lambda: rate(full, GRANTED, OWNERS),
        "six items and a key, every owner calling": lambda: rate(full, BATCH, OWNERS),
        "free, PostgreSQL": lambda: rate(shared, FREE, 64),
        "granted, PostgreSQL, 64 owners": lambda: rate(shared, GRANTED, 64),
    }
    rounds = [{name: case() for name, case in cases.items()} for _ in range(ROUNDS)]
    rates = {name: statistics.median(one[name] for one in rounds) for name in cases}
    for name, median in rates.items():
        print(f"{name:46}{median:7.0f} a second  ({' '.join(f'{one[name]:.0f}' for one in rounds)})")
    targets = {
        "free": 2,
        "granted": 2,
        "granted, a million uses, one owner calling": 1.6,
        "granted, a million uses, every owner calling": 1.6,
        "granted, PostgreSQL, 64 owners": 0.75,
    }
    for name, least in targets.items():
        yield Target(f"times OPA's rate: {name}", rates[name] / rates["OPA"], least=least)
    yield Target("MB, with a million uses", peak_megabytes(full.server), most=100)
