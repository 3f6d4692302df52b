#include "router/protocol/stream_errors.h"

#include "config/base/text.h"
#include "router/protocol/dialects/responses.h"

namespace warmgate::router {

std::string StreamErrors::relay(std::string_view raw, std::string_view data, size_t events_before) {
  const bool is_failed_event =
      config::contains(raw, R"("response.failed")") || raw.starts_with("event: response.failed");
  if (has_failed_event_) {
    return std::string(is_failed_event ? "" : raw);
  }
  const EndpointError error = EndpointError::parse(200, data);
  const bool is_overflow = error.asOverflow(api_).has_value();
  has_failed_event_ = is_overflow || is_failed_event;
  last_ = last_.value_or(error);
  return is_overflow ? error.asEvents(api_, events_before) : std::string(raw);
}

std::string StreamErrors::end(size_t events_before) const {
  if (api_ != Api::Responses || !last_ || has_failed_event_) {
    return "";
  }
  const std::string_view code =
      last_->code.empty() ? journal::name(journal::Code::UpstreamError) : last_->code;
  return ResponsesDialect::failedEvent(code, last_->message, events_before);
}

} // namespace warmgate::router
