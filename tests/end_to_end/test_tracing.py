"""Spans by OTLP."""

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from harness.bodies import PRIVATE, error, sharer, short, usage
from harness.client import metrics, url_of
from harness.collector import spans_in
from harness.fake_endpoint import take_from
from harness.programs import run, warmgate

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SAMPLED = {"traceparent": f"00-{TRACE}-{PARENT}-01"}


@pytest.fixture
def traced(start, fake, collector):
    def traced(*urls, tracing=None, **settings):
        tracing = {"url": collector.url, **(tracing or {})}
        return start(*(urls or [fake.url]), tracing=tracing, **settings)

    return traced


def count(gateway, outcome):
    return metrics(gateway.admin)[f'warmgate_spans_total{{outcome="{outcome}"}}']


def served(gateway, fake, headers=None):
    """A call that has been answered, and the request that its endpoint got."""
    call = gateway.send(short(), headers=headers)
    request = fake.take(call)
    request.answer(usage=usage(9, 4, 2))
    call.response().read()
    return call, request


def test_a_call_joins_its_callers_trace_and_so_does_its_endpoint(traced, fake, collector):
    gateway = traced()
    call, request = served(gateway, fake, SAMPLED | {"tracestate": "a=1"})
    export = collector.accept()
    own, [attempt] = collector.trace_of(call)
    ended = gateway.journal.ended(call)

    assert (export.path, export.headers["content-type"]) == ("/v1/traces", "application/x-protobuf")
    assert own.resource["service.name"] == "warmgate"
    assert (own.trace_id.hex(), own.parent_span_id.hex(), own.trace_state) == (TRACE, PARENT, "a=1")
    assert (own.name, own.kind, own.status.code) == ("call", Span.SPAN_KIND_SERVER, 0)
    assert own.micros == ended["total_us"]
    assert (own["warmgate.rid"], own["http.response.status_code"]) == (ended["rid"], 200)
    assert (own["gen_ai.usage.input_tokens"], own["gen_ai.usage.output_tokens"]) == (9, 2)
    assert (attempt.name, attempt.kind) == ("attempt", Span.SPAN_KIND_CLIENT)
    assert attempt.trace_id == own.trace_id
    assert request.headers["traceparent"] == f"00-{TRACE}-{attempt.span_id.hex()}-01"
    assert request.headers["tracestate"] == "a=1"


def test_the_hold_and_the_queue_are_children_as_long_as_the_journal_says(traced, fake, collector):
    gateway = traced(endpoint={"max_in_flight": 1})
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    call = gateway.send_held(sharer("held"))
    lead.stream(b'data: {"choices":[{"delta":{"content":"x"}}]}\n\n')
    gateway.wait_for_waiting("engine_busy", 1)
    lead.answer()
    fake.serve(call)

    own, children = collector.trace_of(call)
    hold, queue, _ = children
    waits = gateway.journal.ended(call)["waits_us"]
    assert [child.name for child in children] == ["hold", "queue", "attempt"]
    assert (hold.micros, queue.micros) == (waits["prefix_held"], waits["engine_busy"])
    assert hold["warmgate.warm_id"] == gateway.journal.holds(call)[0]["warm_id"]
    assert queue["warmgate.reason"] == "engine_busy"
    times = [time for c in children for time in (c.start_time_unix_nano, c.end_time_unix_nano)]
    assert sorted(times) == times
    assert own.start_time_unix_nano <= times[0] <= times[-1] <= own.end_time_unix_nano
    assert len({span.span_id for span in collector.spans}) == len(collector.spans)


def test_each_attempt_has_a_span_and_a_failed_one_says_why(traced, new_fake, collector):
    fakes = [new_fake(), new_fake()]
    gateway = traced(*(fake.url for fake in fakes))
    call = gateway.send(short())
    at, first = take_from(fakes)
    first.reply(503, error())
    fakes[1 - at].serve(call)

    own, [failed, good] = collector.trace_of(call)
    assert (failed.status.code, failed["error.type"]) == (
        Status.STATUS_CODE_ERROR,
        "upstream_error",
    )
    assert (failed["warmgate.endpoint"], good["warmgate.endpoint"]) == (f"e{at}", f"e{1 - at}")
    assert (good["warmgate.attempt"], good.status.code, own.status.code) == (2, 0, 0)
    assert failed.span_id.hex() in first.headers["traceparent"]


def test_only_the_servers_faults_are_errors(traced, fake, collector):
    gateway = traced()
    failed = gateway.send(short())
    fake.take(failed).reply(500, error())
    refused = gateway.send(short(model="other"))
    assert collector.trace_of(failed)[0].status.message == "upstream_error"
    own, children = collector.trace_of(refused)
    assert (own.status.code, own["warmgate.reason"], children) == (0, "model_not_found", [])


@pytest.mark.parametrize(
    "traceparent",
    [
        None,
        f"00-{'0' * 32}-{PARENT}-01",
        f"00-{TRACE}-{'0' * 16}-01",
        f"00-{TRACE.upper()}-{PARENT}-01",
        f"ff-{TRACE}-{PARENT}-01",
        f"00-{TRACE}-{PARENT}-01-more",
        f"00-{TRACE}-{PARENT}",
    ],
)
def test_without_a_valid_parent_it_begins_a_trace_that_the_journal_knows(
    traced, fake, collector, traceparent
):
    gateway = traced()
    call, request = served(gateway, fake, {"traceparent": traceparent, "tracestate": "a=1"})
    own, _ = collector.trace_of(call)
    assert (own.parent_span_id, own.trace_state) == (b"", "")
    assert own.trace_id.hex() == gateway.journal.ended(call)["trace_id"] != TRACE
    assert own.trace_id.hex() in request.headers["traceparent"]
    assert "tracestate" not in request.headers


