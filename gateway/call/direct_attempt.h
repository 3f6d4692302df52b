#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/call/call_record.h"
#include "gateway/request/client_request.h"
#include "gateway/http/client/exchange.h"
#include "gateway/http/sse_reader.h"
#include "gateway/http/server/stream.h"
#include "gateway/host/upstream.h"
#include "router/protocol/reply/reply.h"

namespace warmgate::gateway {

// Any 4xx but 408 and 429 is the request's own fault, wherever it goes.
bool isWorthRetrying(const http::ResponseHead& head);
// An endpoint's headers, less those that are for one hop or that Warmgate sets itself.
http::Headers headersToRelay(const http::Headers& headers);

// One try of a call at one endpoint. It relays the response, and reads it in passing.
class Attempt final : public net::Disposable, private http::ResponseHandler {
public:
  // Any of these may close the attempt.
  class Owner {
  public:
    virtual ~Owner() = default;
    // The response will be stored under this id. The client has not yet seen it.
    virtual void onAttemptNamed(std::string_view id) = 0;
    // The endpoint may have refused the request for usage that Warmgate added. It must be closed.
    virtual void onAttemptRefusesUsage() = 0;
    // Its prefill is done.
    virtual void onAttemptOutput() = 0;
    // A withdrawable attempt is about to show the client something other than output.
    virtual void onAttemptCommits() = 0;
    // It has failed before the client saw anything. Unless it is closed for another, it goes on
    // to tell of that failure.
    virtual void onAttemptFails(journal::Code reason, std::string_view cause) = 0;
    // The client is about to be sent the event that ends its stream, or part of it.
    virtual void onAttemptLastEvent() = 0;
    // The endpoint's whole response has been relayed.
    virtual void onAttemptRelayed(std::optional<journal::Code> reason) = 0;
    // It has no response, or only part of one.
    virtual void onAttemptBroke(journal::Code reason, std::string_view cause) = 0;
  };

  Attempt(Owner& owner, CallRecord& record, http::ServerStream& client,
          std::shared_ptr<Upstream> upstream, http::Request request, const router::Decision& decision,
          const ClientRequest& asked);

  uint32_t generation() const { return generation_; }
  const router::Reply& reply() const { return reply_; }
  const router::Fault& fault() const { return fault_; }
  // Whether the response is a stream, to which an event can be added.
  bool relaysEvents() const { return relays_events_ && !events_.midEvent(); }
  bool hasSaidAll() const { return relaysEvents() && (reply_.done || reply_.is_error); }
  size_t eventsRelayed() const { return events_relayed_; }
  void onClientWritable();
  // Cancels the upstream request at once. No callback follows.
  void close() { exchange_.reset(); }

private:
  void onConnected() override { record_.onConnected(); }
  void onResponseHead(http::ResponseHead head) override;
  void onResponseBody(std::string_view bytes) override;
  void onResponseEnd() override;
  void onFailure(const http::Failure& failure) override;

  bool closed() const { return !exchange_; }
  // False if the attempt turns out to have been withdrawn.
  bool commit();
  // Whether the call goes on without this attempt.
  bool offerRetry(journal::Code reason, std::string_view cause);
  void breakOff(journal::Code reason, std::string_view cause);
  void judgeHead();
  // False if the attempt is closed.
  bool judgeErrorText();
  void stopAskingUsage();
  void beginBody(bool is_events);
  // False if nothing more is to be done with these bytes.
  bool sniff(std::string_view bytes);
  void sendHead();
  bool mayWithhold(const http::SseReader::Event& event) const;
  void relayEvent(const http::SseReader::Event& event);
  void observeBody(std::string_view bytes);
  void reportName();
  std::optional<journal::Code> verdict() const;

  Owner& owner_;
  CallRecord& record_;
  http::ServerStream& client_;
  const std::shared_ptr<Upstream> upstream_;
  const uint32_t generation_;
  const size_t choices_;
  const bool hides_usage_;
  const bool may_refuse_usage_;
  const bool follows_refusal_; // Of usage, by the same endpoint.
  const bool expects_events_;
  const bool is_background_;
  bool awaits_name_;
  bool withdrawable_;
  bool retriable_;
  bool committed_ = false;
  bool awaits_error_text_ = false;
  bool is_unlabelled_ = false; // Its first bytes will tell whether it is a stream.
  bool relays_events_ = false;
  bool reads_body_ = false;
  bool is_too_long_ = false; // Only the end of its body is kept.
  http::ResponseHead head_;
  http::SseReader events_;
  size_t events_relayed_ = 0;
  std::string withheld_; // What the client may not see yet.
  std::string body_;     // To be read at its end.
  router::Reply reply_;
  router::Fault fault_;
  std::optional<http::Exchange> exchange_;
};

} // namespace warmgate::gateway
