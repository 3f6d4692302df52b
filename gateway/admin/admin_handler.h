#pragma once

#include "gateway/http/stream.h"
#include "gateway/services.h"

namespace warmgate::gateway {

// One request on the operators' port.
class AdminHandler final : public http::RequestHandler {
public:
  AdminHandler(Services& services, http::ServerStream& client)
      : services_(services), client_(client) {}

  void onHead(http::RequestHead head) override;
  void onBody(std::string_view /*bytes*/) override {}
  void onEnd() override {}
  void onMalformed(const http::ProtocolError& error) override;

private:
  Services& services_;
  http::ServerStream& client_;
};

} // namespace warmgate::gateway
