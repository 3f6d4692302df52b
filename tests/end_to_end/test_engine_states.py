"""Engines that list their models and cannot serve, and engines of other makes."""

import contextlib

import pytest

from harness import client
from harness.bodies import DOCUMENT, assistant, document, sharer, short, system, user
from harness.engines import LlamaRouter
from harness.fake_endpoint import FakeLlamaServer
from harness.gateway import PROBED_OFTEN
from harness.provider_bodies import MESSAGES, VERSION, messages

ASLEEP = 'vllm:engine_sleep_state{engine="0",sleep_state="awake"} 0.0\n'


@pytest.fixture
def fake_llama(cleanup):
    return cleanup.enter_context(contextlib.closing(FakeLlamaServer()))


def verdict(gateway, fake, body, *rest):
    call = gateway.send(body, *rest)
    request = fake.take()
    request.answer()
    return gateway.journal.ended(call)["gate"], request


@pytest.mark.parametrize("page", ["/ready", "/health"])
def test_sglang_gets_no_call_until_it_is_ready(start, new_paged, page):
    fake = new_paged("sglang")
    fake.statuses[page] = 503
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    call = gateway.send_waiting("engine_loading", short())
    fake.pages[page] = b""
    del fake.statuses[page]
    fake.serve(call)


def test_a_sleeping_vllm_gets_no_call_and_wakes_cold(start, new_paged):
    fake = new_paged()
    gateway = start(fake.url, endpoint=PROBED_OFTEN, route={"prewarm": {"rewarm": 0}})
    verdict(gateway, fake, sharer("before"))
    fake.more_metrics = ASLEEP
    gateway.wait_for_state("loading")
    call = gateway.send_waiting("engine_loading", sharer("after"))
    fake.statuses["/metrics"] = 500
    fake.wait_for_probe()
    assert gateway.state("e0") == "loading"
    fake.more_metrics, fake.statuses = "", {}
    fake.serve(call)
    assert gateway.journal.verdicts(call) == ["lone"]


def test_llama_servers_sleep_is_a_restart_that_nothing_is_rewarmed_for(start, fake_llama):
    gateway = start(fake_llama.url, endpoint=PROBED_OFTEN)
    assert [verdict(gateway, fake_llama, sharer(n))[0] for n in range(3)][-1] == "warm"
    fake_llama.props = (200, fake_llama.props[1] | {"is_sleeping": True})
    gateway.journal.wait_for("endpoint_changed", restarted=True)
    assert verdict(gateway, fake_llama, sharer("after"))[0] == "lone"
    assert not gateway.journal.records("prewarm_began")


@pytest.mark.parametrize(("build", "is_pinned"), [("b9222-abc", False), ("b11756-abc", True)])
def test_messages_are_pinned_to_a_slot_from_the_build_that_heeds_it(
    start, fake_llama, build, is_pinned
):
    fake_llama.props = (200, fake_llama.props[1] | {"build_info": build})
    gateway = start(fake_llama.url)
    _, request = verdict(
        gateway, fake_llama, messages(user(DOCUMENT), model="m"), MESSAGES, VERSION
    )
    assert ("id_slot" in request.json()) == is_pinned


def test_no_slot_is_copied_while_calls_name_an_adapter(start, fake_llama):
    gateway = start(fake_llama.url)
    lora = {"lora": [{"id": 0, "scale": 1}], "stream": True, "max_tokens": 100_000}
    first = fake_llama.take(gateway.send(sharer("first", **lora)))
    fake_llama.serve(gateway.send(sharer("second", **lora)))
    first.answer()
    gateway.wait_for_log("do not hold the LoRA")


def test_vllms_rust_frontend_is_vllm(start, new_paged):
    gateway = start(new_paged("vllm-frontend-rs").url)
    assert gateway.endpoints()["e0"]["engine"] == "vllm"


