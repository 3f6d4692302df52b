#include <memory>

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "config/values.h"
#include "tools/cli/check_command.h"
#include "tools/cli/commands.h"
#include "tools/cli/demo_command.h"
#include "tools/cli/exit_status.h"
#include "tools/cli/serve_command.h"

namespace warmgate::cli {
namespace {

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
}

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

void addCheck(Command app) {
  struct Given {
    std::string file;
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  const Command check = app.add("check", "Validate a config offline", "check -c warmgate.yaml",
                                [given] { return runCheck(given->file, given->json); });
  check.value("-c,--config", "FILE", given->file, verbatim, "The YAML config").required();
  check.json(given->json);
}

void addCommands(Command app) {
  for (const auto add : {addServe, addDemo, addCheck, addReload, addPreflight, addJournal, addSim,
                         addTrial, addShellHelp}) {
    add(app);
  }
}

void startLog() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("warmgate"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::cfg::load_env_levels();
}

} // namespace
} // namespace warmgate::cli

int main(int argc, char** argv) {
  warmgate::cli::startLog();
  try {
    return warmgate::cli::Command::main(
        argc, argv, "An LLM gateway that makes a burst of calls pay for a shared prefix once.",
        warmgate::cli::addCommands);
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return warmgate::cli::kExitFailed;
  }
}
