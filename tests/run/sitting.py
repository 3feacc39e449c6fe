"""Opens an agent host at a terminal, and closes it once it is ready. Prints the screen, and exits as the command did.

Usage: sitting.py OUTSIDE READY KEYS COMMAND..., in a network namespace that has loopback alone.
"""

import os
import pty
import re
import select
import signal
import socket
import subprocess
import sys
import termios
import time
from pathlib import Path

outside, ready, keys, *command = sys.argv[1:]
if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("this needs a network of loopback alone")
mock = [sys.executable, "-B", Path(__file__).with_name("internet.py"), outside]
internet = subprocess.Popen(mock, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
proxy = f"http://127.0.0.1:{int(internet.stdout.readline())}"

child, terminal = pty.fork()
signal.signal(signal.SIGTERM, lambda *_: sys.exit(screen))
if child == 0:
    termios.tcsetwinsize(0, (40, 140))
    os.execvpe(command[0], command, os.environ | {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "TERM": "xterm-256color"})

written, screen, ready_at = b"", "", None
while True:
    if select.select([terminal], [], [], 0.5)[0]:
        try:
            more = os.read(terminal, 65536)
        except OSError:
            break
        # Hosts ask where the cursor is, and what the terminal can do.
        os.write(terminal, b"\x1b[1;1R" * more.count(b"\x1b[6n") + b"\x1b[?62c" * more.count(b"\x1b[c"))
        written += more
        screen = re.sub(r"(\x1b\[[\d;?>]*[A-Za-z]|\s)+", " ", written.decode(errors="replace"))
    ready_at = ready_at or (ready in screen and time.monotonic())
    # Its requests at start-up have time to go out.
    if ready_at and time.monotonic() > ready_at + 3:
        os.write(terminal, keys.encode())
        time.sleep(1)
        # A host that is still loading ignores it, so it is pressed again.
        os.write(terminal, b"\r")
        keys, ready_at = "", time.monotonic()
print(screen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
