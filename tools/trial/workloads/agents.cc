#include "tools/trial/workloads/agents.h"

#include <set>

#include <fmt/core.h>

#include "tools/trial/workloads/random.h"
#include "tools/trial/workloads/session_text.h"

namespace warmgate::trial {
namespace {

// A closed loop: each agent sends a turn, awaits its answer, thinks, and sends the next. When its
// session is over it takes another, in an order that the seed picks, and always with new text.
class Agents final : public Workload {
public:
  Agents(std::vector<RecordedSession> sessions, const WorkloadOptions& options)
      : sessions_(std::move(sessions)), options_(options), random_(options.seed) {
    for (size_t left = sessions_.size(); left > 1; --left) {
      std::swap(sessions_[left - 1], sessions_[random_.between(0, left - 1)]);
    }
    for (size_t agent = 0; agent < options.agents; ++agent) {
      // They do not all begin in the same instant.
      beginSession(scaled(Duration(random_.between(0, 1'000'000))));
    }
  }

  std::optional<Duration> nextAt() override {
    return due_.empty() || made_ == options_.warmup + options_.requests
               ? std::nullopt
               : std::optional(due_.begin()->first);
  }

  std::optional<Offer> next() override {
    if (!nextAt()) {
      return std::nullopt;
    }
    const auto [at, id] = due_.extract(due_.begin()).value();
    Agent& agent = agents_.at(id);
    Offer offer{.at = at,
                .agent = id,
                .session = fmt::format("session-{}-{}", options_.seed, id),
                .ends_session = agent.turn + 1 == agent.session.turns.size()};
    agent.text.write(agent.turn, offer);
    ++made_;
    return offer;
  }

  void onEnded(size_t id, Duration at) override {
    Agent& agent = agents_.at(id);
    agent.answered_at = at;
    for (const RecordedSession& subagent : agent.session.turns[agent.turn++].subagents) {
      ++agent.subagents;
      add(subagent, agent.salt, id, at);
    }
    goOn(id, at);
  }

private:
  struct Agent {
    const RecordedSession& session;
    SessionText text;
    uint64_t salt = 0;
    std::optional<size_t> parent;
    size_t turn = 0;
    size_t subagents = 0; // That it waits for.
    Duration answered_at{};
  };

  Duration scaled(Duration think) const {
    return std::chrono::round<Duration>(std::min(think, options_.max_think.value_or(think)) *
                                        options_.time_scale.value_or(1));
  }

  void beginSession(Duration at) {
    if (begun_ < options_.sessions.value_or(SIZE_MAX)) {
      add(sessions_[begun_++ % sessions_.size()], random_.next(), std::nullopt, at);
    }
  }

  void add(const RecordedSession& session, uint64_t salt, std::optional<size_t> parent,
           Duration at) {
    const SessionText text(session, options_.seed, salt, options_.token_scale.value_or(1));
    agents_.emplace(++last_agent_, Agent{session, text, salt, parent});
    due_.emplace(at, last_agent_);
  }

  // An agent that ends may have been the last that its parent waited for.
  void goOn(size_t id, Duration now) {
    while (agents_.at(id).subagents == 0) {
      const Agent& agent = agents_.at(id);
      if (agent.turn < agent.session.turns.size()) {
        due_.emplace(
            std::max(now, agent.answered_at + scaled(agent.session.turns[agent.turn].think)), id);
        return;
      }
      const std::optional<size_t> parent = agent.parent;
      agents_.erase(id);
      if (!parent) {
        beginSession(now);
        return;
      }
      id = *parent;
      --agents_.at(id).subagents;
    }
  }

  std::vector<RecordedSession> sessions_;
  WorkloadOptions options_;
  Random random_;
  std::map<size_t, Agent> agents_;
  std::set<std::pair<Duration, size_t>> due_;
  size_t last_agent_ = 0;
  size_t begun_ = 0;
  size_t made_ = 0;
};

} // namespace

Result<std::unique_ptr<Workload>> makeAgents(const WorkloadOptions& options) {
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the result owns it
  return readSessions(options.trace).map([&options](auto&& sessions) -> std::unique_ptr<Workload> {
    return std::make_unique<Agents>(std::forward<decltype(sessions)>(sessions), options);
  });
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
}

} // namespace warmgate::trial
