#include "gateway/cluster/redis_connection.h"

#include <hiredis/hiredis.h>

#include "config/base/text.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kMaxUnsentBytes = 32 * kMiB;
constexpr size_t kMaxAwaited = 65'536;
constexpr size_t kMaxReplyBytes = 128 * kMiB;
constexpr size_t kMaxErrorBytes = 200;

} // namespace

std::string_view RedisValue::text() const {
  return reply_ != nullptr && reply_->str != nullptr ? std::string_view(reply_->str, reply_->len)
                                                     : "";
}

size_t RedisValue::size() const {
  return reply_ != nullptr && reply_->type == REDIS_REPLY_ARRAY ? reply_->elements : 0;
}

RedisValue RedisValue::operator[](size_t index) const {
  return RedisValue(index < size() ? reply_->element[index] : nullptr);
}

RedisConnection::RedisConnection(net::EventLoop& loop, const http::Origin& origin,
                                 std::vector<net::SocketAddress> addresses,
                                 const config::RedisUrl& url, OnLost on_lost)
    : on_lost_(std::move(on_lost)),
      dialer_(loop, origin, std::move(addresses),
              [this](http::Dialer&, auto dialed) { onDialed(std::move(dialed)); }),
      reader_(redisReaderCreate(), redisReaderFree) {
  if (!url.user.empty()) {
    send({"AUTH", url.user, url.password});
  } else if (!url.password.empty()) {
    send({"AUTH", url.password});
  }
  if (url.database != 0) {
    send({"SELECT", std::to_string(url.database)});
  }
}

void RedisConnection::send(std::initializer_list<std::string_view> words, OnReply on_reply) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* command = nullptr;
  const auto size =
      redisFormatCommandArgv(&command, static_cast<int>(words.size()), starts.data(), sizes.data());
  if (size < 0) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<char, void (*)(char*)> owner(command, redisFreeCommand);
  const std::string_view bytes(command, size);
  if (connection_) {
    connection_->write(bytes);
  } else {
    unsent_ += bytes;
  }
  awaited_.push_back(std::move(on_reply));
}

bool RedisConnection::isClogged() const {
  return awaited_.size() > kMaxAwaited ||
         (connection_ ? connection_->unsent() : unsent_.size()) > kMaxUnsentBytes;
}

void RedisConnection::close() {
  closed_ = true;
  dialer_.cancel();
  if (connection_) {
    connection_->close();
  }
}

void RedisConnection::onDialed(Result<http::Dialer::Dialed, http::Failure> dialed) {
  if (!dialed) {
    lose(dialed.error().cause);
    return;
  }
  connection_ = std::move(dialed->connection);
  connection_->setHandler(*this);
  connection_->write(std::exchange(unsent_, {}));
}

void RedisConnection::onData(std::string_view bytes) {
  reply_bytes_ += bytes.size();
  if (!reader_ || reply_bytes_ > kMaxReplyBytes ||
      redisReaderFeed(reader_.get(), bytes.data(), bytes.size()) != REDIS_OK) {
    lose("its reply is too large");
  }
  while (!closed_) {
    void* whole = nullptr;
    const int status = redisReaderGetReply(reader_.get(), &whole);
    const std::unique_ptr<redisReply, void (*)(void*)> reply(static_cast<redisReply*>(whole),
                                                             freeReplyObject);
    if (status != REDIS_OK || (reply && awaited_.empty())) {
      lose("it does not speak Redis's protocol");
    } else if (!reply) {
      return;
    } else if (const RedisValue value(reply.get()); reply->type == REDIS_REPLY_ERROR) {
      // An unknown command is quoted with its arguments.
      const std::string_view error = value.text().substr(0, value.text().find(", with args"));
      lose("it says " + config::printable(error.substr(0, kMaxErrorBytes)));
    } else {
      reply_bytes_ = 0;
      const OnReply on_reply = std::move(awaited_.front());
      awaited_.pop_front();
      if (on_reply) {
        on_reply(value);
      }
    }
  }
}

void RedisConnection::onClosed(const std::string& failure) {
  lose(failure.empty() ? "it closed the connection" : failure);
}

void RedisConnection::lose(const std::string& cause) {
  if (!closed_) {
    close();
    on_lost_(cause);
  }
}

} // namespace warmgate::gateway
