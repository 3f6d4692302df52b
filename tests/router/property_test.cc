// One seed picks the settings, the calls, the faults, the changes of members, roles and peers, and
// the order in which effects are delivered.
// WARMGATE_SEEDS=N runs N seeds, and WARMGATE_FIRST_SEED=S starts at S.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>

#include <gtest/gtest.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#include "tests/router/audit.h"
#include "tests/router/echo_peer.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;
using config::EngineKind;
using config::GateMode;
using config::Policy;
using config::Role;
using journal::Code;
using journal::Ending;
using journal::EndpointState;

constexpr Duration kReleaseDelay = 50ms;

// What the seeds have reached, so that a step that has stopped doing anything is noticed.
struct Coverage {
  std::array<uint64_t, journal::kEndingCount> prewarms{};
  uint64_t ejections = 0;
  uint64_t split_calls = 0;
  uint64_t calls_at_discovered = 0;
  uint64_t holds_behind_peer = 0;
  uint64_t pauses = 0;
};

// The gateway, its clients and its endpoints, around a real router.
class Simulation {
public:
  Simulation(uint32_t seed, Coverage& coverage)
      : random_(seed), coverage_(coverage), config_(chooseConfig()), hosts_(chooseHosts()),
        audit_(hosts_, router_) {
    router_.configure(unowned(config_), members());
    router_.setSharing(config_.cluster ? Sharing::Leases : Sharing::Off);
    for (const config::Endpoint& host : hosts_) {
      servers_.push_back({.state = EndpointState::Warming, // Differs from any first health check.
                          .engine = host.engine,
                          .slots = oneOf<size_t>({1, 2, 4, 8}),
                          .saves_slots = !chance(20)});
    }
  }

  void run() {
    pass(1h);
    for (EndpointId endpoint = 0; endpoint < servers_.size(); ++endpoint) {
      if (!chance(10)) {
        probe(endpoint, EndpointState::Up);
      }
    }
    fault_percent_ = oneOf<size_t>({0, 5, 30});
    broken_ = random_() % 4;
    for (int step = 0; step < 400; ++step) {
      takeRandomStep();
      settle();
    }
    heal();
    const Counters counters = router_.load().counters;
    std::ranges::transform(coverage_.prewarms, counters.prewarms, coverage_.prewarms.begin(),
                           std::plus());
    coverage_.ejections += counters.ejections;
  }

private:
  struct Client {
    Decision decision; // As last fetched, so perhaps stale.
    int64_t tokens = 0;
    uint32_t prefilled = 0;
    bool answered = false;
  };

  struct Work {
    EndpointId endpoint = 0;
    int64_t tokens = 0;
    std::optional<SlotCopy> copy;
    bool cancelled = false;
  };

  bool chance(size_t percent) { return random_() % 100 < percent; }
  bool fault() { return chance(fault_percent_); }

  template <typename T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  template <typename Container>
  typename Container::iterator anyOf(Container& items) {
    return std::next(items.begin(), static_cast<ptrdiff_t>(random_() % items.size()));
  }

