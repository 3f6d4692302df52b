"""An OTLP collector that reads spans with OpenTelemetry's own protobuf definitions."""

import contextlib
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1 import trace_pb2

from harness.bodies import PRIVATE
from harness.fake_endpoint import FakeEndpoint


def attributes_of(message):
    return {
        pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes
    }


@dataclass
class Span:
    proto: trace_pb2.Span
    resource: dict

    def __getattr__(self, name):
        return getattr(self.proto, name)

    def __getitem__(self, key):
        return attributes_of(self.proto).get(key)

    @property
    def micros(self):
        return (self.end_time_unix_nano - self.start_time_unix_nano) // 1000


def spans_in(request):
    assert PRIVATE.encode() not in request.body
    parsed = ExportTraceServiceRequest.FromString(request.body)
    size = parsed.ByteSize()
    parsed.DiscardUnknownFields()
    assert parsed.ByteSize() == size, "a field is not in the protocol"
    return [
        Span(span, attributes_of(resource.resource))
        for resource in parsed.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


class Collector(FakeEndpoint):
    def __init__(self):
        super().__init__()
        self.spans = []

    def accept(self):
        """Takes the next batch, and returns its request."""
        request = self.take()
        # The gateway may have given up on it, and then sends its spans again.
        with contextlib.suppress(OSError):
            request.reply(200, b"")
            self.spans += spans_in(request)
        return request

    def trace_of(self, call):
        """The call's own span, and its children in the order of their starts."""
        while not (own := [s for s in self.spans if s["warmgate.client_rid"] == call.id]):
            self.accept()
        children = [span for span in self.spans if span.parent_span_id == own[0].span_id]
        return own[0], sorted(children, key=lambda span: span.start_time_unix_nano)
