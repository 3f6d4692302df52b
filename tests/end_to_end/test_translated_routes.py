"""When a call is translated, and that the gate, fallbacks and keys work through it."""

import json

import pytest

from harness.bodies import CHAT, COMMENT, DOCUMENT, MODEL, PRIVATE, delta, question, short, user
from harness.client import url_of
from harness.engines import PROVIDER_KEY
from harness.fake_endpoint import take_from
from harness.gateway import as_key, keyed
from harness.nginx import Nginx
from harness.programs import warmgate
from harness.provider_bodies import CLAUDE, MESSAGES, RESPONSES, messages, response, text
from harness.translation.answers import Answerer
from harness.translation.clients import CLIENTS, ChatClient
from harness.translation.fixtures import SERVES_ONLY
from harness.translation.prompts import prompt_of

CHAT_ONLY = SERVES_ONLY["chat"]
HELLO = messages(user(PRIVATE), model=MODEL)
NO_SUCH_PATH = (404, {"detail": "Not Found"})
ROLES = ("prefill", "decode")
KEY = {"KEY": PROVIDER_KEY}


def answer(request, path=CHAT):
    assert request.path == path
    request.answer()


def is_message(call):
    return call.response().json()["content"] == [text(PRIVATE)]


def test_an_engine_that_lacks_an_api_is_found_out_by_one_call(gateway, fake):
    first = gateway.send(HELLO, MESSAGES + "?beta=true")
    fake.take(first).reply(*NO_SUCH_PATH)
    answer(fake.take())
    assert is_message(first)
    second = gateway.send(HELLO, MESSAGES)
    answer(fake.take())
    assert is_message(second)
    assert second.response().headers["x-warmgate-upstream-api"] == "chat"
    assert [gateway.journal.ended(call)["attempts"] for call in (first, second)] == [2, 1]
    assert "translated from the messages API" in gateway.journal.command("show", second.id)
    gateway.wait_for_log("does not serve /v1/messages")
    assert gateway.log().count("does not serve /v1/messages") == 1

    other = gateway.send(response(user(PRIVATE), model=MODEL), RESPONSES)
    fake.take(other).reply(200, {"id": "resp_1", "output": []})
    assert "upstream_api" not in gateway.journal.ended(other)


@pytest.mark.parametrize("cause", ["the model", "it has served the API", "translate: off"])
def test_other_404s_are_passed_on(start, fake, cause):
    gateway = start(fake.url, route={"translate": "off" if cause == "translate: off" else "auto"})
    if cause == "it has served the API":
        call = gateway.send(HELLO, MESSAGES)
        fake.take(call).reply(200, {"type": "message", "content": []})
        gateway.journal.ended(call)
    error = {"error": "no such model"} if cause == "the model" else NO_SUCH_PATH[1]
    call = gateway.send(HELLO, MESSAGES)
    fake.take(call).reply(404, error)
    assert (call.response().status, call.response().json()) == (404, error)


def test_a_server_that_knows_no_path_for_a_while_is_not_taken_to_lack_an_api(gateway, fake):
    call = gateway.send(HELLO, MESSAGES)
    for _ in range(2):
        fake.take().reply(*NO_SUCH_PATH)
    assert call.response().json()["error"]["type"] == "not_found_error"
    call = gateway.send(HELLO, MESSAGES)
    fake.take(call).reply(200, {"type": "message", "content": []})
    assert call.response().status == 200


def test_bytes_pass_through_while_any_endpoint_serves_the_api(start, new_fake):
    fakes = [new_fake(), new_fake()]
    gateway = start(
        *(each.url for each in fakes), each=[CHAT_ONLY], route={"policy": "round_robin"}
    )
    for _ in range(3):
        call = gateway.send(HELLO, MESSAGES)
        at, request = take_from(fakes)
        assert (at, request.body) == (1, call.body)
        request.reply(200, {"type": "message", "content": []})
        call.response().read()


def test_with_translation_off_a_missing_api_is_not_found(start, fake):
    gateway = start(fake.url, endpoint=CHAT_ONLY, route={"translate": "off"})
    refusal = gateway.send(HELLO, MESSAGES).response()
    assert refusal.status == 404
    assert "translate: off" in refusal.json()["error"]["message"]


