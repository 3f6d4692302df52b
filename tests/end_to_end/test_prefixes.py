"""What counts as a shared prefix, and where it is cut."""

import json

import pytest

from harness.bodies import (
    COMPLETIONS,
    DOCUMENT,
    MODEL,
    assistant,
    chat,
    delta,
    document,
    question,
    sharer,
    system,
    user,
)

MARKER = {"cache_control": {"type": "ephemeral"}}


def text(content, **fields):
    return {"type": "text", "text": content, **fields}


def image(name):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{name * 50}"}}


def tools(name):
    return [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}]


def prewarm_between(gateway, fake, first, second, **how):
    """The body of the pre-warm that the second of two unstreamed calls sends."""
    fake.take(gateway.send(first, **how))
    call = gateway.send(second, **how)
    prewarm = fake.take_prewarm()
    prewarm.answer()
    fake.serve(call)
    return prewarm.json()


@pytest.mark.parametrize(
    ("first_tail", "second_tail"),
    [("Who?", "How?"), ("é", "è"), ("😀", "😁"), ("\n", "\t")],
    ids=["ASCII", "same first byte", "same high surrogate", "escapes"],
)
def test_a_cut_inside_a_message_is_at_the_last_common_character(
    gateway, fake, first_tail, second_tail
):
    shared = DOCUMENT + ' "quoted" ü '
    calls = (chat(user(shared + tail)) for tail in (first_tail, second_tail))
    assert prewarm_between(gateway, fake, *calls)["messages"] == [user(shared)]


def test_a_cut_inside_the_system_text_is_followed_by_a_user_turn(gateway, fake):
    calls = (sharer("same", DOCUMENT + tail) for tail in "ab")
    assert prewarm_between(gateway, fake, *calls)["messages"] == [system(DOCUMENT), user(".")]


def test_every_turn_of_a_conversation_counts(gateway, fake):
    turns = [system("Be brief."), user(DOCUMENT[:3000]), assistant(DOCUMENT[3000:])]
    calls = (chat(*turns, user(question(label))) for label in "ab")
    common = question("a").removesuffix("a>")
    assert prewarm_between(gateway, fake, *calls)["messages"] == [*turns, user(common)]


@pytest.mark.parametrize(
    ("shared", "tails"),
    [(DOCUMENT, ["a", "b"]), (list(range(1000, 4000)), [[71], [72]])],
    ids=["text", "token ids"],
)
def test_a_completions_prompt_is_cut_where_it_differs(gateway, fake, shared, tails):
    calls = ({"model": MODEL, "prompt": shared + tail} for tail in tails)
    prewarm = prewarm_between(gateway, fake, *calls, path=COMPLETIONS)
    assert (prewarm["prompt"], prewarm["max_tokens"]) == (shared, 1)


def test_cache_markers_reach_the_prewarm(gateway, fake):
    result = {"role": "tool", "tool_call_id": "t1", "content": [text(DOCUMENT, **MARKER)]}
    calls = (chat(result, user(question(label))) for label in "ab")
    assert prewarm_between(gateway, fake, *calls)["messages"][0] == result


def test_a_deeper_prefix_is_warmed_after_its_ancestor(gateway, fake):
    deeper = DOCUMENT + document("deeper")
    ancestor = gateway.send(sharer("ancestor", stream=True))
    ancestor_request = fake.take(ancestor)
    first, second = (gateway.send_held(sharer(label, deeper, stream=True)) for label in "ab")

    ancestor_request.answer()
    first_request = fake.take(first)
    gateway.wait_for_waiting("prefix_held", 1)
    first_request.stream(delta())
    fake.serve(second)
    first_request.answer()

    shallow, deep = gateway.journal.holds(second)
    assert shallow["warmer_rid"] == gateway.journal.ended(ancestor)["rid"]
    assert deep["warmer_rid"] == gateway.journal.ended(first)["rid"]
    assert shallow["prefix_tokens"] < deep["prefix_tokens"]


