#pragma once

#include <functional>
#include <optional>
#include <string>

#include "gateway/http/client/exchange.h"
#include "gateway/http/sse_reader.h"
#include "gateway/net/event_loop.h"
#include "tools/trial/options.h"
#include "tools/trial/record.h"
#include "tools/trial/session.h"

namespace warmgate::trial {

// One offer, from its dispatch to its record.
class Call final : public net::Disposable, private http::ResponseHandler {
public:
  // What all calls of a trial share.
  struct Context {
    const Options& options;
    net::EventLoop& loop;
    RequestMaker requests;
    MonoTime start;
    // Called once for each call, and never from its constructor.
    std::function<void(Call&, const Record&)> on_end;
  };

  // `record` has all that is known before the dispatch.
  Call(const Context& context, Remote& server, Offer offer, Record record);

  void end(Outcome outcome, std::string detail);

private:
  void onResponseHead(http::ResponseHead head) override;
  void onResponseBody(std::string_view bytes) override;
  void onResponseEnd() override;
  void onFailure(const http::Failure& failure) override;

  const Context& context_;
  Record record_;
  http::SseReader events_;
  StreamCheck check_;
  std::string error_body_;
  net::Event deadline_;
  std::optional<http::Exchange> exchange_;
};

} // namespace warmgate::trial
