"""Load that a gateway is killed under, and what each side saw of it."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import client, wire
from harness.bodies import DONE, document, sharer, usage
from harness.fake_endpoint import FakeEndpoint
from harness.waiting import wait_until

CLIENTS = 8


class Witness(FakeEndpoint):
    """Answers at once, and keeps the id of every request that reached it."""

    def __init__(self):
        self.rids, self.warm_ids = set(), set()
        super().__init__()

    def _dispatch(self, request):
        if request.method == "GET":
            super()._dispatch(request)
            return
        if request.warm_id:
            self.warm_ids.add(request.warm_id)
        else:
            self.rids.add(request.headers["x-request-id"].rpartition("-")[0])
        request.answer(usage=usage(1500))


class Clients:
    def __init__(self, seed):
        self.finished = set()  # The ids of calls whose response was seen to end.
        self._random = random.Random(seed)

    def run_until_killed(self, gateway):
        """Kills it after a random number of calls, and then a random part of a millisecond."""
        target = len(self.finished) + self._random.randrange(1, 150)
        due = threading.Event()
        with ThreadPoolExecutor(CLIENTS) as pool:
            seeds = [self._random.random() for _ in range(CLIENTS)]
            clients = [pool.submit(self._call, gateway, seed, target, due) for seed in seeds]
            try:
                wait_until(lambda: due.wait(1), "enough calls")
                threading.Event().wait(self._random.random() / 1000)
            finally:
                gateway.kill()
            for each in clients:
                each.result()

    def _call(self, gateway, seed, target, due):
        rng = random.Random(seed)
        with (
            contextlib.suppress(OSError, wire.ClosedError),
            contextlib.closing(client.Connection(gateway.address)) as connection,
        ):
            while True:
                streamed = rng.random() < 0.5
                shared = document(len(self.finished) // 10)
                call = connection.send(sharer(rng.random(), shared, stream=streamed))
                assert call.response().status == 200
                while streamed and call.response().next_event() != DONE:
                    pass
                if not streamed:
                    call.response().read()
                self.finished.add(call.id)
                call.response().read()
                if len(self.finished) >= target:
                    due.set()
