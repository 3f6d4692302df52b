#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gateway/http/client/fetch.h"
#include "gateway/http/client/pool.h"
#include "gateway/tenant/jwt/signing_keys.h"

namespace warmgate::gateway {

// Keeps an issuer's keys fresh, so that no call waits for them. It lives on the control loop.
class KeyFetcher {
public:
  // `on_tried` runs after each try, whatever its outcome.
  KeyFetcher(net::EventLoop& loop, const config::Jwt& settings,
             std::vector<config::HostPort> resolvers, std::shared_ptr<SigningKeys> keys,
             std::function<void()> on_tried);

  bool hasTried() const { return has_tried_; }
  bool serves(const config::Config& config) const {
    return config.jwt == settings_ && config.resolvers == resolvers_;
  }

private:
  using OnPage = std::function<Result<void>(const std::string& body)>;

  void tick();
  void get(const config::Url& url, OnPage on_page);
  Result<void> onDiscovery(const std::string& body);
  Result<void> onKeys(const std::string& body);
  void end(const std::string& trouble);

  net::EventLoop& loop_;
  const config::Jwt settings_;
  const std::vector<config::HostPort> resolvers_;
  const std::shared_ptr<SigningKeys> keys_;
  const std::function<void()> on_tried_;
  std::shared_ptr<const net::TlsContext> tls_;
  std::optional<config::Url> keys_url_; // Between the two requests of one try.
  std::optional<http::Pool> pool_;
  std::optional<http::Fetch> fetch_;
  net::Event ticker_;
  MonoTime began_;
  std::string trouble_;
  bool has_tried_ = false;
};

} // namespace warmgate::gateway
