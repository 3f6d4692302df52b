#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <vector>

#include "router/router.h"
#include "tests/router/requests.h"
#include "tools/sim/engine/scheduler.h"
#include "tools/sim/engine/tokens.h"
#include "tools/trial/workloads/workload.h"

namespace warmgate::router {

// A real router in front of simulated engines, in virtual time: minutes of load take a moment, and
// a seed always gives the same figures.
class VirtualFleet {
public:
  struct Figures {
    std::vector<Duration> ttfts; // Sorted.
    double mean_tpot_ms = 0;
    double hit_share = 0;
    double calls_per_s = 0; // As offered, which in a closed loop is as answered.
    Duration duration{};
    size_t paused = 0;
    size_t refused = 0;
    std::vector<size_t> calls; // By endpoint.

    Duration percentile(size_t percent) const { return ttfts[(ttfts.size() - 1) * percent / 100]; }
  };

  VirtualFleet(size_t engines, const sim::Options& options, config::Route route,
               config::EngineKind kind = config::EngineKind::Vllm)
      : options_(options), kind_(kind), config_(configOf(engines, std::move(route))),
        route_(unowned(config_.routes[0])) {
    configureByPosition(router_, config_);
    for (size_t i = 0; i < engines; ++i) {
      engines_.emplace_back(options);
    }
    figures_.calls.resize(engines);
  }

  void replace(EndpointId endpoint, const sim::Options& options) {
    engines_[endpoint] = sim::Scheduler(options);
  }

  Figures run(const trial::WorkloadOptions& workload) {
    offers_ = trial::makeWorkload(workload).value();
    warmup_ = workload.warmup;
    while (offers_->nextAt() || !jobs_.empty() || !calls_.empty()) {
      now_ = std::min(nextOffer(), nextEvent());
      router_.advanceTo(now_);
      probe();
      for (EndpointId endpoint = 0; endpoint < engines_.size(); ++endpoint) {
        for (const sim::Output& output : engines_[endpoint].advance(now_)) {
          onOutput(endpoint, output);
        }
      }
      while (nextOffer() <= now_) {
        arrive(offers_->next().value());
      }
      deliver();
    }
    figures_.duration = now_ - kStart;
    std::ranges::sort(figures_.ttfts);
    figures_.mean_tpot_ms /= static_cast<double>(figures_.ttfts.size());
    figures_.hit_share /= static_cast<double>(prompt_tokens_);
    return figures_;
  }

  Load load() const { return router_.load(); }

private:
  static constexpr MonoTime kStart{std::chrono::hours(1)};

  struct Client {
    trial::Offer offer;
    MonoTime arrived_at;
    std::optional<MonoTime> first_token_at;
    uint32_t generation = 0;
  };

  struct Job {
    uint64_t id = 0;
    bool is_prewarm = false;
    int64_t tokens = 0;
  };

  static config::Config configOf(size_t engines, config::Route route) {
    config::Config config;
    route.model = "m";
    for (size_t i = 0; i < engines; ++i) {
      config.endpoints.push_back({.name = "engine-" + std::to_string(i)});
      route.endpoints.push_back(i);
    }
    config.routes.push_back(std::move(route));
    return config;
  }

  MonoTime nextOffer() const {
    const std::optional<Duration> at = offers_->nextAt();
    return at ? kStart + *at : MonoTime::max();
  }

  MonoTime nextEvent() const {
    MonoTime next = std::min(next_probe_, router_.nextDeadline().value_or(MonoTime::max()));
    for (const sim::Scheduler& engine : engines_) {
      next = std::min(next, engine.nextDue().value_or(MonoTime::max()));
    }
    return next;
  }

  void probe() {
    if (now_ < next_probe_) {
      return;
    }
    next_probe_ = now_ + std::chrono::milliseconds(500);
    for (EndpointId endpoint = 0; endpoint < engines_.size(); ++endpoint) {
      const sim::Counters counters = engines_[endpoint].counters();
      const auto held = static_cast<double>(counters.held_blocks * options_.block_tokens);
      const KvReport kv{held / static_cast<double>(options_.cache_tokens), counters.waiting,
                        options_.cache_tokens};
      router_.observe(endpoint,
                      {.engine = kind_,
                       .kv = config::profileOf(kind_).is_paged ? std::optional(kv) : std::nullopt});
    }
  }

