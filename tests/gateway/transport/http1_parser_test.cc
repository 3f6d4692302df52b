#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "gateway/http/http1_parser.h"

namespace warmgate::http {
namespace {

using namespace std::string_literals;
using Reads = Http1Parser::Reads;
using Step = Http1Parser::Step;

const std::string kPost = "POST / HTTP/1.1\r\nHost: h\r\n";
const std::string kChunkedPost = kPost + "Transfer-Encoding: chunked\r\n\r\n";
const std::string kChunkedPostSeen = "<POST / host transfer-encoding ?>";
const std::string kGet = "GET /next HTTP/1.1\r\nHost: h\r\n\r\n";
const std::string kGetSeen = "<GET /next host 0>$";

template <typename Head>
std::string describe(const std::string& start, const Head& head) {
  std::string text = "<" + start;
  for (size_t i = 0; i < head.headers.size(); ++i) {
    text.append(" ").append(head.headers[i].name);
  }
  return text + " " + (head.body_length ? std::to_string(*head.body_length) : "?") + ">";
}

// Appends "<start line, header names, length>" for a head, a body's bytes, and "$" for an end.
// False after an error, which replaces it all with "error STATUS".
bool drain(Http1Parser& parser, Reads reads, std::string& seen) {
  for (Step step = parser.next(); step != Step::NeedMore; step = parser.next()) {
    if (step == Step::Error) {
      seen = "error " + std::to_string(parser.error().status);
      return false;
    }
    if (step != Step::Head) {
      seen += step == Step::Body ? parser.body() : "$";
    } else if (reads == Reads::Requests) {
      const RequestHead head = parser.takeRequest();
      seen += describe(head.method + " " + head.target, head);
    } else {
      const ResponseHead head = parser.takeResponse();
      seen += describe(std::to_string(head.status), head);
    }
  }
  return true;
}

// Feeds `first` bytes, then `rest` at a time. Each piece is freed as soon as the parser may no
// longer use it.
std::string parse(Reads reads, std::string_view input, size_t first, size_t rest) {
  Http1Parser parser(reads);
  std::string seen;
  for (size_t size = first; !input.empty(); size = rest) {
    const std::string_view part = input.substr(0, size);
    input.remove_prefix(part.size());
    const std::vector<char> piece(part.begin(), part.end());
    parser.feed({piece.data(), piece.size()});
    if (!drain(parser, reads, seen)) {
      return seen;
    }
  }
  if (parser.inMessage()) {
    seen += parser.endsAtClose() ? " (ends at close)" : " (unfinished)";
  }
  return seen;
}

void expectAtEverySplit(Reads reads, const std::string& input, const std::string& expected) {
  SCOPED_TRACE(input);
  ASSERT_EQ(parse(reads, input, 1, 1), expected) << "a byte at a time";
  for (size_t split = 1; split <= input.size(); ++split) {
    ASSERT_EQ(parse(reads, input, split, input.size()), expected) << "split at " << split;
  }
}

void expectRequest(const std::string& input, const std::string& expected) {
  expectAtEverySplit(Reads::Requests, input, expected);
}

void expectResponse(const std::string& input, const std::string& expected) {
  expectAtEverySplit(Reads::Responses, input, expected);
}

std::string parseLargeRequest(const std::string& input) {
  return parse(Reads::Requests, input, 4 * kKiB, 4 * kKiB);
}

TEST(Http1Parser, ReadsPipelinedRequestsInOrder) {
  expectRequest(kPost + "Content-Length: 5\r\n\r\nhello" + kGet + kChunkedPost +
                    "2\r\nab\r\nA;name=value\r\n0123456789\r\n0\r\n\r\n" + kGet,
                "<POST / host content-length 5>hello$" + kGetSeen + kChunkedPostSeen +
                    "ab0123456789$" + kGetSeen);
}

TEST(Http1Parser, ReadsAnEmptyChunkedBody) {
  expectRequest(kChunkedPost + "0\r\n\r\n" + kGet, kChunkedPostSeen + "$" + kGetSeen);
}

TEST(Http1Parser, DeliversPartOfAChunkAtOnce) {
  expectRequest(kChunkedPost + "10\r\nabc", kChunkedPostSeen + "abc (unfinished)");
}

TEST(Http1Parser, DropsTrailers) {
  Http1Parser parser(Reads::Requests);
  const std::string input = kChunkedPost + "0\r\nAuthorization: secret\r\n\r\n";
  parser.feed(input);
  ASSERT_EQ(parser.next(), Step::Head);
  ASSERT_EQ(parser.next(), Step::End);
  EXPECT_FALSE(parser.takeRequest().headers.find("authorization"));
  expectRequest(input + kGet, kChunkedPostSeen + "$" + kGetSeen);
}

TEST(Http1Parser, SkipsBlankLinesBeforeARequest) {
  expectRequest("\r\n\r\n" + kGet + "\r\n" + kGet + "\r\n", kGetSeen + kGetSeen);
}

TEST(Http1Parser, ReducesAnAbsoluteTargetToItsPathAndQuery) {
  expectRequest("GET http://h:1/a?b HTTP/1.1\r\nHost: h\r\n\r\n", "<GET /a?b host 0>$");
  expectRequest("GET http://h HTTP/1.1\r\nHost: h\r\n\r\n", "<GET / host 0>$");
  expectRequest("GET http://h?q=/a HTTP/1.1\r\nHost: h\r\n\r\n", "<GET /?q=/a host 0>$");
  expectRequest("GET /a?u=http://h/b HTTP/1.1\r\nHost: h\r\n\r\n", "<GET /a?u=http://h/b host 0>$");
}

TEST(Http1Parser, RefusesAmbiguousFraming) {
  for (const char* fields : {
           "Transfer-Encoding: gzip\r\n",
           "Transfer-Encoding: gzip, chunked\r\n",
           "Transfer-Encoding: chunked, gzip\r\n",
           "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n",
           "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n",
           "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
           "Content-Length: 5\r\nContent-Length: 6\r\n",
           "Content-Length: -5\r\n",
           "Content-Length: 99999999999999999999999\r\n",
           "Content-Length : 5\r\n",
       }) {
    expectRequest(kPost + fields + "\r\n0\r\n\r\n", "error 400");
  }
  expectRequest("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "error 400");
}

TEST(Http1Parser, RefusesMalformedRequests) {
  for (const std::string& input : {
           "GET / HTTP/1.1\r\n\r\n"s,
           kPost + "Host: other\r\n\r\n",
           "GET / HTTP/1.1\nHost: h\n\n"s,
           "GET / HTTP/2.0\r\nHost: h\r\n\r\n"s,
           "GET /a b HTTP/1.1\r\nHost: h\r\n\r\n"s,
           kPost + ": no name\r\n\r\n",
           kPost + "A: b\rc\r\n\r\n",
           kPost + "A: b\nc\r\n\r\n",
           kPost + "A: b\0c\r\n\r\n"s,
           kChunkedPost + "zz\r\nab\r\n0\r\n\r\n",
           kChunkedPost + "2\r\nabc\r\n0\r\n\r\n",
           kChunkedPost + "10000000000000002\r\nab\r\n0\r\n\r\n",
       }) {
    expectRequest(input, "error 400");
  }
}

TEST(Http1Parser, UnfoldsAFoldedHeaderToOneLine) {
  Http1Parser parser(Reads::Requests);
  const std::string input = kPost + "A: b\r\n c\r\n\r\n";
  parser.feed(input);
  ASSERT_EQ(parser.next(), Step::Head);
  EXPECT_EQ(parser.takeRequest().headers.lines(), "host: h\r\na: b c\r\n");
}

TEST(Http1Parser, AnErrorIsFinal) {
  Http1Parser parser(Reads::Requests);
  parser.feed("GET / HTTP/1.1\r\n\r\n");
  ASSERT_EQ(parser.next(), Step::Error);
  parser.feed(kGet);
  EXPECT_EQ(parser.next(), Step::Error);
  EXPECT_EQ(parser.error().cause, "malformed HTTP: a request needs exactly one Host header");
}

TEST(Http1Parser, LimitsTheBytesOfAHead) {
  const auto head_of = [](size_t bytes) {
    return kPost + "A: " + std::string(bytes - kPost.size() - 7, 'a') + "\r\n\r\n";
  };
  EXPECT_EQ(parseLargeRequest(head_of(kUsualHeadBytes)), "<POST / host a 0>$");
  EXPECT_EQ(parseLargeRequest(head_of(kUsualHeadBytes + 1)), "error 431");
  EXPECT_EQ(parseLargeRequest("GET /" + std::string(kUsualHeadBytes, 'a')), "error 431");
}

TEST(Http1Parser, LimitsTheNumberOfFields) {
  std::string head = kPost;
  for (size_t i = 1; i < kMaxHeaderFields; ++i) {
    head += "A: b\r\n";
  }
  EXPECT_TRUE(parseLargeRequest(head + "\r\n").ends_with("a 0>$"));
  EXPECT_EQ(parseLargeRequest(head + "A: b\r\n\r\n"), "error 431");
}

TEST(Http1Parser, LimitsAChunkSizeLineAndATrailer) {
  const std::string endless(100 * kKiB, 'a');
  EXPECT_EQ(parseLargeRequest(kChunkedPost + "1;" + endless), "error 400");
  EXPECT_EQ(parseLargeRequest(kChunkedPost + "0\r\nA: " + endless), "error 400");
}

TEST(Http1Parser, SetsNoLimitOnABody) {
  expectRequest(kPost + "Content-Length: 5000000000\r\n\r\nab",
                "<POST / host content-length 5000000000>ab (unfinished)");
  expectRequest(kChunkedPost + "100000000\r\nab", kChunkedPostSeen + "ab (unfinished)");
  expectResponse("HTTP/1.1 200 OK\r\nContent-Length: 5000000000\r\n\r\nab",
                 "<200 content-length 5000000000>ab (unfinished)");
}

TEST(Http1Parser, ReadsEachFramingOfAResponse) {
  expectResponse("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi", "<200 content-length 2>hi$");
  expectResponse("HTTP/1.1 200 \r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
                 "<200 transfer-encoding ?>hi$");
  expectResponse("HTTP/1.1 200 OK\r\n\r\nhi", "<200 ?>hi (ends at close)");
  expectResponse("HTTP/1.1 204 No Content\r\n\r\n", "<204 0>$");
  expectResponse("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n",
                 "<304 content-length 0>$");
}

TEST(Http1Parser, SkipsInterimResponses) {
  expectResponse("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n"
                 "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi",
                 "<200 content-length 2>hi$");
}

TEST(Http1Parser, RefusesMalformedResponses) {
  expectResponse("HTTP/1.1 099 Odd\r\nContent-Length: 2\r\n\r\nhi", "error 400");
  expectResponse("HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\nhi", "error 400");
  expectResponse("SSH-2.0-server\r\n\r\n", "error 400");
}

TEST(Http1Parser, TellsWhetherTheConnectionMayBeKept) {
  const auto keeps = [](std::string_view head) {
    Http1Parser parser(Reads::Responses);
    parser.feed(head);
    EXPECT_EQ(parser.next(), Step::Head);
    return parser.keepAlive();
  };
  EXPECT_TRUE(keeps("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n"));
  EXPECT_FALSE(keeps("HTTP/1.1 200 OK\r\nContent-Length: 1\r\nConnection: Close\r\n\r\n"));
  EXPECT_FALSE(keeps("HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\n"));
  EXPECT_FALSE(keeps("HTTP/1.1 200 OK\r\n\r\n"));
}

TEST(Http1Parser, KeepsUnreadBytesWhenTheirBufferGoes) {
  Http1Parser parser(Reads::Requests);
  std::string buffer = kGet + kGet;
  parser.feed(buffer);
  ASSERT_EQ(parser.next(), Step::Head);
  ASSERT_EQ(parser.next(), Step::End);
  parser.keepUnread();
  buffer.assign(buffer.size(), '#');
  parser.feed(kGet);

  std::string seen;
  drain(parser, Reads::Requests, seen);
  EXPECT_EQ(seen, kGetSeen + kGetSeen);
}

} // namespace
} // namespace warmgate::http