  config::Config chooseConfig() {
    config::Config config;
    config.limits.max_buffered = oneOf({32 * kKiB, kGiB, kGiB});
    config.endpoints.resize(oneOf<size_t>({1, 1, 2, 3}));
    const bool can_split = chance(25);
    for (config::Endpoint& endpoint : config.endpoints) {
      endpoint.engine = oneOf({EngineKind::Generic, EngineKind::LlamaCpp, EngineKind::OpenAi,
                               EngineKind::Vllm, EngineKind::Sglang});
      endpoint.engine = can_split ? EngineKind::Vllm : endpoint.engine;
      endpoint.metered = endpoint.engine == EngineKind::OpenAi || chance(10);
      endpoint.name = std::to_string(random_());
      endpoint.max_in_flight = oneOf<size_t>({1, 2, 4, 256});
      endpoint.cache = {oneOf<Duration>({1s, 5min}), oneOf<Duration>({0s, kReleaseDelay})};
      endpoint.cache.min_tokens.entries = {{"*", 200}};
      endpoint.cache.breakpoints = chance(70);
      endpoint.cache.tokens = oneOf<std::optional<size_t>>({{}, 2000, 4000});
    }
    for (const char* model : {"m", "n"}) {
      config::Route& route = config.routes.emplace_back();
      route.model = model;
      route.endpoints.resize(1 + random_() % config.endpoints.size());
      std::iota(route.endpoints.begin(), route.endpoints.end(), 0);
      for (size_t spare = route.endpoints.size(); spare < config.endpoints.size(); ++spare) {
        route.fallback.push_back({spare, "", oneOf<std::optional<Duration>>({{}, 100ms})});
      }
      route.retries = oneOf<size_t>({0, 1, 2});
      route.prewarm = {oneOf({GateMode::Auto, GateMode::Auto, GateMode::Always, GateMode::Off}),
                       oneOf<size_t>({128, 256}), oneOf<std::optional<Duration>>({{}, 200ms, 5s})};
      route.policy = oneOf({Policy::Prefix, Policy::Prefix, Policy::LeastLoad, Policy::RoundRobin});
      route.slo_ttft = chance(15) ? std::optional<Duration>(1s) : std::nullopt;
      route.prewarm.rewarm = oneOf<size_t>({0, 2});
      route.prewarm.renew = chance(30);
      route.prewarm.mark = chance(50);
      route.sessions.max_pause = oneOf<Duration>({200ms, 3s});
      route.queue = {oneOf<size_t>({0, 2, 5, 12, 4096}), oneOf<Duration>({300ms, 60s})};
    }
    if (chance(30)) {
      config.cluster.emplace();
    }
    return config;
  }

  // Discovery may find a second address of the first endpoint. It has the last id.
  std::vector<config::Endpoint> chooseHosts() {
    config_.endpoints[0].discover = chance(40) ? config::Discover::Dns : config::Discover::None;
    std::vector<config::Endpoint> hosts = config_.endpoints;
    if (hosts[0].discovers()) {
      hosts.push_back(config_.endpoints[0]);
      hosts.back().name += "@2";
    }
    return hosts;
  }

  Members members() const {
    Members members(config_.endpoints.size());
    for (EndpointId id = 0; id < hosts_.size(); ++id) {
      if (id != absent_) {
        members[id % members.size()].push_back({id, hosts_[id]});
      }
    }
    return members;
  }

  // Prompts form a small tree, so that they nest, part inside a message, and come back.
  RequestPtr chooseRequest(const config::Route& route) {
    const char topic = static_cast<char>('a' + topic_ % 5);
    std::string messages = message("system", std::string(oneOf<size_t>({20, 1800, 1800}), topic));
    for (size_t turns = oneOf<size_t>({1, 1, 1, 2, 3}); turns > 0; --turns) {
      messages += "," + message("user", std::string(oneOf<size_t>({0, 1200, 2400}), topic) +
                                            oneOf({"", "é", "è", "?"}));
    }
    if (has_agents_ && chance(70)) {
      const size_t agent = random_() % turns_.size();
      messages = message("user", std::string(5000, static_cast<char>('A' + agent)));
      for (size_t turn = turns_[agent]++; turn > 0; --turn) {
        messages += "," + message("assistant", "a") + "," + message("user", "q");
      }
    }
    std::string settings = chance(50) ? kStreamed : "";
    settings += oneOf({"", R"("max_tokens":2,)", R"("max_tokens":900,)"});
    settings += chance(3) ? R"("n":2,)" : "";
    std::string body = chat(chance(3) ? "7" : messages, settings);
    body.replace(body.find("\"m\"") + 1, 1, route.model);
    const PrefixHint hint =
        chance(90) ? PrefixHint() : PrefixHint::parse(oneOf({"off", "0", "1+600"})).value();
    return tryRead(body, Api::Chat, hint, {}, true).value();
  }

  Reply replyOf(int64_t tokens) {
    Reply reply{.prefill = {tokens, tokens * 500us}, .decode = {8, 8ms}};
    reply.cost.usage = {tokens, 8, fault() ? 0 : tokens};
    return reply;
  }

