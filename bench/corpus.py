"""Other people's repositories as trees to audit, as they were committed or with their own names made meaningless."""

import codecs
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = {".py", ".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs", ".cjs"}
# These name functions too, so they are renamed with the code.
REFERRING = {".vue", ".svelte", ".astro"}
NAME = re.compile(r"[A-Za-z_]\w*")
DECLARED = re.compile(
    r"\b(?:def|class|function\*?)\s+(\w+)"
    r"|\b(?:const|let)\s+(\w+)\s*=\s*(?:async\s*)?\([^()]*\)[^=;\n]*=>"
    r"|^\s+(?:(?:private|public|protected|static)\s+)*async\s+\*?(\w+)\s*\(",
    re.MULTILINE,
)
TWO_WORDS = re.compile(r"[a-z]_[a-z]|[a-z][A-Z]")
# Libraries give these their meaning, even where a project defines one.
KEPT = re.compile(
    r"(on|before|after|wrap|awrap|pre|post)(_|[A-Z])|(_*)a?(call|list|get)_?tools?$|can_?use_?tool$|needs_?approval$"
    r"|tool_?approval$|tool_?calls?$|(generate|stream)_?(text|object|content)$|create_?(\w*agent|tool|task|function)$"
    r"|set(Interval|Timeout)$|add_?(job|task|node|edge)$|run_(sync|async|stream)$|send_?(message|mail|email)$"
    r"|(read|write)_?(file|text)$",
    re.IGNORECASE,
)


def unpack(git_dirs: Path, cache: Path, repo: str, commit: str) -> Path:
    """Writes a commit's files to the cache, without any that a partial clone lacks."""
    name = repo.replace("/", "+")
    tree = cache / f"{name}@{commit[:12]}"
    if tree.exists():
        return tree
    folder = git_dirs / name
    git_dir = next((inner for inner in (folder / ".git", folder / "repo") if inner.exists()), folder)
    git, env = ["git", f"--git-dir={git_dir}"], {**os.environ, "GIT_NO_LAZY_FETCH": "1"}
    listing = subprocess.run([*git, "ls-tree", "-rz", commit], capture_output=True, env=env, check=False)
    if listing.returncode != 0:
        sys.exit(f"{folder} does not hold {repo} at {commit}")
    partial = tree.with_name(f"{tree.name}.partial")
    with subprocess.Popen([*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as cat:
        for entry in filter(None, listing.stdout.split(b"\0")):
            meta, path = entry.split(b"\t", 1)
            mode, _, blob = meta.split()
            if not mode.startswith(b"100") or {b"..", b""} & set(path.split(b"/")):
                continue
            cat.stdin.write(blob + b"\n")
            cat.stdin.flush()
            size = cat.stdout.readline().split()[-1]
            if size != b"missing":
                file = partial / os.fsdecode(path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(cat.stdout.read(int(size) + 1)[:-1])
    return partial.rename(tree)


def renamed(tree: Path, copy: Path) -> Path:
    """Copies a tree, with its own functions and classes in ROT13. The program means the same."""
    shutil.copytree(tree, copy, ignore=shutil.ignore_patterns("node_modules", "*.png", "*.jpg", "*.gif", "*.mp4"))
    paths = list(copy.rglob("*"))
    code = [path for path in paths if path.suffix in SOURCE | REFERRING and path.is_file()]
    texts = {path: path.read_text(errors="replace") for path in code}
    # Files and folders keep their names, so that imports still resolve.
    in_paths = {word for path in paths for word in NAME.findall(path.name)}
    declared = {match[match.lastindex] for text in texts.values() for match in DECLARED.finditer(text)}
    own = {name for name in declared - in_paths if TWO_WORDS.search(name) and not KEPT.match(name)}
    for path, text in texts.items():
        path.write_text(NAME.sub(lambda word: codecs.encode(word[0], "rot13") if word[0] in own else word[0], text))
    return copy
