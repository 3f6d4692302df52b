#include "gateway/tracing/exporter.h"

#include <deque>
#include <mutex>
#include <thread>

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "config/version.h"
#include "gateway/http/client/fetch.h"
#include "gateway/http/client/pool.h"
#include "gateway/http/retry_after.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kBatchBytes = 512 * kKiB;
constexpr size_t kMaxBatches = 16;
constexpr Duration kLinger = std::chrono::milliseconds(500);
constexpr Duration kAnswerTimeout = std::chrono::seconds(10);
constexpr Duration kLongestPause = std::chrono::seconds(30);
constexpr Duration kExitTimeout = std::chrono::seconds(2);
constexpr int kMaxTries = 6;

std::string hostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The statuses that OTLP defines as retriable.
bool isRetriable(int status) {
  return status == 429 || status == 502 || status == 503 || status == 504;
}

} // namespace

class SpanExporter::Impl {
public:
  ~Impl() {
    if (thread_.joinable()) {
      loop_.post([this] { close(); });
      thread_.join();
    }
  }

  void configure(const std::optional<Collector>& collector) {
    if (collector && !thread_.joinable()) {
      thread_ = std::thread([this] { loop_.run(); });
    }
    if (thread_.joinable()) {
      loop_.post([this, collector] { switchTo(collector); });
    }
  }

  void add(const otlp::Spans& spans) {
    const std::lock_guard lock(mutex_);
    if (queue_.empty() || queue_.back().bytes.size() >= kBatchBytes) {
      if (queue_.size() == kMaxBatches) {
        counts_.dropped += spans.count;
        return;
      }
      queue_.emplace_back();
      loop_.post([this] { schedule(); });
    }
    queue_.back().bytes += spans.bytes;
    queue_.back().count += spans.count;
  }

  Counts counts() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

private:
  void switchTo(const std::optional<Collector>& collector) {
    if (collector && collector_ && collector->settings == collector_->settings &&
        collector->origin.resolvers == collector_->origin.resolvers) {
      return;
    }
    fetch_.reset();
    pool_.reset();
    if ((collector_ = collector)) {
      pool_.emplace(loop_, collector_->origin);
    }
    tries_ = 0;
    send();
  }

  void close() {
    closing_ = true;
    exit_deadline_.runAfter(kExitTimeout);
    if (!fetch_) {
      send();
    }
  }

  size_t queued() const {
    const std::lock_guard lock(mutex_);
    return queue_.size();
  }

  // A full batch is sent at once. A partial one waits briefly for more spans.
  void schedule() {
    if (const size_t batches = queued(); batch_.count == 0 && (batches > 0 || closing_)) {
      timer_.runAfter(batches > 1 || closing_ ? Duration::zero() : kLinger);
    }
  }

  void takeBatch() {
    const std::lock_guard lock(mutex_);
    if (batch_.count == 0 && !queue_.empty()) {
      batch_ = std::move(queue_.front());
      queue_.pop_front();
    }
  }

  void send() {
    takeBatch();
    if (batch_.count > 0 && collector_) {
      ++tries_;
      timer_.runAfter(kAnswerTimeout);
      fetch_.emplace(*pool_, request(), [this](const auto& response) { onAnswer(response); });
    } else if (batch_.count > 0) {
      settle(batch_.count);
    } else if (closing_) {
      loop_.stop();
    }
  }

  http::Request request() const {
    const config::Tracing& settings = collector_->settings;
    http::Request request{.target = settings.url.path};
    request.headers.add("content-type", "application/x-protobuf");
    for (const auto& [name, value] : settings.headers) {
      request.headers.add(name, value);
    }
    request.body = http::Body::of(otlp::exportRequest({{"service.name", settings.service_name},
                                                       {"service.version", version()},
                                                       {"host.name", host_}},
                                                      batch_));
    return request;
  }

  void onAnswer(const Result<http::Response, http::Failure>& response) {
    fetch_.reset();
    if (!response) {
      onFailure(response.error().cause, true);
    } else if (const http::ResponseHead& head = response->head; !head.succeeded()) {
      onFailure(fmt::format("status {}", head.status), isRetriable(head.status),
                http::retryAfter(head.headers, std::time(nullptr)));
    } else {
      if (std::exchange(failing_, false)) {
        spdlog::info("tracing: the collector takes spans again");
      }
      settle(std::min<uint64_t>(otlp::rejectedSpans(response->body), batch_.count));
    }
  }

  void onTimer() {
    if (fetch_) {
      fetch_.reset();
      onFailure("no answer in " + describeDuration(kAnswerTimeout), true);
    } else {
      send();
    }
  }

  void onFailure(std::string_view cause, bool is_retriable, std::optional<Duration> pause = {}) {
    if (!std::exchange(failing_, true)) {
      spdlog::warn("tracing: cannot send spans to {}: {}", collector_->settings.url.text(), cause);
    }
    if (is_retriable && tries_ < kMaxTries && !closing_) {
      timer_.runAfter(std::clamp(pause.value_or(kLinger * (1 << tries_)), kLinger, kLongestPause));
    } else {
      settle(batch_.count);
    }
  }

  void settle(uint64_t dropped) {
    {
      const std::lock_guard lock(mutex_);
      counts_.exported += batch_.count - dropped;
      counts_.dropped += dropped;
    }
    batch_ = {};
    tries_ = 0;
    timer_.cancel();
    schedule();
  }

  mutable std::mutex mutex_; // Guards the next two. The rest belongs to the loop.
  std::deque<otlp::Spans> queue_;
  Counts counts_;

  const std::string host_ = hostName();
  net::EventLoop loop_;
  net::Event timer_{loop_, [this](short) { onTimer(); }};
  net::Event exit_deadline_{loop_, [this](short) { loop_.stop(); }};
  std::optional<Collector> collector_;
  std::optional<http::Pool> pool_;
  std::optional<http::Fetch> fetch_;
  otlp::Spans batch_; // On its way, or between tries.
  int tries_ = 0;
  bool failing_ = false;
  bool closing_ = false;
  std::thread thread_; // From the first collector on.
};

SpanExporter::SpanExporter() : impl_(std::make_unique<Impl>()) {}

SpanExporter::~SpanExporter() = default;

void SpanExporter::configure(const std::optional<Collector>& collector) {
  impl_->configure(collector);
}

void SpanExporter::add(const otlp::Spans& spans) {
  impl_->add(spans);
}

SpanExporter::Counts SpanExporter::counts() const {
  return impl_->counts();
}

} // namespace warmgate::gateway
