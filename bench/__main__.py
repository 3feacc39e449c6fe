"""Runs the benchmarks beside their peers, and prints each ratio against its target. Exits 1 if one is missed."""

import argparse
import importlib
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import accuracy
from harness import ROOT, Place

NAMES = ["audit", "hook", "run", "undo", "drill", "proxy", "mcp", "serve", "inbox", "growth"]

if sys.argv[1:2] == ["accuracy"]:
    sys.exit(accuracy.main(sys.argv[2:]))

parser = argparse.ArgumentParser(
    prog="python3 bench", description=__doc__, epilog="`python3 bench accuracy` scores the audit on labelled code."
)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
parser.add_argument("--binary", type=Path, help="measure this, and build nothing")
parser.add_argument("--tree", type=Path, action="append", default=[], help="a source tree to audit; may be repeated")
args = parser.parse_args()
if unknown := set(args.names) - set(NAMES):
    parser.error(f"there is no benchmark named {unknown.pop()}")
if not args.binary:
    subprocess.run(["cargo", "build", "--locked", "--release"], cwd=ROOT, check=True)
binary = (args.binary or ROOT / "target/release/sayso").resolve()
sys.stdout.reconfigure(line_buffering=True)

print(f"{platform.platform()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
(ROOT / "target").mkdir(exist_ok=True)
targets = []
for name in args.names or NAMES:
    print(f"\n== {name}")
    # On the project's disk: a temporary folder may be in memory, where a durable commit costs nothing.
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as home, Place(binary, Path(home)) as place:
        trees = {"trees": [tree.resolve() for tree in args.tree]} if name == "audit" else {}
        targets += [(name, target) for target in importlib.import_module(name).measure(place, **trees)]

print("\n== targets")
for name, target in targets:
    print(f"{'met' if target.is_met() else 'MISSED':7}{name:7}{target}")
sys.exit(not all(target.is_met() for _, target in targets))