  void takeRandomStep() {
    const size_t roll = random_() % 100;
    if (roll < 20) {
      arrive();
    } else if (roll < 23) {
      changeFleet();
    } else if (roll < 50) {
      deliverOne();
    } else if (roll < 75) {
      advanceOneCall();
    } else if (roll < 85) {
      endOneWarmer();
    } else if (roll < 90) {
      pass(chance(2) ? 11min : oneOf<Duration>({1us, 20ms, 100ms, 2s}));
    } else if (roll < 92) {
      probe(random_() % servers_.size(),
            fault() ? oneOf({EndpointState::Down, EndpointState::Loading}) : EndpointState::Up);
    } else if (roll < 93) {
      reload();
    } else if (roll < 94) {
      operate();
    } else if (fault() && chance(3)) {
      router_.drain();
    } else if (fault_percent_ > 0 && !clients_.empty()) {
      // The newest call is the likeliest to have a warmer that has yet to begin.
      const CallId id = chance(50) ? clients_.rbegin()->first : anyOf(clients_)->first;
      finish(id, {chance(90) ? Code::ClientLeft : Code::Shutdown});
    }
  }

  // Ends every event.
  void settle() {
    for (const Effect& effect : router_.takeEffects()) {
      audit_.onEffect(effect);
      mailbox_.push_back(effect);
    }
    audit_.check(now_);
    coverage_.holds_behind_peer += audit_.takeHoldsBehindPeer();
  }

  void pass(Duration time) { router_.advanceTo(now_ += time); }

  void probe(EndpointId endpoint, EndpointState state) {
    HealthReport& server = servers_[endpoint];
    server.restarted = fault();
    if (config::profileOf(server.engine).is_paged) {
      server.kv = {fault() ? 1 : 0.5, oneOf<size_t>({0, 3}), oneOf<size_t>({2000, 1'000'000})};
    }
    if (std::exchange(server.state, state) != state || server.restarted) {
      audit_.onEngineReplaced(endpoint, server);
    }
    router_.observe(endpoint, server);
    settle();
  }

  void reload() {
    anyOf(hosts_)->max_in_flight += random_() % 2;
    router_.configure(unowned(config_), members());
  }

  void changeFleet() {
    if (chance(50)) {
      std::ignore = router_.setRole(random_() % hosts_.size(),
                                    oneOf({Role::Prefill, Role::Decode, Role::Both, Role::Auto}));
    } else if (hosts_[0].discovers() && chance(60)) {
      absent_ = oneOf<std::optional<EndpointId>>({{}, 0, hosts_.size() - 1});
      router_.setMembers(members());
      if (absent_) {
        audit_.giveUpWarmersAt(*absent_);
      }
    } else if (config_.cluster && chance(50)) {
      peer_.replace();
    } else if (config_.cluster) {
      router_.setSharing(chance(70) ? Sharing::Leases : Sharing::Events);
    }
  }

  void operate() {
    if (chance(70)) {
      router_.setDraining(random_() % servers_.size(), chance(40));
    } else {
      router_.addPin({"m", tryRead(ask(std::string(1800, static_cast<char>('a' + topic_ % 5)), "q"),
                                   Api::Chat, {}, {}, true)
                               .value()});
    }
  }

  UpstreamError chooseError(Code code) {
    return {code,
            oneOf({0, 400, 429, 500, 503}),
            oneOf<std::optional<Duration>>({{}, 100ms, 2s}),
            chance(80),
            chance(10),
            testHasher().of(std::to_string(random_() % 8))};
  }

  void failAttempt(CallId id) {
    const Client& client = clients_.at(id);
    const uint32_t attempt = client.decision.generation;
    UpstreamError error =
        chooseError(oneOf({Code::UpstreamError, Code::UpstreamRejected, Code::UpstreamTimeout}));
    error.at_decoder = client.decision.decoder && client.prefilled == attempt;
    const Outcome outcome = failure(error);
    const bool may_retry = client.decision.retriable && !client.answered;
    const Decision decision =
        may_retry ? router_.retry(id, attempt, *outcome.error) : router_.committed(id, attempt);
    if (may_retry) {
      audit_.onRetryOffered(id, attempt, error.at_decoder, decision);
    }
    if (obey(id, decision)) {
      audit_.onShown(id, false);
      finish(id, outcome);
    }
  }

