#include <bit>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <fmt/core.h>

#include "tools/cli/demo_burst.h"
#include "tools/cli/demo_command.h"
#include "tools/cli/demo_rig.h"
#include "tools/cli/serve_command.h"

namespace warmgate::cli {
namespace {

constexpr size_t kEngines = 3;
constexpr Duration kFirstPause = std::chrono::milliseconds(200); // For the first probes.
constexpr size_t kStandingHandbooks = 4;
constexpr config::Prices kPrices{3'000'000, 15'000'000, 750'000}; // The simulator's own.

// Steady traffic on a few handbooks. Earlier handbooks are asked about more often.
Burst steadyCall(size_t turn) {
  const size_t handbook = std::min<size_t>(std::countr_one(turn), kStandingHandbooks - 1);
  return {.id = fmt::format("chat-{}", turn + 1),
          .handbook = handbook,
          .shared_bytes = 12'000 + 6000 * handbook,
          .first_question = turn + 1};
}

// A new handbook that several calls ask about at once. Unstreamed ones wait for a pre-warm.
Burst coldBurst(size_t turn) {
  return {.id = fmt::format("burst-{}", turn + 1),
          .handbook = kStandingHandbooks + turn,
          .calls = 6 + turn % 5,
          .shared_bytes = 24'000 + 4000 * (turn % 4),
          .streamed = turn % 2 == 1};
}

// Sends bursts until the thread is stopped. Failures are ignored, since the console shows them.
std::jthread sendEvery(Duration pause, const gateway::Gateway& gateway, Burst (*next)(size_t)) {
  return std::jthread([pause, address = gateway.address(), next](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    const auto is_stopped = [&stop] { return stop.stop_requested(); };
    for (size_t turn = 0; !sleeper.wait_for(lock, stop, turn > 0 ? pause : kFirstPause, is_stopped);
         ++turn) {
      std::ignore = sendBurst(address, next(turn));
    }
  });
}

// Opens the gateway on the usual ports, or on any free ones if those are taken.
Result<std::unique_ptr<gateway::Gateway>> open(DemoRig& rig, const DemoOptions& options) {
  const auto open_at = [&](const config::Config& others) {
    rig.config.listen = options.listen.value_or(others.listen);
    rig.config.admin_listen = options.admin.value_or(others.admin_listen);
    return rig.openGateway();
  };
  const config::Config on_free_ports = rig.config;
  auto gateway = open_at({});
  return gateway ? std::move(gateway) : open_at(on_free_ports);
}

void printWelcome(const gateway::Gateway& gateway, const std::filesystem::path& journal_dir) {
  fmt::print(
      R"(A real gateway serves {engines} simulated engines, under gentle traffic. Ctrl-C stops it.

The console is at http://{admin}/

Send a call of your own, and then search the console for its id, hello:

  curl http://{listen}/v1/chat/completions \
    -H 'content-type: application/json' -H 'x-request-id: hello' \
    -d '{{"model": "sim", "messages": [{{"role": "user", "content": "Hi"}}]}}'

The journal lasts until it stops:

  {program} journal report {journal}
)",
      fmt::arg("engines", kEngines), fmt::arg("admin", gateway.adminAddress().text()),
      fmt::arg("listen", gateway.address().text()), fmt::arg("program", program_invocation_name),
      fmt::arg("journal", journal_dir.native()));
  std::fflush(stdout);
}

} // namespace

Result<void> serveDemo(const DemoOptions& options) {
  const ScratchFolder folder;
  tuneProcess();
  auto rig = DemoRig::start(kEngines, {.provider = sim::Provider::OpenAi}, folder.path());
  if (!rig) {
    return fail(rig.error());
  }
  // The engines act as a hosted provider, so that the savings of each hold are certain.
  for (config::Endpoint& endpoint : rig->config.endpoints) {
    endpoint.engine = config::EngineKind::OpenAi;
    endpoint.prices.entries = {{"*", kPrices}};
  }
  rig->config.routes[0].upstream_model = "gpt-4.1";
  rig->config.drain = std::chrono::seconds(2);
  rig->config.journal.rotate = 16 * kMiB;
  rig->config.journal.retain = std::chrono::hours(1);
  return open(*rig, options).map([&folder](std::unique_ptr<gateway::Gateway> gateway) {
    const std::jthread steady = sendEvery(std::chrono::milliseconds(150), *gateway, steadyCall);
    const std::jthread bursts = sendEvery(std::chrono::seconds(5), *gateway, coldBurst);
    runUntilSignalled(*gateway, OnHangup::Stop, [&] { printWelcome(*gateway, folder.path()); });
    gateway.reset(); // So that no call is left waiting on its ports.
  });
}

} // namespace warmgate::cli
