"""Real coding agents, each with a new home and a network that leads to one address alone."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from harness.programs import find_program, skip_unless_in_ci

PATIENCE_S = 120
# It runs in the new network, hands back a socket that listens there, and becomes the command.
LAUNCHER = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # Loopback is up.
with socket.socket(fileno=int(sys.argv[1])) as back:
    with socket.create_server(("127.0.0.1", 8080)) as door:
        socket.send_fds(back, [b"."], [door.fileno()])
os.execvp(sys.argv[2], sys.argv[2:])
"""


def find_agents():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    claude = cache / "warmgate/agents/bin/claude"
    return Path(find_program(claude, otherwise="no agents: run tools/install-agents")).parent


def own_network():
    as_root = [] if os.getuid() == 0 else ["--map-root-user"]
    command = ["unshare", *as_root, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        skip_unless_in_ci("unshare cannot make a network namespace here")
    return command


def run_isolated(script, home, address):
    """Runs a shell script, for which 127.0.0.1:8080 is `address`."""
    path = f"{find_agents()}:/usr/bin:/bin"
    ours, theirs = socket.socketpair()
    launcher = [*own_network(), sys.executable, "-c", LAUNCHER, str(theirs.fileno())]
    with ours, theirs:
        process = subprocess.Popen(
            [*launcher, "bash", "-ec", script],
            pass_fds=[theirs.fileno()],
            cwd=home,
            env={"PATH": path, "HOME": home, "TMPDIR": home},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        theirs.close()
        [door] = socket.recv_fds(ours, 1, 1)[1]
    with socket.socket(fileno=door) as door:
        threading.Thread(target=_let_in, args=[door, address], daemon=True).start()
        try:
            output, errors = process.communicate(timeout=PATIENCE_S)
        finally:
            process.kill()
            door.shutdown(socket.SHUT_RDWR)
    return subprocess.CompletedProcess(script, process.returncode, output, errors)


def _let_in(door, address):
    with contextlib.suppress(OSError):
        while True:
            threading.Thread(target=_join, args=[door.accept()[0], address], daemon=True).start()


def _join(inner, address):
    with inner, socket.create_connection(address) as outer:
        back = threading.Thread(target=_copy, args=[outer, inner], daemon=True)
        back.start()
        _copy(inner, outer)
        back.join()


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
