"""The measures of whole calls, with load from wrk."""

import hashlib
import itertools
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from lib import agent_traffic, warmgate, wrk
from lib.command import BenchError
from lib.servers import API_KEY, HOST, Server
from lib.warmgate import LOCK_METRIC
from peers import nginx
from suites.cost.figures import Figure, Runs, Target, take_turns
from suites.cost.rig import (
    ALL_CPUS,
    CONVERSATIONS,
    LOAD_CPUS,
    PLAIN,
    ROUTERS,
    SETTLE_S,
    Rig,
    new_folder,
)

KINDS = {
    "growing": ("in a growing conversation", agent_traffic.growing),
    "new": ("with a prompt never seen", agent_traffic.never_seen),
}
TIMES_NGINX = {"growing": {1: 1.3, 32: 1.4, 400: 1.2}, "new": {1: 1.3, 32: 1.8, 400: 2.0}}
MANY_CONNECTIONS = 64
PACED_CONNECTIONS = 8
WARM_UP_S = 2
PRICED = {"prices": {"*": {"input": 3, "output": 15, "cache_read": 0.3}}}

# No two runs share a serial number.
_first_serials = itertools.count(0, 10**8)


@contextmanager
def workload(kind: str, size_kb: int) -> Iterator[tuple[wrk.Load, nginx.Engine]]:
    size = size_kb * 1024
    with new_folder() as folder:
        bodies = [folder / f"{number}.json" for number in range(CONVERSATIONS)]
        for number, body in enumerate(bodies):
            body.write_bytes(KINDS[kind][1](size, number))
        with nginx.engine(folder, agent_traffic.completion(size), LOAD_CPUS) as engine:
            yield wrk.Load(kind, bodies, LOAD_CPUS), engine


def send(load: wrk.Load, proxy: Server, seconds: int) -> wrk.Outcome:
    if not isinstance(proxy, warmgate.Gateway):
        return load.send(proxy.port, seconds, next(_first_serials))
    rows_before = proxy.load()["journal"]["rows_written"]
    outcome = load.send(proxy.port, seconds, next(_first_serials))
    time.sleep(SETTLE_S)
    proxy.check_journal(outcome.calls, rows_before)
    return outcome


def _cpu_us_per_call(load: wrk.Load, proxy: Server, seconds: int) -> float:
    before = proxy.process.cpu_seconds()
    outcome = send(load, proxy, seconds)
    return (proxy.process.cpu_seconds() - before) / outcome.calls * 1e6


@contextmanager
def warm_proxies(
    rig: Rig, names: list[str], load: wrk.Load, engine: nginx.Engine
) -> Iterator[dict[str, Server]]:
    with ExitStack() as stack:
        proxies = {}
        for name in names:
            folder = stack.enter_context(new_folder())
            proxies[name] = stack.enter_context(rig.proxy(name, folder, engine.ports))
            send(_suited(load, name), proxies[name], WARM_UP_S)
        yield proxies


def _suited(load: wrk.Load, name: str) -> wrk.Load:
    # Calls that the end of a run cuts off cost CPU but are not counted, and LiteLLM answers few.
    return replace(load, connections=2) if name == "litellm" else load


def paced(load: wrk.Load) -> wrk.Load:
    return replace(load, connections=PACED_CONNECTIONS, mean_pause_ms=PACED_CONNECTIONS)


