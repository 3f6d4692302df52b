#include "tools/trial/request.h"

#include <random>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "config/base/json_build.h"

namespace warmgate::trial {
namespace {

// The JSON from the start of the first message's text to the end of the last's.
std::string withMessageBreaks(const Offer& offer) {
  std::string json;
  size_t written = 0;
  for (const Offer::Message& message : std::span(offer.messages).subspan(1)) {
    json.append(offer.prompt, written, message.start - written);
    json += fmt::format(R"("}},{{"role":"{}","content":")", message.role);
    written = message.start;
  }
  return json.append(offer.prompt, written);
}

} // namespace

std::string_view nameOf(Api api) {
  return api == Api::Chat ? "chat" : "completions";
}

RequestMaker::RequestMaker(const Caller& caller, Extras extras)
    : api_(caller.api), authorization_(caller.api_key.empty() ? "" : "Bearer " + caller.api_key),
      session_header_(caller.session_header), session_end_header_(caller.session_end_header),
      settings_(fmt::format(
          R"("model":{},"ignore_eos":true,"stream":true,"stream_options":{{"include_usage":true}})",
          toJson(caller.model).compact())) {
  if (extras.token_ids) {
    settings_ += R"(,"return_token_ids":true)";
  }
  if (extras.greedy_with_logprobs) {
    settings_ += R"(,"temperature":0,"logprobs":)";
    settings_ += api_ == Api::Chat ? "true" : "1";
  }
}

http::Request RequestMaker::make(const config::Url& url, Offer offer,
                                 std::string_view client_rid) const {
  const bool chat = api_ == Api::Chat;
  http::Request request{.target = url.apiTarget(chat ? "/v1/chat/completions" : "/v1/completions")};
  request.headers.add("content-type", "application/json");
  request.headers.add("x-request-id", client_rid);
  if (!authorization_.empty()) {
    request.headers.add("authorization", authorization_);
  }
  if (!offer.session.empty() && !session_header_.empty()) {
    request.headers.add(session_header_, offer.session);
  }
  if (offer.is_farewell) {
    request.headers.add(session_end_header_, "true");
  }
  const std::string_view first_role = offer.messages.empty() ? "user" : offer.messages[0].role;
  if (chat && offer.messages.size() > 1) {
    offer.prompt = withMessageBreaks(offer);
  }
  // The prompt needs no escapes, so it is sent without a copy.
  auto parts = std::make_shared<const std::pair<std::string, std::string>>(
      fmt::format(R"({{{},"max_tokens":{},{})", settings_, offer.output_tokens,
                  chat ? fmt::format(R"("messages":[{{"role":"{}","content":")", first_role)
                       : R"("prompt":")"),
      std::move(offer.prompt));
  request.body = {{parts->first, parts->second, chat ? R"("}]})" : R"("})"}, parts};
  return request;
}

std::string newRunId(std::string_view kind) {
  std::random_device entropy;
  return fmt::format("{}-{:08x}{:08x}", kind, entropy(), entropy());
}

} // namespace warmgate::trial