@pytest.mark.parametrize("apis", ["auto", ["chat"]], ids=["learned", "listed"])
@pytest.mark.parametrize("path", [MESSAGES + "/count_tokens", RESPONSES + "/input_tokens"])
def test_tokens_are_estimated_where_the_engine_cannot_count(start, fake, apis, path):
    gateway = start(fake.url, endpoint={"apis": apis})
    key = "messages" if "messages" in path else "input"
    call = gateway.send({"model": MODEL, key: [user(DOCUMENT)]}, path)
    if apis == "auto":
        fake.take(call).reply(*NO_SUCH_PATH)
    assert call.response().json()["input_tokens"] == pytest.approx(len(DOCUMENT) / 4, rel=0.02)
    assert call.response().headers["x-warmgate-estimate"] == "true"
    assert gateway.journal.ending(call) == ("ok", None)


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_a_translated_burst_pays_for_its_prefix_once(start, start_sim, cleanup, api):
    sim = start_sim("--model", MODEL, "--prefill-rate", "5000")
    gateway = start(sim.url, endpoint=CHAT_ONLY)
    client = CLIENTS[api](gateway.address)
    cleanup.enter_context(client.sdk)
    bodies = [client.body([user(question(n))], DOCUMENT, stream=True) for n in range(8)]
    for call in [gateway.send(body, client.path) for body in bodies]:
        assert call.response().events()
    assert sim.count("prompt_tokens_computed") < 1.3 * len(DOCUMENT) / 4
    assert gateway.journal.records("prefix_held", ended="answered")


def test_a_burst_that_finds_the_api_missing_is_gated_as_translated(
    start, start_sim, launch, tmp_path
):
    sim = start_sim("--model", MODEL, "--prefill-rate", "5000")
    location = f"location /v1/messages {{ return 404; }} location / {{ proxy_pass {sim.url}; }}"
    gateway = start(
        url_of(launch(Nginx(tmp_path / "nginx", sim.address, location=location)).address)
    )
    bodies = [messages(user(question(n)), model=MODEL, system=DOCUMENT) for n in range(8)]
    for call in [gateway.send(body, MESSAGES) for body in bodies]:
        assert call.response().json()["type"] == "message"
    assert sim.count("prompt_tokens_computed") < 1.3 * len(DOCUMENT) / 4


def with_claude(own, spare, **fallback):
    """Settings for an engine whose fallback is Anthropic."""
    return {
        "endpoints": [
            {"name": "own", "url": own.url, "max_in_flight": 1},
            {"name": "claude", "url": spare.url, **SERVES_ONLY["messages"]},
        ],
        "routes": [
            {
                "model": MODEL,
                "endpoints": ["own"],
                "fallback": [{"endpoint": "claude", "model": CLAUDE, **fallback}],
                "queue": {"max_wait": "1s"},
            }
        ],
        "env": KEY,
    }


def test_an_openai_client_falls_back_to_claude_in_a_tool_loop(start, engine, provider, cleanup):
    vllm, claude = engine("vllm", "--step-time", "1ms"), provider("anthropic")
    gateway = start(**with_claude(vllm, claude))
    client = ChatClient(gateway.address)
    cleanup.enter_context(client.sdk)
    turns, replies = [user("Look it up.")], []
    for step in range(4):
        if step == 1:
            vllm.stop()
        choice = "required" if step < 3 else "auto"
        body = client.body(turns, DOCUMENT, ["look"], tool_choice=choice, max_tokens=32)
        replies.append(client.ask(body, stream=step % 2 == 1))
        calls = [block for block in replies[-1].blocks if block[0] == "call"]
        turns = turns + replies[-1].turns + client.results(*[(call[1], "Found.") for call in calls])
    assert [reply.blocks[0][0] for reply in replies] == ["call", "call", "call", "text"]
    assert replies[2].tokens[1] >= 0.95 * replies[2].tokens[0], "Claude's cache is used"
    gateway.settle()
    served = [(e["endpoint"], e.get("upstream_api")) for e in gateway.journal.records("call_ended")]
    assert served == [("own", None), *[("claude", "messages")] * 3]


def test_a_fallback_that_cannot_take_a_call_is_skipped_and_the_client_is_told(start, new_fake):
    own, claude = new_fake(), new_fake()
    gateway = start(**with_claude(own, claude))
    call = gateway.send(short(n=2))
    own.take(call).reply(500, {"error": "broken"})
    assert (call.response().status, call.response().json()) == (500, {"error": "broken"})
    assert call.response().headers["x-warmgate-untranslatable"] == "n"


def test_a_retry_at_a_sibling_is_not_translated_for_the_fallback(start, new_fake):
    *own, claude = [new_fake() for _ in range(3)]
    settings = with_claude(own[0], claude)
    settings["endpoints"].append({"name": "sibling", "url": own[1].url})
    settings["routes"][0]["endpoints"].append("sibling")
    call = start(**settings).send(short(n=2))
    take_from(own)[1].reply(500, {"error": "broken"})
    take_from(own)[1].answer()
    assert call.response().status == 200
    assert "x-warmgate-untranslatable" not in call.response().headers