def calls(rig: Rig) -> Iterator[Figure]:
    """CPU for one call. wrk posts 32 agent conversations of prose, code and tool calls over 16
    connections. Another nginx, on two ports, reads each body and answers with a short completion.
    A growing conversation gains two messages with each call, and after eight calls branches from
    its start; its bodies average the size named. A prompt never seen differs from its first words.
    The three LLM routers have every third run, and LiteLLM has two connections.
    """
    for kind, size_kb in itertools.product(KINDS, rig.sizes_kb):
        with (
            workload(kind, size_kb) as (load, engine),
            warm_proxies(rig, rig.chosen([*PLAIN, *ROUTERS]), load, engine) as proxies,
        ):
            sides = {
                name: partial(_cpu_us_per_call, _suited(load, name), proxy, rig.seconds)
                for name, proxy in proxies.items()
            }
            runs = take_turns(sides, rig.runs, seldom=ROUTERS)
        targets = [Target(TIMES_NGINX[kind][size_kb], ["nginx"])]
        yield Figure(f"CPU for one call {KINDS[kind][0]}, {size_kb} KB, in µs", runs, targets)


def latency(rig: Rig) -> Iterator[Figure]:
    """Added latency at equal load. Each proxy gets about 1,000 calls a second: growing
    conversations of 32 KB on eight connections, with random pauses. The latency of the same load
    sent straight to the upstream, just before, is taken off.
    """
    with (
        workload("growing", 32) as (load, engine),
        warm_proxies(rig, rig.chosen(PLAIN), load, engine) as proxies,
    ):
        light = paced(load)
        p50: Runs = {name: [] for name in proxies}
        p99: Runs = {name: [] for name in proxies}
        for _ in range(rig.runs):
            direct = light.send(engine.ports[0], rig.seconds, next(_first_serials))
            for name, proxy in proxies.items():
                outcome = light.send(proxy.port, rig.seconds, next(_first_serials))
                p50[name].append(outcome.p50_us - direct.p50_us)
                p99[name].append(outcome.p99_us - direct.p99_us)
    yield Figure("Added latency, p50, in µs", p50, [Target(1.5, ["nginx"])])
    yield Figure("Added latency, p99, in µs", p99)


def tracing(rig: Rig) -> Iterator[Figure]:
    """Tracing every call, with growing conversations of 32 KB at full load. One collector is the
    nginx that answers the calls, and the other takes connections and never reads.
    """
    with workload("growing", 32) as (load, engine), ExitStack() as stack:
        deaf = stack.enter_context(socket.create_server((HOST, 0)))
        ports = {"off": None, "on": engine.ports[0], "stalled": deaf.getsockname()[1]}
        gateways = {}
        for name, port in ports.items():
            settings = {"tracing": {"url": f"http://{HOST}:{port}"}} if port else {}
            start = rig.gateway(stack.enter_context(new_folder()), engine.ports, settings=settings)
            gateways[name] = stack.enter_context(start)
            send(load, gateways[name], WARM_UP_S)
        sides = {
            name: partial(_cpu_us_per_call, load, gateway, rig.seconds)
            for name, gateway in gateways.items()
        }
        cpu_us = take_turns(sides, rig.runs)
        sides = {name: partial(_p99_us, load, each, rig.seconds) for name, each in gateways.items()}
        p99_us = take_turns(sides, rig.runs)
        if gateways["on"].metric('warmgate_spans_total{outcome="dropped"}') > 0:
            raise BenchError("spans were dropped though the collector took them")
    yield Figure("CPU for one call by tracing, 32 KB, in µs", cpu_us)
    yield Figure("Latency at full load by tracing, p99, in µs", p99_us)


