"""Who may use a stored response, and where it is found."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import client
from harness.bodies import MODEL, user
from harness.errors import assert_error
from harness.gateway import as_key, keyed
from harness.programs import ROOT, warmgate
from harness.provider_bodies import MESSAGES, RESPONSES, response, typed_event

A, B = as_key("a"), as_key("b")
KEYS = keyed(a={}, b={})
DAY_S = 86_400


def asks(*items, **fields):
    return response(user("Hello"), *items, model=MODEL, **fields)


def store(gateway, key=A, label="Hello"):
    answer = gateway.send(response(user(label), model=MODEL), RESPONSES, key).response()
    assert answer.status == 200, answer.read()
    return answer.json()["id"]


def fetch(gateway, stored, key=A):
    return client.get(gateway.address, f"{RESPONSES}/{stored}", key)


def test_owner_and_endpoint_outlast_a_kill(start_doomed, start_sim):
    urls = [start_sim("--model", MODEL).url for _ in range(3)]
    settings = {"route": {"policy": "round_robin"}, **KEYS}
    first = start_doomed(*urls, **settings)
    ids = [store(first, label=str(number)) for number in range(30)]
    first.kill()

    second = start_doomed(*urls, **settings)
    for stored in ids:
        assert_error(fetch(second, stored, B), 404, "not_found")
        assert fetch(second, stored).json()["id"] == stored
    continued = asks(previous_response_id=ids[0])
    assert_error(second.send(continued, RESPONSES, B).response(), 404, "not_found")
    assert client.ask(second.address, "DELETE", f"{RESPONSES}/{ids[0]}", B).status == 404
    assert second.send(continued, RESPONSES, A).response().status == 200
    second.stop_and_audit()


def test_with_keys_an_unknown_id_is_not_found(start, fake):
    gateway = start(fake.url, **KEYS)
    assert_error(fetch(gateway, "resp_1"), 404, "not_found")
    call = gateway.send(asks(previous_response_id="resp_1"), RESPONSES, A)
    assert_error(call.response(), 404, "not_found")


def message(**fields):
    return {"model": MODEL, "max_tokens": 4, "messages": [user("Hello")], **fields}


MADE = {"id": "resp_1", "object": "response", "output": [{"id": "msg_1", "type": "message"}]}


def ran_code(file_id):
    output = {"type": "bash_code_execution_output", "file_id": file_id}
    result = {"type": "bash_code_execution_result", "content": [output]}
    return {"type": "bash_code_execution_tool_result", "content": result}


def cites(file_id):
    return {"output": [{"type": "message", "content": [{"annotations": [{"file_id": file_id}]}]}]}


def document(file_id):
    return user([{"type": "document", "source": {"type": "file", "file_id": file_id}}])


RUNS_CODE = [{"type": "code_execution_20250825", "name": "run"}]
# How each is made, what the endpoint answers, and how it is then named.
KINDS = {
    "conversation": (
        ({}, "/v1/conversations"),
        {"id": "conv_1"},
        (asks(conversation={"id": "conv_1"}), RESPONSES),
    ),
    "item": (
        (asks(), RESPONSES),
        MADE,
        (asks({"type": "item_reference", "id": "msg_1"}), RESPONSES),
    ),
    "item without a type": ((asks(), RESPONSES), MADE, (asks({"id": "msg_1"}), RESPONSES)),
    "counted": (
        (asks(), RESPONSES),
        MADE,
        (asks(previous_response_id="resp_1"), f"{RESPONSES}/input_tokens"),
    ),
    "thread": (
        (message(thread={"type": "create"}), MESSAGES),
        {"id": "msg_1", "type": "message"},
        (message(thread={"type": "continue", "previous_message_id": "msg_1"}), MESSAGES),
    ),
    "reasoning": (
        (asks(), RESPONSES),
        MADE,
        (asks({"type": "reasoning", "id": "msg_1", "summary": [], "content": []}), RESPONSES),
    ),
    "tool's container": (
        (asks(tools=[{"type": "code_interpreter", "container": {"type": "auto"}}]), RESPONSES),
        {"id": "resp_1", "output": [{"type": "code_interpreter_call", "container_id": "cntr_1"}]},
        (asks(tools=[{"type": "code_interpreter", "container": "cntr_1"}]), RESPONSES),
    ),
    "container": (
        (message(tools=RUNS_CODE), MESSAGES),
        {"id": "msg_1", "type": "message", "container": {"id": "container_1"}},
        (message(container="container_1"), MESSAGES),
    ),
    "tool's file": (
        (message(tools=RUNS_CODE), MESSAGES),
        {"id": "msg_1", "type": "message", "content": [ran_code("file_1")]},
        (message(messages=[document("file_1")]), MESSAGES),
    ),
    "container's file": (
        (asks(tools=[{"type": "code_interpreter", "container": {"type": "auto"}}]), RESPONSES),
        {"id": "resp_1", **cites("cfile_1")},
        (
            asks(tools=[{"type": "code_interpreter", "container": {"file_ids": ["cfile_1"]}}]),
            RESPONSES,
        ),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_other_stored_state_is_its_keys_alone(start, fake, kind):
    making, made, naming = KINDS[kind]
    gateway = start(fake.url, **KEYS)
    call = gateway.send(*making, A)
    fake.take(call).reply(200, made)
    assert call.response().json() == made
    assert_error(gateway.send(*naming, B).response(), 404, "not_found")
    fake.serve(gateway.send(*naming, A))


def test_a_streamed_file_is_refused_to_another_key_however_often_it_asks(start, fake):
    gateway = start(fake.url, **KEYS)
    call = gateway.send(message(tools=RUNS_CODE, stream=True), MESSAGES, A)
    fake.take(call).stream(typed_event("content_block_start", content_block=ran_code("file_1")))
    assert b"file_1" in call.response().next_event()
    # A history that repeats is scanned only from where it grew.
    history = [document("file_1")]
    for turn in range(5):
        history += [{"role": "assistant", "content": "word " * 4000}, user(str(turn))]
        named = gateway.send(message(messages=history), MESSAGES, B)
        assert_error(named.response(), 404, "not_found")


def test_citing_an_uploaded_file_does_not_take_it_from_other_keys(start, fake):
    gateway = start(fake.url, **KEYS)
    naming = message(messages=[document("file_1")], tools=RUNS_CODE)
    call = gateway.send(naming, MESSAGES, A)
    cited = {"type": "text", "text": "So", "citations": [{"file_id": "file_1"}]}
    fake.take(call).reply(200, {"id": "msg_1", "type": "message", "content": [cited]})
    assert call.response().json()["content"] == [cited]
    fake.serve(gateway.send(naming, MESSAGES, B))


def test_a_key_may_replay_reasoning_that_was_never_stored(start, fake):
    replayed = asks({"type": "reasoning", "id": "rs_1", "summary": []}, store=False)
    fake.serve(start(fake.url, **KEYS).send(replayed, RESPONSES, A))


def test_items_that_are_added_to_a_conversation_have_its_owner(start, fake):
    gateway = start(fake.url, **KEYS)
    for path, made in [("", {"id": "conv_1"}), ("/conv_1/items", {"data": [{"id": "msg_1"}]})]:
        call = gateway.send({}, f"/v1/conversations{path}", A)
        fake.take(call).reply(200, made)
        assert call.response().json() == made
    naming = asks({"type": "item_reference", "id": "msg_1"})
    assert_error(gateway.send(naming, RESPONSES, B).response(), 404, "not_found")
    fake.serve(gateway.send(naming, RESPONSES, A))


def test_the_id_of_a_background_stream_is_kept_before_it_is_seen(start_doomed, fake):
    first = start_doomed(fake.url, **KEYS)
    call = first.send(asks(background=True, stream=True), RESPONSES, A)
    fake.take(call).stream(typed_event("response.created", response={"id": "resp_1"}))
    assert b"resp_1" in call.response().next_event()
    first.kill()
    second = start_doomed(fake.url, **KEYS)
    fake.serve(second.send(asks(previous_response_id="resp_1"), RESPONSES, A))


def test_an_owner_is_kept_for_a_time_after_its_last_use(start_doomed, start_sim, machine):
    url = start_sim("--model", MODEL).url
    settings = {**KEYS, "env": KEYS["env"] | machine.env, "journal": {"retain_owners": "10d"}}
    gateway = start_doomed(url, **settings)
    used, unused = store(gateway, label="used"), store(gateway, label="unused")
    machine.set_clock(6 * DAY_S)
    assert fetch(gateway, used).status == 200
    machine.set_clock(12 * DAY_S)
    assert (fetch(gateway, used).status, fetch(gateway, unused).status) == (200, 404)
    gateway.stop()

    start_doomed(url, **settings).stop()
    with closing(sqlite3.connect(gateway.journal.folder / "owners.sqlite")) as database:
        assert database.execute("SELECT count(DISTINCT used_at) FROM owners").fetchone() == (1,)


def test_a_store_of_version_1_opens(start_doomed, fake, tmp_path):
    shutil.copytree(ROOT / "tests/gateway/owners-version-1", tmp_path / "journal")
    gateway = start_doomed(fake.url, journal={"retain_owners": "3650d"}, **KEYS)
    continued = asks(previous_response_id="resp_1")
    assert_error(gateway.send(continued, RESPONSES, B).response(), 404, "not_found")
    fake.serve(gateway.send(continued, RESPONSES, A))


def test_a_store_that_cannot_be_read_is_named_and_left_alone(tmp_path):
    path = tmp_path / "owners.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    ports = ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
    for content, cause in [(path.read_bytes(), "version 2"), (b"x" * 4096, "not a database")]:
        path.write_bytes(content)
        result = warmgate(
            "serve", "--endpoint", "http://127.0.0.1:1", "--journal", tmp_path, *ports
        )
        assert result.returncode == 1
        assert cause in result.stderr
        assert path.read_bytes() == content


def test_a_gateway_that_joins_later_finds_an_owner(start, start_sim, redis):
    urls = [start_sim("--model", MODEL).url for _ in range(2)]
    settings = {"keys": KEYS["keys"], **redis.joined(env=KEYS["env"])}
    first = start(*urls, **settings)
    kept, flushed = store(first, label="kept"), store(first, label="flushed")

    second = start(*urls, **settings)
    assert (fetch(second, kept, B).status, fetch(second, kept).status) == (404, 200)
    redis.ask("DEL", *redis.ask("KEYS", "*owner*").decode().split())
    assert (fetch(second, flushed, B).status, fetch(second, flushed).status) == (404, 200)

    last = store(first, label="last")
    first.stop()
    assert fetch(second, last).status == 200
    redis.kill()
    second.wait_for(lambda: second.load()["cluster"]["state"] == "down", "Redis to be missed")
    assert_error(fetch(second, "resp_unknown"), 503, "owner_unavailable")
    assert fetch(second, kept).status == 200
