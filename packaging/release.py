"""What every package holds: the binary, and the manual, completions and licences that go with it."""

import json
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from platforms import Platform, platform_of

ROOT = Path(__file__).resolve().parents[1]
COMPLETIONS = {
    "bash": "share/bash-completion/completions/sayso",
    "fish": "share/fish/vendor_completions.d/sayso.fish",
    "zsh": "share/zsh/site-functions/_sayso",
}
# Fixed, so that the same binary gives the same packages.
TIMESTAMP = 1_000_000_000

Files = dict[str, bytes]


@dataclass(frozen=True)
class Release:
    version: str
    platform: Platform
    program: bytes
    share: Files
    licences: Files

    @staticmethod
    def of(binary: Path) -> "Release":
        if not binary.is_file():
            raise SystemExit(f"{binary} is missing; `cargo build --release` makes one")
        platform, binary = platform_of(binary), binary.resolve()
        share = {path: subprocess.check_output([binary, "completions", shell]) for shell, path in COMPLETIONS.items()}
        with tempfile.TemporaryDirectory() as folder:
            subprocess.check_call([binary, "man", folder])
            share |= under("share/man/man1", files_in(Path(folder)))
        licences = {
            "LICENSE": (ROOT / "LICENSE").read_bytes(),
            "THIRD-PARTY-LICENSES": third_party_licences().encode(),
        }
        version = subprocess.check_output([binary, "--version"], text=True).split()[1]
        return Release(version, platform, binary.read_bytes(), share, licences)

    def expect_version(self, version: str, file: Path) -> None:
        if version != self.version:
            raise SystemExit(f"{file} says {version}, and the binary {self.version}")


def files_in(folder: Path) -> Files:
    files = (it for it in sorted(folder.rglob("*")) if "__pycache__" not in it.parts)
    return {str(it.relative_to(folder)): it.read_bytes() for it in files if it.is_file()}


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{path}": data for path, data in files.items()}


def cargo(*words: str) -> str:
    command = ["cargo", *words, "--locked"]
    try:
        return subprocess.check_output(command, cwd=ROOT, text=True)
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(
            f"`cargo {words[0]}` failed. sayso needs Rust 1.95 and a C compiler.\n"
            "An SDK alone needs neither: install the folder sdk/python or sdk/typescript."
        ) from None


def third_party_licences() -> str:
    """The notices of the crates that are linked in, each text once."""
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    known = cargo("metadata", "--format-version=1", "--filter-platform=host-tuple")
    holders = defaultdict(list)
    for crate in json.loads(known)["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            texts = [
                file.read_text("utf-8", "replace")
                for file in files
                if file.name.upper().startswith(("LICEN", "COPYING", "NOTICE")) and file.is_file()
            ]
            for text in texts or [f"{crate['license']}; see {crate['repository']}"]:
                holders[text.strip()].append(f"{crate['name']} {crate['version']}")
    return "".join(f"== {', '.join(by)}\n\n{text}\n\n" for text, by in holders.items())
