#include "tools/cli/demo_command.h"

#include <algorithm>
#include <cerrno>
#include <thread>

#include <spdlog/spdlog.h>

#include "config/values.h"
#include "journal/audit/show/lookup.h"
#include "journal/audit/show/story.h"
#include "tools/cli/commands.h"
#include "tools/cli/demo_burst.h"
#include "tools/cli/demo_rig.h"

namespace warmgate::cli {
namespace {

namespace fs = std::filesystem;
using config::GateMode;

constexpr size_t kCalls = 16;
constexpr size_t kSharedBytes = 24'000;

struct Round {
  GateMode mode = GateMode::Off;
  uint64_t tokens_computed = 0;
  std::vector<DemoCall> calls; // By rising TTFT.

  const DemoCall& median() const { return calls[calls.size() / 2]; }
  const DemoCall& longestHeld() const {
    return *std::ranges::max_element(calls, {}, &DemoCall::held);
  }
  auto held() const {
    return std::ranges::count_if(calls, [](const DemoCall& call) { return call.held.count() > 0; });
  }
};

// Each round has an engine of its own, so that both start cold.
Result<Round> runRound(GateMode mode, const fs::path& journal_dir) {
  auto rig = DemoRig::start(1, {}, journal_dir);
  if (!rig) {
    return fail(rig.error());
  }
  rig->config.routes[0].prewarm.mode = mode;
  const auto gateway = rig->openGateway();
  if (!gateway) {
    return fail(gateway.error());
  }

  const config::HostPort address = (*gateway)->address();
  const std::jthread serving([&gateway] { (*gateway)->run(); });
  (*gateway)->waitUntilStarted();
  auto calls = sendBurst(address, {.calls = kCalls, .shared_bytes = kSharedBytes});
  (*gateway)->stop();
  if (!calls) {
    return fail(calls.error());
  }
  std::ranges::sort(*calls, {}, &DemoCall::ttft);
  return Round{mode, rig->engines[0]->counters().prompt_tokens_computed, std::move(*calls)};
}

void printTable(const std::vector<Round>& rounds) {
  fmt::print(
      "{} calls arrive together. They share a system prompt of {} bytes that is not cached.\n"
      "The gateway is real. The engine is simulated, and so are these figures: like a hosted\n"
      "provider, it shares a prefix only once one call has computed it.\n\n",
      kCalls, kSharedBytes);
  constexpr std::string_view kRow = "  {:<8}{:>17}{:>13}{:>13}{:>12}{:>14}\n";
  fmt::print(kRow, "gate", "tokens computed", "TTFT median", "TTFT max", "calls held",
             "longest wait");
  for (const Round& round : rounds) {
    fmt::print(kRow, name(round.mode), round.tokens_computed, describeDuration(round.median().ttft),
               describeDuration(round.calls.back().ttft), round.held(),
               round.held() > 0 ? describeDuration(round.longestHeld().held) : "-");
  }
  fmt::print(
      "\nIn auto, the default, the others wait for the first call. In always, all wait for a "
      "pre-warm.\n");
}

void printJson(const std::vector<Round>& rounds) {
  std::string list;
  for (const Round& round : rounds) {
    list += fmt::format(R"({}{{"mode":"{}","tokens_computed":{},"ttft_median_us":{},)"
                        R"("ttft_max_us":{},"calls_held":{},"longest_wait_us":{}}})",
                        list.empty() ? "" : ",", name(round.mode), round.tokens_computed,
                        round.median().ttft.count(), round.calls.back().ttft.count(), round.held(),
                        round.longestHeld().held.count());
  }
  fmt::print("{{\"simulated\":true,\"calls\":{},\"rounds\":[{}]}}\n", kCalls, list);
}

Result<void> printStory(const fs::path& journal_dir, const std::string& id) {
  const auto findings = journal::findCalls({journal_dir}, id);
  if (!findings) {
    return fail(findings.error());
  }
  fmt::print("\nWhat `warmgate journal show DIR {}` tells of one held call:\n\n{}", id,
             journal::tellStories(*findings));
  fmt::print("\nTo keep it running, watch it in the console and send calls of your own:\n\n"
             "  {} demo --serve\n",
             program_invocation_name);
  return {};
}

// Sends a cold fan-out through a real gateway to a simulated engine, once in each gate mode.
Result<void> demonstrate(bool json) {
  const ScratchFolder folder;
  std::vector<Round> rounds;
  for (const GateMode mode : {GateMode::Off, GateMode::Auto, GateMode::Always}) {
    fmt::print(stderr, "Sending {} calls with the gate's mode at {}...\n", kCalls, name(mode));
    auto round = runRound(mode, folder.path() / name(mode));
    if (!round) {
      return fail(round.error());
    }
    rounds.push_back(std::move(*round));
  }
  if (json) {
    printJson(rounds);
    return {};
  }
  printTable(rounds);
  return printStory(folder.path() / name(rounds.back().mode), rounds.back().median().id);
}

int runDemo(const DemoOptions& options) {
  spdlog::set_level(std::max(spdlog::get_level(), spdlog::level::warn));
  const auto done = options.serve ? serveDemo(options) : demonstrate(options.json);
  if (!done) {
    spdlog::error("{}", done.error());
  }
  return done ? kExitGood : kExitFailed;
}

} // namespace

void addDemo(Command app) {
  const auto given = std::make_shared<DemoOptions>();
  const Command demo = app.add("demo", "Show the gate at work, on simulated engines",
                               "demo --serve", [given] { return runDemo(*given); });
  const Flag serve =
      demo.toggle("--serve", given->serve, "Keep running under gentle traffic, with the console");
  demo.value("--listen", "HOST:PORT", given->listen, config::parseHostPort,
             "Where applications connect [127.0.0.1:8080, or a free port]")
      .needs(serve);
  demo.value("--admin", "HOST:PORT", given->admin, config::parseHostPort,
             "Where the console is [127.0.0.1:8081, or a free port]")
      .needs(serve);
  demo.json(given->json).excludes(serve);
}

} // namespace warmgate::cli