  void arrive(const trial::Offer& offer) {
    const CallId id = ++last_call_;
    calls_[id] = {offer, now_};
    measured_from_ = id == warmup_ + 1 ? now_ : measured_from_;
    if (now_ > measured_from_) {
      figures_.calls_per_s =
          static_cast<double>(id - warmup_ - 1) / toSeconds(now_ - measured_from_);
    }
    const std::string body = R"({"model":"m","stream":true,"max_tokens":)" +
                             std::to_string(offer.output_tokens) + R"(,"prompt":")" + offer.prompt +
                             "\"}";
    follow(id, router_.arrive({id, 0, route_, readRequest(body, Api::Completions)}));
  }

  void follow(CallId id, const Decision& decision) {
    Client& client = calls_.at(id);
    if (decision.action == Decision::Action::Refuse) {
      router_.finish(id, {decision.refusal});
      offers_->onEnded(client.offer.agent, now_ - kStart);
      ++figures_.refused;
      calls_.erase(id);
    } else if (decision.action == Decision::Action::Send && client.generation == 0) {
      client.generation = decision.generation;
      submit(decision.endpoint.value(), {id}, client.offer.prompt, client.offer.output_tokens);
    }
  }

  void submit(EndpointId endpoint, Job ours, std::string_view prompt, size_t output_tokens) {
    sim::Job job{.output_tokens = output_tokens};
    sim::appendTokens(prompt, job.prompt);
    ours.tokens = static_cast<int64_t>(job.prompt.size());
    jobs_[{endpoint, engines_[endpoint].submit(std::move(job), now_).value()}] = ours;
  }

  void deliver() {
    for (auto effects = router_.takeEffects(); !effects.empty(); effects = router_.takeEffects()) {
      for (const Effect& next : effects) {
        const auto* wake = std::get_if<effect::WakeCall>(&next);
        const auto* start = std::get_if<effect::StartPrewarm>(&next);
        if (wake != nullptr && calls_.contains(wake->call)) {
          follow(wake->call, router_.decision(wake->call));
        } else if (const auto order = start != nullptr
                                          ? router_.beginPrewarm(start->endpoint, start->warmer)
                                          : std::nullopt) {
          const std::string_view text = order->request->read().pieces().back().text();
          submit(start->endpoint, {start->warmer, true}, text.substr(0, order->length), 1);
        }
      }
    }
  }

  void onOutput(EndpointId endpoint, const sim::Output& output) {
    const Job job = jobs_.at({endpoint, output.job});
    if (!job.is_prewarm && !calls_.at(job.id).first_token_at) {
      calls_.at(job.id).first_token_at = now_;
      router_.answered(job.id, calls_.at(job.id).generation);
    }
    if (!output.last) {
      return;
    }
    jobs_.erase({endpoint, output.job});
    Reply reply;
    reply.cost.usage = {job.tokens, 1, static_cast<int64_t>(output.cache.read)};
    if (job.is_prewarm) {
      router_.endPrewarm(endpoint, job.id, {journal::Ending::Answered, reply.cost, reply});
      // What a pre-warm computes is no hit, though a call then finds it.
      figures_.hit_share -= last_call_ > warmup_ ? static_cast<double>(job.tokens) -
                                                       static_cast<double>(output.cache.read)
                                                 : 0;
      return;
    }
    const Client client = std::move(calls_.extract(job.id).mapped());
    reply.cost.usage.output_tokens = client.offer.output_tokens;
    const Decision last = router_.finish(job.id, {.reply = &reply});
    figures_.paused += last.waited(journal::Code::SessionPaused) > Duration::zero() ? 1 : 0;
    offers_->onEnded(client.offer.agent, now_ - kStart);
    if (job.id > warmup_) {
      const std::chrono::duration<double, std::milli> decode = now_ - *client.first_token_at;
      figures_.ttfts.push_back(*client.first_token_at - client.arrived_at);
      figures_.mean_tpot_ms +=
          decode.count() / static_cast<double>(std::max<size_t>(client.offer.output_tokens - 1, 1));
      figures_.hit_share += static_cast<double>(output.cache.read);
      prompt_tokens_ += job.tokens;
      ++figures_.calls[endpoint];
    }
  }

  sim::Options options_;
  config::EngineKind kind_;
  config::Config config_;
  Router router_;
  std::shared_ptr<const config::Route> route_;
  std::deque<sim::Scheduler> engines_;
  std::unique_ptr<trial::Workload> offers_;
  MonoTime measured_from_ = MonoTime::max();
  MonoTime now_ = kStart;
  MonoTime next_probe_ = kStart;
  CallId last_call_ = 0;
  size_t warmup_ = 0;
  int64_t prompt_tokens_ = 0;
  std::map<CallId, Client> calls_;
  std::map<std::pair<EndpointId, sim::JobId>, Job> jobs_;
  Figures figures_;
};

} // namespace warmgate::router
