#include <algorithm>
#include <array>
#include <csignal>
#include <memory>

#include <spdlog/spdlog.h>

#include "config/roles.h"
#include "config/values.h"
#include "tools/cli/commands.h"
#include "tools/sim/simulator.h"

namespace warmgate::cli {
namespace {

// Reads one of an enum's three values. `names` are in the enum's order.
template <typename Enum>
config::Parser<Enum> enumNamed(std::array<std::string_view, 3> names) {
  return [names](std::string_view text) -> Result<Enum> {
    if (const auto* found = std::ranges::find(names, text); found != names.end()) {
      return static_cast<Enum>(found - names.begin());
    }
    return fail(
        fmt::format("{} is not {}, {} or {}", config::quote(text), names[0], names[1], names[2]));
  };
}

// Serves until SIGINT or SIGTERM.
int runSim(const sim::Options& options) {
  if (const auto valid = sim::validate(options); !valid) {
    spdlog::error("{}", valid.error());
    return kExitUsage;
  }
  // Blocked before the simulator's thread starts, so that only `sigwait` takes them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  const auto simulator = sim::Simulator::start(options);
  if (!simulator) {
    spdlog::error("{}", simulator.error());
    return kExitFailed;
  }
  if (const auto events = (*simulator)->eventsAddress()) {
    spdlog::info("KV events on tcp://{}", events->text());
  }
  if (const auto replay = (*simulator)->replayAddress()) {
    spdlog::info("their replay on tcp://{}", replay->text());
  }
  spdlog::info("listening on http://{}", (*simulator)->address().text());
  int received = 0;
  sigwait(&stop_signals, &received);
  return kExitGood;
}

} // namespace

void addSim(Command app) {
  const auto given = std::make_shared<sim::Options>();
  const auto models = std::make_shared<std::vector<std::string>>();
  sim::Options& options = *given;
  const Command sim =
      app.add("sim", "Run a simulated engine", "sim --engine vllm", [given, models] {
        given->models = models->empty() ? given->models : *models;
        return runSim(*given);
      });
  const auto add_count = [&sim](const std::string& flag, size_t& target, const std::string& help) {
    sim.value(flag, "N", target, config::countFrom(0, SIZE_MAX),
              fmt::format("{} [{}]", help, target));
  };
  sim.value("--listen", "HOST:PORT", options.listen, config::parseHostPort,
            "Where to listen [127.0.0.1:8000]");
  sim.values("--model", "NAME", *models, verbatim,
             "The model to serve [sim]; repeat it to add LoRAs");
  sim.value("--engine", "NAME", options.engine,
            enumNamed<sim::EngineKind>({"generic", "vllm", "sglang"}),
            "The engine to look like: [generic], vllm or sglang");
  sim.value("--provider", "NAME", options.provider,
            enumNamed<sim::Provider>({"none", "anthropic", "openai"}),
            "Whose APIs and rules apply: [none], anthropic or openai");
  sim.value("--api-key", "KEY", options.api_key, config::parseText,
            "The key that every /v1 request needs");
  sim.value("--cache-lifetime", "TIME", options.cache_lifetime, parseDuration,
            "Replaces the provider's default cache lifetime");
  sim.value("--cache-delay", "TIME", options.cache_delay, parseDuration,
            "From a provider's cache write until it can be read [0s]");
  sim.value("--input-price", "USD", options.input_price, sim::parsePrice,
            "Price of a million input tokens [3]");
  sim.value("--output-price", "USD", options.output_price, sim::parsePrice,
            "Price of a million output tokens [15]");
  sim.value("--share", "WHEN", options.share,
            enumNamed<sim::Share>({"scheduled", "chunked", "prefilled"}),
            "When a prefix is shareable: scheduled [vllm], chunked [sglang] or prefilled");
  add_count("--ranks", options.ranks, "Data-parallel ranks");
  add_count("--cache-tokens", options.cache_tokens, "Size of the cache");
  add_count("--block-tokens", options.block_tokens, "Size of a cache block");
  add_count("--context-tokens", options.context_tokens, "Longest prompt and answer together");
  add_count("--chunk-tokens", options.chunk_tokens, "Most prompt tokens in one step");
  add_count("--output-tokens", options.output_tokens, "Length of an answer that has no limit");
  add_count("--max-running", options.max_running, "Most requests in the batch");
  add_count("--max-waiting", options.max_waiting, "Most requests waiting");
  add_count("--prefill-rate", options.prefill_rate, "Prompt tokens computed in a second");
  add_count("--seed", options.seed, "Decides which requests get a fault");
  sim.value("--step-time", "TIME", options.step_time, parseDuration, "Fixed time of a step [10ms]");
  sim.value("--decode-time", "TIME", options.decode_time, parseDuration,
            "What each decoding request adds to a step [100us]");
  sim.toggle("--hide-cached-tokens", options.hides_cached_tokens,
             "Leave them out of usage, as vLLM and SGLang do by default");
  sim.value("--role", "ROLE", options.role, config::parseRole,
            "The legs of a hand-off that it takes: prefill, decode or both [none]");
  sim.value("--handoff-timeout", "TIME", options.handoff_timeout, config::parsePositiveDuration,
            "How long one leg waits for the other [30s for vllm, 300s for sglang]");
  sim.values("--unreachable", "HOST:PORT", options.unreachable, config::parseHostPort,
             "A prefill engine whose KV never arrives; may be repeated");
  sim.toggle("--recompute", options.recomputes, "Compute a prompt whose KV did not arrive");
  sim.value("--kv-events", "IP:PORT", options.kv_events, config::parseHostPort,
            "Where to publish KV events");
  sim.value("--kv-replay", "IP:PORT", options.kv_replay, config::parseHostPort,
            "Where to replay them");
  sim.words("--fault", "KIND=RATE", options.faults, sim::parseFaultRate,
            "A fault for a share of requests: cut@3=0.05");
}

} // namespace warmgate::cli
