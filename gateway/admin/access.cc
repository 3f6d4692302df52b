#include "gateway/admin/access.h"

#include <algorithm>

#include "config/base/wall_time.h"
#include "gateway/admin/console.h"
#include "gateway/request/local_reply.h"
#include "gateway/tenant/authenticator.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

// Guards against DNS rebinding: a page's host name can be made to resolve to this machine, but an
// IP address cannot.
bool isOwnHost(const config::Config& config, std::string_view authority) {
  const auto named = config::parseHostPortOr(authority, 1);
  if (!named) {
    return false;
  }
  const auto is_named = [&named](std::string_view host) {
    return http::equalsIgnoringCase(named->host, host);
  };
  return named->isLoopback() || is_named(config.admin_listen.host) ||
         (named->isIpAddress() && !config.admin_listen.isLoopback()) ||
         std::ranges::any_of(config.admin.hosts, is_named);
}

bool isFromAnotherSite(const http::RequestHead& head, std::string_view host) {
  if (const auto origin = head.headers.find("origin")) {
    const size_t scheme_end = origin->find("://");
    return scheme_end == std::string_view::npos ||
           !http::equalsIgnoringCase(origin->substr(scheme_end + 3), host);
  }
  // Browsers send no `origin` for images and scripts. Following a link shows a page nothing.
  const std::string_view site = head.headers.find("sec-fetch-site").value_or("none");
  const bool follows_link = isRead(head) && head.headers.find("sec-fetch-dest") == "document";
  return site != "none" && site != "same-origin" && !follows_link;
}

Result<void, Refusal> checkToken(const config::AdminAccess& access, const http::RequestHead& head) {
  const config::AdminToken* token = findToken(access, head);
  if (token == nullptr) {
    return access.tokens.empty()
               ? Result<void, Refusal>()
               : fail(Refusal{Code::Unauthorized,
                              "the admin port needs its token, as Authorization: Bearer TOKEN"});
  }
  if (token->secret.hasExpiredBy(wallMicros())) {
    return fail(Refusal{Code::Unauthorized, "this token has expired"});
  }
  if (token->is_read_only && !isRead(head)) {
    return fail(Refusal{Code::Forbidden, "this token only reads; use that of admin.token_env"});
  }
  return {};
}

} // namespace

const config::AdminToken* findToken(const config::AdminAccess& access,
                                    const http::RequestHead& head) {
  const std::string_view given = bearerToken(head.headers);
  const auto found = std::ranges::find(access.tokens, config::sha256(given),
                                       [](const auto& token) { return token.secret.digest; });
  return !given.empty() && found != access.tokens.end() ? &*found : nullptr;
}

Result<void, Refusal> checkAdminAccess(const config::Config& config,
                                       const http::RequestHead& head) {
  const auto host = head.headers.find("host");
  if (host && !isOwnHost(config, *host)) {
    return fail(Refusal{Code::Forbidden,
                        "the admin port does not go by this Host; list its names in admin.hosts"});
  }
  if (isFromAnotherSite(head, host.value_or(""))) {
    return fail(Refusal{Code::Forbidden, "the admin port refuses requests from another origin"});
  }
  const bool is_console = isRead(head) && findConsoleFile(head.path()) != nullptr;
  return is_console ? Result<void, Refusal>() : checkToken(config.admin, head);
}

} // namespace warmgate::gateway
