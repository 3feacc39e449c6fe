"""The whole outside world for one test: a proxy on loopback that answers for every name itself and dials nothing.

Usage: internet.py FOLDER. It writes FOLDER/ca.pem, prints its port, logs each request to FOLDER/requests.jsonl,
serves the repositories under FOLDER/git, and exits when its standard input closes.
"""

import gzip
import json
import os
import socketserver
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import github
import models
import registries

FOLDER = Path(sys.argv[1])
NAMES = """github.com api.github.com registry.npmjs.org pypi.org index.crates.io static.crates.io api.anthropic.com
    api.openai.com platform.claude.com auth.openai.com chatgpt.com
    *.googleapis.com *.example.com slack.com api.stripe.com api.cloudflare.com api.vercel.com api.netlify.com
    api.machines.dev ai-gateway.vercel.sh openrouter.ai api.groq.com api.x.ai gitlab.com
    acme.openai.azure.com bedrock-runtime.us-east-1.amazonaws.com api.together.xyz proxy.golang.org"""
CHUNK = 1 << 16
LOGGING = threading.Lock()


def make_certificates():
    def request(arguments):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 {arguments}"
        subprocess.run(command.split(), cwd=FOLDER, check=True, capture_output=True)

    names = ",".join(f"DNS:{name}" for name in NAMES.split())
    request("-subj /CN=mock-ca -keyout ca.key -out ca.pem")
    request(
        "-subj /CN=mock -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key "
        f"-addext subjectAltName={names} -addext basicConstraints=CA:FALSE"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FOLDER / "leaf.pem", FOLDER / "leaf.key")
    return context


def log(**entry):
    with LOGGING, open(FOLDER / "requests.jsonl", "a") as file:
        print(json.dumps(entry), file=file)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        if self.path.endswith(":443"):
            Handler(
                TLS.wrap_socket(self.connection, server_side=True),
                self.client_address,
                self.server,
            )
            return
        log(method="CONNECT", host=self.path, path="", headers={}, body="")
        self.wfile.write(b"hello from " + self.path.encode() + b"\n")
        for line in self.rfile:
            self.wfile.write(line)

    def chunks(self):
        if "chunked" in self.headers.get("transfer-encoding", ""):
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
            return
        left = int(self.headers.get("content-length", 0))
        while left and (chunk := self.rfile.read(min(left, CHUNK))):
            left -= len(chunk)
            yield chunk

    def reply(self, status, body, kind="application/json", **headers):
        if not isinstance(body, (bytes, str)):
            body = json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        if body and "gzip" in self.headers.get("accept-encoding", "") and kind != "application/octet-stream":
            body, headers["content-encoding"] = gzip.compress(body), "gzip"
        self.send_response(status)
        for name, value in {
            "content-type": kind,
            "content-length": len(body),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def answer(self):
        host = self.headers["host"]
        path = "/" + self.path.split("/", 3)[3] if self.path.startswith("http") else self.path
        body = b"".join(self.chunks())
        headers = {name.lower(): value for name, value in self.headers.items()}
        log(
            method=self.command,
            host=host,
            path=path,
            headers=headers,
            body=body[:4000].decode(errors="replace"),
        )
        if path == "/slow":
            time.sleep(8)
        if host == "github.com":
            self.serve_git(path, body)
        elif host == "api.github.com":
            self.reply(*GITHUB.answer(self.command, path, body, headers.get("authorization", "")))
        elif self.command == "GET" and path.split("?")[0].endswith(("/projects/prj_1", "/projects/shop", "/sites/1")):
            self.reply(200, {"name": "shop", "result": {"production_branch": "main"}})
        elif "x-reply" in headers:
            # The test says what the provider answers.
            wished = {name[8:]: value for name, value in headers.items() if name.startswith("x-reply-")}
            self.reply(200, headers["x-reply"], **wished)
        elif path.startswith("/megabytes/"):
            self.send_megabytes(int(path.rsplit("/", 1)[1]))
        else:
            found = registries.answer(host, path) or models.answer(path, body)
            self.reply(
                *(
                    found
                    or (
                        200,
                        f"{self.command} {host}{path} {len(body)} bytes\n",
                        "text/plain",
                    )
                )
            )

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def send_megabytes(self, count):
        self.send_response(200)
        self.send_header("content-length", count << 20)
        self.end_headers()
        for _ in range(count):
            self.wfile.write(bytes(1 << 20))

    def serve_git(self, path, body):
        if self.headers.get("authorization") != github.GIT_AUTHORIZATION:
            self.reply(401, "", **{"www-authenticate": 'Basic realm="git"'})
            return
        path, _, query = path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(FOLDER / "git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            "REMOTE_USER": "owner",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        backend = subprocess.run(
            ["git", "http-backend"],
            env=variables,
            input=body,
            capture_output=True,
            check=False,
        )
        head, _, output = backend.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(
            int(fields.get("Status", "200")[:3]),
            output,
            fields.get("Content-Type", "text/plain"),
        )


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], (OSError, ValueError)):
            super().handle_error(request, client_address)


TLS = make_certificates()
GITHUB = github.GitHub()
server = Server(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], flush=True)
sys.stdin.read()
