"""One model, key or route must not stop another."""

import pytest

from harness.bodies import chat, document, error, sharer, short, user
from harness.errors import assert_error
from harness.fake_endpoint import take_from
from harness.gateway import as_key, keyed
from harness.provider_bodies import RESPONSES, response, typed_event
from harness.usage import memory_mib
from harness.wire import encode

PROVIDER = {"metered": True, "api_key_env": "K"}
SEALED = {"type": "reasoning", "summary": [], "encrypted_content": "gAAAA" + "sealed" * 200}


@pytest.fixture
def hosted(start):
    def hosted(*fakes, **route):
        urls = (each.url for each in fakes)
        return start(*urls, endpoint=PROVIDER, env={"K": "own"}, route={"model": "*", **route})

    return hosted


def large(label):
    return chat(user(document(label, 100_000)))


def test_a_providers_pause_is_for_one_model(hosted, fake):
    gateway = hosted(fake)
    limited = gateway.send(short(model="big"))
    fake.take(limited).reply(429, error(), {"Retry-After": 300})
    gateway.wait_for_idle()
    fake.serve(gateway.send(short(model="small")))
    assert_error(gateway.send(short(model="big")).response(), 503, "engine_busy")


def test_calls_that_wait_for_one_model_are_passed_by_anothers(hosted, fake):
    gateway = hosted(fake)
    fake.take(gateway.send(short(model="big"))).reply(429, error())
    gateway.wait_for_idle()
    running = gateway.send(short("running", model="big"))
    request = fake.take(running)
    queued = gateway.send_waiting("upstream_rate_limit", short("queued", model="big"))
    fake.serve(*(gateway.send(short(number, model="small")) for number in range(3)))
    request.answer()
    fake.serve(queued)


def test_a_model_that_fails_at_a_provider_is_ejected_alone(hosted, fake, new_fake):
    spare = new_fake()
    gateway = hosted(fake, spare, endpoints=["e0"], fallback=[{"endpoint": "e1"}])
    for number in range(3):
        call = gateway.send(short(number, model="big"))
        fake.take(call).reply(502, error())
        spare.serve(call)
    spare.serve(gateway.send(short(model="big")))
    fake.serve(gateway.send(short(model="small")))
    gateway.wait_for_log('is down for "big"')


@pytest.mark.parametrize("stream", [False, True])
def test_sealed_state_stays_with_the_account_that_made_it(hosted, new_fake, stream):
    accounts = new_fake(), new_fake()
    gateway = hosted(*accounts, policy="round_robin")
    first = gateway.send(response(user("Hi"), store=False, stream=stream), RESPONSES)
    maker, request = take_from(accounts)
    if stream:
        done = typed_event("response.output_item.done", item=SEALED)
        request.end_stream(done, typed_event("response.completed", response={"id": "r"}))
    else:
        request.reply(200, {"id": "r", "object": "response", "output": [SEALED]})
    first.response().read()

    for _ in range(2):
        turn = gateway.send(response(user("Hi"), SEALED, user("More"), store=False), RESPONSES)
        accounts[maker].take(turn).reply(429, error())
        assert turn.response().status == 429
        turn.response().read()


def test_one_keys_bodies_leave_memory_for_another_key(start, fake):
    gateway = start(fake.url, limits={"max_buffered": "1MB"}, **keyed(batch={}, chat={}))
    for number in range(12):
        gateway.send(large(number), headers=as_key("batch"))
    gateway.wait_for(lambda: gateway.load()["running"] >= 8, "the buffers to fill")
    gateway.wait_for(lambda: gateway.waiting("memory_pressure") >= 2, "bodies to wait")
    fake.serve(gateway.send(short(), headers=as_key("chat")))
    for _ in range(12):
        fake.take().answer()


def test_one_routes_queue_leaves_memory_for_another_route(start, fake, new_fake):
    idle = new_fake()
    routes = [{"model": "m", "endpoints": ["e0"]}, {"model": "idle", "endpoints": ["e1"]}]
    gateway = start(
        fake.url,
        idle.url,
        routes=routes,
        endpoint={"max_in_flight": 1},
        limits={"max_buffered": "1MB"},
    )
    running = fake.take(gateway.send(short()))
    queued = [gateway.send_waiting("engine_busy", large(number)) for number in range(7)]
    assert_error(gateway.send(large("too many")).response(), 503, "engine_busy")
    idle.serve(gateway.send({**large("idle"), "model": "idle"}))
    running.answer()
    fake.serve(*queued)


def test_large_replies_pass_in_little_memory_and_their_usage_is_found(start, fake):
    gateway = start(fake.url, env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    vectors = [{"embedding": [0.123456789] * 1500, "index": at} for at in range(360)]
    body = encode({"object": "list", "data": vectors, "usage": {"prompt_tokens": 77}})
    before = memory_mib(gateway.pid)
    calls = [gateway.send({"model": "m", "input": str(n)}, "/v1/embeddings") for n in range(12)]
    requests = [fake.take(call) for call in calls]
    for call, request in zip(calls, requests, strict=True):
        request.stream(headers={"Content-Type": "application/json"})
        for start_at in range(0, len(body) - 100, 100_000):
            piece = body[start_at : min(start_at + 100_000, len(body) - 100)]
            request.stream(piece)
            call.response().skip(len(piece))
    assert memory_mib(gateway.pid) - before < 30

    for call, request in zip(calls, requests, strict=True):
        request.end_stream(body[-100:])
        assert gateway.journal.ended(call)["usage"]["input_tokens"] == 77


def test_a_call_that_waited_through_a_reload_to_metered_gets_a_lane(start, fake):
    gateway = start(fake.url)
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    held = gateway.send_held(sharer("held", stream=True))
    gateway.reload(fake.url, endpoint={"metered": True})
    limited = gateway.send(short("limited"))
    fake.take(limited).reply(429, error())
    assert limited.response().status == 429
    running = fake.take(gateway.send(short("running")))
    lead.answer()
    gateway.wait_for_waiting("upstream_rate_limit", 1)
    running.answer()
    fake.serve(held)