@pytest.mark.parametrize(
    ("engine", "pages"),
    [
        ("ollama", {"/api/version": {"version": "0.24.0"}}),
        ("llama.cpp-router", {"/props": {"role": "router"}}),
    ],
)
def test_an_engine_whose_slots_lend_nothing_has_no_call_held(start, new_paged, engine, pages):
    fake = new_paged("library")
    fake.pages = pages
    gateway = start(fake.url)
    assert gateway.endpoints()["e0"]["engine"] == engine
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    assert verdict(gateway, fake, sharer("second", stream=True))[0] == "no_gain"
    lead.answer()


@pytest.mark.parametrize(
    ("kind", "listed", "asked"),
    [
        ("sglang", "sql", "m:sql"),
        ("library", "llama3:latest", "Llama3"),
        ("google", "models/gemini-pro", "gemini-pro"),
    ],
)
def test_each_form_of_a_name_finds_its_replica(start, new_paged, kind, listed, asked):
    fakes = [new_paged(kind, models=names) for names in (["m"], ["m", listed])]
    for fake in fakes if kind == "library" else []:
        fake.pages["/api/version"] = {"version": "0.24.0"}
    gateway = start(*(each.url for each in fakes), route={"model": "*", "policy": "round_robin"})
    for number in range(4):
        fakes[1].serve(gateway.send(short(number, model=asked)))


def test_an_engine_of_ones_own_takes_no_name_in_geminis_form(start, new_paged):
    fakes = [new_paged(models=[name]) for name in ("models/m", "m")]
    gateway = start(*(each.url for each in fakes), route={"policy": "round_robin"})
    for number in range(4):
        fakes[1].serve(gateway.send(short(number)))


def turns_with_reminders(count):
    turns = [user(document("history"))]
    for number in range(count):
        turns += [system(f"Reminder {number}"), assistant("So."), user("And?")]
    return messages(*turns, model="m"), MESSAGES, VERSION


def test_a_new_late_system_turn_is_not_called_warm_at_vllm(start, new_paged):
    fake = new_paged()
    gateway = start(fake.url)
    verdicts = [verdict(gateway, fake, *turns_with_reminders(count))[0] for count in (1, 2)]
    assert verdicts == ["lone", "lone"]


def test_late_system_turns_can_be_folded_in_place(start, new_paged):
    fake = new_paged()
    gateway = start(fake.url, endpoint={"fold_system_turns": True})
    verdict(gateway, fake, *turns_with_reminders(1))
    seen, request = verdict(gateway, fake, *turns_with_reminders(2))
    assert seen == "warm"
    assert request.json()["messages"][4] == user("Reminder 1")
    _, request = verdict(gateway, fake, sharer("its leading turn stays"))
    assert request.json()["messages"][0]["role"] == "system"


def test_a_real_llama_server_with_a_folder_of_models_is_known(start, launch, tiny_model, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/m.gguf").symlink_to(tiny_model)
    router = launch(LlamaRouter(tmp_path / "models", tmp_path / "log"))
    gateway = start(router.url)
    assert gateway.endpoints()["e0"]["engine"] == "llama.cpp-router"
    calls = gateway.send_together(
        [sharer(n, document("short", 4500), stream=True, max_tokens=1) for n in range(2)]
    )
    assert sorted(gateway.journal.verdicts(*calls)) == ["lone", "no_gain"]
    assert [gateway.journal.ending(call) for call in calls] == [("ok", None)] * 2


def test_a_real_llama_server_sleeps_on_and_is_cold_when_it_wakes(start, start_llama):
    llama = start_llama("-c", "16384", "--sleep-idle-seconds", "1")
    gateway = start(llama.url, endpoint=PROBED_OFTEN)

    def is_asleep():
        return client.get(llama.address, "/props").json()["is_sleeping"]

    for number in range(2):
        call = gateway.send(sharer(number, max_tokens=1))
        assert gateway.journal.verdicts(call) == ["lone"]
        gateway.wait_for(is_asleep, "its sleep")
        gateway.wait_for(
            lambda n=number: len(gateway.journal.records("endpoint_changed", restarted=True)) > n,
            "the news",
        )
    assert is_asleep()
