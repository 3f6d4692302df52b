"""KV events, from a publisher that the test plays and from the simulator."""

import time

import msgpack
import pytest
import zmq

from harness import client
from harness.bodies import document, sharer
from harness.programs import DEADLINE_S

END = b"\xff" * 8


class Publisher:
    def __init__(self, context, kind):
        self.kind = kind
        self.batches = []
        self.events, self.replays = context.socket(zmq.XPUB), context.socket(zmq.ROUTER)
        self.ports = {
            "port": self.events.bind_to_random_port("tcp://127.0.0.1"),
            "replay_port": self.replays.bind_to_random_port("tcp://127.0.0.1"),
        }

    def event(self, name, **fields):
        if self.kind == "vllm":
            return {"type": name, **fields, "later_field": [1]}
        return [name, *fields.values(), {"later": 1}]

    def hashes(self, blocks):
        return [bytes([block]) * 32 if self.kind == "vllm" else -block for block in blocks]

    def stored(self, *blocks, size=16):
        rest = {"parent_block_hash": None, "token_ids": [1], "block_size": size, "lora_id": None}
        return self.event("BlockStored", block_hashes=self.hashes(blocks), **rest, medium="GPU")

    def removed(self, *blocks, medium="GPU"):
        return self.event("BlockRemoved", block_hashes=self.hashes(blocks), medium=medium)

    def publish(self, *events, lost=False):
        frames = [len(self.batches).to_bytes(8), msgpack.packb([time.time(), events, 0])]
        self.batches.append(frames)
        if not lost:
            self.events.send_multipart([b"topic", *frames])

    def replay(self, kept_from=0):
        peer, _, start = self.replays.recv_multipart()
        topic = [b"topic"] if self.kind == "vllm" else []
        for frames in [*self.batches[max(int.from_bytes(start), kept_from) :], [END, b""]]:
            self.replays.send_multipart([peer, b"", *topic, *frames])


class Scene:
    def __init__(self, gateway, fake, publisher):
        self.gateway, self.fake, self.publisher = gateway, fake, publisher

    def verdict(self, name):
        call = self.gateway.send(sharer("q", document(name)))
        self.fake.serve(call)
        return self.gateway.journal.ended(call)["gate"]

    def wait_for(self, **wanted):
        def counts():
            return self.gateway.endpoints()["e0"]["kv_events"]

        self.gateway.wait_for(lambda: wanted.items() <= counts().items(), wanted)

    def tell(self, *events):
        before = self.gateway.endpoints()["e0"]["kv_events"]["batches"]
        self.publisher.publish(*events)
        self.wait_for(batches=before + 1)


@pytest.fixture(params=["vllm", "sglang"])
def scene(request, start, new_paged, cleanup):
    context = zmq.Context()
    context.setsockopt(zmq.RCVTIMEO, int(1000 * DEADLINE_S))
    cleanup.callback(context.destroy, linger=0)
    publisher, fake = Publisher(context, request.param), new_paged(request.param)
    gateway = start(fake.url, endpoint={"kv_events": publisher.ports})
    assert publisher.events.recv() == b"\x01", "a subscription to every topic"
    return Scene(gateway, fake, publisher)


def test_an_eviction_takes_what_is_older_than_its_block_and_a_clear_takes_all(scene):
    engine = scene.publisher
    assert [scene.verdict(name) for name in ("old", "used")] == ["lone", "lone"]
    scene.tell(engine.stored(1, 2))
    assert scene.verdict("new") == "lone"
    scene.tell(engine.event("SomethingNew"))
    assert scene.verdict("used") == "warm"
    scene.tell(engine.removed(2, 1))
    assert [scene.verdict(name) for name in ("old", "used", "new")] == ["lone", "warm", "warm"]
    scene.tell(engine.event("AllBlocksCleared"))
    assert scene.verdict("new") == "lone"


def test_a_partial_block_that_fills_is_no_eviction(scene):
    engine = scene.publisher
    scene.verdict("old")
    scene.tell(engine.stored(1, size=4))
    scene.tell(engine.removed(1), engine.stored(2))
    assert scene.verdict("old") == "warm"


