// In each direction, a reply fails or says the same as a stream and as a body. Each line of the
// input is an event's data, and the whole is also tried as a body.
#include <map>

#include "gateway/http/sse_reader.h"
#include "router/protocol/translate/reply_translator.h"
#include "tests/fuzz/fuzzing.h"

namespace warmgate::fuzz {
namespace {

using router::Api;
using router::translation::Answer;
using router::translation::Block;
using router::translation::ClientTool;
using router::translation::codecOf;
using router::translation::isBlank;
using router::translation::ReplyPlan;
using router::translation::ReplyReader;

// Absent if it has failed.
std::optional<std::string> translatedReply(std::string_view input, Api from, Api to, bool streams,
                                           bool is_body) {
  auto plan = std::make_shared<ReplyPlan>(ReplyPlan{.model = "m", .streams = streams});
  plan->tools["a__b"] = {ClientTool::Kind::Function, "b", "a"};
  plan->tools["custom"] = {ClientTool::Kind::Custom, "custom"};
  router::ReplyTranslator translator({from, to, plan, {"id"}});
  router::Reply reply{.api = from};
  if (is_body) {
    reply.observeBody(input);
    translator.onBody(input);
  }
  for (std::string_view rest = is_body ? "" : input; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (!line.empty()) {
      reply.observeEvent(line);
      translator.onEvent(line, reply);
    }
  }
  translator.onEnd(reply);
  return translator.fault().empty() && !translator.error() ? std::optional(translator.take())
                                                           : std::nullopt;
}

// What a client makes of it: its text, its reasoning and its calls.
std::map<Block::Kind, std::string> gistOf(std::string_view output, Api api, bool is_stream) {
  Answer answer;
  const std::unique_ptr<ReplyReader> reader = codecOf(api).reply_reader();
  if (!is_stream) {
    require(reader->readBody(Json::parse(output).value(), answer), "a body is of its API");
  }
  http::SseReader events;
  events.feed(is_stream ? output : "");
  for (http::SseReader::Event event; events.next(event);) {
    if (event.data != "[DONE]") {
      reader->readEvent(Json::parse(event.data).value(), answer);
    }
  }
  std::map<Block::Kind, std::string> gist;
  for (const Block& block : answer.blocks()) {
    std::string text = block.kind == Block::Kind::Call ? block.name : block.text;
    std::erase_if(text, [](char c) { return isBlank({&c, 1}); });
    if (!text.empty()) {
      gist[block.kind] += text;
    }
  }
  return gist;
}

} // namespace

void testOne(std::string_view input) {
  using enum router::Api;
  for (const Api from : {Chat, Responses, Messages}) {
    for (const Api to : {Chat, Responses, Messages}) {
      for (const bool is_body : {false, true}) {
        const auto stream =
            to != from ? translatedReply(input, from, to, true, is_body) : std::nullopt;
        if (!stream) {
          continue;
        }
        const auto body = translatedReply(input, from, to, false, is_body);
        require(body.has_value(), "what can be streamed can be sent whole");
        require(gistOf(*stream, to, true) == gistOf(body.value_or(""), to, false),
                "a stream says what its body does");
      }
    }
  }
}

} // namespace warmgate::fuzz
