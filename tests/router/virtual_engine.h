#pragma once

#include <deque>
#include <functional>
#include <map>

#include <fmt/format.h>

#include "router/router.h"
#include "tests/router/requests.h"

namespace warmgate::router {

// A real router in front of one simple model of an endpoint, in virtual time. A provider computes
// prompts side by side, and an engine one after another.
class VirtualEngine {
public:
  // When a request looks in the cache.
  enum class Lookup : uint8_t { AtItsTurn, OnArrival, InItsSlot };
  struct Kind {
    std::string name;
    config::EngineKind engine;
    Lookup lookup;

    friend void PrintTo(const Kind& kind, std::ostream* out) { *out << kind.name; } // NOLINT
  };
  struct Order {
    std::string kind; // Its class.
    Duration at{};
    size_t family = 0;
    size_t shared_tokens = 0;
    size_t own_tokens = 0;
    size_t output_tokens = 0;
    int priority = 0;
    bool is_streamed = false;
  };
  struct Totals {
    double seconds = 0; // To the first token, or to the end if that is not streamed.
    double money = 0;   // In input tokens. A burst's calls share its cost, pre-warms included.
    double saved_tokens =
        0; // What the journal would show: the waits that turned a miss into a hit.
  };

  static constexpr Duration kTokenTime{80};

  using Classes = std::map<std::string, Totals>;

  // It adds to `totals`.
  VirtualEngine(Kind kind, config::GateMode mode, Classes& totals)
      : kind_(std::move(kind)), totals_(totals) {
    config_.endpoints = {{.name = "e", .engine = kind_.engine, .metered = isHosted()}};
    config_.routes = {{.model = "*", .endpoints = {0}, .prewarm = {.mode = mode}}};
    configureByPosition(router_, config_);
    router_.advanceTo(now_);
    const size_t slots = kind_.lookup == Lookup::InItsSlot ? slots_.size() : 0;
    router_.observe(0, {.engine = kind_.engine, .slots = slots});
  }

  void run(const std::vector<Order>& orders) {
    const MonoTime start = now_;
    for (const Order& order : orders) {
      at(start + order.at, [this, &order] { arrive(order); });
    }
    while (!events_.empty() || router_.nextDeadline()) {
      now_ = std::min(events_.empty() ? MonoTime::max() : events_.begin()->first,
                      router_.nextDeadline().value_or(MonoTime::max()));
      router_.advanceTo(now_);
      if (!events_.empty() && events_.begin()->first <= now_) {
        events_.extract(events_.begin()).mapped()();
      }
      deliver();
    }
    std::map<size_t, double> weights;
    for (const Order& order : orders) {
      weights[order.family] += tokensOf(order);
    }
    for (const Order& order : orders) {
      totals_[order.kind].money += bills_[order.family] * tokensOf(order) / weights[order.family];
    }
  }

private:
  static constexpr Duration kRoundTrip = std::chrono::milliseconds(15);
  static constexpr Duration kDecodeTime = std::chrono::milliseconds(10);

  struct Client {
    const Order* order;
    MonoTime arrived_at;
    uint32_t generation = 0;
    bool would_have_missed = false;
  };
  struct Job {
    size_t family = 0;
    size_t shared = 0;
    size_t tokens = 0;
    size_t output = 0;
    std::function<void()> on_first_token;
    std::function<void(const Reply&)> on_end;
  };
  struct Slot {
    std::optional<size_t> family;
    MonoTime used_at;
    bool is_busy = false;
  };

  static double tokensOf(const Order& order) {
    return static_cast<double>(order.shared_tokens + order.own_tokens);
  }
  bool isHosted() const { return config::profileOf(kind_.engine).isHosted(); }
  bool isAnthropic() const { return kind_.engine == config::EngineKind::Anthropic; }
  void at(MonoTime time, std::function<void()> event) { events_.emplace(time, std::move(event)); }

  void arrive(const Order& order) {
    const CallId id = clients_.size() + 1;
    clients_[id] = {&order, now_};
    const std::string shared = fmt::format("{:s<{}}", order.family, 4 * order.shared_tokens);
    const std::string own = message("user", fmt::format("{:q<{}}", id, 4 * order.own_tokens));
    const std::string settings =
        fmt::format(R"("max_tokens":{},"stream":{},)", order.output_tokens, order.is_streamed);
    const std::string body =
        isAnthropic()
            ? fmt::format(
                  R"({{"model":"claude-sonnet-4-6",{}"system":[{{"type":"text","text":"{}",)"
                  R"("cache_control":{{"type":"ephemeral"}}}}],"messages":[{}]}})",
                  settings, shared, own)
            : fmt::format(R"({{"model":"gpt-4.1",{}"messages":[{},{}]}})", settings,
                          message("system", shared), own);
    const RequestPtr request =
        tryRead(body, isAnthropic() ? Api::Messages : Api::Chat, {}, {}, isHosted()).value();
    const QosClass qos{testHasher().of(std::to_string(order.priority)), order.priority};
    follow(id, router_.arrive({id, 0, unowned(config_.routes[0]), request, {}, qos}));
  }

