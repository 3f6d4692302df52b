"""Load that goes on through restarts, and gateways that are no longer a test's own children."""

import contextlib
import itertools
import os
import re
import select
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import client
from harness.bodies import DONE, document, sharer
from harness.programs import warmgate
from harness.waiting import DEADLINE_S, wait_until

CLIENTS = 6


class Load:
    """Clients that never retry. Half of them keep their connections, until they are told not to."""

    def __init__(self, address):
        self.ids = []
        self._address = address
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(CLIENTS)

    def __enter__(self):
        self._clients = [self._pool.submit(self._run, number) for number in range(CLIENTS)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._pool.shutdown()
        for each in self._clients:
            each.result()

    def wait_for_more(self, calls=12):
        wanted = len(self.ids) + calls
        wait_until(
            lambda: len(self.ids) >= wanted or any(each.done() for each in self._clients), "calls"
        )

    def _run(self, number):
        turns = itertools.count()
        while not self._stopping.is_set():
            with contextlib.closing(client.Connection(self._address)) as connection:
                while self._call(connection, number, next(turns)) and number % 2 == 0:
                    if self._stopping.is_set():
                        return

    def _call(self, connection, number, turn):
        """Whether the connection may be used again."""
        is_stream = number < CLIENTS - 2
        length = 200 if number == 0 else 4
        call = connection.send(sharer(turn, document(number), stream=is_stream, max_tokens=length))
        response = call.response()
        assert response.status == 200, response.read()
        assert response.events()[-1] == DONE if is_stream else response.json()["choices"]
        self.ids.append(call.id)
        return response.headers.get("connection") != "close"


class Successor:
    """The process that `warmgate restart` has started."""

    def __init__(self, gateway):
        result = warmgate("restart", gateway.journal.folder)
        assert result.returncode == 0, result.stderr + gateway.log()
        self.pid = int(re.search(r"process (\d+)", result.stdout)[1])
        self._handle = os.pidfd_open(self.pid)

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle, number)

    def wait(self):
        assert select.select([self._handle], [], [], DEADLINE_S)[0], "it did not exit"

    def stop(self):
        self.signal(signal.SIGTERM)
        self.wait()

    def close(self):
        self.signal(signal.SIGKILL)
        os.close(self._handle)
