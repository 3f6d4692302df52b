"""/v1/load and /metrics."""

import hashlib

from harness.bodies import error, sharer, short
from harness.client import get, metrics
from harness.programs import run

SERIES_FROM_THE_START = {
    "requests_total{terminal": "ok refused expired preempted failed cancelled aborted",
    "prewarms_total{ended": "answered refused timed_out abandoned",
}


def test_each_endings_series_exists_from_the_start(gateway):
    samples = metrics(gateway.admin)
    for name, values in SERIES_FROM_THE_START.items():
        for value in values.split():
            assert samples[f'warmgate_{name}="{value}"}}'] == 0
    assert samples["warmgate_restore_fallbacks_total"] == 0


def test_promtool_finds_no_fault_in_a_scrape(start, engine):
    gateway = start(engine("vllm", "--step-time", "1ms").url, route={"prewarm": {"mode": "always"}})
    for body in (sharer("held", stream=True), sharer("warm"), short(model="other")):
        gateway.journal.ended(gateway.send(body))
    scrape = get(gateway.admin, "/metrics").read()
    result = run("prometheus", "promtool", "check", "metrics", stdin=scrape)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_both_views_say_why_calls_wait(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 1})
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    held = [gateway.send_held(sharer(label)) for label in "ab"]
    queued = gateway.send_waiting("engine_busy", short())

    load = gateway.load()
    assert (load["running"], load["waiting"]) == (1, 3)
    [endpoint] = load["endpoints"]
    expected = {"name": "e0", "state": "up", "role": "both", "running": 1, "waiting": 3}
    assert endpoint.items() >= expected.items()
    samples = metrics(gateway.admin)
    assert samples['warmgate_requests_waiting_by_reason{reason="prefix_held"}'] == 2
    assert samples['warmgate_requests_waiting_by_reason{reason="engine_busy"}'] == 1

    lead.answer()
    fake.serve(*held, queued)
    gateway.wait_for_idle()


def test_endings_are_counted_under_the_journals_codes(always, fake):
    good = always.send(sharer("good"))
    fake.take_prewarm().answer()
    fake.serve(good)
    failed = always.send(short())
    fake.take(failed).reply(500, error())
    refused = always.send(short(model="chosen-by-a-client"))
    for call in (good, failed, refused):
        always.journal.ended(call)

    load = always.load()
    assert (load["refusals"]["model_not_found"], load["failures"]["upstream_error"]) == (1, 1)
    samples = metrics(always.admin)
    assert samples.items() >= {
        ('warmgate_requests_total{terminal="ok"}', 1),
        ('warmgate_requests_total{terminal="failed"}', 1),
        ('warmgate_requests_total{terminal="refused"}', 1),
        ('warmgate_request_failures_total{reason="upstream_error"}', 1),
        ('warmgate_request_refusals_total{reason="model_not_found"}', 1),
        ('warmgate_prewarms_total{ended="answered"}', 1),
    }
    assert "chosen-by-a-client" not in str(samples)


def test_load_gives_the_head_of_the_journal(gateway, fake):
    call = gateway.send(short())
    fake.serve(call)
    gateway.journal.ended(call)
    lines = gateway.journal.lines()
    head = hashlib.sha256(lines[-1]).hexdigest()
    expected = {"rows_written": len(lines), "rows_dropped": 0, "head": head}
    gateway.wait_for(lambda: expected.items() <= gateway.load()["journal"].items(), f"{expected}")


def test_the_operators_views_are_not_on_the_public_port(gateway):
    for path in ("/v1/load", "/metrics"):
        assert get(gateway.address, path).status == 404
