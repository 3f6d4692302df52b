#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "tools/cli/commands.h"

namespace warmgate::cli {
namespace {

void addCommands(Command app) {
  for (const auto add : {addServe, addDemo, addCheck, addReload, addRestart, addKey, addPreflight,
                         addJournal, addSim, addTrial, addShellHelp}) {
    add(app);
  }
}

} // namespace
} // namespace warmgate::cli

int main(int argc, char** argv) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("warmgate"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::cfg::load_env_levels();
  try {
    return warmgate::cli::Command::main(
        argc, argv, "An LLM gateway that makes a burst of calls pay for a shared prefix once.",
        warmgate::cli::addCommands);
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return warmgate::cli::kExitFailed;
  }
}
