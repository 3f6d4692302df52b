"""Applications' keys: who may call, how much, and whose prefixes they share."""

import pytest

from harness.bodies import PRIVATE, sharer, short, user
from harness.client import ask, get
from harness.errors import assert_error
from harness.provider_bodies import MESSAGES, RESPONSES, response

# The audit after each test looks for PRIVATE in the log and the journal.
SECRETS = {"A_KEY": f"{PRIVATE}-a", "B_KEY": f"{PRIVATE}-b", "OWN_KEY": f"{PRIVATE}-own"}
A = {"Authorization": f"Bearer {SECRETS['A_KEY']}"}
B = {"x-api-key": SECRETS["B_KEY"]}


def keys(**settings_of_a):
    return [{"name": "a", "key_env": "A_KEY", **settings_of_a}, {"name": "b", "key_env": "B_KEY"}]


@pytest.fixture
def start_keyed(start, fake):
    def start_keyed(a=None, **settings):
        env = {**SECRETS, "SPDLOG_LEVEL": "trace"}
        return start(fake.url, keys=keys(**a or {}), env=env, **settings)

    return start_keyed


@pytest.mark.parametrize(
    "headers", [{}, {"x-api-key": ""}, {"x-api-key": PRIVATE}, {"Authorization": SECRETS["A_KEY"]}]
)
def test_a_call_without_a_known_key_is_refused_before_its_body(start_keyed, headers):
    gateway = start_keyed()
    connection = gateway.connect()
    call = connection.prepare(short(), headers=headers)
    connection.write(call.head)
    assert PRIVATE not in assert_error(call.response(), 401, "unauthorized")
    assert gateway.journal.ending(call) == ("refused", "unauthorized")
    assert_error(get(gateway.address, "/v1/models", headers), 401, "unauthorized")
    assert get(gateway.address, "/healthz").status == 200


@pytest.mark.parametrize("own_key", [True, False])
@pytest.mark.parametrize("headers", [A, B, {**A, "x-api-key": "placeholder"}])
def test_a_clients_key_never_goes_upstream(start_keyed, fake, headers, own_key):
    endpoint = {"api_key_env": "OWN_KEY"} if own_key else {}
    gateway = start_keyed(endpoint=endpoint, route={"prewarm": {"mode": "always"}})
    call = gateway.send(sharer("a"), headers={**headers, "openai-project": "theirs"})
    for take in (fake.take_prewarm, fake.take):
        request = take()
        sent = [
            request.headers.get(name) for name in ("authorization", "x-api-key", "openai-project")
        ]
        assert sent == [f"Bearer {SECRETS['OWN_KEY']}" if own_key else None, None, None]
        request.answer()
    name = "b" if headers == B else "a"
    assert (
        gateway.journal.ended(call)["key"]
        == gateway.journal.wait_for("prewarm_began")["key"]
        == name
    )
    for path in ("/v1/load", "/metrics"):
        assert PRIVATE.encode() not in get(gateway.admin, path).read()


def test_a_key_sees_and_uses_only_its_models(start_keyed, fake):
    routes = [{"model": name, "endpoints": ["e0"]} for name in ("llama-3", "costly")]
    gateway = start_keyed({"models": ["llama-*"]}, routes=routes)
    assert [m["id"] for m in get(gateway.address, "/v1/models", A).json()["data"]] == ["llama-3"]
    disguised = gateway.send(short(model="llama-3", Model="costly"), headers=A)
    assert_error(disguised.response(), 400, "invalid_request")
    for path in (MESSAGES, "/v1/embeddings", "/v1/chat/completions/batch"):
        assert_error(gateway.send(short(model="costly"), path, A).response(), 403, "forbidden")
    fake.serve(gateway.send(short(model="llama-3"), headers=A))
    fake.serve(gateway.send(short(model="costly"), headers=B))


