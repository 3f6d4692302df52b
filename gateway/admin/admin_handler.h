#pragma once

#include <optional>
#include <string>

#include "gateway/http/stream.h"
#include "gateway/reloader.h"
#include "gateway/services.h"
#include "router/request.h"

namespace warmgate::gateway {

// One request on the operators' port.
class AdminHandler final : public http::RequestHandler {
public:
  AdminHandler(Services& services, Reloader& reloader, http::ServerStream& client)
      : services_(services), reloader_(reloader), client_(client) {}

  void onHead(http::RequestHead head) override;
  void onBody(std::string_view bytes) override;
  void onEnd() override;
  void onRejected(const http::ProtocolError& error) override;

private:
  void reload();
  // `action` is what follows /endpoints/.
  void controlEndpoint(std::string_view action);
  void changeRole();
  void describeEndpoint(std::string_view endpoint);
  void beginPin(const http::RequestHead& head);

  Services& services_;
  Reloader& reloader_;
  http::ServerStream& client_;
  // Only a role and a pin have a body. Every other request is answered at its head.
  std::string role_of_; // An endpoint's name.
  router::PrefixHint hint_;
  std::string body_;
};

} // namespace warmgate::gateway
