import itertools
from dataclasses import dataclass

import pytest

from harness.bodies import PRIVATE
from harness.translation.answers import Answerer
from harness.translation.clients import CLIENTS

# An engine for chat, and the two providers for their own APIs.
SERVES_ONLY = {
    "chat": {"apis": ["chat"]},
    "messages": {"engine": "anthropic", "api_key_env": "KEY"},
    "responses": {"engine": "openai", "api_key_env": "KEY", "apis": ["responses"]},
}
DIRECTIONS = list(itertools.permutations(CLIENTS, 2))


def directions(sources=tuple(CLIENTS), targets=tuple(CLIENTS)):
    """Runs a test that takes `pair` for each of these."""
    chosen = [(source, to) for source, to in DIRECTIONS if source in sources and to in targets]
    return pytest.mark.parametrize("pair", chosen, ids="-to-".join, indirect=True)


@dataclass
class Pair:
    source: str
    target: str
    client: object
    endpoint: Answerer
    gateway: object

    def ask(self, turns=None, stream=True, **settings):
        body = self.client.body(turns or self.client.turn("user", PRIVATE), **settings)
        return self.client.ask(body, stream)

    def send(self, turns=None, **settings):
        """The response, with no SDK in between."""
        body = self.client.body(turns or self.client.turn("user", PRIVATE), **settings)
        return self.gateway.send(body, self.client.path).response()


@pytest.fixture
def pair(request, start, watch, cleanup):
    """A client of one API, in front of an endpoint that serves only another."""
    source, target = request.param
    endpoint = watch(Answerer())
    gateway = start(endpoint.url, endpoint=SERVES_ONLY[target], env={"KEY": PRIVATE})
    client = CLIENTS[source](gateway.address)
    cleanup.enter_context(client.sdk)
    return Pair(source, target, client, endpoint, gateway)
