"""Scores `sayso audit` on labelled lines of public repositories, and compares the counts with accuracy.json.

Exits 1 if a count differs. It fetches and builds nothing, and runs none of the repositories' code.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import corpus
from harness import ROOT

SNAPSHOT = ROOT / "bench/accuracy.json"
# A label and a finding this many lines apart mean the same place.
NEAR = 10
# The rules whose failures must not depend on a name.
STRUCTURAL = {"comm-no-approval-gate", "comm-unrequested-action-no-consent"}
COUNTS = ["failures", "found", "silent", "passes", "false alarms", "repositories", "wrongly cleared", "unlabelled"]
RENAMED_COUNTS = ["same when renamed", "lost when renamed", "new when renamed"]

Place = tuple[str, int]


def audit(binary: Path, tree: Path) -> dict:
    done = subprocess.run([binary, "audit", tree, "--format", "json"], capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(f"no report for {tree.name}: exit {done.returncode}: {done.stderr[-200:]}")
    return json.loads(done.stdout)


def having(result: str, report: dict) -> list[dict]:
    return [finding for finding in report["findings"] if finding["result"] == result and not finding["suppressed"]]


def place(item: dict) -> Place:
    return item["file"], item["line"]


def places(label: dict) -> list[Place]:
    return [place(label), *((file, int(line)) for file, line in (hop.rsplit(":", 1) for hop in label["path"]))]


def is_near(one: Place, other: Place) -> bool:
    return one[0] == other[0] and abs(one[1] - other[1]) <= NEAR


def finds(finding: dict, label: dict) -> bool:
    on_its_path = any(is_near(place(finding), hop) for hop in places(label))
    passes_through = any(is_near(place(hop), place(label)) for hop in finding["path"])
    return finding["rule"] == label["rule"] and (on_its_path or passes_through)


def nearest(finding: dict, labels: list[dict]) -> dict | None:
    near = [label for label in labels if label["rule"] == finding["rule"] and is_near(place(label), place(finding))]
    return min(near, key=lambda label: abs(label["line"] - finding["line"]), default=None)


def outcomes(report: dict, labels: list[dict]) -> list[tuple[str, dict | None]]:
    """What to count for one repository, each with the label or finding to show if it needs a look."""
    failing, unknown = having("fail", report), {finding["file"] for finding in having("unknown", report)}
    expected = [label for label in labels if label["expect"] == "fail"]
    seen = [("repositories", None), *(("failures" if label in expected else "passes", None) for label in labels)]
    if expected and report["verdict"] in ("ready", "no-agents"):
        seen.append(("wrongly cleared", expected[0]))
    for label in labels:
        if label not in expected:
            seen += [("false alarms", label)] * any(nearest(finding, labels) is label for finding in failing)
        elif any(finds(finding, label) for finding in failing):
            seen.append(("found", None))
        else:
            seen.append(("only unknown" if unknown & {file for file, _ in places(label)} else "silent", label))
    unmatched = [finding for finding in failing if not any(finds(finding, label) for label in expected)]
    return seen + [("unlabelled", finding) for finding in unmatched if not nearest(finding, labels)]


def renaming(binary: Path, tree: Path, report: dict) -> list[tuple[str, dict | None]]:
    def failures(report: dict) -> dict:
        return {(it["rule"], *place(it)): it for it in having("fail", report) if it["rule"] in STRUCTURAL}

    with tempfile.TemporaryDirectory() as scratch:
        before, after = failures(report), failures(audit(binary, corpus.renamed(tree, Path(scratch) / "tree")))
    same, lost, new = RENAMED_COUNTS
    kept = [(same, None) if key in after else (lost, finding) for key, finding in before.items()]
    return kept + [(new, finding) for key, finding in after.items() if key not in before]


def score(labels: list[dict], args: argparse.Namespace) -> dict[str, float]:
    counts, unknowns = Counter(), []
    for repo, commit in sorted({(label["repo"], label["commit"]) for label in labels}):
        tree = corpus.unpack(args.git_dirs, args.cache, repo, commit)
        report = audit(args.binary, tree)
        unknowns.append(len(having("unknown", report)))
        seen = outcomes(report, [label for label in labels if (label["repo"], label["commit"]) == (repo, commit)])
        for name, item in seen + (renaming(args.binary, tree, report) if args.renamed else []):
            counts[name] += 1
            if item and args.list:
                print(f"  {name}: {repo} {item['file']}:{item['line']} {item['rule']}")
    names = COUNTS + (RENAMED_COUNTS if args.renamed else [])
    return {name: counts[name] for name in names} | {"median unknowns": statistics.median(unknowns)}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 bench accuracy", description=__doc__)
    parser.add_argument("git_dirs", type=Path, help="a folder with a clone of each repository, named OWNER+NAME")
    parser.add_argument("sets", type=Path, nargs="*", help="files of labels; all of bench/labels by default")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/sayso")
    parser.add_argument("--cache", type=Path, default=ROOT / "target/corpus", help="where commits are unpacked")
    parser.add_argument("--renamed", action="store_true", help="also audit each tree with its own functions renamed")
    parser.add_argument("--list", action="store_true", help="name each miss, false alarm and unlabelled finding")
    parser.add_argument("--write", action="store_true", help="renew the snapshot")
    args = parser.parse_intermixed_args(arguments)
    args.binary = args.binary.resolve()
    if not args.binary.is_file():
        parser.error(f"there is no {args.binary}: build it, or name another with --binary")
    snapshot, differs = json.loads(SNAPSHOT.read_text()), False
    for path in args.sets or sorted((ROOT / "bench/labels").glob("*.jsonl")):
        print(f"== {path.stem}", flush=True)
        counts = score([json.loads(line) for line in path.read_text().splitlines() if line.strip()], args)
        recorded = snapshot.get(path.stem, {})
        for name, count in counts.items():
            was = recorded.get(name, count)
            differs |= was != count
            print(f"{count:6g}  {name}" + (f", was {was:g}" if was != count else ""))
        snapshot[path.stem] = recorded | counts
    if args.write:
        SNAPSHOT.write_text(json.dumps(snapshot, indent=2) + "\n")
    return int(differs and not args.write)
