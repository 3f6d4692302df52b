"""A network of one's own, for programs that bind every interface or call home."""

import fcntl
import os
import socket
import struct
import sys
from contextlib import suppress

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def has_only_loopback() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def isolate(module: str) -> None:
    """Starts the module again with only loopback, unless that is all that it has."""
    if not has_only_loopback():
        command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", module]
        os.execvp(command[0], [*command, *sys.argv[1:]])
    with socket.socket() as handle, suppress(PermissionError):  # Then it is not ours, and is up.
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
