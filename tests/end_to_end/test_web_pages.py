"""Calls that a browser makes for a page."""

import pytest

from harness import client
from harness.bodies import CHAT, completion, short
from harness.errors import assert_error
from harness.gateway import as_key, keyed

LISTED = {"cors": {"origins": ["https://Chat.example:443/"]}}
ALLOWED = "access-control-allow-origin"


def preflight(gateway, origin):
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"}
    return client.ask(gateway.address, "OPTIONS", CHAT, {"Origin": origin, **asks})


def test_a_strange_page_cannot_call(gateway):
    for origin in ("https://other.example", "null", "http://localhost.example"):
        call = gateway.send(short(), headers={"Origin": origin, "Content-Type": "text/plain"})
        assert "cors.origins" in assert_error(call.response(), 403, "forbidden")
        assert preflight(gateway, origin).status == 403


@pytest.mark.parametrize("origin", ["https://chat.example", "http://localhost:3000"])
def test_a_listed_or_local_page_can_and_its_preflight_needs_no_key(start, fake, origin):
    gateway = start(fake.url, **LISTED, **keyed(a={}))
    answer = preflight(gateway, origin)
    assert (answer.status, answer.headers[ALLOWED]) == (204, origin)
    assert answer.headers["access-control-allow-headers"] == "x-api-key"

    refused = gateway.send(short(), headers={"Origin": origin}).response()
    assert (refused.status, refused.headers[ALLOWED]) == (401, origin)
    call = gateway.send(short(), headers={"Origin": origin, **as_key("a")})
    fake.take(call).reply(200, completion(), {ALLOWED: "*"})
    assert call.response().headers[ALLOWED] == origin
