#pragma once

#include "gateway/host/upstream.h"
#include "gateway/http/client/fetch.h"

namespace warmgate::gateway {

// Tells an idle SGLang to take another role, and then asks which it has, whatever it answered.
class RoleSwitch {
public:
  // It gets the role that the engine now has, if that could be read. It must not destroy this.
  using Done = std::function<void(std::optional<config::Role>)>;

  // With no `role`, it only asks. `decoder` may be null.
  RoleSwitch(net::EventLoop& loop, const Host& engine, std::optional<config::Role> role,
             const Host* decoder, Done done);

private:
  void tell(config::Role role, std::optional<double> graph_gb);
  void ask();

  Upstream engine_;
  std::optional<Upstream> decoder_;
  const Done done_;
  std::optional<http::Fetch> fetch_;
};

} // namespace warmgate::gateway
