"""Which calls are split between a prefill engine and a decoder, and in which APIs."""

import pytest

from harness.bodies import assistant, chat, document, error, sharer, short, user
from harness.provider_bodies import MESSAGES, RESPONSES, VERSION, messages, response
from harness.wire import encode, head

LONG = user(document("long"))
AGENTS = {MESSAGES: messages(LONG, model="m"), RESPONSES: response(LONG, model="m")}


@pytest.fixture
def split(start):
    def split(*engines, roles=("prefill", "decode"), **settings):
        each = [
            {"role": role, "bootstrap_port": engine.address[1]}
            for engine, role in zip(engines, roles, strict=True)
        ]
        return start(*(engine.url for engine in engines), each=each, **settings)

    return split


def way_of(gateway, body, path="/v1/chat/completions"):
    call = gateway.send(body, path, VERSION)
    assert call.response().status == 200, call.response().read()
    ended = gateway.journal.ended(call)
    assert ended["terminal"] == "ok"
    return ended["endpoint"], ended.get("decode_endpoint")


def pair_of(engine, kind):
    return [engine(kind, "--role", role, "--step-time", "1ms") for role in ("prefill", "decode")]


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
@pytest.mark.parametrize("path", AGENTS)
@pytest.mark.parametrize("stream", [False, True])
def test_an_agents_call_is_split(split, engine, kind, path, stream):
    prefill, decode = pair_of(engine, kind)
    gateway = split(prefill, decode)
    assert way_of(gateway, AGENTS[path] | {"stream": stream}, path) == ("e0", "e1")
    assert decode.count("prompt_tokens_received") > 1000


def test_a_short_or_mostly_cached_prompt_goes_whole_to_vllms_decoder(split, engine):
    gateway = split(*pair_of(engine, "vllm"))
    assert way_of(gateway, short()) == ("e1", None)
    assert way_of(gateway, chat(LONG)) == ("e0", "e1")
    assert way_of(gateway, chat(LONG, assistant("So."), user("And?"))) == ("e1", None)
    assert way_of(gateway, chat(LONG, assistant("So."), user(document("more")))) == ("e0", "e1")


def test_only_the_decoder_that_has_a_prompt_gets_it_whole(split, engine):
    engines = [*pair_of(engine, "vllm"), engine("vllm", "--role", "decode", "--step-time", "1ms")]
    roles = ("prefill", "decode", "decode")
    gateway = split(*engines, roles=roles, route={"policy": "round_robin"})
    _, decoder = way_of(gateway, chat(LONG))
    for number in range(3):
        assert way_of(gateway, chat(LONG, assistant("So."), user(f"{number}?"))) == (decoder, None)


def test_a_prompt_is_cold_at_the_decoder_until_it_is_handed_over(split, new_paged):
    prefill, decode = new_paged(), new_paged()
    gateway = split(prefill, decode)
    calls, legs = zip(*((gateway.send(sharer(n)), prefill.take()) for n in range(2)), strict=True)
    for leg in legs:
        leg.reply(500, error())
    assert [call.response().status for call in calls] == [502, 502]


def test_sglangs_decoder_gets_nothing_whole(split, engine):
    assert way_of(split(*pair_of(engine, "sglang")), short()) == ("e0", "e1")


def test_several_choices_go_whole_to_an_engine_that_can_take_them(split, new_paged):
    engines = [new_paged("sglang") for _ in range(3)]
    gateway = split(*engines, roles=("prefill", "decode", "both"))
    for number in range(4):
        engines[2].serve(gateway.send(sharer(number, document(number), n=2)))
        engines[2].serve(gateway.send(short(number), "/generate"))


def test_an_api_in_which_an_older_vllm_never_hands_off_goes_whole(split, new_paged):
    prefill, decode = new_paged(), new_paged()
    gateway = split(prefill, decode)
    for number in range(4):
        call = gateway.send(messages(user(document(number)), model="m"), MESSAGES, VERSION)
        for each in [prefill, decode][number // 3 :]:
            each.take().reply(200, {"type": "message", "content": []})
        assert call.response().status == 200


def test_two_refusals_reach_the_client_as_one_whole(split, new_paged):
    prefill, decode = new_paged("sglang"), new_paged("sglang")
    gateway = split(prefill, decode)
    call = gateway.send(short())
    first, second = prefill.take(), decode.take()
    body = encode(error() | {"padding": "x" * 200_000})
    second.write(head("HTTP/1.1 400 Bad Request", {"Content-Length": len(body)}) + body[:-9])
    assert call.response().status == 400
    first.reply(400, error(), {"Connection": "close"})
    first.wait_closed()
    second.write(body[-9:])
    assert call.response().read() == body
