#include "tools/trial/workloads/workload.h"

#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "config/base/text.h"
#include "tools/trial/workloads/agents.h"
#include "tools/trial/workloads/plan.h"

namespace warmgate::trial {
namespace {

constexpr std::array<std::string_view, 6> kKindNames = {"cold",   "prefix", "chat",
                                                        "fanout", "trace",  "agents"};

// Gives a planner's calls their times and their text.
class PlannedWorkload final : public Workload {
public:
  PlannedWorkload(std::unique_ptr<Planner> planner, const WorkloadOptions& options)
      : planner_(std::move(planner)), options_(options) {}

  // The text is written ahead of its time, so that writing it does not delay the offer.
  std::optional<Duration> nextAt() override {
    next_ = next_ ? std::move(next_) : make();
    return next_ ? std::optional(next_->at) : std::nullopt;
  }

  std::optional<Offer> next() override { return next_ ? std::exchange(next_, {}) : make(); }

private:
  std::optional<Offer> make() {
    if (made_ == options_.warmup + options_.requests) {
      return std::nullopt;
    }
    const Plan plan = planner_->next();
    if (made_++ < options_.warmup) {
      warmup_end_ = plan.at;
    }
    const double rate = options_.rate.value_or(1);
    const double seconds =
        warmup_end_ / options_.warmup_rate.value_or(rate) + (plan.at - warmup_end_) / rate;
    return Offer{Duration(std::llround(seconds * 1e6)), writePrompt(plan.passages),
                 plan.output_tokens};
  }

  std::unique_ptr<Planner> planner_;
  std::optional<Offer> next_;
  WorkloadOptions options_;
  size_t made_ = 0;
  double warmup_end_ = 0;
};

template <typename Number>
std::optional<double> asNumber(std::optional<Number> given) {
  return given ? std::optional(static_cast<double>(*given)) : std::nullopt;
}

Result<void> validate(const WorkloadOptions& options) {
  const bool cold = options.kind == WorkloadKind::Cold;
  const bool agents = options.kind == WorkloadKind::Agents;
  const bool traced = options.kind == WorkloadKind::Trace || agents;
  const bool talks = options.kind == WorkloadKind::Chat || options.kind == WorkloadKind::Fanout;
  struct Flag {
    std::string_view name;
    std::optional<double> value;
    bool applies;
    double least;
    double most;
  };
  for (const Flag& flag : {
           Flag{"--rate", options.rate, !agents, 0.001, 1e6},
           Flag{"--requests", static_cast<double>(options.requests), true, 1, 1e7},
           Flag{"--warmup", static_cast<double>(options.warmup), true, 0, 1e7},
           Flag{"--warmup-rate", options.warmup_rate, !agents, 0.001, 1e6},
           Flag{"--arrivals", asNumber(options.arrivals), !traced && !talks, 0, 1},
           Flag{"--input-tokens", asNumber(options.input_tokens), !traced, 1, talks ? 1e5 : 1e6},
           Flag{"--output-tokens", asNumber(options.output_tokens), !traced, 1, 1e6},
           Flag{"--families", asNumber(options.families), !traced && !cold, 1, 1e6},
           Flag{"--shared-tokens", asNumber(options.shared_tokens), !traced && !cold, 1, 1e6},
           Flag{"--conversations", asNumber(options.conversations), talks, 1, 1e5},
           Flag{"--output-scale", options.output_scale, traced && !agents, 0.001, 100},
           Flag{"--agents", asNumber(options.agents), agents, 1, 1e4},
           Flag{"--sessions", asNumber(options.sessions), agents, 1, 1e7},
           Flag{"--token-scale", options.token_scale, agents, 0.015625, 1},
           Flag{"--time-scale", options.time_scale, agents, 0, 100},
           Flag{"--max-think",
                options.max_think ? std::optional(toSeconds(*options.max_think)) : std::nullopt,
                agents, 0, 86400},
       }) {
    if (flag.value && !flag.applies) {
      return fail(
          fmt::format("{} does not apply to the workload {}", flag.name, nameOf(options.kind)));
    }
    if (flag.value && !(*flag.value >= flag.least && *flag.value <= flag.most)) {
      return fail(fmt::format("{} must be from {} to {}, not {}", flag.name, flag.least, flag.most,
                              *flag.value));
    }
  }
  if (traced == options.trace.empty()) {
    return fail(agents ? "--workload agents needs its sessions as --trace"
                       : "--workload trace and --trace FILE go together");
  }
  return {};
}

Result<std::unique_ptr<Planner>> makePlanner(const WorkloadOptions& options) {
  switch (options.kind) {
  case WorkloadKind::Cold:
  case WorkloadKind::Prefix:
    return planFamilies(options);
  case WorkloadKind::Chat:
  case WorkloadKind::Fanout:
    return planConversations(options);
  case WorkloadKind::Trace:
  case WorkloadKind::Agents:
    break;
  }
  return planReplay(options);
}

} // namespace

WorkloadOptions WorkloadOptions::withDefaults() const {
  WorkloadOptions full = *this;
  const auto usually = [](auto& setting, auto value) { setting = setting.value_or(value); };
  switch (kind) {
  case WorkloadKind::Cold:
    usually(full.arrivals, Arrivals::Poisson);
    usually(full.input_tokens, 8192);
    break;
  case WorkloadKind::Prefix:
    usually(full.arrivals, Arrivals::Poisson);
    usually(full.input_tokens, 2048);
    usually(full.families, 150);
    usually(full.shared_tokens, 6144);
    break;
  case WorkloadKind::Chat:
  case WorkloadKind::Fanout:
    usually(full.input_tokens, 1000);
    usually(full.families, 4);
    usually(full.shared_tokens, 3000);
    usually(full.conversations, 100);
    break;
  case WorkloadKind::Trace:
    usually(full.output_scale, 1);
    return full;
  case WorkloadKind::Agents:
    usually(full.agents, 16);
    usually(full.token_scale, 1);
    usually(full.time_scale, 1);
    usually(full.max_think, std::chrono::seconds(60));
    return full;
  }
  usually(full.output_tokens, 128);
  return full;
}

Result<std::unique_ptr<Workload>> makeWorkload(const WorkloadOptions& options) {
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the result owns it
  if (options.kind == WorkloadKind::Agents) {
    return validate(options).and_then([&] { return makeAgents(options.withDefaults()); });
  }
  return validate(options)
      .and_then([&] { return makePlanner(options.withDefaults()); })
      .map([&](std::unique_ptr<Planner> planner) -> std::unique_ptr<Workload> {
        return std::make_unique<PlannedWorkload>(std::move(planner), options);
      });
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
}

Result<WorkloadKind> parseWorkloadKind(std::string_view text) {
  for (size_t index = 0; index < kKindNames.size(); ++index) {
    if (kKindNames[index] == text) {
      return static_cast<WorkloadKind>(index);
    }
  }
  return fail(config::quote(text) +
              " is not cold, prefix, chat, fanout, trace, agents or a trace's file");
}

std::string_view nameOf(WorkloadKind kind) {
  return kKindNames[static_cast<size_t>(kind)];
}

std::string_view nameOf(Arrivals arrivals) {
  return arrivals == Arrivals::Poisson ? "poisson" : "fixed";
}

} // namespace warmgate::trial