def test_the_caller_decides_what_is_sampled_and_sample_does_for_the_rest(traced, fake, collector):
    gateway = traced(tracing={"sample": 0})
    unsampled = f"00-{TRACE}-{PARENT}-00"
    assert served(gateway, fake, {"traceparent": unsampled})[1].headers["traceparent"] == unsampled
    assert "traceparent" not in served(gateway, fake)[1].headers
    later_version, _ = served(gateway, fake, {"traceparent": f"01-{TRACE}-{PARENT}-03-more"})
    collector.trace_of(later_version)
    assert len(collector.spans) == 2


def test_a_model_that_is_not_utf8_does_not_spoil_the_batch(traced, collector):
    call = traced().send(rb'{"model": "a\ud800\u0000", "messages": []}')
    assert collector.trace_of(call)[0]["warmgate.terminal"] == "refused"


@pytest.mark.concurrency
def test_a_stalled_collector_costs_spans_and_no_call(traced, start_sim, collector, tmp_path):
    # With a sync for each call, the load could outlast the exporter's patience.
    gateway = traced(start_sim().url, workers=2, journal={"sync": "interval"})
    (tmp_path / "body").write_text('{"model": "%s"}' % ("x" * 500))
    calls, long_id = 8000, f"x-request-id: {'i' * 500}"
    url = url_of(gateway.address) + "/v1/chat/completions"
    flags = ["--h1", "-n", calls, "-c", 4, "-H", long_id, "-d", tmp_path / "body"]
    load = run("nghttp2-client", "h2load", *flags, url)
    assert f"{calls} 4xx" in load.stdout.decode()
    assert count(gateway, "dropped") > 0
    assert count(gateway, "exported") == 0

    while len(collector.spans) + count(gateway, "dropped") < calls:
        collector.accept()
    gateway.wait_for(lambda: count(gateway, "exported") == len(collector.spans), "the count")


def test_a_batch_is_sent_again_only_if_it_may_pass(traced, fake, collector):
    gateway = traced()
    served(gateway, fake)
    busy = collector.take()
    busy.reply(503, b"", {"Retry-After": 0})
    again = collector.take()
    assert again.body == busy.body
    again.reply(400, error())
    gateway.wait_for(lambda: count(gateway, "dropped") == 2, "the drop")

    served(gateway, fake)
    partly = ExportTraceServiceResponse(partial_success={"rejected_spans": 1})
    collector.take().reply(200, partly.SerializeToString())
    gateway.wait_for_log("the collector takes spans again")
    gateway.wait_for(lambda: count(gateway, "exported") == 1, "the count")
    assert count(gateway, "dropped") == 3
    assert gateway.log().count("cannot send spans") == 1


def test_a_stop_sends_what_is_queued(traced, fake, collector):
    gateway = traced()
    call, _ = served(gateway, fake)
    gateway.terminate()
    assert collector.trace_of(call)[0]["warmgate.terminal"] == "ok"


@pytest.mark.concurrency
def test_a_reload_turns_it_on_with_tls_and_headers_and_off(
    start, fake, collector, behind_nghttpx, ca
):
    gateway = start(fake.url, env={"HEADERS": f"Authorization=Basic%20{PRIVATE}, x-team=a=b"})
    url = behind_nghttpx(collector).url + "/otlp/"
    tracing = {"url": url, "ca": str(ca.cert), "headers_env": "HEADERS", "service_name": "edge"}
    gateway.reload(fake.url, tracing=tracing)
    served(gateway, fake)
    export = collector.accept()
    assert export.path == "/otlp/v1/traces"
    assert (export.headers["authorization"], export.headers["x-team"]) == (
        f"Basic {PRIVATE}",
        "a=b",
    )
    assert spans_in(export)[0].resource["service.name"] == "edge"

    gateway.reload(fake.url)
    assert "traceparent" not in served(gateway, fake)[1].headers


@pytest.mark.parametrize("headers", [PRIVATE, f"a b={PRIVATE}", f"a={PRIVATE}%0d%0ab", "host=a"])
def test_bad_headers_are_refused_without_being_repeated(tmp_path, monkeypatch, headers):
    monkeypatch.setenv("HEADERS", headers)
    (tmp_path / "c.yaml").write_text('tracing: {url: "http://127.0.0.1:1", headers_env: HEADERS}')
    result = warmgate("check", "-c", tmp_path / "c.yaml")
    assert "tracing.headers_env: " in result.stderr
    assert PRIVATE not in result.stderr


def test_the_random_flag_is_passed_on_and_the_operation_is_named(traced, fake, collector):
    call, request = served(traced(), fake, {"traceparent": f"00-{TRACE}-{PARENT}-03"})
    collector.accept()
    own, _ = collector.trace_of(call)
    assert request.headers["traceparent"].endswith("-03")
    assert own["gen_ai.operation.name"] == "chat"
