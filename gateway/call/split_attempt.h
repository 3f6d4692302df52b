#pragma once

#include "gateway/call/direct_attempt.h"

namespace warmgate::gateway {

// An attempt whose prefill and decode run on different endpoints. The client's answer comes from
// the decode leg, which is an attempt of its own.
class SplitAttempt final : public Attempt {
public:
  SplitAttempt(const Context& call, std::shared_ptr<const ClientRequest> request,
               router::Decision decision);

  const ResponseRelay* relay() const override { return decode_ ? decode_->relay() : nullptr; }
  router::UpstreamError errorFor(journal::Code code) const override;
  void onClientWritable() override;
  void giveUp(router::EndpointId lost) override;
  void suspend() override;
  void resume() override;
  void close() override;

private:
  void beginDecode(const router::Leg& leg);
  void onPrefillEnded(Result<http::Response, http::Failure> response);
  bool isUnseen() const { return relay() == nullptr || !relay()->isCommitted(); }
  void onLegFailed(const router::UpstreamError& error);
  void reportFailure();
  void relayRefusal(const http::Response& response);

  std::shared_ptr<const ClientRequest> request_; // Until both legs have been sent.
  const router::Api api_;
  const router::Decision decision_;
  const std::string id_;
  const std::shared_ptr<Upstream> upstream_;
  std::optional<router::UpstreamError> error_; // Of the leg that has failed.
  std::optional<http::Response> prefill_error_;
  bool is_suspended_ = false;
  std::optional<http::Fetch> prefill_;
  std::optional<DirectAttempt> decode_;
};

} // namespace warmgate::gateway
