"""Prefixes that an operator keeps warm: a route's `pinned` files, and /prewarm."""

import pytest
import yaml

from harness import wire
from harness.bodies import (
    CHAT,
    COMPLETIONS,
    DOCUMENT,
    MODEL,
    PRIVATE,
    chat,
    document,
    sharer,
    short,
    system,
    user,
)
from harness.client import ask, get
from harness.errors import assert_error
from harness.gateway import PROBED_OFTEN, configuration
from harness.programs import warmgate
from harness.provider_bodies import CACHED, MESSAGES, RESPONSES, VERSION, marked, response, text

PIN = chat(system(DOCUMENT))
BAD_BODIES = {
    "empty": b"",
    "broken": wire.encode(PIN)[:-1],
    "a list": [PIN],
    "no prompt": {"model": MODEL},
    "unreadable": {"model": MODEL, "messages": 7},
    "too short": short(),
}


@pytest.fixture
def fake(new_paged):
    return new_paged()


@pytest.fixture
def pinned(tmp_path):
    """A route's settings, with a file that holds this body."""

    def pinned(body=PIN):
        (tmp_path / "pin.json").write_bytes(wire.encode(body))
        return {"pinned": [str(tmp_path / "pin.json")]}

    return pinned


def answer_prewarm(fake, shared=DOCUMENT):
    prewarm = fake.take_prewarm()
    assert prewarm.json()["messages"][0] == system(shared)
    assert not prewarm.json().get("stream")
    prewarm.answer()


def drop_pins(gateway):
    return ask(gateway.admin, "DELETE", "/prewarm").json()["dropped"]


def cycle(gateway):
    """The state in which a drain and a resume leave the endpoint."""
    gateway.control("e0", "drain")
    return gateway.control("e0", "resume")["state"]


def test_a_pinned_file_is_warmed_at_the_start_and_after_a_restart(start, fake, pinned):
    gateway = start(fake.url, route=pinned(), endpoint=PROBED_OFTEN)
    assert gateway.state() == "warming"
    answer_prewarm(fake)
    gateway.wait_for_state("up")
    assert gateway.journal.wait_for("prewarm_began")["cause"] == "operator"
    call = gateway.send(sharer("first"))
    fake.serve(call)
    assert gateway.journal.verdicts(call) == ["warm"]

    fake.started_at += 60
    answer_prewarm(fake)
    gateway.journal.wait_for_states("e0", "warming", "up", "warming", "up")


def test_a_reload_reads_the_files_again(start, fake, pinned):
    gateway = start(fake.url)
    for name in ("first", "second"):
        gateway.reload(fake.url, route=pinned(chat(system(document(name)))))
        answer_prewarm(fake, document(name))
    assert drop_pins(gateway) == 0, "the config's own are not the admin port's to drop"
    gateway.reload(fake.url)
    assert gateway.load()["kept_bytes"] == 0


def test_a_bad_file_is_named_and_rejected(gateway, fake, pinned, tmp_path):
    def check(route):
        config = configuration(fake.url, route=route)
        (tmp_path / "bad.yaml").write_text(yaml.safe_dump(config))
        result = warmgate("check", "-c", tmp_path / "bad.yaml")
        assert result.returncode == 2, result.stdout
        gateway.write_config(config)
        message = assert_error(ask(gateway.admin, "POST", "/reload"), 400, "invalid_request")
        for said in (result.stderr, message):
            assert "pin.json" in said
            assert PRIVATE not in said

    check({"pinned": ["no-pin.json"]})
    for body in [*BAD_BODIES.values(), {**PIN, "model": "other"}]:
        check(pinned(body))


