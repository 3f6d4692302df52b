#pragma once

#include <string>
#include <string_view>

#include "config/base/result.h"
#include "router/protocol/translate/conversation.h"
#include "router/protocol/translate/form.h"

namespace warmgate::router {

// What a request has that the other API cannot express.
struct Untranslatable {
  std::string field; // Safe to print, as is the next.
  std::string what;  // About it, if it is not the field as such.
  Api to = Api::Chat;

  std::string message() const;
};

struct TranslatedRequest {
  std::string body;
  translation::ReplyPlan reply;
};

// If one body's conversation extends another's, so does its translation.
Result<TranslatedRequest, Untranslatable> translateRequest(Api from, std::string_view body,
                                                           const Form& to);

// An endpoint's error response, as a client of this API expects one.
std::string translateError(Api to, int status, std::string_view body);

// Whether the path counts the tokens of a request in an API that may be translated.
bool countsTokens(std::string_view path);
// The answer to such a request, for an endpoint that cannot count.
std::string estimatedCount(Api api, std::string_view body);

} // namespace warmgate::router
