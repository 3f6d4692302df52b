#include <fmt/format.h>

#include "config/base/json.h"
#include "config/base/text.h"
#include "config/values.h"
#include "gateway/restart/protocol.h"
#include "tools/cli/commands.h"

namespace warmgate::cli {
namespace {

// The new process checks its endpoints first, and may wait for a cluster.
constexpr Duration kRestartLimit = std::chrono::minutes(2);

int runRestart(const std::filesystem::path& journal_dir) {
  const std::optional<net::LocalChannel> channel = gateway::connectToGateway(journal_dir);
  if (!channel) {
    fmt::print(stderr, "no running gateway that can be restarted has the journal {}\n",
               config::printable(journal_dir.native()));
    return kExitUsage;
  }
  channel->setTimeout(kRestartLimit);
  channel->send(gateway::kRestart);
  const Json answer = Json::parse(channel->receive().value_or("")).value_or(Json());
  if (answer["pid"].isNull()) {
    const std::string& cause = answer["error"].text;
    fmt::print(stderr, "the gateway was not restarted: {}\n",
               cause.empty() ? "it did not answer" : config::printable(cause));
    return kExitFailed;
  }
  fmt::print("restarted: process {} has taken over\n", config::printable(answer["pid"].text));
  return kExitGood;
}

} // namespace

void addRestart(Command app) {
  const auto dir = std::make_shared<std::filesystem::path>();
  app.add("restart", "Have a running gateway start anew, without failing a call",
          "restart /var/lib/warmgate/journal", [dir] { return runRestart(*dir); })
      .value("dir", "DIR", *dir, config::parseText, "Its journal's folder")
      .required();
}

} // namespace warmgate::cli