  void follow(CallId id, const Decision& decision) {
    Client& client = clients_.at(id);
    const Order& order = *client.order;
    for (const Hold& hold : decision.holds) {
      client.would_have_missed |= hold.unheld == journal::Unheld::Miss;
    }
    if (decision.action == Decision::Action::Refuse) {
      throw std::logic_error("a call was refused");
    }
    if (decision.action != Decision::Action::Send || client.generation != 0) {
      return;
    }
    client.generation = decision.generation;
    Totals& totals = totals_[order.kind];
    submit({order.family, order.shared_tokens, order.shared_tokens + order.own_tokens,
            order.output_tokens,
            [&, id] {
              if (order.is_streamed) {
                totals.seconds += toSeconds(now_ - client.arrived_at);
                router_.answered(id, client.generation);
              }
            },
            [&, id](const Reply& reply) {
              totals.seconds += order.is_streamed ? 0 : toSeconds(now_ - client.arrived_at);
              const int64_t read = reply.cost.usage.cache_read_tokens.value();
              if (client.would_have_missed && read > 0) {
                totals.saved_tokens += static_cast<double>(read);
              }
              router_.finish(id, {.reply = &reply});
              client.order = nullptr;
            }});
  }

  void deliver() {
    for (auto effects = router_.takeEffects(); !effects.empty(); effects = router_.takeEffects()) {
      for (const Effect& next : effects) {
        const auto* wake = std::get_if<effect::WakeCall>(&next);
        const auto* start = std::get_if<effect::StartPrewarm>(&next);
        if (wake != nullptr && clients_.at(wake->call).order != nullptr) {
          follow(wake->call, router_.decision(wake->call));
        } else if (const auto order =
                       start != nullptr ? router_.beginPrewarm(0, start->warmer) : std::nullopt) {
          const Order& of = *clients_.at(order->sender).order;
          submit({of.family, of.shared_tokens, of.shared_tokens, 1, [] {},
                  [this, id = start->warmer](const Reply& reply) {
                    router_.endPrewarm(0, id, {journal::Ending::Answered, reply.cost, reply});
                  }});
        }
      }
    }
  }

  void submit(Job job) {
    if (kind_.lookup != Lookup::InItsSlot) {
      compute(job, nullptr);
      return;
    }
    waiting_.push_back(std::move(job));
    fillSlots();
  }

  // As llama-server does: the idle slot that has the prefix, or else the one that was used longest
  // ago.
  void fillSlots() {
    while (!waiting_.empty() && !std::ranges::all_of(slots_, &Slot::is_busy)) {
      const Job job = std::move(waiting_.front());
      waiting_.pop_front();
      compute(job, &*std::ranges::min_element(slots_, {}, [&](const Slot& slot) {
                return std::tuple(slot.is_busy, slot.family != job.family, slot.used_at);
              }));
    }
  }

  void compute(const Job& job, Slot* slot) {
    const MonoTime start = isHosted() ? now_ : std::max(now_, busy_until_);
    MonoTime& readable_at = readable_at_.try_emplace(job.family, MonoTime::max()).first->second;
    const bool is_hit = slot != nullptr
                            ? slot->family == job.family
                            : readable_at <= (kind_.lookup == Lookup::AtItsTurn ? start : now_);
    const size_t read = is_hit ? job.shared : 0;
    busy_until_ = start + kTokenTime * static_cast<int64_t>(job.tokens - read);
    readable_at = std::min(readable_at, busy_until_);
    if (slot != nullptr) {
      *slot = {job.family, now_, true};
    }
    const double shared_price = !isHosted()     ? 0
                                : isAnthropic() ? (is_hit ? 0.1 : 1.25)
                                                : (is_hit ? 0.25 : 1);
    bills_[job.family] +=
        shared_price * static_cast<double>(job.shared) +
        (isHosted() ? static_cast<double>(job.tokens - job.shared + 5 * job.output) : 0);
    Reply reply;
    reply.cost.usage = {job.tokens, job.output, read};
    if (slot != nullptr) {
      reply.prefill = {static_cast<int64_t>(job.tokens - read), busy_until_ - start};
      reply.decode = {static_cast<int64_t>(job.output),
                      kDecodeTime * static_cast<int64_t>(job.output)};
    }
    at(busy_until_ + kRoundTrip, job.on_first_token);
    at(busy_until_ + kRoundTrip + kDecodeTime * static_cast<int64_t>(job.output - 1),
       [this, slot, reply, on_end = job.on_end] {
         if (slot != nullptr) {
           slot->is_busy = false;
           fillSlots();
         }
         on_end(reply);
       });
  }

  const Kind kind_;
  Classes& totals_;
  config::Config config_;
  Router router_;
  MonoTime now_{std::chrono::hours(1)};
  std::multimap<MonoTime, std::function<void()>> events_;
  std::map<CallId, Client> clients_;
  std::map<size_t, double> bills_; // These two are by family.
  std::map<size_t, MonoTime> readable_at_;
  MonoTime busy_until_;
  std::array<Slot, 4> slots_{};
  std::deque<Job> waiting_;
};

} // namespace warmgate::router
