#include "router/request.h"

#include <charconv>
#include <cstdint>

namespace warmgate::router {

Result<PrefixHint> PrefixHint::parse(std::string_view header) {
  if (header == "off") {
    return PrefixHint{.off = true};
  }
  uint32_t messages = 0;
  uint32_t bytes = 0;
  auto read = std::from_chars(header.begin(), header.end(), messages);
  if (read.ec == std::errc() && read.ptr != header.end() && *read.ptr == '+') {
    read = std::from_chars(read.ptr + 1, header.end(), bytes);
  }
  if (read.ec != std::errc() || read.ptr != header.end()) {
    return fail("x-warmgate-prefix must be N (messages), N+BYTES or off");
  }
  return PrefixHint{.messages = messages, .bytes = bytes};
}

void Request::readPrompt(std::string_view upstream_model, Hash credential, const Hasher& hasher) {
  caller = credential;
  if (!scan.readable) {
    return;
  }
  const Hash account = hasher.chain(hasher.of(upstream_model), credential);
  const Hash scope = hasher.chain(account, scan.options, static_cast<uint64_t>(api));
  const Prompt& read = prompt.emplace(std::move(scan.pieces), scope, hasher);
  declared = read.lengthThrough(hint.messages.value_or(scan.system_messages), hint.bytes);
  shareable = hint.messages ? declared : read.length();
}

} // namespace warmgate::router
