#include "tools/cli/check_command.h"

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "config/load.h"
#include "config/text.h"
#include "gateway/setup.h"
#include "router/api/api.h"
#include "tools/cli/exit_status.h"

namespace warmgate::cli {
namespace {

using config::Config;
using config::Endpoint;
using config::Route;
using JsonWriter = rapidjson::Writer<rapidjson::StringBuffer>;
using Loaded = Result<Config, config::Problems>;

// The name and the URL of each gated API that the endpoint may serve.
std::vector<std::pair<std::string_view, std::string>> urlsOf(const Endpoint& endpoint) {
  using enum router::Api;
  std::vector<std::pair<std::string_view, std::string>> urls;
  for (const router::Api api : {Chat, Completions, Responses, Messages}) {
    if (router::serves(endpoint.engine, api)) {
      urls.emplace_back(name(api), endpoint.url.origin() + endpoint.url.apiTarget(pathOf(api)));
    }
  }
  return urls;
}

// The certificates and the admin port's guard are checked as `serve` would check them.
Loaded load(const std::filesystem::path& file) {
  return config::loadFile(file).and_then([&file](const Config& config) -> Loaded {
    if (const auto setup = gateway::Setup::make(config); !setup) {
      return fail(config::Problems{{config::printable(file.native()) + ": " + setup.error()}});
    }
    return config;
  });
}

std::string sentAs(const std::string& model) {
  return model.empty() ? "" : ", sent as " + model;
}

void printEndpoint(const Endpoint& endpoint, std::string_view remarks) {
  const std::string role =
      endpoint.role != config::Role::Both ? fmt::format(", role {}", name(endpoint.role)) : "";
  fmt::print("  {} (engine {}{}{})\n", endpoint.name, name(endpoint.engine), role, remarks);
  for (const auto& [api, url] : urlsOf(endpoint)) {
    fmt::print("    {:<13}{}\n", api, url);
  }
  if (endpoint.discovers) {
    fmt::print("    discover     one endpoint for each address of {}\n", endpoint.url.address.host);
  }
  if (endpoint.proxy) {
    fmt::print("    proxy        {}\n", endpoint.proxy->address.text());
  }
}

void printRoute(const Config& config, const Route& route) {
  fmt::print("route {} (gate {}{})\n", route.model, name(route.prewarm.mode),
             sentAs(route.upstream_model));
  for (const size_t position : route.endpoints) {
    printEndpoint(config.endpoints[position], "");
  }
  for (const config::Fallback& fallback : route.fallback) {
    const std::string after = fallback.after ? " after " + describeDuration(*fallback.after) : "";
    printEndpoint(config.endpoints[fallback.endpoint],
                  ", fallback" + after + sentAs(fallback.model));
  }
}

void printText(const std::filesystem::path& file, const Loaded& loaded) {
  if (!loaded) {
    for (const config::Problem& problem : loaded.error()) {
      fmt::print(stderr, "{}\n", problem.text);
    }
    return;
  }
  const std::string file_name = config::printable(file.native());
  for (const std::string& warning : config::warnings(*loaded)) {
    fmt::print(stderr, "{}: warning: {}\n", file_name, warning);
  }
  fmt::print("{} is valid\nlisten   {}{}\nadmin    {}\njournal  {}\n", file_name,
             loaded->listen.text(), loaded->tls.cert ? " (TLS)" : "", loaded->admin_listen.text(),
             config::printable(loaded->journal.dir.native()));
  for (const Route& route : loaded->routes) {
    printRoute(*loaded, route);
  }
}

void writeString(JsonWriter& json, std::string_view text) {
  json.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

void writeField(JsonWriter& json, const char* key, std::string_view text) {
  json.Key(key);
  writeString(json, text);
}

template <typename Items, typename WriteItem>
void writeArray(JsonWriter& json, const char* key, const Items& items, WriteItem write_item) {
  json.Key(key);
  json.StartArray();
  for (const auto& item : items) {
    write_item(json, item);
  }
  json.EndArray();
}

void writeProblem(JsonWriter& json, const config::Problem& problem) {
  json.StartObject();
  writeField(json, "text", problem.text);
  if (problem.line != 0) {
    json.Key("line");
    json.Uint64(problem.line);
    json.Key("column");
    json.Uint64(problem.column);
  }
  json.EndObject();
}

void writeEndpoint(JsonWriter& json, const Endpoint& endpoint) {
  json.StartObject();
  writeField(json, "name", endpoint.name);
  writeField(json, "engine", name(endpoint.engine));
  for (const auto& [api, url] : urlsOf(endpoint)) {
    writeField(json, fmt::format("{}_url", api).c_str(), url);
  }
  if (endpoint.proxy) {
    writeField(json, "proxy", endpoint.proxy->address.text());
  }
  json.EndObject();
}

void writeRoute(JsonWriter& json, const Config& config, const Route& route) {
  json.StartObject();
  writeField(json, "model", route.model);
  if (!route.upstream_model.empty()) {
    writeField(json, "upstream_model", route.upstream_model);
  }
  writeField(json, "gate", name(route.prewarm.mode));
  writeArray(json, "endpoints", route.endpoints, [&config](JsonWriter& out, size_t position) {
    writeEndpoint(out, config.endpoints[position]);
  });
  writeArray(json, "fallback", route.fallback, [&config](JsonWriter& out, const auto& fallback) {
    writeEndpoint(out, config.endpoints[fallback.endpoint]);
  });
  json.EndObject();
}

void writeConfig(JsonWriter& json, const Config& config) {
  writeField(json, "digest", config.digest);
  writeField(json, "listen", config.listen.text());
  writeField(json, "admin", config.admin_listen.text());
  writeField(json, "journal", config::printable(config.journal.dir.native()));
  writeArray(json, "routes", config.routes,
             [&config](JsonWriter& out, const Route& route) { writeRoute(out, config, route); });
}

void printJson(const Loaded& loaded) {
  rapidjson::StringBuffer buffer;
  JsonWriter json(buffer);
  json.StartObject();
  json.Key("valid");
  json.Bool(loaded.has_value());
  writeArray(json, "problems", loaded ? config::Problems() : loaded.error(), writeProblem);
  writeArray(json, "warnings", loaded ? config::warnings(*loaded) : std::vector<std::string>(),
             writeString);
  if (loaded) {
    writeConfig(json, *loaded);
  }
  json.EndObject();
  fmt::print("{}\n", buffer.GetString());
}

} // namespace

int runCheck(const std::filesystem::path& file, bool json) {
  const Loaded loaded = load(file);
  if (json) {
    printJson(loaded);
  } else {
    printText(file, loaded);
  }
  return loaded ? kExitGood : kExitUsage;
}

} // namespace warmgate::cli
