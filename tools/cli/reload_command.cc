#include <fmt/core.h>

#include "config/base/json.h"
#include "config/base/text.h"
#include "config/load.h"
#include "config/source.h"
#include "journal/codes.h"
#include "tools/cli/commands.h"
#include "tools/trial/session.h"

namespace warmgate::cli {
namespace {

constexpr Duration kPatience = std::chrono::seconds(60);

struct ReloadArguments {
  std::string file;
  std::optional<config::HostPort> admin;
};

config::HostPort reachable(config::HostPort listening) {
  if (listening.host == "0.0.0.0" || listening.host == "::") {
    listening.host = listening.host == "::" ? "::1" : "127.0.0.1";
  }
  return listening;
}

// Gives the gateway's answer, if it has applied the config.
Result<Json> askToReload(const config::HostPort& admin, std::string_view token) {
  trial::Session session;
  http::Pool pool(session.loop(), {.address = admin, .authority = admin.text()});
  http::Request request = trial::getRequest("/reload", token);
  request.method = "POST";
  const auto response = session.fetch(pool, std::move(request), kPatience);
  if (!response) {
    return fail(fmt::format("no gateway answers at {}: {}\nif the file has changed admin.listen, "
                            "that needs a restart",
                            admin.text(), response.error().cause));
  }
  if (response->head.status == info(journal::Code::Unauthorized).status) {
    return fail("the gateway does not take the token that this file names\nif the file has changed "
                "admin.token_env, send the gateway SIGHUP instead");
  }
  Json answer = Json::parse(response->body).value_or(Json());
  if (response->head.succeeded() && !answer["digest"].isNull()) {
    return answer;
  }
  const std::string& message = answer["error"]["message"].text;
  return fail(message.empty() ? fmt::format("{} is not Warmgate's admin port", admin.text())
                              : message);
}

int runReload(const ReloadArguments& given) {
  const auto config = config::loadFile(given.file);
  if (!config) {
    printProblems(config.error());
    return kExitUsage;
  }
  const auto answer =
      askToReload(reachable(given.admin.value_or(config->admin_listen)), config->admin.token);
  if (!answer) {
    for (std::string_view lines = answer.error(); !lines.empty();) {
      fmt::print(stderr, "{}\n", config::printable(config::takeLine(lines)));
    }
    return kExitFailed;
  }
  for (const Json& warning : (*answer)["warnings"].items) {
    fmt::print(stderr, "warning: {}\n", config::printable(warning.text));
  }
  if ((*answer)["digest"].text != config->digest) {
    fmt::print(stderr, "the gateway has reloaded its own config, which is not this file\n");
    return kExitFailed;
  }
  fmt::print("reloaded: the config's digest is {}\n", config->digest);
  return kExitGood;
}

} // namespace

void addReload(Command app) {
  const auto given = std::make_shared<ReloadArguments>();
  const Command reload = app.add("reload", "Have a running gateway read its config again",
                                 "reload -c warmgate.yaml", [given] { return runReload(*given); });
  reload.value("-c,--config", "FILE", given->file, verbatim, "The YAML config that it serves")
      .required();
  reload.value("--admin", "HOST:PORT", given->admin, config::parseHostPort,
               "Its admin port [the config's]");
}

} // namespace warmgate::cli