def test_a_retry_passes_a_fallback_that_cannot_take_it_for_one_that_can(start, new_fake):
    own, claude, last = (new_fake() for _ in range(3))
    settings = with_claude(own, claude)
    settings["endpoints"].append({"name": "last", "url": last.url})
    settings["routes"][0]["fallback"].append({"endpoint": "last", "model": "other"})
    gateway = start(**settings)
    call = gateway.send(short(n=2))
    own.take(call).reply(500, {"error": "broken"})
    last.take().answer()
    ended = gateway.journal.ended(call)
    assert (call.response().status, ended["endpoint"], ended["attempts"]) == (200, "last", 2)


def test_a_call_that_has_queued_too_long_is_translated_or_goes_on_waiting(start, fake, watch):
    claude = watch(Answerer())
    gateway = start(**with_claude(fake, claude, after="10ms"))
    first = gateway.send(short())
    running = fake.take(first)
    moved, stuck = gateway.send(short()), gateway.send(short(n=2))
    assert moved.response().json()["choices"][0]["message"]["content"] == "Hello."
    assert claude.last()["model"] == CLAUDE
    assert "an endpoint was skipped: `n`" in stuck.response().json()["error"]["message"]
    running.answer()
    first.response().read()


def test_a_fallback_with_no_model_of_its_own_gets_no_translation(start, new_fake):
    own, claude = new_fake(), new_fake()
    settings = with_claude(own, claude)
    del settings["routes"][0]["fallback"][0]["model"]
    call = start(**settings).send(short())
    own.take(call).reply(500, {})
    assert call.response().status == 500


def test_a_fallback_that_serves_the_clients_api_gets_its_bytes(start, new_fake):
    own, claude = new_fake(), new_fake()
    settings = with_claude(own, claude, model=MODEL)
    settings["endpoints"][0] |= CHAT_ONLY
    gateway = start(**settings)
    call = gateway.send(json.dumps(HELLO).encode(), MESSAGES)
    own.take().reply(500, {})
    claude.take(call).reply(200, {"type": "message", "content": []})
    assert "upstream_api" not in gateway.journal.ended(call)


@pytest.mark.parametrize("api", CLIENTS)
def test_a_provider_is_not_sent_reasoning_that_was_sealed_in_translation(
    start, watch, cleanup, api
):
    engine, provider = watch(Answerer()), watch(Answerer())
    engine.blocks = [("reasoning", "Hm.", "seal"), ("text", "So.")]
    routes = [{"model": MODEL, "endpoints": ["e0"]}, {"model": "hosted", "endpoints": ["e1"]}]
    each = [
        SERVES_ONLY["messages" if api == "chat" else "chat"],
        SERVES_ONLY[api] | {"metered": True},
    ]
    client = CLIENTS[api](
        start(engine.url, provider.url, each=each, routes=routes, env=KEY).address
    )
    cleanup.enter_context(client.sdk)
    turns = [user("One."), *client.ask(client.body([user("One.")]), True).turns, user("Two.")]
    engine.blocks.pop()
    turns += [*client.ask(client.body(turns), True).turns, user("Three.")]
    provider.reply = (400, {})
    with pytest.raises(Exception, match="400"):
        client.ask(client.body(turns, model="hosted"), False)
    said = json.dumps(provider.last())
    assert "Hm." not in said
    assert len(provider.last()[client.prompt_key]) == (5 if api == "chat" else 4)
    assert "So." in said


def test_a_clients_credential_does_not_reach_another_provider(start, watch):
    claude = watch(Answerer())
    gateway = start(claude.url, endpoint={"engine": "anthropic"})
    assert gateway.send(short(), headers=as_key("for-openai")).response().read()
    assert not {"authorization", "x-api-key"} & claude.asked[0].headers.keys()

    gateway.reload(claude.url, endpoint={"engine": "anthropic", "forward_credential": True})
    assert gateway.send(short(), headers=as_key("for-claude")).response().read()
    assert claude.asked[1].headers["x-api-key"] == f"{PRIVATE}-for-claude"


