#pragma once

#include "gateway/call/response_relay.h"
#include "gateway/request/client_request.h"

namespace warmgate::gateway {

// One try of a call: at one endpoint, or split between two.
class Attempt : public net::Disposable {
public:
  // The call that the attempt belongs to. Any of these callbacks may close the attempt.
  class Owner {
  public:
    virtual ~Owner() = default;
    // The response will be stored under this id. The client has not yet seen it.
    virtual void onAttemptNamed(std::string_view id) = 0;
    // A server-side tool has made a container or a file. The client has not yet seen its id.
    virtual void onAttemptToolMade(std::string_view id) = 0;
    // The endpoint may have refused the `stream_options` that Warmgate added to get usage. The
    // owner must close the attempt.
    virtual void onAttemptRefusesUsage() = 0;
    // The endpoint does not know the request's path, and the client has seen nothing.
    virtual void onAttemptLacksPath() = 0;
    // The endpoint says that the prefill is done, though there is no output yet.
    virtual void onAttemptBegan() = 0;
    // The first output is about to be shown, so the prefill is done.
    virtual void onAttemptOutput() = 0;
    // A withdrawable attempt is about to show the client something other than output.
    virtual void onAttemptCommits() = 0;
    // The attempt failed before the client saw anything. Returns true if the call retries.
    // Otherwise the attempt goes on to report the failure, though it may have been suspended.
    virtual bool onAttemptFails(router::UpstreamError error) = 0;
    // The client is about to be sent the event that ends its stream, or part of it.
    virtual void onAttemptLastEvent() = 0;
    // The endpoint's whole response has been relayed.
    virtual void onAttemptRelayed(std::optional<journal::Code> reason) = 0;
    // The attempt ended with no response, or with only part of one.
    virtual void onAttemptBroke(const Refusal& error) = 0;
  };

  // What an attempt uses of its call.
  struct Context {
    Owner& owner;
    Worker& worker;
    CallRecord& record;
    http::ServerStream& client;
  };

  Attempt(const Context& call, uint32_t generation) : call_(call), generation_(generation) {}

  uint32_t generation() const { return generation_; }
  // Null until the request that the client's answer comes from has been sent.
  virtual const ResponseRelay* relay() const = 0;
  // Describes the attempt's failure, for a call that fails with this code.
  virtual router::UpstreamError errorFor(journal::Code code) const = 0;
  virtual void onClientWritable() = 0;
  // Offers itself for a retry, if the client has seen nothing of it. If there is none, it goes on.
  virtual void giveUp(router::EndpointId lost) = 0;
  // It has failed, and a retry is still undecided. Until `resume`, which means that there is none,
  // it shows the client nothing and does not end.
  virtual void suspend() = 0;
  virtual void resume() = 0;
  // Cancels its requests at once. No callback follows.
  virtual void close() = 0;

protected:
  static router::UpstreamError errorOfLoss() {
    return {.code = journal::Code::UpstreamTimeout,
            .cause = "it has stopped answering",
            .is_given_up = true};
  }

  const Context call_;

private:
  const uint32_t generation_;
};

} // namespace warmgate::gateway
