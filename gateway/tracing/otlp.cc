#include "gateway/tracing/otlp.h"

#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_message.hpp>

#include "config/base/text.h"
#include "config/version.h"
#include "journal/format/text.h"

namespace warmgate::gateway::otlp {
namespace {

using protozero::pbf_builder;
using Tag = protozero::pbf_tag_type;

// The fields of each message, as opentelemetry-proto numbers them.
enum class Request : Tag { ResourceSpans = 1 };
enum class ResourceSpans : Tag { Resource = 1, ScopeSpans = 2 };
enum class Resource : Tag { Attributes = 1 };
enum class ScopeSpans : Tag { Scope = 1, Spans = 2 };
enum class Scope : Tag { Name = 1, Version = 2 };
enum class SpanField : Tag {
  TraceId = 1,
  SpanId = 2,
  TraceState = 3,
  ParentSpanId = 4,
  Name = 5,
  Kind = 6,
  StartTime = 7,
  EndTime = 8,
  Attributes = 9,
  Status = 15,
};
enum class Status : Tag { Message = 2, Code = 3 };
enum class KeyValue : Tag { Key = 1, Value = 2 };
enum class AnyValue : Tag { String = 1, Int = 3 };
enum class Response : Tag { PartialSuccess = 1 };
enum class PartialSuccess : Tag { RejectedSpans = 1 };

constexpr int32_t kStatusError = 2;
constexpr uint64_t kNanosPerMicro = 1000;

// One string that is not UTF-8 would make a collector refuse the whole batch.
template <typename Field>
void addText(pbf_builder<Field>& message, Field field, std::string_view text) {
  if (!journal::isValidUtf8(text)) {
    message.add_string(field, config::printable(text));
  } else if (!text.empty()) {
    message.add_string(field, text.data(), text.size());
  }
}

template <typename Field>
void addAttributes(pbf_builder<Field>& message, Field field,
                   std::initializer_list<Attribute> attributes) {
  for (const Attribute& attribute : attributes) {
    if (attribute.text.empty() && !attribute.number) {
      continue;
    }
    pbf_builder<KeyValue> pair(message, field);
    addText(pair, KeyValue::Key, attribute.key);
    pbf_builder<AnyValue> value(pair, KeyValue::Value);
    if (attribute.number) {
      value.add_int64(AnyValue::Int, *attribute.number);
    } else {
      addText(value, AnyValue::String, attribute.text);
    }
  }
}

} // namespace

void Spans::add(const Span& span, std::initializer_list<Attribute> attributes) {
  ++count;
  pbf_builder<ScopeSpans> list(bytes);
  pbf_builder<SpanField> out(list, ScopeSpans::Spans);
  out.add_bytes(SpanField::TraceId, span.trace.data(), span.trace.size());
  out.add_bytes(SpanField::SpanId, span.id.data(), span.id.size());
  addText(out, SpanField::TraceState, span.trace_state);
  if (span.parent != SpanId()) {
    out.add_bytes(SpanField::ParentSpanId, span.parent.data(), span.parent.size());
  }
  addText(out, SpanField::Name, span.name);
  out.add_enum(SpanField::Kind, static_cast<int32_t>(span.kind));
  out.add_fixed64(SpanField::StartTime, span.start_us * kNanosPerMicro);
  out.add_fixed64(SpanField::EndTime, span.end_us * kNanosPerMicro);
  addAttributes(out, SpanField::Attributes, attributes);
  if (!span.error.empty()) {
    addAttributes(out, SpanField::Attributes, {{"error.type", span.error}});
    pbf_builder<Status> status(out, SpanField::Status);
    addText(status, Status::Message, span.error);
    status.add_enum(Status::Code, kStatusError);
  }
}

std::string exportRequest(std::initializer_list<Attribute> resource, const Spans& spans) {
  std::string scope_spans;
  {
    pbf_builder<ScopeSpans> list(scope_spans);
    pbf_builder<Scope> scope(list, ScopeSpans::Scope);
    addText(scope, Scope::Name, "warmgate");
    addText(scope, Scope::Version, version());
  }
  std::string body;
  {
    pbf_builder<Request> request(body);
    pbf_builder<ResourceSpans> of_resource(request, Request::ResourceSpans);
    {
      pbf_builder<Resource> described(of_resource, ResourceSpans::Resource);
      addAttributes(described, Resource::Attributes, resource);
    }
    of_resource.add_bytes_vectored(ResourceSpans::ScopeSpans, scope_spans, spans.bytes);
  }
  return body;
}

uint64_t rejectedSpans(std::string_view response) {
  using protozero::pbf_wire_type;
  try {
    protozero::pbf_message<Response> message(response.data(), response.size());
    if (message.next(Response::PartialSuccess, pbf_wire_type::length_delimited)) {
      protozero::pbf_message<PartialSuccess> partial(message.get_message());
      return partial.next(PartialSuccess::RejectedSpans, pbf_wire_type::varint)
                 ? partial.get_uint64()
                 : 0;
    }
  } catch (const protozero::exception&) {
    return 0; // Some collectors answer in JSON, or in words.
  }
  return 0;
}

} // namespace warmgate::gateway::otlp
