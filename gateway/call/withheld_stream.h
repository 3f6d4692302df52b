#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gateway/http/server/stream.h"

namespace warmgate::gateway {

// Passes a response on to its client, except for whatever would show that it is over. A short body
// of known length is kept back whole, with its head, so that an error can still take its place.
class WithheldStream final : public http::ServerStream {
public:
  enum class Seen : uint8_t { Nothing, AllBeforeTheEnd, PartOfTheEnd };

  explicit WithheldStream(http::ServerStream& client) : client_(client) {}

  // Starts withholding. Call it before the head is sent. Without it, everything passes at once.
  void withhold() { is_open_ = false; }
  bool withholds() const { return !is_open_; }

  void sendHead(int status, const http::Headers& headers, std::optional<uint64_t> length) override;
  void sendData(std::string_view bytes) override;
  void sendEnd() override { finish(&ServerStream::sendEnd); }
  void abort() override { finish(&ServerStream::abort); }
  bool congested() const override { return client_.congested(); }
  bool endsByClosing() const override { return client_.endsByClosing(); }
  void pauseReceiving() override { client_.pauseReceiving(); }
  void resumeReceiving() override { client_.resumeReceiving(); }

  http::ServerStream& client() { return client_; }
  MonoTime lastSentAt() const { return last_sent_at_; }
  // What is sent from now on belongs to the end, as a stream's last event does.
  void markEnd() { keeping_ = is_at_end_ = !is_open_; }
  // These two hold back a stream in the middle, rather than at its end.
  void pause() { keeping_ = !is_open_; }
  void resume();
  // These two send or drop what is withheld. Afterwards everything passes at once.
  void release();
  Seen discard();

private:
  struct Head {
    int status = 0;
    http::Headers headers;
    std::optional<uint64_t> length;
  };

  using Finish = void (ServerStream::*)();

  void finish(Finish how);
  void releaseHead();

  http::ServerStream& client_;
  std::optional<Head> head_;
  std::string kept_;
  std::optional<uint64_t> body_left_;
  MonoTime last_sent_at_;
  Finish finish_ = nullptr;
  Seen seen_ = Seen::Nothing;
  bool keeping_ = false;
  bool is_at_end_ = false;
  bool is_open_ = true;
};

} // namespace warmgate::gateway