def test_a_clients_credential_does_not_reach_a_provider_that_lacks_its_api(start, watch):
    other, claude = watch(Answerer()), watch(Answerer())
    gateway = start(other.url, endpoint=CHAT_ONLY | {"metered": True})
    assert gateway.send(HELLO, MESSAGES, {"x-api-key": PRIVATE}).response().read()
    assert not {"authorization", "x-api-key"} & other.asked[0].headers.keys()

    gateway.reload(
        other.url, claude.url, each=[CHAT_ONLY | {"metered": True}, {"engine": "anthropic"}]
    )
    assert gateway.send(HELLO, MESSAGES, {"x-api-key": PRIVATE}).response().read()
    assert claude.asked[0].headers["x-api-key"] == PRIVATE


def test_a_fallback_is_not_paid_for_what_a_healthy_engine_cannot_be_sent(start, new_fake):
    own, claude = new_fake(), new_fake()
    settings = with_claude(own, claude, model=MODEL)
    settings["endpoints"][0] |= CHAT_ONLY
    gateway = start(**settings)
    searching = HELLO | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
    assert gateway.send(searching, MESSAGES).response().status == 400
    gateway.control("own", "drain")
    call = gateway.send(searching, MESSAGES)
    claude.take(call).reply(200, {"type": "message", "content": []})
    assert call.response().status == 200


def test_an_effort_is_sent_only_if_every_endpoint_takes_one(start, watch):
    engines = [watch(Answerer()), watch(Answerer())]
    for kinds, sent in [(["vllm", "sglang"], "high"), (["vllm", "ollama"], None)]:
        each = [CHAT_ONLY | {"engine": kind} for kind in kinds]
        gateway = start(*(engine.url for engine in engines), each=each)
        assert (
            gateway.send(HELLO | {"output_config": {"effort": "max"}}, MESSAGES).response().read()
        )
        [request] = [engine.asked.pop() for engine in engines if engine.asked]
        assert request.json().get("reasoning_effort") == sent


def test_an_unstreamed_call_is_retried_after_an_endpoints_comment(start, new_fake):
    fakes = [new_fake(), new_fake()]
    call = start(*(each.url for each in fakes), endpoint=CHAT_ONLY).send(HELLO, MESSAGES)
    take_from(fakes)[1].end_stream(COMMENT)
    answer(take_from(fakes)[1])
    assert is_message(call)


def test_a_stream_is_kept_alive_and_ends_with_its_client(start, fake):
    gateway = start(fake.url, endpoint=CHAT_ONLY, keepalive="20ms")
    call = gateway.send(HELLO | {"stream": True}, MESSAGES)
    request = fake.take()
    assert call.response().next_event().startswith(b"event: ping")
    request.stream(delta())
    events = iter(call.response().next_event, None)
    assert b"message_start" in next(each for each in events if b"ping" not in each)
    call.leave()
    request.wait_closed()
    assert gateway.journal.ending(call) == ("cancelled", "client_left")


def test_a_translated_call_is_split_between_two_engines(start, engine):
    urls = [engine("vllm", "--step-time", "1ms", "--role", role).url for role in ROLES]
    each = [CHAT_ONLY | {"role": role} for role in ROLES]
    gateway = start(*urls, each=each, route={"split": {"min_tokens": 0}})
    call = gateway.send(HELLO | {"stream": True}, MESSAGES)
    assert b"message_stop" in call.response().events()[-1]
    assert gateway.journal.ended(call)["decode_endpoint"] == "e1"


def test_a_keys_salt_and_the_clients_name_for_the_model_go_through(start, watch):
    vllm = watch(Answerer())
    route = {"upstream_model": "next", "reply_model": "client", "model": "*"}
    gateway = start(vllm.url, endpoint=CHAT_ONLY | {"engine": "vllm"}, route=route, **keyed(a={}))
    call = gateway.send(messages(user("Hi.")), MESSAGES, as_key("a"))
    assert call.response().json()["model"] == CLAUDE
    assert (vllm.last()["model"], len(vllm.last()["cache_salt"])) == ("next", 32)
    assert prompt_of(vllm.last()) == [("user", "Hi.")]


def test_check_shows_what_will_be_translated(start, new_fake):
    settings = with_claude(new_fake(), new_fake())
    settings["endpoints"][0] |= CHAT_ONLY
    del settings["endpoints"][1]["api_key_env"]
    path = start(**settings).config_path
    [route] = json.loads(warmgate("check", "-c", path, "--json").stdout)["routes"]
    assert route["endpoints"][0]["translates"] == {"responses": "chat", "messages": "chat"}
    assert route["fallback"][0]["translates"] == {"chat": "messages", "responses": "messages"}
    assert "messages     translated to chat" in warmgate("check", "-c", path).stdout
