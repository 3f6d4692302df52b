// However a stream is split, it holds the same messages, and none can smuggle a line upstream.
#include <string>

#include "gateway/http/http1_parser.h"
#include "tests/fuzz/fuzzing.h"

namespace warmgate::fuzz {
namespace {

using http::Http1Parser;
using Reads = Http1Parser::Reads;

bool isOneLine(std::string_view text) {
  return text.find_first_of(std::string_view("\r\n\0", 3)) == std::string_view::npos;
}

std::string describe(const http::Headers& headers) {
  for (size_t i = 0; i < headers.size(); ++i) {
    const auto [name, value] = headers[i];
    require(!name.empty() && name.find_first_of(": \t") == std::string_view::npos &&
                isOneLine(name) && isOneLine(value),
            "a field is one line");
  }
  return std::string(http::endToEnd(headers, [](std::string_view) { return false; }).lines());
}

std::string takeHead(Http1Parser& parser, Reads reads) {
  if (reads == Reads::Responses) {
    const http::ResponseHead head = parser.takeResponse();
    require(head.status >= 200 && head.status <= 999, "a status is final and has three digits");
    return std::to_string(head.status) + describe(head.headers);
  }
  const http::RequestHead head = parser.takeRequest();
  require(isOneLine(head.target) && head.target.find(' ') == std::string::npos,
          "a target is one word");
  return head.method + head.target + describe(head.headers);
}

// How soon an error shows may depend on the pieces, so only whole messages count.
std::vector<std::string> messagesIn(std::string_view input, Reads reads, size_t piece_bytes) {
  Http1Parser parser(reads);
  std::vector<std::string> messages;
  std::string current;
  for (std::vector<char>& stored : piecesOf(input, piece_bytes)) {
    const std::vector<char> piece = std::move(stored);
    parser.feed({piece.data(), piece.size()});
    for (auto step = parser.next(); step != Http1Parser::Step::NeedMore; step = parser.next()) {
      if (step == Http1Parser::Step::Error) {
        require(!parser.error().cause.empty(), "an error has a cause");
        return messages;
      }
      if (step == Http1Parser::Step::Head) {
        current = takeHead(parser, reads);
      } else if (step == Http1Parser::Step::Body) {
        current += parser.body();
      } else {
        messages.push_back(current);
      }
    }
  }
  return messages;
}

} // namespace

void testOne(std::string_view input) {
  for (const Reads reads : {Reads::Requests, Reads::Responses}) {
    require(messagesIn(input, reads, input.size()) ==
                messagesIn(input, reads, smallPieceFor(input)),
            "splitting changes no message");
  }
}

} // namespace warmgate::fuzz
