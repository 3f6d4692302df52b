#include "gateway/upstream/slot_copy_job.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include <spdlog/spdlog.h>

#include "config/base/json_reader.h"
#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

// No call can use a slot during a copy, so a hung copy must time out before the waiting calls do.
constexpr Duration kMaxCopyTime = std::chrono::seconds(45);

// Engines may share a folder, so the name holds the endpoint's. The server refuses ':' and "..".
std::string fileName(std::string_view endpoint, size_t file) {
  std::string name = "warmgate-";
  for (const char c : endpoint) {
    const auto byte = static_cast<unsigned char>(c);
    name += std::isalnum(byte) != 0 || c == '-' ? std::string(1, c) : fmt::format("_{:02x}", byte);
  }
  return fmt::format("{}-{}.bin", name, file);
}

// How long the transfer took, if it moved the state that was meant. The server's own time leaves
// out its queue.
std::optional<Duration> timeTaken(const http::Response& response, int64_t tokens,
                                  Duration round_trip) {
  std::optional<int64_t> moved;
  Duration took = round_trip;
  readJson(response.body, [&](const JsonField& field) {
    if (field.path == "n_saved" || field.path == "n_restored") {
      moved = field.count();
    } else if (field.path == "timings.save_ms" || field.path == "timings.restore_ms") {
      took = Duration(std::llround(field.amount().value_or(0) * 1e3));
    }
  });
  // Whether an answer's last token is in the state depends on how the answer ended.
  const bool as_meant = response.head.succeeded() && moved && std::abs(*moved - tokens) <= 1;
  return as_meant ? std::optional(took) : std::nullopt;
}

} // namespace

void startCopy(Worker& worker, const router::effect::StartCopy& effect) {
  if (!worker.isStopped()) {
    worker.adopt(
        effect.warmer,
        std::make_unique<SlotCopyJob>(
            worker, worker.upstream(*worker.host(effect.endpoint, nullptr)), effect.warmer,
            worker.services().router.with(&Router::beginCopy, effect.endpoint, effect.warmer)));
  }
}

SlotCopyJob::SlotCopyJob(Worker& worker, std::shared_ptr<Upstream> upstream, router::WarmerId id,
                         router::SlotCopy copy)
    : worker_(worker), upstream_(std::move(upstream)), id_(id), copy_(std::move(copy)),
      deadline_(worker.loop(), [this](short) { cancel(); }) {
  deadline_.runAfter(std::min(upstream_->settings.timeouts.first_byte, kMaxCopyTime));
  if (!copy_.save) {
    fillTargets();
    return;
  }
  transfer("save", *copy_.save, [this] {
    if (copy_.save->took) {
      fillTargets();
    }
  });
}

void SlotCopyJob::fillTargets() {
  for (router::SlotCopy::Target& target : copy_.targets) {
    const auto restore = [this, &target] { transfer("restore", target.restore, [] {}); };
    if (target.evict) {
      transfer("save", *target.evict, restore);
    } else {
      restore();
    }
  }
}

void SlotCopyJob::transfer(std::string_view action, router::SlotTransfer& order,
                           std::function<void()> then) {
  const config::Endpoint& endpoint = upstream_->settings;
  http::Request request = upstream_->post(
      endpoint.url.rootTarget(fmt::format("/slots/{}?action={}", order.slot, action)),
      fmt::format(R"({{"filename":"{}"}})", fileName(endpoint.name, order.file)));
  ++unanswered_;
  fetches_.emplace_back(
      upstream_->pool, std::move(request),
      [this, action, &order, then = std::move(then), began = net::now()](const auto& response) {
        order.took =
            response ? timeTaken(*response, order.tokens, net::now() - began) : std::nullopt;
        spdlog::debug("endpoint {}: {} of slot {}, {} tokens: {}", upstream_->settings.name, action,
                      order.slot, order.tokens,
                      order.took ? describeDuration(*order.took) : "failed");
        then();
        if (--unanswered_ == 0) {
          end();
        }
      });
}

void SlotCopyJob::cancel() {
  fetches_.clear();
  end();
}

void SlotCopyJob::end() {
  deadline_.cancel();
  worker_.services().router.with(&Router::endCopy, upstream_->id, id_, copy_);
  worker_.onJobEnded(id_);
}

} // namespace warmgate::gateway
