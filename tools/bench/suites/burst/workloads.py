"""The traffic of one trial. Its seed alone decides its prompts and pauses."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from random import Random
from threading import Barrier
from typing import TypeVar

from lib import chat, prose
from lib.chat import Call, Message

PREFIX_BYTES = 5000
QUESTION_BYTES = 80
BURST_CALLS = 8
LONE_CALLS = 3

CONVERSATIONS = 4
OPENING_BYTES = 2500
TURNS = 8
TURN_BYTES = 200
# The schedule is the same for both sides. If a turn waited for the one before, the side with the
# slower bursts would take fewer turns during them, and more on an idle engine.
BETWEEN_TURNS_S = (1.0, 3.0)
BURSTS_AT_S = (3, 11)

Groups = dict[str, list[Call]]
T = TypeVar("T")


def _message(role: str, rng: Random, length: int) -> Message:
    # The tag makes unrelated messages differ from their first bytes.
    tag = f"{rng.getrandbits(32):08x} "
    return {"role": role, "content": tag + prose.text(rng, length - len(tag))}


def _at_once(jobs: Iterable[Callable[[], T]]) -> list[T]:
    waiting = list(jobs)
    pool = ThreadPoolExecutor(len(waiting))
    try:
        return [future.result() for future in [pool.submit(job) for job in waiting]]
    finally:
        pool.shutdown(wait=False)  # After a failure, the rest end when the servers stop.


def _after(seconds: float, job: Callable[[], T]) -> T:
    time.sleep(seconds)
    return job()


def _sharers(port: int, seed: str, count: int) -> list[Call]:
    rng, together = Random(seed), Barrier(count)
    prefix = _message("system", rng, PREFIX_BYTES)
    prompts = [[prefix, _message("user", rng, QUESTION_BYTES)] for _ in range(count)]
    return _at_once(partial(chat.send, port, prompt, together) for prompt in prompts)


class _Conversation:
    def __init__(self, port: int, seed: str) -> None:
        self._port = port
        self._rng = Random(seed)
        self._messages = [_message("system", self._rng, OPENING_BYTES)]

    def next_turn(self) -> Callable[[], Call]:
        self._messages.append(_message("user", self._rng, TURN_BYTES))
        send = partial(chat.send, self._port, list(self._messages))
        # The real answer can depend on what shared its batch, and both sides need the same prompts.
        self._messages.append(_message("assistant", self._rng, chat.ANSWER_TOKENS))
        return send

    def schedule(self) -> list[Callable[[], Call]]:
        pauses = [self._rng.uniform(*BETWEEN_TURNS_S) for _ in range(TURNS)]
        return [partial(_after, at_s, self.next_turn()) for at_s in accumulate(pauses)]


def warm_up(port: int, engines: int) -> None:
    """Calls of full size, so that the gateway has calibrated itself as it would in service.

    They go at once and share nothing, so that it has reason to give one to each engine.
    """
    _at_once(partial(_sharers, port, f"warm-up {n}", 1) for n in range(engines))


# Each workload does what is not to be measured, and returns a function that does the rest.
Workload = Callable[[int, str], Callable[[], Groups]]


def burst(port: int, seed: str) -> Callable[[], Groups]:
    return lambda: {"all": _sharers(port, seed, BURST_CALLS)}


def lone(port: int, seed: str) -> Callable[[], Groups]:
    return lambda: {"all": [_sharers(port, f"{seed} {n}", 1)[0] for n in range(LONE_CALLS)]}


def mixed(port: int, seed: str) -> Callable[[], Groups]:
    conversations = [_Conversation(port, f"{seed} talk {n}") for n in range(CONVERSATIONS)]
    for conversation in conversations:
        conversation.next_turn()()

    def take_turns() -> list[Call]:
        return _at_once(turn for each in conversations for turn in each.schedule())

    def burst_at(seconds: int) -> list[Call]:
        return _after(seconds, partial(_sharers, port, f"{seed} burst {seconds}", BURST_CALLS))

    def measured() -> Groups:
        jobs: list[Callable[[], list[Call]]] = [partial(burst_at, each) for each in BURSTS_AT_S]
        turns, *each_burst = _at_once([take_turns, *jobs])
        bursts = [call for calls in each_burst for call in calls]
        return {"all": turns + bursts, "conversations": turns, "bursts": bursts}

    return measured
