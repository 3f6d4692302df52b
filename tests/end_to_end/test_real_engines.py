"""Detection, readiness, bursts and restarts on real engines, beside the simulator."""

import itertools
import random
import statistics

import pytest

from harness import client
from harness.bodies import chat, system, user
from harness.engines import Simulator
from harness.real_engines import PATIENCE_S, Ollama, Sglang, Vllm, free_port
from harness.waiting import wait_until

pytestmark = pytest.mark.long

BURSTS = 3
CALLS = 4
WORDS = ["red", "fox", "sun", "map", "old", "sea"]
PATIENT = {"health": {"interval": "500ms"}, "timeouts": {"connect": "30s"}}
_seeds = itertools.count()


@pytest.fixture
def launch_engine(tmp_path, cleanup, tiny_model):
    numbers = itertools.count()
    port = free_port()

    def launch_engine(kind, *flags):
        engine = kind(tmp_path / f"engine-{next(numbers)}", port, *flags)
        cleanup.callback(engine.kill)
        if kind is Ollama:
            engine.add_model(tiny_model)
        return engine

    return launch_engine


@pytest.fixture
def start_sim(launch, tmp_path):
    """Its steps are slow, as on a CPU, so that a whole burst arrives during one."""
    pace = ("--prefill-rate", "5000", "--step-time", "100ms")
    return lambda *flags: launch(Simulator(tmp_path / "sim.log", "--model", "m", *pace, *flags))


@pytest.fixture
def front(start):
    def front(url, mode="auto", **endpoint):
        prewarm = {"mode": mode, "min_prefix_tokens": 256, "rewarm": 0}
        route = {"model": "*", "prewarm": prewarm, "queue": {"max_wait": f"{PATIENCE_S}s"}}
        return start(url, endpoint=PATIENT | endpoint, route=route)

    return front


def sharers(model, count=CALLS):
    rng = random.Random(next(_seeds))
    shared = system(f"{rng.random()} " + " ".join(rng.choices(WORDS, k=700)))
    return [
        chat(shared, user(f"{n}?"), model=model, max_tokens=2, stream=True) for n in range(count)
    ]


def served(gateway, bodies):
    calls = gateway.send_together(bodies)
    for call in calls:
        wait_until(
            lambda call=call: gateway.journal.records("call_ended", client_rid=call.id),
            "an answer",
            PATIENCE_S,
        )
    endings = [gateway.journal.ended(call) for call in calls]
    assert [each["terminal"] for each in endings] == ["ok"] * len(calls), endings
    return endings


def occupy(gateway, model):
    """Returns a call that has just begun a step of its answer."""
    call = gateway.send(chat(user("Hi"), model=model, max_tokens=8, ignore_eos=True, stream=True))
    call.response().next_event()
    return call


def prompts_computed(gateway, model, tokens_computed, is_busy):
    """For a burst, as a multiple of one of its prompts, since tokenizers differ."""
    each_burst = []
    for _ in range(BURSTS):
        before = tokens_computed()
        other = is_busy and occupy(gateway, model)
        first, *_ = served(gateway, sharers(model))
        gateway.settle()
        if other:
            usage = gateway.journal.ended(other)["usage"]
            before += usage["input_tokens"] - usage.get("cache_read_tokens", 0)
        each_burst.append((tokens_computed() - before) / first["usage"]["input_tokens"])
    return each_burst


def compare_bursts(engine, sim, front, label, **off):
    # An idle SGLang starts with whichever calls it has, so its figure would be that of a race.
    is_busy = isinstance(engine, Sglang)
    for mode, settings in (("off", off), ("auto", {})):
        gateway = front(engine.url, mode, **settings)
        real = prompts_computed(gateway, engine.model, engine.tokens_computed, is_busy)
        gateway = front(sim.url, mode, **settings)
        simulated = prompts_computed(
            gateway, "m", lambda: sim.count("prompt_tokens_computed"), is_busy
        )
        shown = [", ".join(f"{each:.2f}" for each in side) for side in (real, simulated)]
        print(f"engines: {label}, gate {mode}: {shown[0]} prompts; simulated {shown[1]}")
        assert statistics.median(simulated) == pytest.approx(statistics.median(real), rel=0.1)


def members_up(gateway):
    return [each for each in gateway.endpoints().values() if each["state"] == "up"]


@pytest.mark.parametrize("kind", [Vllm, Sglang, Ollama], ids=lambda kind: kind.name)
def test_an_engine_is_known_through_its_start_a_burst_and_a_restart(
    launch_engine, front, start_sim, kind
):
    engine = launch_engine(kind)
    gateway = front(engine.url)
    [body] = sharers(engine.model, 1)
    assert served(gateway, [body])[0]["attempts"] == 1
    assert gateway.endpoints()["e0"]["engine"] == kind.name
    assert served(gateway, [body])[0]["gate"] == "warm"

    sim = start_sim(*kind.sim_flags)
    compare_bursts(engine, sim, front, kind.name)
    if kind is Ollama:
        call = gateway.send(body | {"options": {"num_predict": 2}}, "/api/chat")
        assert gateway.journal.ended(call)["usage"]["output_tokens"] == 2
    else:
        events = gateway.endpoints()["e0"]["kv_events"]
        print(f"engines: {kind.name}, KV events: {events}")
        assert events["batches"] > 0 == events["unreadable"]
    if kind is Vllm:
        assert client.ask(engine.address, "POST", "/sleep?level=1").status == 200
        gateway.wait_for_state("loading")
        assert client.ask(engine.address, "POST", "/wake_up").status == 200
        assert served(gateway, [body])[0]["gate"] == "lone"
        # vLLM tells of the cleared cache only with its next step, which was that call's.
        served(gateway, [body])

    assert served(gateway, [body])[0]["gate"] == "warm"
    engine.kill()
    gateway.wait_for_state("down")
    launch_engine(kind)
    assert served(gateway, [body])[0]["gate"] == "lone"


def test_vllms_two_ranks_compute_a_burst_once(launch_engine, front, start_sim):
    engine = launch_engine(Vllm, "--data-parallel-size", "2", "--api-server-count", "1")
    gateway = front(engine.url)
    engine.wait_long_for(lambda: len(members_up(gateway)) == 2, "two ranks")
    sim = start_sim("--ranks", "2", *Vllm.sim_flags)
    compare_bursts(engine, sim, front, "vllm with two ranks", ranks=1)
    served(gateway, [sharers(engine.model, 1)[0] for _ in range(4)])
    gateway.wait_for(
        lambda: all(each["kv_events"]["batches"] for each in members_up(gateway)), "KV events"
    )
