#pragma once

#include "gateway/call/attempt.h"
#include "router/protocol/rewrite/leg.h"
#include "router/protocol/stream_errors.h"

namespace warmgate::gateway {

// One request to one endpoint. It judges the response, and decides when the client may see it.
class DirectAttempt final : public Attempt, private http::ResponseHandler {
public:
  // Set for the decode leg of a split attempt. Failures then go to `on_failure`, not to the owner.
  struct DecodeLeg {
    const router::Leg* leg = nullptr;
    std::function<void(router::UpstreamError)> on_failure;
  };

  DirectAttempt(const Context& call, const ClientRequest& request, const router::Decision& decision,
                const Host& host, std::string_view id, DecodeLeg decode);

  const ResponseRelay* relay() const override { return &relay_; }
  router::UpstreamError errorFor(journal::Code code) const override;
  void onClientWritable() override;
  void giveUp(router::EndpointId lost) override;
  void suspend() override;
  void resume() override;
  void close() override { exchange_.reset(); }

private:
  void onConnected() override { call_.record.onConnected(); }
  void onResponseHead(http::ResponseHead head) override;
  void onResponseBody(std::string_view bytes) override;
  void onResponseEnd() override;
  void onFailure(const http::Failure& failure) override;

  bool closed() const { return !exchange_; }
  // False if the attempt turns out to have been withdrawn.
  bool commit();
  // Whether the call goes on without this attempt.
  bool offerRetry(router::UpstreamError error);
  void breakOff(router::UpstreamError error);
  void judgeHead();
  // False if the attempt is closed.
  bool judgeErrorText(bool is_whole);
  void stopAskingUsage();
  void beginBody(bool is_stream);
  // False if nothing more is to be done with these bytes.
  bool sniff(std::string_view bytes);
  void onEvent(ResponseRelay::Event& event);
  // Whether the bytes are an error in bare JSON, which it then handles as the stream's error event.
  bool takeBareError(std::string_view bytes);
  void noteProgress(const ResponseRelay::Event& event);
  bool mayWithhold(const ResponseRelay::Event& event) const;
  void relayEnd(bool ends_in_error);

  const std::shared_ptr<Upstream> upstream_;
  const std::function<void(router::UpstreamError)> on_failure_;
  const size_t choices_;
  const size_t request_bytes_;
  const config::EngineProfile& engine_;
  const bool follows_refusal_; // This endpoint has just refused `stream_options`.
  const bool may_lack_path_;
  const bool expects_stream_;
  const bool passes_comments_;
  const bool is_background_;
  const bool withholds_output_;
  bool has_begun_ = false; // These two say what its owner has been told.
  bool has_output_ = false;
  bool is_after_comment_ = false;
  bool may_refuse_usage_ = false;
  bool awaits_name_;
  bool withdrawable_;
  bool retriable_;
  bool is_suspended_ = false;
  std::function<void()> ending_;          // Put off while it is suspended.
  bool is_unlabelled_ = false;            // Its first bytes will tell whether it is a stream.
  std::optional<std::string> error_text_; // The body of an error, while it is being read.
  router::UpstreamError error_;           // Set if the head or the exchange has failed.
  std::optional<net::Event> text_is_late_;
  router::StreamErrors stream_errors_;
  ResponseRelay relay_;
  std::optional<http::Exchange> exchange_;
};

} // namespace warmgate::gateway
