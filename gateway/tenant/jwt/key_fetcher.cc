#include "gateway/tenant/jwt/key_fetcher.h"

#include <spdlog/spdlog.h>

#include "config/base/json.h"
#include "config/values.h"
#include "gateway/net/clock.h"
#include "gateway/net/tls/tls_context.h"

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;

// Tokens with unknown keys can make it fetch no more often than this.
constexpr Duration kLeastInterval = 2s;
constexpr Duration kUsualInterval = 5min;
constexpr Duration kFetchLimit = 5s;

} // namespace

KeyFetcher::KeyFetcher(net::EventLoop& loop, const config::Jwt& settings,
                       std::vector<config::HostPort> resolvers, std::shared_ptr<SigningKeys> keys,
                       std::function<void()> on_tried)
    : loop_(loop), settings_(settings), resolvers_(std::move(resolvers)), keys_(std::move(keys)),
      on_tried_(std::move(on_tried)), ticker_(loop, [this](short) { tick(); }) {
  ticker_.runSoon();
}

// Each request begins here, since a pool must not be replaced from one of its own callbacks.
void KeyFetcher::tick() {
  ticker_.runAfter(kLeastInterval);
  const MonoTime now = net::now();
  const OnPage on_keys = std::bind_front(&KeyFetcher::onKeys, this);
  if (const std::optional<config::Url> url = std::exchange(keys_url_, std::nullopt)) {
    get(*url, on_keys);
  } else if (fetch_) {
    if (now - began_ > kFetchLimit) {
      fetch_.reset();
      end("it does not answer");
    }
  } else if (keys_->takeWish() || !has_tried_ || !trouble_.empty() ||
             now - began_ > kUsualInterval) {
    began_ = now;
    get(settings_.url,
        settings_.discovers ? std::bind_front(&KeyFetcher::onDiscovery, this) : on_keys);
  }
}

void KeyFetcher::get(const config::Url& url, OnPage on_page) {
  const auto proxy = config::proxyFor(url, config::processEnvironment);
  const auto tls = tls_ || !url.https
                       ? tls_
                       : net::TlsContext::make(net::TlsContext::Role::Client, settings_.tls);
  if (!proxy || !tls) {
    end(proxy ? tls.error() : proxy.error());
    return;
  }
  tls_ = *tls;
  pool_.emplace(loop_, http::Origin{.address = url.address,
                                    .authority = url.authority,
                                    .tls = url.https ? tls_ : nullptr,
                                    .proxy = *proxy,
                                    .resolvers = resolvers_});
  http::Request request{
      .method = "GET", .target = url.path.empty() ? "/" : url.path, .keep_alive = false};
  request.headers.add("accept", "application/json");
  fetch_.emplace(
      *pool_, std::move(request), [this, url, on_page = std::move(on_page)](const auto& response) {
        const Result<void> read = !response ? fail(response.error().cause)
                                  : response->head.succeeded()
                                      ? on_page(response->body)
                                      : fail(fmt::format("it answers {}", response->head.status));
        if (!read) {
          end(fmt::format("{}: {}", url.text(), read.error()));
        }
        fetch_.reset();
      });
}

Result<void> KeyFetcher::onDiscovery(const std::string& body) {
  const Json document = Json::parse(body).value_or(Json());
  if (document["issuer"].text != settings_.issuer) {
    return fail(fmt::format("it names the issuer {}; jwt.issuer must be exactly that",
                            config::quote(document["issuer"].text)));
  }
  const Result<config::Url> url = config::parseIssuerUrl(document["jwks_uri"].text);
  if (!url || (settings_.url.https && !url->https)) {
    return fail("its jwks_uri cannot be used: " + (url ? "it is not https" : url.error()));
  }
  keys_url_ = *url;
  ticker_.runSoon();
  return {};
}

Result<void> KeyFetcher::onKeys(const std::string& body) {
  return keys_->replace(body).map([this] { end(""); });
}

void KeyFetcher::end(const std::string& trouble) {
  if (std::exchange(trouble_, trouble) != trouble) {
    if (trouble.empty()) {
      spdlog::info("jwt: the issuer's keys have been fetched");
    } else {
      spdlog::warn("jwt: cannot fetch the issuer's keys, so any that were fetched before stay: {}",
                   config::printable(trouble));
    }
  }
  has_tried_ = true;
  on_tried_();
}

} // namespace warmgate::gateway
