#include "gateway/call/translating_stream.h"

#include "config/base/assertion.h"
#include "gateway/net/clock.h"
#include "router/protocol/endpoint_error.h"

namespace warmgate::gateway {
namespace {

router::ReplyTranslator::Options optionsFor(const ClientRequest& request, std::string_view rid) {
  constexpr size_t kBytesInToken = 4;
  const ClientRequest::Translation& translation = ensured(request.translation);
  return {request.parsed.api,
          translation.from,
          translation.reply,
          {std::string(rid), net::wallMicros(net::now()) / 1'000'000},
          static_cast<int64_t>(request.bodySize() / kBytesInToken)};
}

} // namespace

TranslatingStream::TranslatingStream(net::EventLoop& loop, http::ServerStream& client,
                                     const ClientRequest& request, std::string_view rid,
                                     Hooks hooks)
    : client_(client), client_api_(ensured(request.translation).from),
      streams_(request.parsed.scan.stream), hooks_(std::move(hooks)),
      translator_(optionsFor(request, rid)),
      fault_is_due_(loop, [this](short) { hooks_.on_fault(ensured(fault())); }) {}

void TranslatingStream::sendHead(int status, const http::Headers& headers,
                                 std::optional<uint64_t> /*length*/) {
  status_ = status;
  reads_events_ = hooks_.relay() != nullptr && hooks_.relay()->isStream();
  http::Headers ours = http::endToEnd(headers, [](std::string_view name) {
    return name.starts_with("content-") || name == "etag" || name == "x-accel-buffering";
  });
  if (streams_ && status < 300) {
    ours.add("content-type", "text/event-stream");
    ours.add("x-accel-buffering", "no");
    client_.sendHead(status, ours, std::nullopt);
  } else {
    ours.add("content-type", "application/json");
    head_ = std::move(ours);
  }
}

void TranslatingStream::sendData(std::string_view bytes) {
  if (reads_events_) {
    readEvents(bytes);
  } else if (body_.size() + bytes.size() <= router::translation::Answer::kMaxBytes) {
    body_.append(bytes);
  } else {
    is_too_long_ = true;
  }
  if (fault()) {
    fault_is_due_.runSoon();
  }
}

const router::Reply& TranslatingStream::reply() const {
  static const router::Reply kNone;
  return hooks_.relay() != nullptr ? hooks_.relay()->reply() : kNone;
}

void TranslatingStream::readEvents(std::string_view bytes) {
  events_.feed(bytes);
  for (http::SseReader::Event event; events_.next(event);) {
    is_too_long_ = is_too_long_ || events_.midEvent();
    if (!event.data.empty() && !is_too_long_) {
      translator_.onEvent(event.data, reply());
    }
  }
  if (const std::string events = streams_ ? translator_.take() : ""; !events.empty()) {
    client_.sendData(events);
  }
}

std::optional<Refusal> TranslatingStream::fault() const {
  const std::string_view cause =
      is_too_long_ ? "its answer is too long to translate" : translator_.fault();
  if (cause.empty()) {
    return std::nullopt;
  }
  return Refusal{journal::Code::UpstreamError, std::string("the endpoint failed: ").append(cause)};
}

Result<void, Refusal> TranslatingStream::finish() {
  if (status_ < 300 && !is_too_long_) {
    // Some servers leave out the blank line after their last event.
    reads_events_ ? readEvents("\n\n") : translator_.onBody(body_);
    translator_.onEnd(reply());
  }
  if (std::optional<Refusal> cause = fault()) {
    return fail(std::move(*cause));
  }
  if (const std::optional<std::string>& error = translator_.error(); error && !streams_) {
    return fail(Refusal{journal::Code::UpstreamError,
                        router::EndpointError::parse(status_, *error).message});
  }
  const std::string rest =
      status_ < 300 ? translator_.take() : router::translateError(client_api_, status_, body_);
  if (holdsHead()) {
    client_.sendHead(status_, head_.value_or(http::Headers()), rest.size());
  }
  client_.sendData(rest);
  return {};
}

} // namespace warmgate::gateway