def keys(rig: Rig) -> Iterator[Figure]:
    """Keys, limits and budgets, with growing conversations at full load. The calling key has every
    limit and a budget in dollars, none of which it reaches. It is the only key, or one of 100,000.
    All three gateways have prices.
    """
    caller = {
        "name": "caller",
        "sha256": hashlib.sha256(API_KEY.encode()).hexdigest(),
        "max_in_flight": 10**6,
        "requests_per_second": 10**6,
        "tokens_per_minute": 10**12,
        "budget": {"usd": 10**9, "per": "month"},
    }
    others = [
        {"name": f"k{n}", "sha256": hashlib.sha256(b"%d" % n).hexdigest()} for n in range(99_999)
    ]
    all_keys: dict[str, dict[str, object]] = {
        "no keys": {},
        "one key": {"keys": [caller]},
        "100,000 keys": {"keys": [*others, caller]},
    }
    for size_kb in rig.sizes_kb:
        with workload("growing", size_kb) as (load, engine), ExitStack() as stack:
            sides = {}
            for name, settings in all_keys.items():
                folder = stack.enter_context(new_folder())
                start = rig.gateway(folder, engine.ports, settings=settings, endpoint=PRICED)
                sides[name] = partial(
                    _cpu_us_per_call, load, stack.enter_context(start), rig.seconds
                )
                sides[name]()
            runs = take_turns(sides, rig.runs)
        targets = [Target(1.1, ["no keys"], side) for side in ("one key", "100,000 keys")]
        yield Figure(f"CPU for one call by keys, {size_kb} KB, in µs", runs, targets)


def baseline(rig: Rig) -> Iterator[Figure]:
    """This build against the one that --baseline names, if any, with the loads of `calls`."""
    if rig.baseline is None:
        return
    builds = {"baseline": replace(rig, binary=rig.baseline), "warmgate": rig}
    for kind, size_kb in itertools.product(KINDS, rig.sizes_kb):
        with workload(kind, size_kb) as (load, engine), ExitStack() as stack:
            sides = {}
            for name, build in builds.items():
                start = build.gateway(stack.enter_context(new_folder()), engine.ports)
                sides[name] = partial(
                    _cpu_us_per_call, load, stack.enter_context(start), rig.seconds
                )
                sides[name]()
            runs = take_turns(sides, rig.runs)
        target = Target(1.05, ["baseline"])
        yield Figure(f"CPU for one call {KINDS[kind][0]}, {size_kb} KB, in µs", runs, [target])


def _p99_us(load: wrk.Load, proxy: Server, seconds: int) -> float:
    return send(load, proxy, seconds).p99_us


def workers(rig: Rig) -> Iterator[Figure]:
    """Two workers against one, with growing conversations over 64 connections. Both gateways and
    the load may use every CPU.
    """
    for size_kb in rig.sizes_kb:
        with workload("growing", size_kb) as (load, engine), ExitStack() as stack:
            wide = replace(load, connections=MANY_CONNECTIONS)
            gateways = {}
            for name, count in (("one worker", 1), ("two workers", 2)):
                folder = stack.enter_context(new_folder())
                start = rig.gateway(folder, engine.ports, workers=count, cpus=ALL_CPUS)
                gateways[name] = stack.enter_context(start)
                send(wide, gateways[name], WARM_UP_S)
            sides = {
                name: partial(_cpu_us_per_call, wide, gateway, rig.seconds)
                for name, gateway in gateways.items()
            }
            runs = take_turns(sides, rig.runs)
        target = Target(1.15, ["one worker"], "two workers")
        yield Figure(f"CPU for one call, {size_kb} KB, in µs", runs, [target])


def lock(rig: Rig) -> Iterator[Figure]:
    """The share of a call's CPU time for which the router's lock is held, with growing
    conversations of 32 KB on one route. The lock would bind at 100 cores divided by that share.
    """
    with (
        workload("growing", 32) as (load, engine),
        new_folder() as folder,
        rig.gateway(folder, engine.ports) as gateway,
    ):
        send(load, gateway, WARM_UP_S)
        held_us, shares = [], []
        for _ in range(rig.runs):
            held, spent = gateway.metric(LOCK_METRIC), gateway.process.cpu_seconds()
            answered = send(load, gateway, rig.seconds).calls
            held = gateway.metric(LOCK_METRIC) - held
            held_us.append(held / answered * 1e6)
            shares.append(100 * held / (gateway.process.cpu_seconds() - spent))
    runs = {"µs for one call": held_us, "percent of its CPU": shares}
    yield Figure("Under the router's lock", runs, [Target(6, side="percent of its CPU")])
