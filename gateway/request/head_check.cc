#include "gateway/request/head_check.h"

#include <fmt/core.h>

#include "gateway/net/clock.h"

namespace warmgate::gateway {

Result<std::shared_ptr<ClientRequest>, Refusal>
acceptHead(http::RequestHead& head, const std::optional<router::Target>& target,
           const Result<const Tenant*, Refusal>& tenant, const Result<void>& identified,
           std::shared_ptr<const ConfigSnapshot> snapshot, Services& services,
           RateLimiter::Permit& permit) {
  using journal::Code;
  constexpr size_t kMaxQuotedPath = 200;
  if (!services.journal.isAvailable()) {
    return fail(Refusal::of(Code::JournalUnavailable));
  }
  if (!tenant) {
    return fail(tenant.error());
  }
  if (!target) {
    return fail(Refusal{Code::NotFound, fmt::format("Warmgate does not serve {} {}", head.method,
                                                    head.path().substr(0, kMaxQuotedPath))});
  }
  const auto hint_text = head.headers.find("x-warmgate-prefix");
  const auto hint = hint_text ? router::PrefixHint::parse(*hint_text) : router::PrefixHint();
  if (!identified || !hint) {
    return fail(Refusal{Code::InvalidRequest, identified ? hint.error() : identified.error()});
  }
  if (head.headers.find("content-encoding").value_or("identity") != "identity") {
    return fail(
        Refusal{Code::InvalidRequest, "content-encoding is not supported; send the body as it is"});
  }
  if (services.draining) {
    return fail(Refusal::of(Code::ServerRestarting));
  }
  auto admitted = (*tenant)->admit(net::now());
  if (!admitted) {
    return fail(admitted.error());
  }
  std::string stored_id(target->stored_id); // It is a view of the head.
  auto request = std::make_shared<ClientRequest>(std::move(head), std::move(snapshot), **tenant,
                                                 services.buffers);
  request->parsed.api = target->api;
  request->parsed.hint = *hint;
  request->parsed.listed_path = target->must_be_listed ? request->head().path() : "";
  request->permit = permit = std::move(*admitted);
  request->stored_id = std::move(stored_id);
  return request;
}

} // namespace warmgate::gateway
