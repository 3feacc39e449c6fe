"""Lists each subcommand in a maker's own table that sayso classes as free, and that is not a known read.

    python3 scripts/check_catalog.py target/debug/sayso [TOOL...]

It needs the tools on the PATH, or botocore and azure-cli importable, and skips those that it cannot find.
Only their tables and help are read. No subcommand is run.
"""

import ast
import gzip
import importlib.util
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

READS = re.compile(
    r"(batch-|admin-)?(get|list|ls|describe|show|view|status|search|scan|query|head|lookup|check|validate|verify|test|"
    r"wait|exists|logs?|tail|inspect|info|history|diff|download|export|read|preview|estimate|simulate|help|version)(-|$)"
)
BATCH = 200


def package(name):
    return Path(next(iter(importlib.util.find_spec(name).submodule_search_locations)))


def aws():
    for service in (package("botocore") / "data").iterdir():
        for model in sorted(service.glob("*/service-2.json*"))[-1:]:
            text = gzip.decompress(model.read_bytes()) if model.suffix == ".gz" else model.read_bytes()
            for operation in json.loads(text)["operations"]:
                verb = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", operation).lower()
                yield f"aws {'s3api' if service.name == 's3' else service.name} {verb}"


def az():
    for file in (package("azure") / "cli/command_modules").rglob("*.py"):
        pattern = r"""helps\[['"]([^'"]+)['"]\] = \"\"\"\s*type: command|@register_command\(\s*"([^"]+)\""""
        yield from (f"az {old or new}" for old, new in re.findall(pattern, file.read_text()))


def gcloud():
    def leaves(path, node):
        if not node["commands"]:
            yield path
        for name, inner in node["commands"].items():
            if name not in ("alpha", "beta", "preview", "topic"):
                yield from leaves(f"{path} {name}", inner)

    index = Path(shutil.which("gcloud") or "/nowhere").resolve().parent.parent / "data/cli/gcloud_completions.py"
    return leaves("gcloud", ast.literal_eval(index.read_text().split("TREE = ", 1)[1]))


def shown(*words):
    with tempfile.TemporaryDirectory() as home:
        command = ["env", f"HOME={home}", "WRANGLER_SEND_METRICS=false", shutil.which(words[0]) or "false", *words[1:]]
        return subprocess.run(
            command, capture_output=True, check=False, text=True, stdin=subprocess.DEVNULL, cwd=home
        ).stdout


def from_help(*path):
    sections = re.findall(r"^[^\n]*Commands[^\n]*:\n((?:  .*\n)+)", shown(*path, "--help"), re.MULTILINE)
    names = re.findall(r"^  ([a-z][\w-]*)", "".join(sections), re.MULTILINE) if len(path) < 3 else []
    return [leaf for name in names for leaf in from_help(*path, name)] or [" ".join(path)] * (len(path) > 1)


def npm():
    commands = Path(shutil.which("npm") or "/nowhere").resolve().parent.parent / "lib/commands"
    return (f"npm {file.stem}" for file in commands.iterdir())


def wrangler():
    bundle = Path(shutil.which("wrangler") or "/nowhere").resolve().parent.parent / "wrangler-dist/cli.js"
    return re.findall(r'command: "(wrangler [a-z0-9 -]+)"', bundle.read_text())


TABLES = {
    "aws": aws,
    "az": az,
    "gcloud": gcloud,
    "npm": npm,
    "wrangler": wrangler,
    "gh": lambda: re.findall(r"^#+ (gh(?: [a-z][a-z-]*)+)", shown("gh", "help", "reference"), re.MULTILINE),
    "docker": lambda: from_help("docker"),
    "kubectl": lambda: from_help("kubectl"),
}


def free(sayso, commands, home):
    """Effects that are alike are reported once, so what is left of a batch is asked about again."""
    while commands:
        text = "\n".join(f"{command} x" for command in commands)
        asked = [sayso, "explain", "--json", "--", text]
        answer = subprocess.run(asked, capture_output=True, check=False, cwd=home, env={"HOME": home}).stdout
        held = {effect["text"] for effect in json.loads(answer)["effects"]}
        rest = [command for command in commands if f"{command} x" not in held]
        if rest == commands:
            break
        commands = rest
    return commands


def main(sayso, *tools):
    for tool in tools or TABLES:
        try:
            table = set(TABLES[tool]())
        except (OSError, AttributeError):
            table = set()
        groups = {command.rsplit(" ", 1)[0] for command in table}
        acts = sorted(command for command in table - groups if not READS.match(command.split()[-1]))
        with tempfile.TemporaryDirectory() as home:
            batches = (acts[at : at + BATCH] for at in range(0, len(acts), BATCH))
            found = [command for batch in batches for command in free(Path(sayso).resolve(), batch, home)]
        print(f"# {tool}: {len(found)} of {len(table - groups)}" if table else f"# {tool}: not found", *found, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
