#include <fmt/core.h>

#include "config/base/json.h"
#include "config/base/text.h"
#include "config/load.h"
#include "config/source.h"
#include "config/values.h"
#include "gateway/net/tls/tls_context.h"
#include "journal/codes.h"
#include "tools/cli/commands.h"
#include "tools/trial/session.h"

namespace warmgate::cli {
namespace {

constexpr Duration kPatience = std::chrono::seconds(60);

struct ReloadArguments {
  std::string file;
  std::optional<config::HostPort> admin;
  std::optional<std::string> token;
  config::PemFile ca;
};

config::HostPort reachable(config::HostPort listening) {
  if (listening.host == "0.0.0.0" || listening.host == "::") {
    listening.host = listening.host == "::" ? "::1" : "127.0.0.1";
  }
  return listening;
}

// A certificate is seldom for an address, so a name from `hosts` is checked if there is one.
Result<http::Origin> originOf(const ReloadArguments& given, const config::Config& config) {
  const config::HostPort admin = reachable(given.admin.value_or(config.admin_listen));
  http::Origin origin{.address = admin, .authority = admin.text()};
  const config::PemFile& trusted = given.ca ? given.ca : config.admin.tls.cert;
  if (!trusted) {
    return origin;
  }
  if (!given.admin && admin.isIpAddress() && !config.admin.hosts.empty()) {
    origin.fixed_host = std::exchange(origin.address.host, config.admin.hosts.front());
  }
  return net::TlsContext::make(net::TlsContext::Role::Client, {.ca = trusted}).map([&](auto tls) {
    origin.tls = std::move(tls);
    return origin;
  });
}

// Gives the gateway's answer, if it has applied the config.
Result<Json> askToReload(const http::Origin& origin, std::string_view token) {
  const std::string& admin = origin.authority;
  trial::Session session;
  http::Pool pool(session.loop(), origin);
  http::Request request = trial::getRequest("/reload", token);
  request.method = "POST";
  const auto response = session.fetch(pool, std::move(request), kPatience);
  if (!response) {
    return fail(fmt::format("no gateway answers at {}: {}\nif the file has changed admin.listen, "
                            "that needs a restart",
                            admin, response.error().cause));
  }
  if (response->head.status == info(journal::Code::Unauthorized).status && token.empty()) {
    return fail("the gateway needs its admin token: set the variable that admin.token_env names, "
                "or name another with --token-env");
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
  return fail(message.empty() ? fmt::format("{} is not Warmgate's admin port", admin) : message);
}

int runReload(const ReloadArguments& given) {
  const auto config = config::loadFile(given.file, config::Secrets::Optional);
  if (!config) {
    printProblems(config.error());
    return kExitUsage;
  }
  const auto answer = originOf(given, *config).and_then([&](const http::Origin& origin) {
    return askToReload(origin, given.token.value_or(config->admin.token));
  });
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
  const auto read_token = [](std::string_view variable) {
    return config::secretFrom(config::processEnvironment)(variable).map_error(
        &config::BadSecret::cause);
  };
  reload.value("--token-env", "NAME", given->token, read_token,
               "The variable that holds your admin token [admin.token_env]");
  reload.value("--ca", "FILE", given->ca, parsePemFile,
               "Whom to trust for the port's TLS [the certificate of admin.tls]");
}

} // namespace warmgate::cli
