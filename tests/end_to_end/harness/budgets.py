"""A burst against a budget, and how far the engine's own bill then exceeds that."""

import itertools

from harness.bodies import chat, document, user
from harness.gateway import as_key
from harness.targets import PRICES

PRICED = {"prices": {"*": PRICES["*"]}}
OUTPUT = 1500  # Over what a call is expected to have, so each estimate is too low.
# Of the simulator: four bytes to a token, and a few tokens for the template.
CALL_USD = (520 * 3 + OUTPUT * 15) / 1e6
ERROR_USD = CALL_USD - (490 * 3 + 1024 * 15) / 1e6
QUICK = ["--step-time", "100us", "--prefill-rate", "1000000"]

_numbers = itertools.count()


def body(output=OUTPUT, **fields):
    return chat(user(document(next(_numbers), 2000)), max_tokens=output, **fields)


def burst(gateways, count=256):
    calls = [
        gateway.connect().prepare(body(), headers=as_key("a"))
        for gateway in itertools.islice(itertools.cycle(gateways), count)
    ]
    for call in calls:
        call.connection.write(call.head + call.body[:-1])
    for call in calls:
        call.connection.write(call.body[-1:])
    return calls


def outcome_of(call):
    response = call.response()
    response.read()
    call.leave()
    return "ok" if response.status == 200 else response.json()["error"]["code"]


def spend_all(gateways):
    """Sends bursts until one has no call let in. Returns the outcomes of that one."""
    while "ok" in (outcomes := set(map(outcome_of, burst(gateways)))):
        pass
    return outcomes


def bill_of(engine):
    return engine.count("cost_usd_micros") / 1e6


def spent_at(gateway):
    return gateway.usage(as_key("a"))["budget"]["spent"]