def test_what_leaves_the_gpu_of_an_engine_with_another_tier_stays_warm(scene):
    engine = scene.publisher
    scene.verdict("old")
    scene.tell(engine.stored(1), engine.removed(9, medium="CPU"))
    scene.tell(engine.removed(1))
    assert scene.verdict("old") == "warm"


@pytest.mark.parametrize("scene", ["vllm"], indirect=True)
def test_only_a_hybrid_models_full_attention_tells_of_evictions(scene):
    engine = scene.publisher
    scene.verdict("old")
    for group, kind in enumerate(["full_attention", "sliding_window"]):
        scene.tell(engine.stored(1) | {"group_idx": group, "kv_cache_spec_kind": kind})
    scene.tell(engine.removed(1) | {"group_idx": 1})
    assert scene.verdict("old") == "warm"


def test_a_gap_is_replayed(scene):
    engine = scene.publisher
    scene.verdict("old")
    scene.tell(engine.stored(1))
    engine.publish(engine.removed(1), lost=True)
    engine.publish(engine.stored(2))
    engine.publish(engine.stored(3))
    engine.replay()
    scene.wait_for(batches=4, gaps=1, replayed=1)
    assert scene.verdict("old") == "lone"


@pytest.mark.parametrize("fault", ["forgotten", "silent", "restart", "garbage"])
def test_after_what_cannot_be_mended_it_estimates_until_a_new_block_is_evicted(scene, fault):
    engine = scene.publisher
    scene.verdict("old")
    scene.tell(engine.stored(1))
    if fault == "garbage":
        engine.events.send_multipart([b"", bytes(8), b"\xdd\xff\xff\xff\xff"])
        scene.wait_for(unreadable=1)
    elif fault == "restart":
        engine.batches.clear()
        scene.tell()
    else:
        engine.publish(lost=True)
        engine.publish()
        if fault == "forgotten":
            engine.replay(kept_from=2)
        scene.wait_for(batches=2, gaps=1, replayed=0)
    scene.tell(engine.removed(1))
    assert scene.verdict("old") == "warm"
    scene.tell(engine.stored(2), engine.removed(2))
    assert scene.verdict("old") == "lone"


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_another_client_of_a_simulated_engine_is_seen_to_evict(start, engine, cleanup, kind):
    flags = "--cache-tokens 8192 --kv-events 127.0.0.1:0 --kv-replay 127.0.0.1:0"
    sim = engine(kind, *flags.split())
    gateway = start(sim.url, endpoint={"kv_events": {"port": sim.logged_address("events on")[1]}})
    names = iter(range(1000))

    def verdict():
        call = gateway.send(sharer("q", max_tokens=1))
        return gateway.journal.ended(call)["gate"]

    def another_client():
        body = sharer("q", document(f"other-{next(names)}"), max_tokens=1)
        assert client.Connection(sim.address).send(body).response().status == 200
        return gateway.endpoints()["e0"]["kv_events"]["batches"]

    gateway.wait_for(another_client, "the subscription")
    assert [verdict(), verdict()] == ["lone", "warm"]
    for _ in range(12):
        another_client()
    assert verdict() == "lone"

    context = zmq.Context()
    cleanup.callback(context.destroy, linger=0)
    dealer = context.socket(zmq.DEALER)
    dealer.setsockopt(zmq.RCVTIMEO, int(1000 * DEADLINE_S))
    dealer.connect(f"tcp://127.0.0.1:{sim.logged_address('replay on')[1]}")
    dealer.send_multipart([b"", bytes(8)])
    *_, sequence, payload = dealer.recv_multipart()
    event = msgpack.unpackb(payload)[1][0]
    assert isinstance(event, dict) == (kind == "vllm")
    name, blocks, parent, tokens, size, *_ = event.values() if kind == "vllm" else event
    assert (sequence, name, parent) == (bytes(8), "BlockStored", None)
    assert len(tokens) == size * len(blocks) > 1000
