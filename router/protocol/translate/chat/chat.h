#pragma once

#include "router/protocol/translate/codec.h"

// OpenAI's Chat Completions API.
namespace warmgate::router::translation::chat {

std::unique_ptr<RequestReader> requestReader(const Form& to);
std::string writeRequest(Conversation& conversation, const Form& form);
std::unique_ptr<ReplyReader> replyReader();
std::unique_ptr<ReplyWriter> replyWriter(const ReplyWriter::Context& context);

} // namespace warmgate::router::translation::chat
