#pragma once

#include "gateway/call/attempt.h"
#include "router/protocol/translate/reply_translator.h"

namespace warmgate::gateway {

// Stands in for the client of an attempt that was translated. The attempt writes a response in the
// endpoint's API, as it would for any call, and the client gets it in its own.
class TranslatingStream final : public http::ServerStream, public net::Disposable {
public:
  struct Hooks {
    std::function<const ResponseRelay*()> relay;  // The attempt's.
    std::function<void(const Refusal&)> on_fault; // It runs in a later turn of the loop.
  };

  TranslatingStream(net::EventLoop& loop, http::ServerStream& client, const ClientRequest& request,
                    std::string_view rid, Hooks hooks);

  void sendHead(int status, const http::Headers& headers, std::optional<uint64_t> length) override;
  void sendData(std::string_view bytes) override;
  void sendEnd() override { client_.sendEnd(); }
  void abort() override { client_.abort(); }
  bool congested() const override { return client_.congested(); }
  void pauseReceiving() override { client_.pauseReceiving(); }
  void resumeReceiving() override { client_.resumeReceiving(); }

  // The attempt has written all of its response. This sends what is left, but not the end.
  Result<void, Refusal> finish();
  void close() { fault_is_due_.cancel(); }
  // If so, the client has seen nothing, and an error can still take the response's place.
  bool holdsHead() const { return !streams_ || head_.has_value(); }
  size_t eventCount() const { return translator_.eventCount(); }

private:
  const router::Reply& reply() const;
  void readEvents(std::string_view bytes);
  std::optional<Refusal> fault() const;

  http::ServerStream& client_;
  const router::Api client_api_;
  const bool streams_;
  const Hooks hooks_;
  router::ReplyTranslator translator_;
  net::Event fault_is_due_;
  http::SseReader events_;
  std::optional<http::Headers> head_; // Of a response that is sent whole.
  std::string body_;
  int status_ = 200;
  bool reads_events_ = true; // Without a head, only events can follow.
  bool is_too_long_ = false;
};

} // namespace warmgate::gateway
