#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "config/base/text.h"
#include "config/engine_profile.h"
#include "config/load.h"
#include "gateway/admin/reloader.h"
#include "journal/format/text.h"
#include "router/protocol/api.h"
#include "router/protocol/dialect.h"
#include "router/protocol/translate/form.h"
#include "tools/cli/commands.h"

namespace warmgate::cli {
namespace {

using config::Config;
using config::Endpoint;
using config::Route;
using Loaded = Result<Config, config::Problems>;

struct CheckArguments {
  std::filesystem::path file;
  bool json = false;
};

// The name and the URL of each gated API that the endpoint may serve.
std::vector<std::pair<std::string_view, std::string>> urlsOf(const Endpoint& endpoint) {
  std::vector<std::pair<std::string_view, std::string>> urls;
  for (const router::Dialect* dialect : router::dialects()) {
    if (dialect->isGated() && router::serves(endpoint, dialect->api)) {
      urls.emplace_back(dialect->name,
                        endpoint.url.origin() + endpoint.url.apiTarget(dialect->path));
    }
  }
  return urls;
}

// The names of each API that is translated for this endpoint of the route, and of the one it gets.
std::vector<std::pair<std::string_view, std::string_view>>
translationsAt(const Config& config, const Route& route, size_t position) {
  std::vector<std::pair<std::string_view, std::string_view>> names;
  for (const router::Dialect* dialect : router::dialects()) {
    if (const auto to = router::translationAt(config, route, position, dialect->api)) {
      names.emplace_back(dialect->name, router::dialectOf(*to).name);
    }
  }
  return names;
}

// The certificates and the admin port's guard are checked as `serve` would check them.
Loaded load(const std::filesystem::path& file) {
  return config::loadFile(file).and_then([&file](const Config& config) -> Loaded {
    if (const auto snapshot = gateway::prepareSnapshot(config); !snapshot) {
      return fail(config::Problems{{config::printable(file.native()) + ": " + snapshot.error()}});
    }
    return config;
  });
}

std::string sentAs(const std::string& model) {
  return model.empty() ? "" : ", sent as " + model;
}

void printEndpoint(const Config& config, const Route& route, size_t position,
                   std::string_view remarks) {
  const Endpoint& endpoint = config.endpoints[position];
  const std::string role =
      endpoint.role != config::Role::Both ? fmt::format(", role {}", name(endpoint.role)) : "";
  fmt::print("  {} (engine {}{}{})\n", endpoint.name, name(endpoint.engine), role, remarks);
  for (const auto& [api, url] : urlsOf(endpoint)) {
    fmt::print("    {:<13}{}\n", api, url);
  }
  for (const auto& [from, to] : translationsAt(config, route, position)) {
    fmt::print("    {:<13}translated to {}\n", from, to);
  }
  if (route.translates && endpoint.apis.empty() && !endpoint.profile().isHosted()) {
    fmt::print(
        "    apis         auto: responses and messages may be translated if it lacks them\n");
  }
  if (endpoint.discovers()) {
    fmt::print("    discover     one endpoint for each address of {}\n",
               config::printable(endpoint.sourceName()));
  }
  if (endpoint.proxy) {
    fmt::print("    proxy        {}\n", endpoint.proxy->address.text());
  }
}

void printRoute(const Config& config, const Route& route) {
  fmt::print("route {} ({}gate {}{})\n", route.model,
             route.variant ? fmt::format("variant {}, weight {}, ", route.variant->name,
                                         route.variant->weight)
                           : "",
             name(route.prewarm.mode), sentAs(route.upstream_model));
  for (const size_t position : route.endpoints) {
    printEndpoint(config, route, position, "");
  }
  for (const config::Fallback& fallback : route.fallback) {
    const std::string after = fallback.after ? " after " + describeDuration(*fallback.after) : "";
    printEndpoint(config, route, fallback.endpoint, ", fallback" + after + sentAs(fallback.model));
  }
}

void printText(const std::filesystem::path& file, const Loaded& loaded) {
  if (!loaded) {
    printProblems(loaded.error());
    return;
  }
  const std::string file_name = config::printable(file.native());
  for (const std::string& warning : config::warnings(*loaded)) {
    fmt::print(stderr, "{}: warning: {}\n", file_name, warning);
  }
  fmt::print("{} is valid\nlisten   {}{}\nadmin    {}\njournal  {}\n", file_name,
             loaded->listen.text(), loaded->tls.cert ? " (TLS)" : "", loaded->admin_listen.text(),
             config::printable(loaded->journal.dir.native()));
  if (loaded->tracing) {
    fmt::print("spans    {}\n", loaded->tracing->url.text());
  }
  for (const Route& route : loaded->routes) {
    printRoute(*loaded, route);
  }
}

void writeEndpoint(JsonWriter& json, const Config& config, const Route& route, size_t position) {
  const Endpoint& endpoint = config.endpoints[position];
  json.text("name", endpoint.name);
  json.text("engine", name(endpoint.engine));
  for (const auto& [api, url] : urlsOf(endpoint)) {
    json.text(fmt::format("{}_url", api), url);
  }
  if (const auto translations = translationsAt(config, route, position); !translations.empty()) {
    json.object("translates", [&] {
      for (const auto& [from, to] : translations) {
        json.text(from, to);
      }
    });
  }
  if (endpoint.proxy) {
    json.text("proxy", endpoint.proxy->address.text());
  }
}

void writeRoute(JsonWriter& json, const Config& config, const Route& route) {
  json.text("model", route.model);
  if (route.variant) {
    json.text("variant", route.variant->name);
    json.number("weight", route.variant->weight);
  }
  if (!route.upstream_model.empty()) {
    json.text("upstream_model", route.upstream_model);
  }
  json.text("gate", name(route.prewarm.mode));
  json.list("endpoints", route.endpoints,
            [&](size_t position) { writeEndpoint(json, config, route, position); });
  json.list("fallback", route.fallback, [&](const config::Fallback& fallback) {
    writeEndpoint(json, config, route, fallback.endpoint);
  });
}

void writeConfig(JsonWriter& json, const Config& config) {
  json.text("digest", config.digest);
  json.text("listen", config.listen.text());
  json.text("admin", config.admin_listen.text());
  json.text("journal", config::printable(config.journal.dir.native()));
  json.list("routes", config.routes, [&](const Route& route) { writeRoute(json, config, route); });
}

void printJson(const Loaded& loaded) {
  JsonWriter json;
  json.boolean("valid", loaded.has_value());
  json.list("problems", loaded ? config::Problems() : loaded.error(),
            [&json](const config::Problem& problem) {
              json.text("text", problem.text);
              if (problem.line != 0) {
                json.integer("line", problem.line);
                json.integer("column", problem.column);
              }
            });
  json.texts("warnings", loaded ? config::warnings(*loaded) : std::vector<std::string>());
  if (loaded) {
    writeConfig(json, *loaded);
  }
  fmt::print("{}", journal::printableLine(json));
}

int runCheck(const CheckArguments& given) {
  const Loaded loaded = load(given.file);
  given.json ? printJson(loaded) : printText(given.file, loaded);
  return loaded ? kExitGood : kExitUsage;
}

} // namespace

void printProblems(const config::Problems& problems) {
  for (const config::Problem& problem : problems) {
    fmt::print(stderr, "{}\n", problem.text);
  }
}

void addCheck(Command app) {
  const auto given = std::make_shared<CheckArguments>();
  const Command check = app.add("check", "Validate a config offline", "check -c warmgate.yaml",
                                [given] { return runCheck(*given); });
  check.value("-c,--config", "FILE", given->file, verbatim, "The YAML config").required();
  check.json(given->json);
}

} // namespace warmgate::cli
