"""npm, PyPI and crates.io, each with one package named `tiny`."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


def wheel():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("tiny.py", "print('tiny from pypi')")
        archive.writestr(
            "tiny-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        )
        archive.writestr(
            "tiny-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    return buffer.getvalue()


NPM = tarball(
    {
        "package/package.json": '{"name":"tiny","version":"1.0.0"}',
        "package/index.js": "console.log('tiny from npm')",
    }
)
CRATE = tarball(
    {
        "tiny-1.0.0/Cargo.toml": '[package]\nname="tiny"\nversion="1.0.0"\nedition="2021"\n',
        "tiny-1.0.0/src/lib.rs": 'pub const NAME: &str = "tiny from crates";',
    }
)
WHEEL = "tiny-1.0-py3-none-any.whl"
BINARY = "application/octet-stream"
NPM_VERSION = {
    "name": "tiny",
    "version": "1.0.0",
    "dist": {
        "tarball": "https://registry.npmjs.org/tiny/-/tiny-1.tgz",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(NPM).digest()).decode(),
    },
}
CRATE_VERSION = {
    "name": "tiny",
    "vers": "1.0.0",
    "deps": [],
    "features": {},
    "cksum": hashlib.sha256(CRATE).hexdigest(),
}
FILES = {
    "registry.npmjs.org/tiny": [
        {
            "name": "tiny",
            "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": NPM_VERSION},
        }
    ],
    "registry.npmjs.org/tiny/-/tiny-1.tgz": [NPM, BINARY],
    "registry.npmjs.org/-/npm/v1/security/advisories/bulk": [{}],
    "pypi.org/simple/tiny/": [
        f'<!DOCTYPE html><a href="/files/{WHEEL}">{WHEEL}</a>',
        "text/html",
    ],
    f"pypi.org/files/{WHEEL}": [wheel(), BINARY],
    "index.crates.io/config.json": [{"dl": "https://static.crates.io/crates", "api": "https://crates.io"}],
    "index.crates.io/ti/ny/tiny": [json.dumps(CRATE_VERSION) + "\n", "text/plain"],
    "static.crates.io/crates/tiny/1.0.0/download": [CRATE, BINARY],
}

HUSKY = Path(__file__).parents[2] / "target/run-tools/husky-9.1.7.tgz"
if HUSKY.exists():
    package = HUSKY.read_bytes()
    dist = {
        "tarball": "https://registry.npmjs.org/husky/-/husky-9.1.7.tgz",
        "shasum": hashlib.sha1(package).hexdigest(),
    }
    version = {"name": "husky", "version": "9.1.7", "bin": {"husky": "bin.js"}, "dist": dist}
    FILES["registry.npmjs.org/husky"] = [
        {"name": "husky", "dist-tags": {"latest": "9.1.7"}, "versions": {"9.1.7": version}}
    ]
    FILES["registry.npmjs.org/husky/-/husky-9.1.7.tgz"] = [package, BINARY]


def answer(host, path):
    if host + path in FILES:
        return 200, *FILES[host + path]
    return (404, {"error": "not found"}) if any(name.startswith(f"{host}/") for name in FILES) else None
