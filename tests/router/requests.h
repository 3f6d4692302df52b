#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "router/protocol/request.h"
#include "router/protocol/scan/scan.h"
#include "tools/bench/static_members.h"

namespace warmgate::router {

inline const Hasher& testHasher() {
  static const Hasher hasher("a seed for tests");
  return hasher;
}

// A request that owns its body, as the gateway's does.
struct OwnedRequest : Request {
  std::string padded;

  Prefix whole() const { return {&read(), read().length()}; }
};

using RequestPtr = std::shared_ptr<const OwnedRequest>;

inline Result<RequestPtr> tryRead(std::string_view body, Api api = Api::Chat, PrefixHint hint = {},
                                  Hash credential = {}, bool hosted = false) {
  auto request = std::make_shared<OwnedRequest>();
  request->padded.reserve(body.size() + kScanPadding); // No slack, so that ASan sees an overrun.
  request->padded.append(body).append(kScanPadding, '\0');
  request->api = api;
  request->body = std::string_view(request->padded).substr(0, body.size());
  request->hint = hint;
  auto scan = scanBody(api, request->body, testHasher());
  if (!scan) {
    return fail(scan.error().message);
  }
  request->scan = std::move(*scan);
  request->readPrompt({.model = request->scan.model, .credential = credential, .hosted = hosted},
                      testHasher());
  return request;
}

inline RequestPtr readRequest(std::string_view body, Api api = Api::Chat, PrefixHint hint = {}) {
  return tryRead(body, api, hint).value();
}

inline Hash lastBlockOf(const Request& request, size_t length) {
  return request.read().fingerprint()->lastBlockWithin(length).hash;
}

inline std::string message(const std::string& role, const std::string& text) {
  return R"({"role":")" + role + R"(","content":")" + text + "\"}";
}

// `settings` are further members, each followed by a comma.
inline std::string chat(const std::string& messages, const std::string& settings = "") {
  return R"({"model":"m",)" + settings + R"("messages":[)" + messages + "]}";
}

inline std::string ask(const std::string& system, const std::string& question,
                       const std::string& settings = "") {
  return chat(message("system", system) + "," + message("user", question), settings);
}

inline Outcome failure(UpstreamError error) {
  return {.reason = error.code, .error = error};
}

constexpr const char* kStreamed = R"("stream":true,)";

} // namespace warmgate::router
