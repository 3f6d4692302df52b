#include "tools/cli/serve_command.h"

#include <csignal>

#include <malloc.h>
#include <spdlog/spdlog.h>

#include "config/load.h"
#include "gateway/admin/reloader.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/socket.h"
#include "gateway/server/gateway.h"
#include "tools/cli/check_command.h"
#include "tools/cli/exit_status.h"

namespace warmgate::cli {
namespace {

Result<config::Config, config::Problems> load(const ServeOptions& options) {
  auto config = options.endpoints.empty()
                    ? config::loadFile(options.file)
                    : config::fromEndpointUrls(options.endpoints).map_error([](std::string text) {
                        return config::Problems{{std::move(text)}};
                      });
  if (config) {
    config->listen = options.listen.value_or(config->listen);
    config->admin_listen = options.admin.value_or(config->admin_listen);
    config->journal.dir = options.journal.value_or(config->journal.dir);
    config->workers = options.workers.value_or(config->workers);
  }
  return config;
}

} // namespace

void tuneProcess() {
  net::raiseFileLimit();
#ifdef M_MMAP_THRESHOLD
  // Otherwise each large body is mapped, faulted in page by page, and unmapped.
  mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 32 * kMiB);
#endif
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN); // Until there is a gateway to reload, and again afterwards.
}

void runUntilSignalled(gateway::Gateway& gateway, OnHangup hangup,
                       const std::function<void()>& announce) {
  const auto stop = [&gateway](short) { gateway.stop(); };
  net::Event on_terminate(gateway.controlLoop(), stop);
  net::Event on_interrupt(gateway.controlLoop(), stop);
  net::Event on_hangup(gateway.controlLoop(), [&](short) {
    hangup == OnHangup::Reload ? gateway.reload() : gateway.stop();
  });
  on_hangup.watchSignal(SIGHUP);
  on_terminate.watchSignal(SIGTERM);
  on_interrupt.watchSignal(SIGINT);
  announce();
  gateway.run();
}

int runServe(const ServeOptions& options) {
  auto config = load(options);
  if (!config) {
    printProblems(config.error());
    return kExitUsage;
  }
  for (const std::string& warning : config::warnings(*config)) {
    spdlog::warn("{}", warning);
  }
  auto snapshot = gateway::prepareSnapshot(*config);
  if (!snapshot) {
    fmt::print(stderr, "{}\n", snapshot.error());
    return kExitUsage;
  }
  const std::string_view scheme = (*snapshot)->tls ? "https" : "http";
  tuneProcess();
  const auto opened =
      gateway::Gateway::open(std::move(*snapshot), [&options] { return load(options); });
  if (!opened) {
    spdlog::error("{}", opened.error());
    return kExitFailed;
  }

  gateway::Gateway& gateway = **opened;
  runUntilSignalled(gateway, OnHangup::Reload, [&] {
    spdlog::info("listening on {}://{}", scheme, gateway.address().text());
    spdlog::info("admin on http://{}", gateway.adminAddress().text());
  });
  return kExitGood;
}

} // namespace warmgate::cli
