#pragma once

#include "router/protocol/dialects/openai.h"

namespace warmgate::router {

// OpenAI's Responses API.
class ResponsesDialect final : public OpenAiDialect {
public:
  using OpenAiDialect::OpenAiDialect;

  // Codex skips an `error` event, and stops only at this one.
  static std::string failedEvent(std::string_view code, std::string_view message,
                                 size_t events_before);

  size_t prewarmOutputTokens(const BodyLayout& layout, const Recipient& to) const override;
  std::string prewarmOutputLimit(const BodyLayout& layout, const Recipient& to) const override;
  std::string prewarmCacheSetting(std::string_view body, const BodyLayout& layout,
                                  bool is_automatic) const override;
  bool isToolCallId(std::string_view field_path) const override;
  std::string toolResult(std::string_view id, bool is_custom_tool) const override;
  void readField(std::string_view& field_path, std::string_view text,
                 ReplyPart& part) const override;
  bool isPlainDelta(std::string_view data) const override;
  std::string errorEvent(journal::Code code, std::string_view message,
                         size_t events_before) const override;
};

} // namespace warmgate::router
