#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "gateway/http/client/fetch.h"
#include "gateway/http/client/pool.h"
#include "tools/sim/api/leg.h"

namespace warmgate::sim {

// What passes between two engines in place of a prompt's KV.
struct Kv {
  uint64_t prompt_hash = 0;
  size_t cached_tokens = 0;

  std::string json() const;
};

class Transfer;

// A rendezvous, by key, between prefills and the decode engines that fetch their KV.
struct Dock {
  struct Berth {
    Transfer* prefill = nullptr;
    Transfer* claimant = nullptr;
    std::optional<Kv> kv;
    MonoTime expires; // Applies only while neither side is present.
  };

  std::map<std::string, Berth> berths;
};

// One request's side of a KV transfer: it offers, claims or fetches. Destroying it withdraws.
class Transfer {
public:
  static constexpr std::string_view kPath = "/sim/kv/";

  using Done = std::function<void(Result<Kv>)>;

  // `done` runs once, in a later turn of the loop, and must not destroy it.
  Transfer(net::EventLoop& loop, const Options& options, Dock& dock, std::string key, Done done);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  // For a prefill. `done` runs when it may compute, which in SGLang is once its decode has come.
  void offer();
  void onComputed(Kv kv);
  // For the prefill engine, when a decode engine asks it for the KV.
  void claim();
  // For a decode. Asks the prefill engine for the KV.
  void fetch(const config::HostPort& source);

private:
  Dock::Berth* berth();
  void deliver(Dock::Berth& berth);
  void end(Result<Kv> result);

  net::EventLoop& loop_;
  const Options& options_;
  Dock& dock_;
  const std::string key_;
  const Duration timeout_;
  Done done_;
  Result<Kv> result_ = fail("the other leg of the hand-off did not come in time");
  net::Event ending_;
  std::optional<http::Pool> pool_;
  std::optional<http::Fetch> fetch_;
};

} // namespace warmgate::sim
