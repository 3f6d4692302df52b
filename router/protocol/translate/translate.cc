#include "router/protocol/translate/translate.h"

#include <fmt/format.h>

#include "config/base/json_reader.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "router/protocol/dialects/messages.h"
#include "router/protocol/dialects/openai.h"
#include "router/protocol/endpoint_error.h"
#include "router/protocol/translate/codec.h"
#include "router/protocol/translate/tree.h"

namespace warmgate::router {

std::string Untranslatable::message() const {
  return fmt::format("{}{} cannot be translated for an endpoint that serves {}",
                     field.empty() ? "the body" : "`" + field + "`",
                     what.empty() ? "" : ", " + what + ",", dialectOf(to).path);
}

Result<TranslatedRequest, Untranslatable> translateRequest(Api from, std::string_view body,
                                                           const Form& to) {
  Json tree;
  if (const auto read = translation::readTree(body, tree); !read) {
    return fail(Untranslatable{"", "of which the parser says: " + read.error().message, to.api});
  }
  auto conversation = translation::codecOf(from).request_reader(to)->read(tree);
  if (!conversation) {
    return fail(std::move(conversation.error()));
  }
  conversation->pairResults();
  std::string written = translation::codecOf(to.api).write_request(*conversation, to);
  return TranslatedRequest{std::move(written), std::move(conversation->reply)};
}

std::string translateError(Api to, int status, std::string_view body) {
  EndpointError error = EndpointError::parse(status, body);
  if (!error.has_message) {
    error.message = fmt::format("the endpoint answered {}", status);
  }
  if (to == Api::Messages) {
    return error.asOverflow(to).value_or(
        fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{}}}}})",
                    MessagesDialect::errorTypeOf(status), quoteJson(error.message)));
  }
  const std::string code = error.isOverflow() ? std::string(kOverflowCode) : error.code;
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":null,"code":{}}}}})",
                     quoteJson(error.message), OpenAiDialect::errorTypeOf(status),
                     code.empty() ? "null" : quoteJson(code));
}

bool countsTokens(std::string_view path) {
  return path == "/v1/messages/count_tokens" || path == "/v1/responses/input_tokens";
}

std::string estimatedCount(Api api, std::string_view body) {
  constexpr size_t kBytesInToken = 4;
  constexpr size_t kAttachmentTokens = 1600; // The most that Anthropic counts for an image.
  size_t bytes = 0;
  readJson(body, [&bytes](const JsonField& field) {
    const std::string_view key = field.path.substr(field.path.rfind('.') + 1);
    if (field.path.ends_with("source.data") || field.text.starts_with("data:")) {
      bytes += kAttachmentTokens * kBytesInToken;
    } else if (key != "signature" && key != "encrypted_content") {
      bytes += key.size() + field.text.size();
    }
  });
  return fmt::format(R"({{{}"input_tokens":{}}})",
                     api == Api::OtherAnthropic ? "" : R"("object":"response.input_tokens",)",
                     bytes / kBytesInToken + 1);
}

} // namespace warmgate::router