  void arrive() {
    topic_ += chance(10) ? 1 : 0;
    const config::Route& route = config_.routes[chance(85) ? 0 : 1];
    arrive(route, chooseRequest(route));
  }

  void arrive(const config::Route& route, const RequestPtr& request) {
    // Workers race for the lock, so ids do not always arrive in order.
    const CallId id = 10 * ++arrivals_ - (chance(10) ? 15 : 0) + 100;
    clients_[id].tokens = request->prompt ? static_cast<int64_t>(request->whole().length / 4) : 0;
    audit_.onArrival(id, route, request, now_);
    const int priority = oneOf({0, 0, 0, -1, 1});
    const QosClass claim{testHasher().of(std::to_string(priority) + oneOf({"a", "b"})), priority};
    const Decision decision = router_.arrive({id, 0, unowned(route), request, {}, claim});
    obey(id, decision);
    last_turn_ = decision.keeps_turn ? std::pair(&route, request) : last_turn_;
    coverage_.pauses += decision.action == Decision::Action::Wait && !decision.endpoint ? 1 : 0;
    if (decision.keep > 0) {
      router_.keep(route.model, lastBlockOf(*request, decision.keep), request, decision.keep);
    }
  }

  // False if this decision is for another attempt than the client's.
  bool obey(CallId id, const Decision& decision) {
    audit_.onDecision(id, decision, now_);
    coverage_.calls_at_discovered += decision.endpoint == config_.endpoints.size() ? 1 : 0;
    return std::exchange(clients_.at(id).decision, decision).generation == decision.generation;
  }

  void finish(CallId id, const Outcome& outcome) {
    audit_.onFinished(id, router_.finish(id, outcome), now_);
    clients_.erase(id);
  }

  bool hasMail() const { return !mailbox_.empty() || peer_.hasUnread(); }

  void deliverOne() {
    if (peer_.hasUnread()) {
      peer_.readOne();
      settle();
    }
    if (mailbox_.empty()) {
      return;
    }
    const auto chosen = anyOf(mailbox_);
    const Effect next = *chosen;
    mailbox_.erase(chosen);
    if (const auto* wake = std::get_if<effect::WakeCall>(&next);
        wake != nullptr && clients_.contains(wake->call)) {
      obey(wake->call, router_.decision(wake->call));
    } else if (std::holds_alternative<effect::TakePeerEvents>(next)) {
      peer_.publish(chance(50));
    } else if (const auto* start = std::get_if<effect::StartPrewarm>(&next)) {
      beginPrewarm(*start);
    } else if (const auto* cancel = std::get_if<effect::CancelPrewarm>(&next);
               cancel != nullptr && work_.contains(cancel->warmer)) {
      work_[cancel->warmer].cancelled = true;
    } else if (const auto* order = std::get_if<effect::StartCopy>(&next)) {
      const SlotCopy copy = router_.beginCopy(order->endpoint, order->warmer);
      audit_.onCopyBegan(order->warmer, copy);
      work_[order->warmer] = {.endpoint = order->endpoint, .copy = copy};
    } else if (const auto* moves = std::get_if<effect::MoveTurns>(&next)) {
      moveTurn(*moves);
    } else if (const auto* asked = std::get_if<effect::SwitchRole>(&next)) {
      router_.onRoleKnown(asked->endpoint,
                          chance(70) ? asked->role.value_or(Role::Decode) : Role::Prefill);
    }
  }

  void moveTurn(const effect::MoveTurns& moves) {
    const auto& [route, turn] = last_turn_;
    if (turn && router_.moveTurn(moves.endpoint, unowned(*route), turn) == TurnMove::UnderWay &&
        chance(80)) {
      mailbox_.emplace_back(moves);
    } else {
      router_.endMoves(moves.endpoint);
    }
  }

  void beginPrewarm(const effect::StartPrewarm& start) {
    if (const auto order = router_.beginPrewarm(start.endpoint, start.warmer)) {
      audit_.onPrewarmBegan(start.warmer, *order);
      work_[start.warmer] = {start.endpoint, static_cast<int64_t>(order->length / 4)};
    } else {
      audit_.onWarmerGone(start.warmer);
    }
  }

