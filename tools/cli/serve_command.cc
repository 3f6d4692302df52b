#include "tools/cli/serve_command.h"

#include <csignal>
#include <fstream>

#include <malloc.h>
#include <spdlog/spdlog.h>

#include "config/base/text.h"
#include "config/load.h"
#include "config/values.h"
#include "gateway/admin/reloader.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/socket.h"
#include "gateway/runtime/log_queue.h"
#include "tools/cli/commands.h"

namespace warmgate::cli {
namespace {

struct ServeOptions {
  // One of these two.
  std::filesystem::path file;
  std::vector<std::string> endpoints;

  // These override the file.
  std::optional<config::HostPort> listen;
  std::optional<config::HostPort> admin;
  std::optional<std::filesystem::path> journal;
  std::optional<std::optional<size_t>> workers; // Given, and perhaps as `auto`.
  bool takes_over = false;
};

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

// The program is named by its path at the start, where an upgrade puts the next release.
std::vector<std::string> restartCommand(const ServeOptions& options) {
  std::vector<std::string> words;
  std::ifstream own("/proc/self/cmdline");
  for (std::string word; std::getline(own, word, '\0');) {
    words.push_back(word);
  }
  if (words.empty()) {
    return {};
  }
  // A path is kept as it was given, since it may lead through a link that an upgrade changes.
  if (std::error_code unknown; !config::contains(words[0], "/")) {
    words[0] = std::filesystem::read_symlink("/proc/self/exe", unknown);
  }
  if (!options.takes_over) {
    words.emplace_back("--take-over");
  }
  return words;
}

// Runs the gateway until SIGINT or SIGTERM, and reloads on SIGHUP.
int runServe(const ServeOptions& options) {
  auto config = load(options);
  if (!config) {
    printProblems(config.error());
    return kExitUsage;
  }
  for (const std::string& warning : config::warnings(*config)) {
    spdlog::warn("{}", warning);
  }
  auto snapshot = gateway::prepareSnapshot(std::move(*config));
  if (!snapshot) {
    fmt::print(stderr, "{}\n", snapshot.error());
    return kExitUsage;
  }
  const std::string_view scheme = (*snapshot)->tls ? "https" : "http";
  const std::string_view admin_scheme = (*snapshot)->admin_tls ? "https" : "http";
  tuneProcess();
  const auto opened =
      gateway::Gateway::open(std::move(*snapshot), {[&options] { return load(options); },
                                                    restartCommand(options), options.takes_over});
  if (!opened) {
    spdlog::error("{}", opened.error());
    return kExitFailed;
  }

  gateway::Gateway& gateway = **opened;
  const auto ran = runUntilSignalled(gateway, OnHangup::Reload, [&] {
    spdlog::info("listening on {}://{}", scheme, gateway.address().text());
    spdlog::info("admin on {}://{}", admin_scheme, gateway.adminAddress().text());
  });
  if (!ran) {
    spdlog::error("{}", ran.error());
  }
  return ran ? kExitGood : kExitFailed;
}

} // namespace

void tuneProcess() {
  net::raiseFileLimit();
  gateway::queueLog();
#ifdef M_MMAP_THRESHOLD
  // Otherwise each large body is mapped, faulted in page by page, and unmapped.
  mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 32 * kMiB);
#endif
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN); // Until there is a gateway to reload, and again afterwards.
}

Result<void> runUntilSignalled(gateway::Gateway& gateway, OnHangup hangup,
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
  return gateway.run();
}

void addServe(Command app) {
  const auto given = std::make_shared<ServeOptions>();
  ServeOptions& options = *given;
  const Command serve =
      app.add("serve", "Run the gateway", "serve --endpoint http://127.0.0.1:8000",
              [given] { return runServe(*given); });
  const Command source = serve.oneOf("Endpoints");
  source.value("-c,--config", "FILE", options.file, config::parseText, "The YAML config");
  source.words("--endpoint", "URL", options.endpoints, verbatim,
               "Serve every model from these engines");
  serve.value("--listen", "HOST:PORT", options.listen, config::parseHostPort,
              "Where applications connect [127.0.0.1:8080]");
  serve.value("--admin", "HOST:PORT", options.admin, config::parseHostPort,
              "Where operators connect [127.0.0.1:8081]");
  serve.value("--journal", "DIR", options.journal, config::parseText,
              "The journal's folder [journal]");
  serve.value("--workers", "N", options.workers, config::autoOr(config::countFrom(1, 256)),
              "Event loops [one for each core]");
  serve.toggle("--take-over", options.takes_over,
               "Take the ports and the journal from the gateway that has them");
}

} // namespace warmgate::cli
