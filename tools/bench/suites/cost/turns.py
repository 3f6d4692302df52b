"""The measures of an agent's turn: a long prompt, and a streamed answer."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from lib import agent_traffic, raw_sockets
from lib.servers import Server
from lib.warmgate import LOCK_METRIC, Gateway
from suites.cost import lockstep
from suites.cost.figures import Figure, Target, take_turns
from suites.cost.rig import CONVERSATIONS, LOAD_CPUS, SETTLE_S, Rig, kept_to, new_folder

Bodies = Callable[[int, int], Iterator[bytes]]

TURN_BYTES = 400 * 1024
EVENTS = 250
KINDS: dict[str, Bodies] = {
    "a growing conversation": agent_traffic.turns,
    "the same with \\u escapes": partial(agent_traffic.turns, escaped=True),
    "a new prompt with a known opening": partial(agent_traffic.new_prompts, known_opening=True),
}
# A conversation's scan is remembered from its third turn on.
WARM_UP_ROUNDS = 3
ROUNDS = 4


@contextmanager
def agents(
    proxy: Server, engine: raw_sockets.Engine, conversations: Sequence[Iterator[bytes]]
) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes one turn of each conversation, with so many events."""
    with ExitStack() as stack:
        clients = [stack.enter_context(raw_sockets.connect(proxy.port)) for _ in conversations]

        def take_turn(events: int) -> None:
            streams = [
                lockstep.begin(client, raw_sockets.post(agent_traffic.streamed(next(body))), engine)
                for client, body in zip(clients, conversations, strict=True)
            ]
            for number in range(1, events):
                lockstep.step(streams, agent_traffic.event(number))
            lockstep.finish(streams, events, engine)

        for _ in range(WARM_UP_ROUNDS):
            take_turn(1)
        yield take_turn


def _cpu_us_per_turn(proxy: Server, take_turn: Callable[[int], None], name: str) -> float:
    before = proxy.process.cpu_seconds()
    for _ in range(ROUNDS):
        take_turn(EVENTS)
    time.sleep(SETTLE_S if name == "warmgate" else 0)
    return (proxy.process.cpu_seconds() - before) / (ROUNDS * CONVERSATIONS) * 1e6


def turns(rig: Rig) -> Iterator[Figure]:
    """CPU for a whole agent turn. 32 agents each post 400 KB, and get 250 events, which move in
    step as in `events`. Escapes and spaces are as Python's json.dumps writes them, which makes
    about 1,200 escapes. A known opening is 8 KB of system text.
    """
    for kind, bodies in KINDS.items():
        with kept_to(LOAD_CPUS), ExitStack() as stack:
            sides, proxies = {}, {}
            for name in rig.chosen(("warmgate", "durable", "nginx")):
                folder = stack.enter_context(new_folder())
                # With two endpoints, Warmgate places each turn, and keeps it for a warm drain.
                engine = stack.enter_context(raw_sockets.engine())
                start = rig.proxy(name, folder, [engine.port] * 2, CONVERSATIONS)
                proxy = proxies[name] = stack.enter_context(start)
                conversations = [bodies(TURN_BYTES, number) for number in range(CONVERSATIONS)]
                take_turn = stack.enter_context(agents(proxy, engine, conversations))
                sides[name] = partial(_cpu_us_per_turn, proxy, take_turn, name)
            runs = take_turns(sides, rig.runs)
            locked = {
                name: [100 * each.metric(LOCK_METRIC) / each.process.cpu_seconds()]
                for name, each in proxies.items()
                if isinstance(each, Gateway)
            }
        yield Figure(f"CPU for a whole turn of {kind}, in µs", runs, [Target(1.0, ["nginx"])])
        yield Figure("The percent of it under the router's lock", locked)


def _instructions(rig: Rig, bodies: Bodies, size: int, rounds: int, events: int) -> int:
    with new_folder() as folder, raw_sockets.engine() as engine:
        counts = folder / "counts"
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]
        launcher = [*valgrind, f"--cachegrind-out-file={counts}"]
        conversations = [bodies(size, number) for number in range(CONVERSATIONS)]
        with (
            rig.gateway(folder, [engine.port] * 2, launcher=launcher) as gateway,
            agents(gateway, engine, conversations) as take_turn,
        ):
            for _ in range(rounds):
                take_turn(events)
        return int(re.findall(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[0])


def instructions(rig: Rig) -> Iterator[Figure]:
    """Warmgate's own instructions, in all its threads, as Valgrind counts them: those of a run with
    256 streamed calls, less those of a run with none. They do not drift with the machine.
    """
    rounds = agent_traffic.MOST_TURNS
    calls = rounds * CONVERSATIONS
    kinds: dict[str, Bodies] = {
        "growing": agent_traffic.turns,
        "never seen": agent_traffic.new_prompts,
    }
    counts = {}
    for kind, bodies in kinds.items():
        for size_kb in rig.sizes_kb:
            count = partial(_instructions, rig, bodies, size_kb * 1024)
            counts[f"a call, {kind}, {size_kb} KB"] = [(count(rounds, 1) - count(0, 1)) / calls]
    count = partial(_instructions, rig, agent_traffic.turns, 1024, 1)
    counts["an event"] = [(count(1 + EVENTS) - count(1)) / (EVENTS * CONVERSATIONS)]
    yield Figure("Instructions", counts)