def test_a_posted_body_is_warmed_on_every_endpoint_until_it_is_dropped(start, fake, new_paged):
    other = new_paged()
    gateway = start(fake.url, other.url)
    for _ in range(2):
        accepted = gateway.pin(chat(system(DOCUMENT), stream=True))
        assert accepted.status == 202
        assert accepted.json().items() >= {"route": MODEL, "api": "chat"}.items()
    for each in (fake, other):
        answer_prewarm(each)
    gateway.wait_for(lambda: len(gateway.journal.records("prewarm_ended")) == 2, "their ends")
    assert gateway.journal.states("e0") == ["up"]

    gateway.reload(fake.url, other.url, route={"retries": 2})
    assert cycle(gateway) == "warming"
    answer_prewarm(fake)
    gateway.wait_for_state("up")
    assert (drop_pins(gateway), drop_pins(gateway)) == (1, 0)
    assert gateway.load()["kept_bytes"] == 0
    assert cycle(gateway) == "up"


def test_the_first_call_on_a_posted_body_hits_the_cache(start, engine):
    gateway = start(engine("vllm", "--step-time", "1ms").url)
    assert gateway.pin(PIN).status == 202
    assert gateway.journal.wait_for("prewarm_ended")["ended"] == "answered"
    usage = gateway.journal.ended(gateway.send(sharer("first", max_tokens=1)))["usage"]
    assert usage["cache_read_tokens"] > 0.9 * usage["input_tokens"]


def test_a_providers_cache_is_written_with_the_gateways_own_key(start_hosted, provider):
    gateway = start_hosted(provider("anthropic"))
    assert gateway.pin(marked("pinned")).status == 202
    assert gateway.journal.wait_for("prewarm_ended")["ended"] == "answered"
    call = gateway.send(marked("first"), MESSAGES, VERSION)
    assert gateway.journal.ended(call)["usage"]["cache_read_tokens"] > 1400


def test_the_header_says_how_much_of_it_to_warm(gateway, fake):
    body = chat(system(DOCUMENT), user(document("own")))
    assert gateway.pin(body, {"x-warmgate-prefix": "1"}).status == 202
    prewarm = fake.take_prewarm()
    assert DOCUMENT.encode() in prewarm.body
    assert document("own")[:40].encode() not in prewarm.body


def test_its_members_say_which_api_it_is_for(gateway, fake):
    for body, path in [
        ({"model": MODEL, "prompt": DOCUMENT}, COMPLETIONS),
        ({"model": MODEL, "prompt": list(range(2000))}, COMPLETIONS),
        (marked("a", model=MODEL), MESSAGES),
        (chat(system([text(DOCUMENT, **CACHED)])), CHAT),
        (response(user(document("own")), model=MODEL, prompt={"id": "stored"}), RESPONSES),
        (response(user(DOCUMENT), model=MODEL), RESPONSES),
    ]:
        assert gateway.pin(body).status == 202
        prewarm = fake.take_prewarm()
        assert prewarm.path == path
        prewarm.reply(200, {})


def test_bad_posts_are_refused_and_keep_nothing(gateway, fake):
    for name, body in BAD_BODIES.items():
        assert PRIVATE not in assert_error(gateway.pin(body), 400, "invalid_request"), name
    for hint in ("off", "many"):
        assert_error(gateway.pin(PIN, {"x-warmgate-prefix": hint}), 400, "invalid_request")
    assert_error(gateway.pin({**PIN, "model": "other"}), 404, "model_not_found")
    assert_error(gateway.pin(chat(system("x" * (9 << 20)))), 413, "request_too_large")
    assert_error(get(gateway.admin, "/prewarm"), 404, "not_found")
    assert_error(gateway.send(PIN, "/prewarm").response(), 404, "not_found")
    assert gateway.load()["kept_bytes"] == 0
    fake.serve(gateway.send(short()))


def test_posts_past_the_room_for_them_are_refused(start, fake):
    fake.health = "down"
    gateway = start(fake.url, limits={"max_body": "256KiB", "max_buffered": "256KiB"})
    *kept, refused = (gateway.pin(chat(system(document(number)))) for number in range(3))
    assert [each.status for each in kept] == [202, 202]
    assert "DELETE /prewarm" in assert_error(refused, 503, "memory_pressure")
    assert drop_pins(gateway) == 2
    assert gateway.pin(PIN).status == 202
