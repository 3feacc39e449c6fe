#!/usr/bin/env python3
"""Measures what the proxy adds to a request, its bytes a second beside mitmproxy's, and the supervisor's memory.

usage: bench/proxy.py [BINARY]    (default: target/release/sayso)

Both proxies terminate TLS for curl, in front of one Node server on loopback. It exits 1 if a target is missed.
"""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MITMPROXY = ROOT / "target/run-tools/mitm"
SERVER = """
const fs = require("fs"), megabyte = Buffer.alloc(1 << 20);
const server = require("https").createServer({ key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem") },
  async (request, response) => {
    if (request.method === "POST") return response.end('{"model":"claude-haiku-4-5","usage":{"input_tokens":1,"output_tokens":1}}');
    if (request.url !== "/large") return response.end("small");
    response.setHeader("content-length", 512 << 20);
    for (let i = 0; i < 512; i++) if (!response.write(megabyte)) await require("events").once(response, "drain");
    response.end();
  });
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key.pem "
    "-out cert.pem -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
)
# One warm connection for the small requests. The model call makes the supervisor load its prices.
CLIENT = """
curl -sSf --http1.1 "$@" -o /dev/null -w '%{time_total} ' "$ANTHROPIC_BASE_URL/small?[1-2000]"; echo
for _ in 1 2 3; do curl -sSf --http1.1 "$@" -o /dev/null -w '%{speed_download} ' "$ANTHROPIC_BASE_URL/large"; done; echo
curl -sSf "$@" -o /dev/null -d {} "$ANTHROPIC_BASE_URL/v1/messages"; echo; read -r _ || true
"""


def measure(sayso: Path, home: Path, running: ExitStack) -> bool:
    folder = home / "project"
    folder.mkdir()
    env = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "SSL_CERT_FILE": str(folder / "cert.pem"),
    }

    def start(*command: object) -> subprocess.Popen:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = running.enter_context(
            subprocess.Popen(list(map(str, command)), cwd=folder, env=env, **pipes)
        )
        running.callback(process.terminate)
        return process

    def client(name: str, before: list, flags: list) -> tuple[float, float, int]:
        process = start(*before, "sh", "-ec", CLIENT, "sh", *flags)
        seconds, speeds, _ = (
            [float(word) for word in process.stdout.readline().split()]
            for _ in range(3)
        )
        latency, speed = (
            statistics.median(seconds) * 1000,
            statistics.median(speeds) / 1e6,
        )
        print(f"{name:10} {latency:6.3f} ms a request  {speed:6.0f} MB/s")
        return latency, speed, process.pid

    subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
    env["ANTHROPIC_BASE_URL"] = (
        f"https://localhost:{int(start('node', '-e', SERVER).stdout.readline())}"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = [
        "--set",
        "stream_large_bodies=1m",
        "--set",
        "ssl_verify_upstream_trusted_ca=cert.pem",
    ]
    start(
        MITMPROXY / "bin/mitmdump",
        "-q",
        "--listen-host",
        "127.0.0.1",
        "-p",
        port,
        *settings,
    )
    time.sleep(8)

    direct = client("direct", [], ["--cacert", "cert.pem"])
    peer = client(
        "mitmproxy",
        [],
        [
            "-x",
            f"127.0.0.1:{port}",
            "--cacert",
            home / ".mitmproxy/mitmproxy-ca-cert.pem",
        ],
    )
    ours = client("sayso", [sayso, "run", "--"], [])
    peak = (
        int(Path(f"/proc/{ours[2]}/status").read_text().split("VmHWM:")[1].split()[0])
        / 1024
    )
    added, ratio = ours[0] - direct[0], ours[1] / peer[1]
    print(
        f"sayso adds {added:.3f} ms, moves {ratio:.1f} times mitmproxy's bytes, and peaks at {peak:.0f} MB"
    )
    return added < 1 and ratio >= 2 and peak < 50


if __name__ == "__main__":
    if not (MITMPROXY / "bin/mitmdump").exists():
        subprocess.run([sys.executable, "-m", "venv", MITMPROXY], check=True)
        subprocess.run(
            [MITMPROXY / "bin/pip", "install", "-q", "mitmproxy"], check=True
        )
    binary = (
        Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "target/release/sayso"
    )
    with (
        tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch,
        ExitStack() as stack,
    ):
        is_met = measure(binary, Path(scratch), stack)
    sys.exit(0 if is_met else "a target was missed")
