#include "gateway/request/head_checks.h"

#include <fmt/core.h>

#include "gateway/net/clock.h"
#include "gateway/request/content_decoder.h"

namespace warmgate::gateway {

Result<AcceptedHead, Refusal> acceptHead(http::RequestHead& head, const ReadHead& read,
                                         const std::shared_ptr<const ConfigSnapshot>& snapshot,
                                         Worker& worker) {
  using journal::Code;
  const auto& [target, caller, identified] = read;
  constexpr size_t kMaxQuotedPath = 200;
  if (!worker.services().journal.isAvailable()) {
    return fail(Refusal::of(Code::JournalUnavailable));
  }
  if (!caller) {
    return fail(caller.error());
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
  if (const auto encoding = encodingOf(head);
      !encoding.empty() && !ContentDecoder::knows(encoding)) {
    return fail(Refusal{Code::InvalidRequest, "content-encoding must be gzip, deflate or zstd"});
  }
  if (worker.isStopped()) {
    return fail(Refusal::of(Code::ServerRestarting));
  }
  auto admitted = caller->tenant->admit(net::now());
  if (!admitted) {
    return fail(admitted.error());
  }
  std::string stored_id(target->stored_id); // Copied first, since it points into the head.
  auto request = std::make_shared<ClientRequest>(std::move(head), snapshot, *caller,
                                                 worker.services().buffers);
  request->parsed.api = target->api;
  request->parsed.hint = *hint;
  request->parsed.listed_path = target->must_be_listed ? request->head().path() : "";
  request->permit = *admitted;
  request->stored_id = std::move(stored_id);
  return AcceptedHead{std::move(request), std::move(*admitted)};
}

} // namespace warmgate::gateway
