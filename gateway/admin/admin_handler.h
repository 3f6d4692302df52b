#pragma once

#include "gateway/http/stream.h"
#include "gateway/reloader.h"
#include "gateway/services.h"

namespace warmgate::gateway {

// One request on the operators' port.
class AdminHandler final : public http::RequestHandler {
public:
  AdminHandler(Services& services, Reloader& reloader, http::ServerStream& client)
      : services_(services), reloader_(reloader), client_(client) {}

  void onHead(http::RequestHead head) override;
  void onBody(std::string_view /*bytes*/) override {}
  void onEnd() override {}
  void onRejected(const http::ProtocolError& error) override;

private:
  void reload();

  Services& services_;
  Reloader& reloader_;
  http::ServerStream& client_;
};

} // namespace warmgate::gateway
