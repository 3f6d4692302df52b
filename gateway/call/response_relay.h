#pragma once

#include <functional>

#include "gateway/call/call_record.h"
#include "gateway/http/server/stream.h"
#include "gateway/http/sse_reader.h"
#include "router/protocol/json_skimmer.h"
#include "router/protocol/model_renamer.h"

namespace warmgate::gateway {

// An endpoint's headers, less those that are for one hop or that Warmgate sets itself.
http::Headers headersToRelay(const http::Headers& headers);

// Passes one response to the client, and reads it in passing. What it is given before it is
// committed is withheld, so that another attempt can still take its place.
class ResponseRelay {
public:
  using Event = http::SseReader::Event;
  // A filter may change a stream's event, or return false to drop it.
  using EventFilter = std::function<bool(Event&)>;

  static constexpr size_t kMaxWithheldBytes = 64 * kKiB;

  // `api` is the endpoint's.
  ResponseRelay(CallRecord& record, http::ServerStream& client, router::Api api)
      : record_(record), client_(client), reply_{.api = api} {}

  void addFilter(EventFilter filter) { filters_.push_back(std::move(filter)); }
  // These two come before the head.
  void renameModel(std::string_view name) {
    renamer_ = std::make_unique<router::ModelRenamer>(name);
  }
  void ignoreZeroHits() { ignores_zero_hits_ = true; }
  void setHead(http::ResponseHead head);
  // For a body that is not the one that the endpoint sent.
  void setLength(size_t bytes) { head_.body_length = bytes; }
  // A stream may begin by echoing its request, so it can withhold more than other responses.
  void treatAsStream(size_t request_bytes);
  // Sends the head, and what has been withheld.
  void commit();
  bool canWithhold(size_t more) const { return withheld_.size() + more < most_withheld_; }
  // Sends the head and a keep-alive, without committing.
  void passComment(std::string_view raw);
  void write(std::string_view bytes);

  // For a response that is not a stream.
  void observeBody(std::string_view bytes);
  void observeEnd();
  // For a stream.
  http::SseReader& events() { return events_; }
  void observe(const Event& event);
  // False if a filter has dropped it.
  bool filter(Event& event);

  const http::ResponseHead& head() const { return head_; }
  const router::Reply& reply() const { return reply_; }
  bool isReadable() const { return is_readable_; }
  bool isStream() const { return is_stream_; }
  bool isCommitted() const { return is_committed_; }
  // The client has a stream's head already, so this response will become one error event.
  bool isDiverted() const { return is_diverted_; }
  bool hasSentBytes() const { return is_committed_ && !is_diverted_; }
  void sendAsErrorEvent();
  // Whether it is a stream to which an event can be added now.
  bool isBetweenEvents() const { return is_stream_ && !events_.midEvent(); }
  bool hasSeenLastEvent() const { return isBetweenEvents() && (reply_.done || reply_.is_error); }
  // It has a JSON value on each line, as Ollama streams them.
  bool hasLines() const { return has_lines_; }
  size_t eventsRelayed() const { return events_relayed_; }

private:
  void sendHead();
  void observeLines(std::string_view bytes);
  void checkHits();

  CallRecord& record_;
  http::ServerStream& client_;
  std::vector<EventFilter> filters_;
  http::ResponseHead head_;
  http::SseReader events_;
  router::Reply reply_;
  std::string withheld_;
  size_t most_withheld_ = kMaxWithheldBytes;
  router::JsonSkimmer body_; // To be read at its end.
  std::unique_ptr<router::ModelRenamer> renamer_;
  size_t events_relayed_ = 0;
  bool is_readable_ = false; // It is not compressed.
  bool has_lines_ = false;
  bool is_at_line_end_ = false;
  bool ignores_zero_hits_ = false;
  bool is_stream_ = false;
  bool is_committed_ = false;
  bool is_diverted_ = false;
};

} // namespace warmgate::gateway
