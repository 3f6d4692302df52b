#pragma once

#include "router/protocol/translate/codec.h"

// Anthropic's Messages API.
namespace warmgate::router::translation::messages {

// Anthropic refuses an id that is not plain, and an engine may want its own back. So a client is
// given such an id in hex, behind this.
constexpr std::string_view kHexIdPrefix = "toolu_hex_";

std::unique_ptr<RequestReader> requestReader(const Form& to);
std::string writeRequest(Conversation& conversation, const Form& form);
std::unique_ptr<ReplyReader> replyReader();
std::unique_ptr<ReplyWriter> replyWriter(const ReplyWriter::Context& context);

} // namespace warmgate::router::translation::messages
