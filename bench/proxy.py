"""What the proxy adds to a request, its bytes a second beside mitmproxy's, and the supervisor's memory.

Both proxies terminate TLS for curl, in front of one Node server on loopback.
"""

import statistics
from collections.abc import Iterator

from harness import TOOLS, Place, Target, free_port, peak_megabytes, set_up, wait_for_port

ROUNDS = 3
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


def measure(place: Place) -> Iterator[Target]:
    set_up("run")
    place.run(*CERTIFICATE.split())
    place.env["SSL_CERT_FILE"] = str(place.project / "cert.pem")
    place.env["ANTHROPIC_BASE_URL"] = f"https://localhost:{int(place.start('node', '-e', SERVER).stdout.readline())}"
    port, settings = free_port(), ["--set=stream_large_bodies=1m", "--set=ssl_verify_upstream_trusted_ca=cert.pem"]
    place.start(TOOLS / "python/bin/mitmdump", "-q", "--listen-host", "127.0.0.1", "-p", port, *settings)
    wait_for_port(port)
    client = ["sh", "-ec", CLIENT, "sh"]
    ways = {
        "direct": [*client, "--cacert", "cert.pem"],
        "mitmproxy": [*client, "-x", f"127.0.0.1:{port}", "--cacert", place.home / ".mitmproxy/mitmproxy-ca-cert.pem"],
        "sayso": [place.sayso, "run", "--", *client],
    }
    seconds, speeds = {name: [] for name in ways}, {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, command in ways.items():
            process = place.start(*command)
            for figures in (seconds[name], speeds[name], []):
                figures += map(float, process.stdout.readline().split())
            peak = peak_megabytes(process)
            process.communicate()
    latency = {name: statistics.median(seconds[name]) * 1000 for name in ways}
    speed = {name: statistics.median(speeds[name]) / 1e6 for name in ways}
    for name in ways:
        print(f"{name:10} {latency[name]:6.3f} ms a request  {speed[name]:6.0f} MB/s")
    yield Target("ms added to a request", latency["sayso"] - latency["direct"], most=1)
    yield Target("times mitmproxy's bytes a second", speed["sayso"] / speed["mitmproxy"], least=2)
    yield Target("of the direct bytes a second", speed["sayso"] / speed["direct"], least=0.75)
    yield Target("MB", peak, most=50)