ACCENTED = 'é/😀 "x"\n' + DOCUMENT
PLAIN = chat(system([text(ACCENTED)]), user(question("second")))
SPELLINGS = {
    "raw UTF-8": json.dumps(PLAIN, ensure_ascii=False).encode(),
    "more escapes": json.dumps(PLAIN).replace("/", "\\/").replace("Z", "\\u005a").encode(),
    "indented": json.dumps(PLAIN, indent=2).encode(),
    "keys in another order": json.dumps(PLAIN, sort_keys=True).encode(),
    "with a cache marker": chat(system([text(ACCENTED, **MARKER)]), user(question("second"))),
    "other sampling settings": {**PLAIN, "temperature": 0.1, "max_tokens": 5},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_equal_prompts_match_however_they_are_written(gateway, fake, spelling):
    lead = fake.take(gateway.send(sharer("lead", [text(ACCENTED)], stream=True)))
    call = gateway.send_held(SPELLINGS[spelling])
    lead.answer()
    fake.serve(call)
    assert gateway.journal.verdicts(call) == ["held"]


# For each thing that splits a cache, a call's body and headers with that thing set to a value.
SPLITTERS = {
    "credential": lambda value: (sharer("q"), {"Authorization": f"Bearer {value}"}),
    "model": lambda value: (sharer("q", model=value), {}),
    "cache_salt": lambda value: (sharer("q", cache_salt=value), {}),
    "template options": lambda value: (sharer("q", chat_template_kwargs={"style": value}), {}),
    "tools": lambda value: (sharer("q", tools=tools(value)), {}),
    "role": lambda value: (chat({"role": value, "content": DOCUMENT}), {}),
    "image": lambda value: (chat(user([image(value), text(DOCUMENT)])), {}),
}


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_what_splits_the_cache_splits_the_prefix(start, fake, splitter):
    gateway = start(fake.url, route={"model": "*"})

    def send(value, **fields):
        body, headers = SPLITTERS[splitter](value)
        return gateway.send(body | fields, headers=headers)

    lead = fake.take(send("user", stream=True))
    same = send("user", seed=1)
    gateway.wait_for_waiting("prefix_held", 1)
    different = send("system")
    fake.serve(different)
    lead.answer()
    fake.serve(same)
    assert gateway.journal.verdicts(same, different) == ["held", "lone"]


TURNS = [user(DOCUMENT), assistant("Noted."), user(document("last"))]


@pytest.mark.parametrize(
    ("header", "messages"),
    [
        ("1", TURNS[:1]),
        ("2", [*TURNS[:2], user(".")]),
        ("0+5000", [user(DOCUMENT[:5000])]),
        ("2+100", [*TURNS[:2], user(document("last")[:100])]),
    ],
)
def test_always_prewarms_the_part_that_the_header_declares(always, fake, header, messages):
    call = always.send(chat(*TURNS), headers={"x-warmgate-prefix": header})
    prewarm = fake.take_prewarm()
    assert prewarm.json()["messages"] == messages
    prewarm.answer()
    fake.serve(call)


def test_in_auto_the_header_bounds_the_shared_part(gateway, fake):
    calls = (chat(*TURNS, user(question(label))) for label in "ab")
    prewarm = prewarm_between(gateway, fake, *calls, headers={"x-warmgate-prefix": "0+5000"})
    assert prewarm["messages"] == [user(DOCUMENT[:5000])]


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_the_header_off_keeps_a_call_from_being_held(start, fake, mode):
    gateway = start(fake.url, route={"prewarm": {"mode": mode}})
    first = gateway.send(sharer("first", stream=True))
    warmer = fake.take()
    call = gateway.send(sharer("second"), headers={"x-warmgate-prefix": "off"})
    fake.serve(call)
    assert gateway.journal.verdicts(call) == ["off"]
    if mode == "always":
        fake.serve(first)  # The second call has warmed its prefix.
    warmer.answer()
