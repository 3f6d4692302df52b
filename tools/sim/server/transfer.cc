#include "tools/sim/server/transfer.h"

#include <algorithm>

#include "config/base/json_build.h"
#include "gateway/net/clock.h"

namespace warmgate::sim {
namespace {

constexpr size_t kMaxBerths = 65'536;

Duration patienceOf(const Options& options) {
  return options.handoff_timeout.value_or(
      std::chrono::seconds(options.engine == EngineKind::Vllm ? 30 : 300));
}

Result<Kv> kvIn(const Result<http::Response, http::Failure>& response) {
  if (!response) {
    return fail("the KV did not arrive: " + response.error().cause);
  }
  const Json body = Json::parse(response->body).value_or(Json());
  if (!response->head.succeeded()) {
    return fail("the KV did not arrive: " + body["error"]["message"].text);
  }
  return Kv{body["prompt_hash"].count().value_or(0), body["cached_tokens"].count().value_or(0)};
}

} // namespace

std::string Kv::json() const {
  return jsonObject({{"prompt_hash", prompt_hash}, {"cached_tokens", cached_tokens}}).compact();
}

Transfer::Transfer(net::EventLoop& loop, const Options& options, Dock& dock, std::string key,
                   Done done)
    : loop_(loop), options_(options), dock_(dock), key_(std::move(key)),
      timeout_(patienceOf(options)), done_(std::move(done)), ending_(loop, [this](short) {
        fetch_.reset();
        std::exchange(done_, nullptr)(result_);
      }) {
  ending_.runAfter(timeout_);
}

Transfer::~Transfer() {
  const auto found = dock_.berths.find(key_);
  if (found == dock_.berths.end()) {
    return;
  }
  Dock::Berth& berth = found->second;
  for (Transfer** party : {&berth.prefill, &berth.claimant}) {
    *party = *party == this ? nullptr : *party;
  }
  if (berth.prefill == nullptr && berth.claimant == nullptr && !berth.kv) {
    dock_.berths.erase(found);
  }
}

Dock::Berth* Transfer::berth() {
  std::erase_if(dock_.berths, [now = net::now()](const auto& entry) {
    const Dock::Berth& berth = entry.second;
    return berth.prefill == nullptr && berth.claimant == nullptr && berth.expires <= now;
  });
  return dock_.berths.size() < kMaxBerths ? &dock_.berths[key_] : nullptr;
}

void Transfer::offer() {
  Dock::Berth* own = berth();
  if (own == nullptr || own->prefill != nullptr || own->kv) {
    end(fail("that room is in use"));
    return;
  }
  own->prefill = this;
  if (own->claimant != nullptr || options_.engine == EngineKind::Vllm) {
    end(Kv());
  }
}

void Transfer::onComputed(Kv kv) {
  Dock::Berth& own = dock_.berths[key_];
  own.kv = kv;
  own.expires = net::now() + timeout_;
  deliver(own);
}

void Transfer::claim() {
  Dock::Berth* own = berth();
  if (own == nullptr || own->claimant != nullptr ||
      (!own->kv && options_.engine == EngineKind::Vllm)) {
    end(fail("it has been taken, has expired, or was never computed here"));
    return;
  }
  own->claimant = this;
  if (own->prefill != nullptr) {
    own->prefill->end(Kv());
  }
  deliver(*own);
}

void Transfer::deliver(Dock::Berth& berth) {
  if (berth.kv && berth.claimant != nullptr) {
    berth.claimant->end(*berth.kv);
    dock_.berths.erase(key_);
  }
}

void Transfer::fetch(const config::HostPort& source) {
  if (std::ranges::count(options_.unreachable, source) > 0) {
    end(fail("the KV did not arrive: " + source.text() + " is unreachable"));
    return;
  }
  pool_.emplace(loop_, http::Origin{.address = source, .authority = source.text()});
  fetch_.emplace(
      *pool_,
      http::Request{.method = "GET", .target = std::string(kPath) + key_, .keep_alive = false},
      [this](const auto& response) { end(kvIn(response)); });
}

void Transfer::end(Result<Kv> result) {
  if (done_) {
    result_ = std::move(result);
    ending_.cancel();
    ending_.runSoon();
  }
}

} // namespace warmgate::sim
