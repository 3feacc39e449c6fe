"""Speaks TLS on a loopback port in front of a test's own server, and prints that port. It ends with standard input.

usage: tls.py CERTIFICATE KEY (PORT | POSTGRES_SOCKET)
"""

import select
import socket
import ssl
import sys
import threading

certificate, key, target = sys.argv[1:]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
listener = socket.create_server(("127.0.0.1", 0))


def relay(client: socket.socket) -> None:
    if target.isdigit():
        server = socket.create_connection(("127.0.0.1", int(target)))
    else:
        # PostgreSQL's clients first ask whether the server speaks TLS.
        client.recv(8)
        client.sendall(b"S")
        server = socket.socket(socket.AF_UNIX)
        server.connect(target)
    try:
        with server, context.wrap_socket(client, server_side=True) as secure:
            while True:
                source = select.select([secure, server], [], [])[0][0]
                data = source.recv(1 << 16)
                if not data:
                    return
                (server if source is secure else secure).sendall(data)
    except OSError:
        return


def accept() -> None:
    while True:
        client = listener.accept()[0]
        threading.Thread(target=relay, args=[client], daemon=True).start()


threading.Thread(target=accept, daemon=True).start()
print(listener.getsockname()[1], flush=True)
sys.stdin.read()
