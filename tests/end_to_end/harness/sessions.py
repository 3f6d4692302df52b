"""Sessions of which only two fit in an endpoint's cache."""

from harness.bodies import assistant, chat, document, user

# A generic engine is taken to be slow, so no test is too slow for its turns to count as quick.
SMALL_CACHE = {"engine": "generic", "cache": {"tokens": 80_000}}


def turn(name, number=1, **fields):
    more = (message for n in range(1, number) for message in (assistant("Yes."), user(f"{n}?")))
    return chat(user(document(name, 120_000)), *more, **fields)


def crowd_out(gateway, fake, name="evicted"):
    """That session's first turn ends, and three others push it out. Returns two that still run."""
    fake.serve(gateway.send(turn(name)))
    fake.serve(gateway.send(turn("finished")))
    return [fake.take(gateway.send(turn(other))) for other in ("one", "two")]
