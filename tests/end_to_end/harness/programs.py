"""Finding and running the programs under test, and their peers."""

import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.waiting import DEADLINE_S, wait_until

ROOT = Path(__file__).resolve().parents[3]
WARMGATE = Path(os.environ.get("WARMGATE_BIN", ROOT / "build-test/warmgate")).resolve()


def skip_unless_in_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI may not skip this test: {reason}")
    pytest.skip(reason)


def find_program(*candidates, otherwise):
    """The first candidate that can be run. `otherwise` tells the user how to get one."""
    for candidate in candidates:
        if path := shutil.which(candidate):
            return path
    return skip_unless_in_ci(otherwise)


def run(package, program, *arguments, stdin=None):
    """Runs a program that Debian has in `package` to its end, past any proxy."""
    path = find_program(program, otherwise=f"no {program}: on Debian, install {package}")
    command = [path, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=DEADLINE_S, env={})


def reserve_port():
    """A socket that is bound but not listening, for a server that cannot pick its own port."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


def warmgate(*arguments, timeout_s=DEADLINE_S, cwd=None, launcher=()):
    """Runs a command to its end."""
    command = [*launcher, WARMGATE, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s, cwd=cwd)
    # A sanitizer exits with 1, which some tests expect for other reasons.
    assert not re.search("Sanitizer|runtime error:", result.stderr), result.stderr
    return result


class Server:
    """A child process whose output goes to a file."""

    def __init__(self, command, log_path, env=None):
        self._log_path = log_path
        with log_path.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | (env or {}),
            )
        self._terminated = False

    def log(self):
        return self._log_path.read_text(errors="replace")

    def wait_for(self, condition, what):
        """As `wait_until`, but gives up as soon as the process has ended."""

        def holds():
            status = self._process.poll()
            value = condition()
            assert value or status is None, f"exit status {status} before {what}:\n{self.log()}"
            return value

        return wait_until(holds, what)

    def logged_address(self, label):
        """The host and port of the log line "LABEL http://HOST:PORT"."""
        pattern = re.compile(rf"{label} \w+://\[?([\d.]+|[\d:]+)\]?:(\d+)\D")
        match = self.wait_for(lambda: pattern.search(self.log()), f'"{label}" in the log')
        return match[1], int(match[2])

    @property
    def pid(self):
        return self._process.pid

    def wait_for_log(self, text, count=1):
        self.wait_for(lambda: self.log().count(text) >= count, f'"{text}" in the log')

    def kill(self):
        self._process.kill()
        self._process.wait()

    def terminate(self):
        """Sends SIGTERM, once."""
        if not self._terminated:
            self._process.send_signal(signal.SIGTERM)
        self._terminated = True

    def stop(self):
        """Returns the exit status."""
        self.terminate()
        return self.wait()

    def wait(self):
        """Returns the exit status."""
        try:
            return self._process.wait(DEADLINE_S)
        finally:
            self._process.kill()
