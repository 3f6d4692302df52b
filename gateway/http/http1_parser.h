#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "config/base/units.h"
#include "gateway/http/message.h"

namespace warmgate::http {

// Turns the bytes of one HTTP/1.1 connection into messages, a step at a time.
class Http1Parser {
public:
  enum class Reads : uint8_t { Requests, Responses };
  enum class Step : uint8_t { NeedMore, Head, Body, End, Error };

  explicit Http1Parser(Reads reads, size_t max_head = kUsualHeadBytes);
  ~Http1Parser();

  // The bytes are borrowed until `next` returns NeedMore, or until `keepUnread`.
  void feed(std::string_view bytes);
  Step next();
  void keepUnread();
  size_t unread() const { return input_.size(); }
  // Whether a message has begun and not ended.
  bool inMessage() const;
  // Whether the peer's close is the proper end of the message.
  bool endsAtClose() const;

  // After Head. Interim (1xx) responses are skipped.
  RequestHead takeRequest();
  ResponseHead takeResponse();
  bool keepAlive() const;
  bool isHttp10() const;
  // After Body; valid until the next call.
  std::string_view body() const;
  // After Error, which is final.
  const ProtocolError& error() const { return error_; }

private:
  class Message;

  bool beginMessage();
  Step endHead();
  Step needMore();
  Step failWith(int status, std::string cause);

  Reads reads_;
  size_t max_head_;
  std::unique_ptr<Message> message_;
  std::string_view input_;
  std::string kept_; // Backs `input_` when it is not empty.
  size_t head_bytes_ = 0;
  ProtocolError error_;
};

} // namespace warmgate::http