  std::vector<CallId> activeCalls() const {
    std::vector<CallId> active;
    for (const auto& [id, client] : clients_) {
      if (client.decision.action != Decision::Action::Wait) {
        active.push_back(id);
      }
    }
    return active;
  }

  void advanceOneCall() {
    std::vector<CallId> active = activeCalls();
    if (active.empty()) {
      return;
    }
    const CallId id = *anyOf(active);
    Client& client = clients_.at(id);
    const uint32_t attempt = client.decision.generation;
    if (client.decision.action == Decision::Action::Refuse) {
      finish(id, {client.decision.refusal});
    } else if (fault() || (fault_percent_ > 0 && client.decision.endpoint == broken_)) {
      failAttempt(id);
    } else if (client.decision.decoder && std::exchange(client.prefilled, attempt) != attempt) {
      const Reply reply = replyOf(client.tokens);
      router_.prefilled(id, attempt, {.reply = &reply});
      audit_.onPrefilled(id, attempt);
      ++coverage_.split_calls;
    } else if (client.answered) {
      const Reply reply = replyOf(client.tokens);
      finish(id, {.reply = &reply});
    } else if (obey(id, router_.answered(id, attempt))) {
      audit_.onShown(id, true);
      client.answered = true;
    }
  }

  void endOneWarmer() {
    if (work_.empty()) {
      return;
    }
    auto chosen = work_.extract(anyOf(work_));
    const WarmerId id = chosen.key();
    Work& work = chosen.mapped();
    if (work.copy) {
      transfer(*work.copy);
      router_.endCopy(work.endpoint, id, *work.copy);
      audit_.onWarmerGone(id);
      return;
    }
    PrewarmResult result{.reply = replyOf(work.tokens)};
    if (work.cancelled || fault()) {
      result = {work.cancelled ? Ending::Abandoned : oneOf({Ending::Refused, Ending::TimedOut})};
      result.error =
          work.cancelled ? std::nullopt : std::optional(chooseError(Code::UpstreamError));
    }
    audit_.onPrewarmEnded(id, router_.endPrewarm(work.endpoint, id, result));
  }

  void transfer(SlotCopy& copy) {
    const auto succeeds = [this](SlotTransfer& step) {
      step.took = fault() ? oneOf<std::optional<Duration>>({{}, {}, 1min}) : 1ms;
      return step.took.has_value();
    };
    if (copy.save && !succeeds(*copy.save)) {
      return;
    }
    for (SlotCopy::Target& target : copy.targets) {
      if (target.evict) {
        succeeds(*target.evict);
      }
      succeeds(target.restore);
    }
  }

  // Time all but stands still, so a call that only a time-out would free counts as stuck.
  void finishEverything() {
    finishWork();
    // Endpoints that come back are warmed, and each renewal may lead to another.
    for (int round = 0, quiet = 0; quiet < 3; ++round) {
      require(round < 50, "renewals come to an end");
      pass(3min);
      settle();
      quiet = hasMail() ? 0 : quiet + 1;
      finishWork();
    }
    audit_.checkAtRest();
  }

