#include "gateway/cluster/channel.h"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "config/base/digest.h"
#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

constexpr int64_t kHistoryMillis = 3'600'000;
constexpr double kHistoryBytes = 64 * kMiB;
constexpr double kEntryOverhead = 32;
constexpr double kEntryWeight = 0.002;
constexpr std::string_view kBeatsKept = "4096";
constexpr std::string_view kKeyLifetimeSeconds = "86400";
constexpr uint64_t kBeatsBetweenRenewals = 16;
constexpr size_t kEntriesInRead = 256;
constexpr int64_t kLatestMillis = int64_t{1} << 48;

// Clusters with other secrets, or other formats, can share a Redis and never meet.
std::string keyStartOf(std::string_view secret) {
  const std::string name = config::digestOf("warmgate name " + std::string(secret)).substr(0, 16);
  return fmt::format("warmgate:2:{{{}}}:", name);
}

// An entry's id starts with Redis's time in milliseconds.
int64_t leadingNumber(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::clamp<int64_t>(number, 0, kLatestMillis);
}

} // namespace

Channel::Channel(net::EventLoop& loop, const config::Cluster& settings, http::Origin origin,
                 Listener& listener)
    : loop_(loop), url_(settings.redis), origin_(std::move(origin)), listener_(listener),
      key_start_(keyStartOf(settings.secret)), events_key_(key_start_ + "notices"),
      beats_key_(key_start_ + "beats"),
      finder_(loop, settings, [this](const auto& redis) { connect(redis); }) {}

void Channel::open(std::shared_ptr<const net::TlsContext> tls) {
  origin_.tls = std::move(tls);
  finder_.find(origin_);
}

void Channel::connect(const Result<PrimaryFinder::Found>& redis) {
  if (!redis) {
    lose(redis.error());
    return;
  }
  origin_.address = redis->name;
  for (auto* connection : {&writer_, &reader_}) {
    *connection = std::make_unique<RedisConnection>(
        loop_, origin_, redis->addresses, url_, [this](const std::string& cause) { lose(cause); });
  }
  reader_->send({"TIME"}, [this](RedisValue time) { onTime(time); });
}

void Channel::close() {
  opened_ = false;
  finder_.cancel();
  for (auto* connection : {&writer_, &reader_}) {
    if (*connection) {
      (*connection)->close();
      loop_.dispose(std::move(*connection));
    }
  }
}

void Channel::lose(const std::string& cause) {
  close();
  listener_.onLost(cause);
}

void Channel::setClock(int64_t redis_ms) {
  redis_epoch_ = net::now() - std::chrono::milliseconds(redis_ms);
}

// After a failover Redis's clock may have gone back, and a read from a future id would return
// nothing.
void Channel::onTime(RedisValue time) {
  const int64_t now_ms = std::min(
      leadingNumber(time[0].text()) * 1000 + leadingNumber(time[1].text()) / 1000, kLatestMillis);
  setClock(now_ms);
  const int64_t last_ms = leadingNumber(last_event_);
  const int64_t from_ms =
      std::max<int64_t>(std::clamp(last_ms, now_ms - kHistoryMillis, now_ms), 0);
  if (from_ms != last_ms || last_event_.empty()) {
    last_event_ = std::to_string(from_ms);
  }
  last_beat_ = std::to_string(std::max<int64_t>(now_ms - 1, 0));
  opened_ = behind_ = true;
  read();
  listener_.onOpened();
}

void Channel::read() {
  reader_->send({"XREAD", "COUNT", std::to_string(kEntriesInRead), "BLOCK", "0", "STREAMS",
                 events_key_, beats_key_, last_event_, last_beat_},
                [this](RedisValue streams) { onRead(streams); });
}

void Channel::onRead(RedisValue streams) {
  behind_ = false;
  for (size_t at = 0; at < streams.size(); ++at) {
    const bool are_beats = streams[at][0].text() == beats_key_;
    const RedisValue entries = streams[at][1];
    behind_ = behind_ || (!are_beats && entries.size() == kEntriesInRead);
    for (size_t next = 0; next < entries.size() && opened_; ++next) {
      const std::string_view id = entries[next][0].text();
      (are_beats ? last_beat_ : last_event_) = id;
      const Duration age = net::now() - redis_epoch_ - std::chrono::milliseconds(leadingNumber(id));
      listener_.onEntry(entries[next][1][1].text(), are_beats, age);
    }
  }
  if (opened_) {
    read();
  }
}

// Redis caps a stream by its number of entries, so derive that from a moving average of their size.
void Channel::writeEvents(std::string_view bytes) {
  usual_entry_bytes_ +=
      kEntryWeight * (static_cast<double>(bytes.size()) + kEntryOverhead - usual_entry_bytes_);
  const std::string kept = std::to_string(static_cast<int64_t>(kHistoryBytes / usual_entry_bytes_));
  writer_->send({"XADD", events_key_, "MAXLEN", "~", kept, "*", "m", bytes});
}

void Channel::set(std::string_view name, std::string_view value, int64_t seconds,
                  std::function<void()> on_set) {
  writer_->send({"SET", key_start_ + std::string(name), value, "EX", std::to_string(seconds)},
                [on_set = std::move(on_set)](RedisValue) { on_set(); });
}

void Channel::get(std::string_view name, std::function<void(std::string_view)> on_value) {
  writer_->send({"GET", key_start_ + std::string(name)},
                [on_value = std::move(on_value)](RedisValue value) { on_value(value.text()); });
}

void Channel::writeBeat(std::string_view bytes) {
  writer_->send({"XADD", beats_key_, "MAXLEN", "~", kBeatsKept, "*", "m", bytes},
                [this](RedisValue id) { setClock(leadingNumber(id.text())); });
  if (beats_++ % kBeatsBetweenRenewals == 0) {
    writer_->send({"EXPIRE", events_key_, kKeyLifetimeSeconds});
    writer_->send({"EXPIRE", beats_key_, kKeyLifetimeSeconds});
  }
}

} // namespace warmgate::gateway
