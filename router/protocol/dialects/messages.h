#pragma once

#include "router/protocol/dialect.h"

namespace warmgate::router {

// Anthropic's Messages API.
class MessagesDialect final : public Dialect {
public:
  static std::string_view errorTypeOf(int status);

  using Dialect::Dialect;

  size_t leastOutputWith(std::string_view key, std::string_view flattened) const override;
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
  void readField(std::string_view& field_path, std::string_view text,
                 ReplyPart& part) const override;
  bool isPlainDelta(std::string_view data) const override;
  std::string errorBody(journal::Code code, std::string_view message) const override;
  std::string errorEvent(journal::Code code, std::string_view message,
                         size_t events_before) const override;
};

} // namespace warmgate::router