def test_the_in_flight_limit_is_a_keys_own_and_outlasts_a_reload(start_keyed, fake):
    gateway = start_keyed({"max_in_flight": 1})
    running = gateway.send(short("running"), headers=A)
    request = fake.take(running)
    gateway.reload(fake.url, keys=keys(max_in_flight=1))
    assert_error(gateway.send(short(), headers=A).response(), 429, "rate_limited")
    fake.serve(gateway.send(short(), headers=B))
    running.leave()
    request.wait_closed()
    gateway.wait_for_idle()
    fake.serve(gateway.send(short(), headers=A))


def test_a_prewarm_keeps_its_senders_seat(start_keyed, fake):
    route = {"prewarm": {"mode": "always", "share": "route"}}
    gateway = start_keyed({"max_in_flight": 1}, route=route)
    sender = gateway.send_held(sharer("sender"), headers=A)
    prewarm = fake.take_prewarm()
    other = gateway.send_held(sharer("other"), headers=B)
    sender.leave()
    gateway.wait_for_waiting("prefix_held", 1)
    assert_error(gateway.send(short(), headers=A).response(), 429, "rate_limited")
    prewarm.answer()
    fake.serve(other)
    fake.serve(gateway.send(short(), headers=A))


def test_the_rate_limit_says_when_to_come_back(start_keyed, fake):
    gateway = start_keyed({"requests_per_second": 0.02})
    fake.serve(gateway.send(short(), headers=A))
    answer = gateway.send(short(), headers=A).response()
    assert_error(answer, 429, "rate_limited")
    assert 1 < int(answer.headers["retry-after"]) <= 50


def test_one_keys_calls_do_not_wait_on_anothers_prefix(start_keyed, fake):
    gateway = start_keyed()
    lead = fake.take(gateway.send(sharer("lead", stream=True), headers=A))
    own = gateway.send_held(sharer("own"), headers=A)
    foreign = gateway.send(sharer("foreign"), headers=B)
    fake.serve(foreign)
    assert gateway.journal.verdicts(foreign) == ["lone"]
    lead.answer()
    fake.serve(own)


def test_a_stored_response_is_its_keys_alone(start_keyed, fake):
    gateway = start_keyed(route={"model": "*"})
    call = gateway.send(response(user("a")), RESPONSES, A)
    fake.take(call).reply(200, {"id": "resp_1"})
    call.response().read()
    assert_error(ask(gateway.address, "DELETE", f"{RESPONSES}/resp_1", B), 404, "not_found")
    continued = gateway.send(response(user("b"), previous_response_id="resp_1"), RESPONSES, B)
    assert_error(continued.response(), 404, "not_found")


def test_a_reload_revokes_a_key(start_keyed, fake):
    gateway = start_keyed()
    connection = gateway.connect()
    fake.serve(connection.send(short(), headers=A))
    gateway.reload(fake.url, keys=keys()[1:])
    assert_error(connection.send(short(), headers=A).response(), 401, "unauthorized")


def test_a_revoked_keys_prefix_is_not_renewed(start_keyed, fake):
    settings = {"route": {"prewarm": {"renew": True}}, "endpoint": {"cache": {"lifetime": "4s"}}}
    gateway = start_keyed(**settings)
    call = gateway.send(sharer("a"), headers=A)
    request = fake.take(call)
    gateway.reload(fake.url, keys=keys()[1:], **settings)
    request.answer()
    assert gateway.journal.wait_for("prewarm_ended")["sent"] == {
        "refused": {"code": "unauthorized"}
    }


def test_prices_are_journaled_with_the_config(start, fake):
    gateway = start(fake.url, endpoint={"prices": {"m*": {"input": 3, "output": 0.15}}})
    assert gateway.journal.wait_for("config_loaded")["prices"] == [
        {
            "endpoint": "e0",
            "model": "m*",
            "usd_micros_per_million": {"input": 3e6, "output": 150_000},
        }
    ]
