#!/usr/bin/env python3
"""Times `sayso audit` beside a linter on the same trees. Exits 1 if a target is missed.

usage: bench/audit.py [--binary PATH] TREE...

A tree with more Python than TypeScript is compared with ruff and diplomat-agent, any other with oxlint.
None of a tree's code or configuration is run.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LINTERS = ROOT / "target/linters"
SCANNER = ROOT / "target/bench-audit"
ROUNDS = 9
MAX_MEGABYTES = 150
MIN_TIMES_SCANNER = 20


def install_peers() -> None:
    subprocess.run([ROOT / "tests/lint/setup"], check=True)
    if not (SCANNER / "bin/diplomat-agent").exists():
        subprocess.run([sys.executable, "-m", "venv", SCANNER], check=True)
        pip = [SCANNER / "bin/pip", "install", "--quiet", "diplomat-agent"]
        subprocess.run(pip, check=True)
    (SCANNER / "oxlint.json").write_text("{}")


def cost(command: list) -> tuple[float, float]:
    """CPU seconds and peak megabytes of one run."""
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(command, cwd=SCANNER, stdout=quiet, stderr=quiet)
    _, _, usage = os.wait4(child.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(binary: Path, tree: Path) -> bool:
    endings = [path.suffix for path in tree.rglob("*")]
    scripts = sum(map(endings.count, [".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs"]))
    is_python = endings.count(".py") > scripts
    if is_python:
        name = "ruff"
        peer = [LINTERS / "python/bin/ruff", "check", "--isolated", "--no-cache"]
    else:
        name = "oxlint"
        peer = [LINTERS / "node_modules/.bin/oxlint", "--disable-nested-config"]
        peer += ["--config", SCANNER / "oxlint.json"]
    # The two take turns, so that a change in the machine's load falls on both.
    rounds = [
        (cost([binary, "audit", tree]), cost([*peer, "--silent", tree]))
        for _ in range(ROUNDS)
    ]
    ours = statistics.median(own[0] for own, _ in rounds)
    theirs = statistics.median(other[0] for _, other in rounds)
    megabytes = max(own[1] for own, _ in rounds)
    files = endings.count(".py") + scripts
    row = f"{files:6} files  {ours:.3f} s  {megabytes:3.0f} MB"
    row += f"  {name} {theirs:.3f} s  ratio {ours / theirs:.2f}"
    passed = ours <= theirs and megabytes < MAX_MEGABYTES
    if is_python:
        scanner, _ = cost([SCANNER / "bin/diplomat-agent", tree])
        row += f"  diplomat-agent {scanner:.1f} s, {scanner / ours:.0f} times"
        passed &= scanner >= MIN_TIMES_SCANNER * ours
    print(row, tree.name, sep="  ", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/sayso")
    parser.add_argument("trees", type=Path, nargs="+")
    args = parser.parse_args()
    install_peers()
    results = [compare(args.binary.resolve(), tree.resolve()) for tree in args.trees]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
