#pragma once

#include <deque>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "gateway/http/client/dialer.h"

struct redisReader;
struct redisReply;

namespace warmgate::gateway {

// A reply, or a part of one. A part that is missing or of another type reads as empty.
class RedisValue {
public:
  explicit RedisValue(const redisReply* reply) : reply_(reply) {}

  std::string_view text() const;
  size_t size() const;
  RedisValue operator[](size_t index) const;

private:
  const redisReply* reply_;
};

// One connection to Redis. hiredis speaks the protocol; the socket and TLS are the loop's own.
class RedisConnection final : public net::Disposable, private net::Connection::Handler {
public:
  using OnReply = std::function<void(RedisValue)>;
  using OnLost = std::function<void(const std::string& cause)>;

  // An error from Redis loses the connection too. `origin` must outlive it.
  RedisConnection(net::EventLoop& loop, const http::Origin& origin,
                  std::vector<net::SocketAddress> addresses, const config::RedisUrl& url,
                  OnLost on_lost);

  // Commands are buffered until it connects. `on_reply` is never called from inside this call.
  void send(std::initializer_list<std::string_view> words, OnReply on_reply = {});
  // Whether so much is unsent or unanswered that it should be given up.
  bool isClogged() const;
  // No callback follows.
  void close();

private:
  void onDialed(Result<http::Dialer::Dialed, http::Failure> dialed);
  void onData(std::string_view bytes) override;
  void onClosed(const std::string& failure) override;
  void lose(const std::string& cause);

  OnLost on_lost_;
  http::Dialer dialer_;
  std::unique_ptr<net::Connection> connection_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  std::string unsent_; // Until it is connected.
  std::deque<OnReply> awaited_;
  size_t reply_bytes_ = 0; // Since the last whole reply.
  bool closed_ = false;
};

} // namespace warmgate::gateway