  void finishWork() {
    for (int pauses = 0, steps = 0; !clients_.empty() || hasMail() || !work_.empty();) {
      require(pauses < 3 && ++steps < 20'000, "calls make progress once faults stop");
      if (!hasMail() && work_.empty() && activeCalls().empty() &&
          router_.load().waiting_by_reason[static_cast<size_t>(Code::SessionPaused)] > 0) {
        pass(100ms); // Only time frees an idle session's room.
        settle();
        continue;
      }
      if (!hasMail() && work_.empty() && activeCalls().empty()) {
        // A cache may need its delay, and then too few waiters for a pre-warm their time to gather.
        pass(++pauses == 2 ? 250ms : kReleaseDelay);
        settle();
        continue;
      }
      pauses = 0;
      for (const auto step :
           {&Simulation::deliverOne, &Simulation::advanceOneCall, &Simulation::endOneWarmer}) {
        (this->*step)();
        settle();
      }
    }
  }

  // Pauses and ejections end only with time, which would hide a stuck call if it passed always.
  void outlastPenalties() {
    if (std::ranges::any_of(router_.load().endpoints, [this](const EndpointLoad& endpoint) {
          return endpoint.state == EndpointState::Down ||
                 endpoint.permits < hosts_[endpoint.id].max_in_flight;
        })) {
      pass(3min);
      settle();
    }
  }

  void heal() {
    fault_percent_ = 0;
    router_.dropAddedPins();
    absent_.reset();
    router_.setMembers(members());
    for (size_t turn = 0; turn < 2 * hosts_.size(); ++turn) {
      std::ignore = router_.setRole(turn % hosts_.size(), Role::Both); // Some must wait for others.
    }
    for (EndpointId endpoint = 0; endpoint < servers_.size(); ++endpoint) {
      router_.setDraining(endpoint, false);
      probe(endpoint, EndpointState::Up);
    }
    outlastPenalties();
    finishEverything();
    if (hosts_[0].discovers()) {
      // A peer's load is not heard while its endpoint is absent, so the last one has to expire.
      router_.repeatLoads();
      settle();
    }

    // The load does not show a slot that was never given back; filling the endpoint does.
    config_.endpoints = hosts_;
    config::Route& probing = config_.routes[0];
    for (EndpointId endpoint = 0; endpoint < servers_.size(); ++endpoint) {
      probing.endpoints = {endpoint};
      probing.fallback.clear();
      probing.slo_ttft.reset();
      configureByPosition(router_, config_);
      settle();
      finishWork(); // An endpoint that joins the route is warmed.
      const size_t room =
          std::min(config_.endpoints[endpoint].max_in_flight, servers_[endpoint].slots);
      for (size_t i = 0; i < room; ++i) {
        arrive(probing, readRequest(ask("short", "q")));
      }
      require(router_.load().running == room, "an idle endpoint takes as many calls as ever");
      finishEverything();
    }
  }

  std::mt19937 random_;
  Coverage& coverage_;
  config::Config config_;
  std::vector<config::Endpoint> hosts_; // By id.
  std::optional<EndpointId> absent_;    // Discovery has lost it.
  Router router_;
  EchoPeer peer_{router_};
  Audit audit_;
  MonoTime now_;
  size_t fault_percent_ = 0;
  EndpointId broken_ = 0; // It fails every call, if it exists.
  size_t topic_ = 0;
  bool has_agents_ = chance(30);
  std::array<size_t, 6> turns_{}; // That each agent has taken.
  CallId arrivals_ = 0;
  std::vector<HealthReport> servers_;
  std::map<CallId, Client> clients_;
  std::map<WarmerId, Work> work_;
  std::vector<Effect> mailbox_;
  std::pair<const config::Route*, RequestPtr> last_turn_;
};

uint32_t setting(const char* variable, uint32_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? static_cast<uint32_t>(std::stoul(text)) : otherwise;
}

TEST(Router, KeepsItsPromisesUnderFaults) {
  constexpr uint32_t kUsualSeeds = 100;
  const uint32_t first = setting("WARMGATE_FIRST_SEED", 0);
  const uint32_t seeds = setting("WARMGATE_SEEDS", kUsualSeeds);
  Coverage coverage;
  static uint32_t seed = 0;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_set_death_callback([] { std::fprintf(stderr, "WARMGATE_FIRST_SEED=%u\n", seed); });
#endif
  for (seed = first; seed < first + seeds; ++seed) {
    try {
      Simulation(seed, coverage).run();
    } catch (const std::exception& broken) {
      FAIL() << "WARMGATE_FIRST_SEED=" << seed << " breaks this: " << broken.what();
    }
  }
  if (seeds >= kUsualSeeds) {
    EXPECT_GT(std::ranges::min(coverage.prewarms), 0U)
        << "some ending of a pre-warm was never reached";
    EXPECT_GT(coverage.ejections, 0U);
    EXPECT_GT(coverage.split_calls, 0U);
    EXPECT_GT(coverage.pauses, 0U);
    EXPECT_GT(coverage.calls_at_discovered, 0U);
    EXPECT_GT(coverage.holds_behind_peer, 0U);
  }
}

} // namespace
} // namespace warmgate::router
