#pragma once

#include "router/protocol/dialect.h"

namespace warmgate::router {

// Chat completions and completions, and what OpenAI's other APIs have in common with them.
class OpenAiDialect : public Dialect {
public:
  static std::string_view errorTypeOf(int status);

  using Dialect::Dialect;

  bool takesAutomaticMarker(const Piece& piece, const BodyLayout& layout) const override;
  bool looksBackTo(const Piece& piece, size_t breakpoint, const Prompt& prompt,
                   const BodyLayout& layout) const override;
  std::string_view markerMember(const BodyLayout& layout, Prefix prefix) const override;
  size_t prewarmOutputTokens(const BodyLayout& layout, const Recipient& to) const override;
  std::string prewarmOutputLimit(const BodyLayout& layout, const Recipient& to) const override;
  std::string prewarmCacheSetting(std::string_view body, const BodyLayout& layout,
                                  bool is_automatic) const override;
  bool isToolCallId(std::string_view field_path) const override;
  std::string toolResult(std::string_view id, bool is_custom_tool) const override;
  bool isPlainDelta(std::string_view data) const override;
  std::string errorBody(journal::Code code, std::string_view message) const override;
  std::string errorEvent(journal::Code code, std::string_view message,
                         size_t events_before) const override;

protected:
  static constexpr size_t kLeastReasoningOutput = 16;

  static std::string cacheOptions(const BodyLayout& layout, bool is_automatic,
                                  std::string_view more);
  static std::string errorObject(journal::Code code, std::string_view message);
};

} // namespace warmgate::router
