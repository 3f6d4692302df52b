"""Discovery against a real API server, which takes no loopback address as an engine's. So these
need a network of their own, in which 10.9.0.0/16 is local."""

import itertools
import threading

import pytest

from harness.bodies import MODEL
from harness.conversations import Conversation
from harness.engines import Simulator
from harness.kubernetes import Kubernetes
from harness.waiting import wait_until

pytestmark = pytest.mark.long

SLICES = "discovery.k8s.io/v1"


@pytest.fixture
def cluster(tmp_path, ca, identity, cleanup):
    return Kubernetes(tmp_path, ca, identity, cleanup)


@pytest.fixture
def start_watching(start, cluster):
    def start_watching(**kubernetes):
        access = {"api": cluster.url, "account": str(cluster.account), **kubernetes}
        entry = {"name": "pool", "url": "http://engines:8000", "discover": "kubernetes"}
        routes = [{"model": MODEL, "endpoints": ["pool"]}]
        return start(endpoints=[entry | {"kubernetes": access}], routes=routes, workers=2)

    return start_watching


@pytest.fixture
def new_engine(tmp_path, launch):
    numbers = itertools.count(1)

    def new_engine(port=8000):
        host = f"10.9.1.{next(numbers)}"
        flags = ["--engine", "vllm", "--model", MODEL, "--role", "both", "--prefill-rate", "200000"]
        return host, launch(Simulator(tmp_path / f"{host}.log", *flags, host=host, port=port))

    return new_engine


def members(gateway, field="state"):
    return {name.removeprefix("pool@"): each[field] for name, each in gateway.endpoints().items()}


class Agents:
    def __init__(self, gateway, count, cleanup):
        self.statuses, self._stopped = [], threading.Event()
        self._threads = [
            threading.Thread(target=self._run, args=(gateway, n)) for n in range(count)
        ]
        cleanup.callback(self.stop)
        for thread in self._threads:
            thread.start()

    def _run(self, gateway, number):
        connection = gateway.connect()
        for serial in itertools.count():
            conversation = Conversation(f"{number} {serial}", 20_000)
            for _ in range(40):
                if self._stopped.is_set():
                    return
                response = connection.send(conversation.next_body(stream=True)).response()
                response.read()
                self.statuses.append(response.status)

    def wait_for_calls(self, count=100):
        wanted = len(self.statuses) + count
        wait_until(lambda: len(self.statuses) >= wanted, "more calls")

    def stop(self):
        self._stopped.set()
        for thread in self._threads:
            thread.join()


def test_no_call_fails_as_a_service_scales_rolls_and_loses_its_api_server(
    cluster, start_watching, new_engine, cleanup
):
    metadata = {"name": "engines-1", "labels": {"kubernetes.io/service-name": "engines"}}
    empty = {"addressType": "IPv4", "ports": [{"name": "http", "port": 8000}], "endpoints": []}
    path = cluster.create(
        {"apiVersion": SLICES, "kind": "EndpointSlice", "metadata": metadata, **empty}
    )
    gateway = start_watching()
    engines = {}

    def publish(leaving=()):
        endpoints = [
            {
                "addresses": [host],
                "conditions": {
                    "ready": host not in leaving,
                    "serving": True,
                    "terminating": host in leaving,
                },
            }
            for host in engines
        ]
        cluster.ask("PATCH", path, {"endpoints": endpoints})
        wanted = {host: "draining" if host in leaving else "up" for host in engines}
        gateway.wait_for(lambda: members(gateway) == wanted, wanted)
        agents.wait_for_calls()

    def remove(*hosts):
        publish(hosts)
        gateway.wait_for(
            lambda: all(members(gateway, "safe_to_stop")[host] for host in hosts), "the drains"
        )
        for host in hosts:
            engines.pop(host).kill()
        publish()

    agents = Agents(gateway, 12, cleanup)
    gateway.wait_for_waiting("engine_unavailable", 12)
    assert gateway.load()["replicas"][0]["needed"] == 1
    engines |= dict(new_engine() for _ in range(8))
    publish()
    remove(*list(engines)[2:])
    for old in list(engines):
        engines |= dict([new_engine()])
        publish()
        remove(old)

    cluster.rotate_token()
    cluster.server.kill()
    gateway.wait_for(lambda: gateway.load()["discovery"][0].get("cause"), "the loss to be seen")
    agents.wait_for_calls()
    assert members(gateway) == dict.fromkeys(engines, "up")
    cluster.start()
    engines |= dict([new_engine()])
    publish()
    agents.stop()
    gateway.settle()
    endings = gateway.journal.records("call_ended")
    assert set(agents.statuses) == {200}
    assert {(ended["terminal"], ended["attempts"]) for ended in endings} == {("ok", 1)}
    print(f"kubernetes: {len(endings)} calls, and none failed or was retried")


def test_the_pods_of_an_inference_pool_are_followed_with_their_roles(
    cluster, start_watching, new_engine
):
    group = "inference.networking.k8s.io"
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "metadata": {
            "name": f"inferencepools.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "inferencepools", "kind": "InferencePool"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": anything}],
        },
    }
    cluster.ask("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    gateway = start_watching(inference_pool="main")
    gateway.wait_for(
        lambda: "none of that name" in gateway.load()["discovery"][0].get("cause", ""), "the cause"
    )
    spec = {"selector": {"matchLabels": {"app": "engine"}}, "targetPorts": [{"number": 8100}]}
    cluster.create(
        {
            "apiVersion": f"{group}/v1",
            "kind": "InferencePool",
            "metadata": {"name": "main"},
            "spec": spec,
        }
    )

    def add_pod(name, host, app="engine", role="both"):
        metadata = {"name": name, "labels": {"app": app, "warmgate/role": role}}
        spec = {"nodeName": "n", "containers": [{"name": "c", "image": "i"}]}
        path = cluster.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        )
        status = {
            "phase": "Running",
            "podIP": host,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        cluster.ask("PATCH", path + "/status", {"status": status})
        return path

    prefill, decode = (new_engine(8100)[0] for _ in range(2))
    add_pod("p", prefill, role="prefill")
    path = add_pod("d", decode, role="decode")
    # More than one page of a list.
    for number in range(120):
        add_pod(f"other-{number}", f"10.9.2.{number + 1}", app="other")
    wanted = {f"{prefill}:8100": "prefill", f"{decode}:8100": "decode"}
    gateway.wait_for(lambda: members(gateway, "role") == wanted, wanted)
    assert Conversation("a").turn(gateway)["decode_endpoint"] == f"pool@{decode}:8100"
    cluster.ask("DELETE", path)
    gateway.wait_for(lambda: members(gateway)[f"{decode}:8100"] == "draining", "the drain")
    assert len(start_watching(selector="app in (other)").endpoints()) == 120
