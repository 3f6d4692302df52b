// However a stream is split, every byte is relayed once and its events say the same.
#include <string>

#include "gateway/http/sse_reader.h"
#include "router/protocol/reply.h"
#include "tests/fuzz/fuzzing.h"

namespace warmgate::fuzz {
namespace {

std::vector<std::string> dataIn(std::string_view input, size_t piece_bytes) {
  http::SseReader reader;
  std::string relayed;
  std::vector<std::string> data;
  for (std::vector<char>& stored : piecesOf(input, piece_bytes)) {
    const std::vector<char> piece = std::move(stored);
    reader.feed({piece.data(), piece.size()});
    for (http::SseReader::Event event; reader.next(event);) {
      relayed += event.raw;
      if (!event.data.empty()) {
        data.emplace_back(event.data);
      }
    }
  }
  require(relayed.append(reader.unfinished()) == input, "every byte is relayed once");
  return data;
}

} // namespace

void testOne(std::string_view input) {
  const std::vector<std::string> data = dataIn(input, input.size());
  require(data == dataIn(input, smallPieceFor(input)), "splitting changes no event");
  using enum router::Api;
  for (const router::Api api : {Chat, Responses, Messages}) {
    router::Reply reply{.api = api};
    for (const std::string& event : data) {
      reply.observeEvent(event);
    }
    const journal::Usage& usage = reply.cost.usage;
    require(usage.input_tokens.value_or(0) >= 0 && usage.output_tokens.value_or(0) >= 0 &&
                reply.cost.billed_usd_micros.value_or(0) >= 0,
            "no count is negative");
  }
}

} // namespace warmgate::fuzz
