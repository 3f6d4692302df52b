#pragma once

#include <functional>
#include <memory>
#include <string>

#include "gateway/cluster/primary_finder.h"

namespace warmgate::gateway {

// A cluster's two streams in Redis, which every gateway writes and reads: one of events, which is
// also the history that a new gateway starts from, and one of heartbeats.
class Channel {
public:
  class Listener {
  public:
    virtual ~Listener() = default;
    virtual void onOpened() = 0;
    // `age` is by Redis's clock.
    virtual void onEntry(std::string_view bytes, bool is_beat, Duration age) = 0;
    // What was written may be lost. It can be opened again.
    virtual void onLost(const std::string& cause) = 0;
  };

  Channel(net::EventLoop& loop, const config::Cluster& settings, http::Origin origin,
          Listener& listener);

  // Reading goes on where it stopped.
  void open(std::shared_ptr<const net::TlsContext> tls);
  void close();
  bool isOpen() const { return reader_ != nullptr && opened_; }
  // Whether the last read left entries unread.
  bool isBehind() const { return behind_; }
  bool isClogged() const { return writer_ != nullptr && writer_->isClogged(); }

  // These need it open.
  void writeEvents(std::string_view bytes);
  void writeBeat(std::string_view bytes);
  // Values under keys of their own. No callback comes if the connection is lost.
  void set(std::string_view name, std::string_view value, int64_t seconds,
           std::function<void()> on_set);
  void get(std::string_view name, std::function<void(std::string_view value)> on_value);

private:
  void connect(const Result<PrimaryFinder::Found>& redis);
  void onTime(RedisValue time);
  void read();
  void onRead(RedisValue streams);
  void lose(const std::string& cause);
  void setClock(int64_t redis_ms);

  net::EventLoop& loop_;
  const config::RedisUrl url_;
  http::Origin origin_;
  Listener& listener_;
  const std::string key_start_;
  const std::string events_key_;
  const std::string beats_key_;
  PrimaryFinder finder_;
  std::unique_ptr<RedisConnection> writer_;
  std::unique_ptr<RedisConnection> reader_; // A blocking read needs a connection of its own.
  std::string last_event_;
  std::string last_beat_;
  MonoTime redis_epoch_; // When Redis's clock read 0.
  double usual_entry_bytes_ = 1024;
  uint64_t beats_ = 0;
  bool opened_ = false;
  bool behind_ = false;
};

} // namespace warmgate::gateway
