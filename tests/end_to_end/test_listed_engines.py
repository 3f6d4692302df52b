"""Engines that a file or a stand-in for Kubernetes lists, and how many a route needs."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.bodies import MODEL, short
from harness.conversations import Conversation, hit_share


def listing(**endpoint):
    entry = {"name": "pool", "url": "http://engines.llm:8000", **endpoint}
    return {"endpoints": [entry], "routes": [{"model": MODEL, "endpoints": ["pool"]}]}


def wait_for_members(gateway, states):
    """`states` are by port."""
    wanted = {f"pool@127.0.0.1:{port}": state for port, state in states.items()} or {"pool": "down"}
    gateway.wait_for(
        lambda: {n: e["state"] for n, e in gateway.endpoints().items()} == wanted, wanted
    )


def trouble_of(gateway):
    return gateway.load()["discovery"][0].get("cause", "")


def needed(gateway):
    return gateway.metrics()['route_replicas_needed{route="m",role="both"}']


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "engines.txt"
    path.touch()
    return path


def test_calls_wait_for_an_empty_list_and_ask_for_replicas(start, new_fake, file):
    gateway = start(**listing(discover="file", file=str(file), max_in_flight=5))
    wait_for_members(gateway, {})
    assert needed(gateway) == 0
    calls = [gateway.send_waiting("engine_unavailable", short(0))]
    assert needed(gateway) == 1
    calls += [gateway.send_waiting("engine_unavailable", short(n)) for n in range(1, 5)]
    assert gateway.load()["replicas"] == [
        {"route": "m", "role": "both", "ready": 0, "needed": 2, "cause": "permits"}
    ]
    fake = new_fake()
    file.write_text(f"127.0.0.1:{fake.address[1]}\n")
    fake.serve(*calls)
    assert (needed(gateway), gateway.load()["replicas"][0]["ready"]) == (1, 1)


def test_sessions_that_outgrow_a_cache_ask_for_more(start, engine):
    sim = engine("vllm", "--cache-tokens", "8192", "--prefill-rate", "10000000")
    gateway = start(sim.url, route={"sessions": {"admission": "off"}})
    conversations = [Conversation(f"c{number}", 8000) for number in range(10)]
    for conversation in conversations * 3:
        conversation.turn(gateway)
    [replicas] = gateway.load()["replicas"]
    assert replicas["cause"] == "sessions"
    assert 2 <= replicas["needed"] <= 5


def test_a_list_is_followed_however_it_is_typed_and_a_bad_one_changes_nothing(start, engine, file):
    first, second = (engine("vllm", "--prefill-rate", "400000").address[1] for _ in range(2))
    file.write_bytes(
        f"\ufeff# Job 7\r\n\t127.0.0.1:{first}  Both # here\r\n\r\n127.0.0.1:{first}".encode()
    )
    gateway = start(**listing(discover="file", file=str(file)))
    wait_for_members(gateway, {first: "up"})
    conversation = Conversation("a")
    for _ in range(2):
        conversation.turn(gateway)

    for text, words in (
        ("http://a:1", "line 1: expected HOST"),
        ("\na b", 'line 2: "b" does not belong'),
    ):
        file.write_text(text)
        gateway.wait_for(lambda words=words: words in trouble_of(gateway), words)
    file.unlink()
    gateway.wait_for(lambda: "line" not in trouble_of(gateway), "the file to be missed")
    wait_for_members(gateway, {first: "up"})

    file.write_text(f"127.0.0.1:{first} drain\n127.0.0.1:{second}\n")
    wait_for_members(gateway, {first: "draining", second: "up"})
    gateway.wait_for(
        lambda: any(e["safe_to_stop"] for e in gateway.endpoints().values()), "the moves"
    )
    assert trouble_of(gateway) == ""
    ended = conversation.turn(gateway)
    assert (ended["endpoint"], hit_share(ended) > 0.9) == (f"pool@127.0.0.1:{second}", True)
    file.write_text("")
    gateway.wait_for(lambda: "it is empty" in trouble_of(gateway), "the doubt")
    assert len(gateway.endpoints()) == 2
    file.write_text("# None today")
    wait_for_members(gateway, {})


def test_a_reload_to_another_list_keeps_the_engines_and_their_drains(start, fake, file):
    port = fake.address[1]
    file.write_text(f"127.0.0.1:{port}")
    gateway = start(**listing(discover="file", file=str(file)))
    gateway.control(f"pool@127.0.0.1:{port}", "drain")
    other = file.with_name("other.txt")
    gateway.reload(**listing(discover="file", file=str(other)))
    gateway.wait_for(lambda: "other.txt" in trouble_of(gateway), "the cause")
    wait_for_members(gateway, {port: "draining"})
    other.write_text(f"127.0.0.1:{port} decode")
    gateway.wait_for(lambda: not trouble_of(gateway), "the list")
    wait_for_members(gateway, {port: "draining"})

    other.write_text("#")
    wait_for_members(gateway, {})
    call = gateway.send_waiting("engine_unavailable", short())
    assert gateway.metrics()['route_replicas_needed{route="m",role="decode"}'] == 1
    other.write_text(f"127.0.0.1:{port}")
    fake.serve(call)


def test_an_address_that_comes_back_while_it_is_still_known_is_not_drained(start, fake, file):
    port = fake.address[1]
    file.write_text(f"127.0.0.1:{port}")
    gateway = start(**listing(discover="file", file=str(file)))
    running = fake.take(gateway.send(short()))
    gateway.control(f"pool@127.0.0.1:{port}", "drain")
    file.write_text("#")
    gateway.wait_for(lambda: "pool" in gateway.endpoints(), "the empty list")
    file.write_text(f"127.0.0.1:{port}")
    wait_for_members(gateway, {port: "up"})
    running.answer()


class ApiServer(ThreadingHTTPServer):
    """Lists `items`, and gives a watch what is put into `events`. None ends a watch."""

    daemon_threads = True

    def __init__(self):
        self.items, self.events, self.paths = [], queue.Queue(), []
        api = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                api.paths.append(self.path)
                self.send_response(200)
                self.end_headers()
                if "watch=1" not in self.path:
                    self.send({"metadata": {"resourceVersion": "7"}, "items": api.items})
                while "watch=1" in self.path and (event := api.events.get()):
                    self.send(event)
                    if event["type"] == "ERROR":
                        return

            def send(self, value):
                self.wfile.write(json.dumps(value).encode() + b"\n")

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


def slice_of(port, **conditions):
    return {
        "metadata": {"name": f"s{port}", "resourceVersion": "8"},
        "addressType": "IPv4",
        "ports": [{"name": "metrics", "port": 9}, {"name": "http", "port": port}],
        "endpoints": [{"addresses": ["127.0.0.1"], "conditions": conditions}],
    }


def test_slices_are_watched_and_listed_again_when_the_watch_expires(start, new_fake, cleanup):
    api = cleanup.enter_context(ApiServer())
    cleanup.callback(api.shutdown)
    first, second = (new_fake().address[1] for _ in range(2))
    api.items = [slice_of(first), slice_of(1) | {"ports": [{"name": "metrics", "port": 9}]}]
    gateway = start(
        **listing(discover="kubernetes", kubernetes={"api": f"http://127.0.0.1:{api.server_port}"})
    )
    wait_for_members(gateway, {first: "up"})
    assert api.paths[0].startswith("/apis/discovery.k8s.io/v1/namespaces/llm/endpointslices?")

    api.events.put({"type": "ADDED", "object": slice_of(second, ready=False)})
    wait_for_members(gateway, {first: "up", second: "loading"})
    api.events.put({"type": "MODIFIED", "object": slice_of(second, ready=True)})
    api.events.put({"type": "MODIFIED", "object": slice_of(first, serving=True, terminating=True)})
    wait_for_members(gateway, {first: "draining", second: "up"})
    api.events.put(None)
    gateway.wait_for(lambda: api.paths[-1].endswith("resourceVersion=8"), "the watch to go on")

    api.items = [slice_of(second)]
    api.events.put({"type": "ERROR", "object": {"code": 410}})
    wait_for_members(gateway, {second: "up"})
    assert (trouble_of(gateway), gateway.journal.states(f"pool@127.0.0.1:{second}")) == (
        "",
        ["loading", "up"],
    )
    api.events.put({"type": "DELETED", "object": slice_of(second)})
    wait_for_members(gateway, {})
