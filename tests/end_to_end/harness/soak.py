"""Clients that come and go, against endpoints that break and a config that keeps changing."""

import contextlib
import itertools
import os
import random
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import client, http2, wire
from harness.bodies import document, sharer
from harness.engines import Simulator

CLIENTS = 8
DOCUMENTS = [document(f"soak-{number}", 5000 * (1 + number % 4) ** 2) for number in range(12)]
SIM_FLAGS = [
    *("--model", "m", "--step-time", "1ms", "--prefill-rate", "2000000"),
    *("--cache-tokens", "100000", "--fault", "503=0.02", "--fault", "cut@2=0.01"),
]
# How a restarted simulator may be broken, until the next restart.
BREAKAGES = ["404=0.9", "500=0.9", "429=0.9", "hang=0.9", "error@2=0.9", "slow", "frozen"]


class Soak:
    """Three simulators, the first behind nghttpx, and a gateway that has TLS."""

    def __init__(self, start, launch, behind_nghttpx, ca, folder):
        self._launch, self._ca, self._folder = launch, ca, folder
        self._numbers = itertools.count()
        self._sims = [self._start_sim(0) for _ in range(3)]
        self._urls = [behind_nghttpx(self._sims[0]).url, *(sim.url for sim in self._sims[1:])]
        self._identities = [ca.issue("127.0.0.1") for _ in range(2)]
        self._random = random.Random(1)
        self._stopping = threading.Event()
        self._sent = []
        self._breakages = itertools.cycle(BREAKAGES)
        self._broken = None
        self.gateway = start(**self._settings())

    @property
    def calls(self):
        return len(self._sent)

    @contextlib.contextmanager
    def under_load(self):
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self._run_client, number) for number in range(CLIENTS)]
            try:
                yield
            finally:
                self._stopping.set()
                self._mend()
            for finished in clients:
                finished.result()

    def reload(self):
        self.gateway.reload(**self._settings())

    def restart_an_endpoint(self):
        """It mends the one that was broken before, and breaks another."""
        self._mend()
        self._broken = self._random.randrange(len(self._sims))
        breakage = next(self._breakages)
        if breakage == "frozen":
            os.kill(self._sims[self._broken].pid, signal.SIGSTOP)
        else:
            flags = ["--decode-time", "10ms"] if breakage == "slow" else ["--fault", breakage]
            self._replace(self._broken, *flags)

    def _mend(self):
        if self._broken is not None:
            self._replace(self._broken)
        self._broken = None

    def _replace(self, at, *flags):
        self._sims[at].kill()
        self._sims[at] = self._start_sim(self._sims[at].address[1], *flags)

    def check_the_books(self):
        """Returns the number of calls with each terminal."""
        gateway = self.gateway
        gateway.wait_for(lambda: gateway.load()["connections"] == 0, "connections to close")
        gateway.wait_for_idle()
        gateway.wait_for(lambda: gateway.load()["buffered_bytes"] == 0, "buffers to empty")
        assert gateway.stop() == 0, gateway.log()
        endings = gateway.journal.records("call_ended")
        assert Counter(record["client_rid"] for record in endings) == Counter(self._sent)
        return Counter(record["terminal"] for record in endings)

    def _start_sim(self, port, *flags):
        log_path = self._folder / f"sim-{next(self._numbers)}.log"
        return self._launch(Simulator(log_path, *SIM_FLAGS, *flags, port=port))

    def _settings(self):
        choose = self._random.choice
        endpoints = [
            {
                # A new name is a new endpoint, and leaves the old one to drain.
                "name": f"e{at}{choose(['', '', '', 'x'])}",
                "url": url,
                "max_in_flight": choose([2, 8, 256]),
                "health": {"interval": "200ms"},
                **({"ca": self._ca.cert} if url.startswith("https") else {}),
            }
            for at, url in enumerate(self._urls)
        ]
        *own, spare = self._random.sample([endpoint["name"] for endpoint in endpoints], 3)
        route = {
            "model": "m",
            "endpoints": own,
            "fallback": [{"endpoint": spare, "after": "20ms"}],
            "prewarm": {"mode": choose(["auto", "always", "off"])},
        }
        return {
            "workers": 3,
            "tls": choose(self._identities).settings(),
            "limits": {"max_body": "200KB", "max_buffered": choose(["300KB", "1GiB"])},
            "endpoints": endpoints,
            "routes": [route],
        }

    def _run_client(self, number):
        rng = random.Random(number)
        speaks_http2 = number % 2 == 0
        tls = self._ca.client_context("h2" if speaks_http2 else "http/1.1")
        kind = http2.Client if speaks_http2 else client.Connection
        while not self._stopping.is_set():
            with contextlib.closing(kind(self.gateway.address, tls)) as connection:
                if speaks_http2:
                    self._call_over_http2(connection, rng)
                else:
                    self._call_over_http1(connection, rng)

    def _send(self, connection, rng):
        body = sharer(rng.randrange(4), rng.choice(DOCUMENTS), stream=rng.random() < 0.6)
        call = connection.send({**body, "max_tokens": 4})
        self._sent.append(call.id)
        return call

    def _call_over_http1(self, connection, rng):
        with contextlib.suppress(wire.ClosedError):  # A cut body ends the connection.
            while True:
                call = self._send(connection, rng)
                if rng.random() < 0.1 or (call.response() and rng.random() < 0.1):
                    return
                call.response().read()
                if call.response().headers.get("connection") == "close":
                    return

    def _call_over_http2(self, connection, rng):
        for _ in range(rng.randrange(1, 6)):
            calls = [self._send(connection, rng) for _ in range(4)]
            for call in calls:
                if rng.random() < 0.15 and not _is_over(call):
                    call.reset()
                else:
                    connection.wait(lambda call=call: _is_over(call))
        self._send(connection, rng)
        connection.round_trip()


def _is_over(call):
    return call.ended or call.reset_code is not None
