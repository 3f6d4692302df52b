#include "config/load.h"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "config/base/digest.h"
#include "config/base/text.h"
#include "config/base/wall_time.h"
#include "config/report.h"
#include "config/schema.h"
#include "config/setting.h"
#include "config/source.h"
#include "config/yaml_tree.h"

namespace warmgate::config {
namespace {

// Engines behind one proxy differ only in their paths, so the later ones get "-2", "-3".
std::string nameFor(const Url& url, const std::vector<Endpoint>& earlier) {
  const auto neighbours = std::ranges::count_if(
      earlier, [&url](const Endpoint& endpoint) { return endpoint.url.address == url.address; });
  return neighbours == 0 ? url.address.text()
                         : fmt::format("{}-{}", url.address.text(), neighbours + 1);
}

} // namespace

std::optional<std::string> processEnvironment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

Result<Config, Problems> loadFile(const std::filesystem::path& file, Secrets secrets) {
  const int64_t began_us = wallMicros();
  const auto bytes = readSource(file);
  if (!bytes) {
    Report report(file.native());
    report.add({}, bytes.error());
    return fail(report.problems());
  }
  auto config = loadText(*bytes, file, processEnvironment, secrets);
  if (config) {
    config->files.insert(config->files.begin(), file);
    config->read_at_us = began_us;
  }
  return config;
}

Result<Config, Problems> loadText(std::string_view text, const std::filesystem::path& file,
                                  const Environment& environment, Secrets secrets) {
  Report report(file.native());
  const auto source = cleanSource(text, report);
  const NodePtr root = source ? parseYaml(*source, report) : nullptr;
  if (root && root->kind == Node::Kind::Null) {
    report.add({}, "the file has no settings; it needs at least endpoints and routes");
  }
  if (!root || root->kind == Node::Kind::Null) {
    return fail(report.problems());
  }
  Config config = readConfig(Setting(*root, report), file.parent_path(), environment);
  const Problems problems = report.problems();
  // Other problems may only follow from a secret that is lacking.
  const bool is_excused =
      secrets == Secrets::Optional && std::ranges::any_of(problems, [](const Problem& problem) {
        return problem.lack != Lack::Nothing;
      });
  if (!problems.empty() && !is_excused) {
    return fail(problems);
  }
  config.digest = digestOf(text);
  return config;
}

Result<Config> fromEndpointUrls(const std::vector<std::string>& urls) {
  if (urls.empty()) {
    return fail("at least one endpoint URL is needed");
  }
  Config config;
  config.journal.dir = defaultJournalDir({}, processEnvironment);
  Route route{.model = "*"};
  std::string all_urls;
  for (const std::string& text : urls) {
    // Errors name a URL by its number, because its text may hold a secret.
    const size_t number = config.endpoints.size() + 1;
    const auto url = parseUrl(text);
    if (!url) {
      return fail(fmt::format("endpoint {}: {}", number, url.error()));
    }
    if (std::ranges::any_of(config.endpoints, [&url](const Endpoint& earlier) {
          return earlier.url.sameBase(*url);
        })) {
      return fail(
          fmt::format("endpoint {}: {}{} is given twice", number, url->origin(), url->path));
    }
    const auto proxy = proxyFor(*url, processEnvironment);
    if (!proxy) {
      return fail(proxy.error());
    }
    route.endpoints.push_back(config.endpoints.size());
    config.endpoints.push_back(
        {.name = nameFor(*url, config.endpoints), .url = *url, .proxy = *proxy});
    config.endpoints.back().applyProviderDefaults();
    all_urls.append(text).push_back('\n');
  }
  config.routes.push_back(std::move(route));
  config.digest = digestOf(all_urls);
  return config;
}

Result<void> checkPortsAreGuarded(const Config& config) {
  if (!config.admin_listen.isLoopback() &&
      std::ranges::all_of(config.admin.tokens, &AdminToken::is_read_only)) {
    return fail(fmt::format("the admin port ({}) is not on loopback, so it needs a token: set "
                            "admin.token_env",
                            config.admin_listen.text()));
  }
  const bool is_open = !config.listen.isLoopback() && config.keys.empty() && !config.tls.ca;
  const auto keyed = std::ranges::find_if(config.endpoints, [](const Endpoint& endpoint) {
    return !endpoint.api_key.empty() || !endpoint.headers.empty() || endpoint.tls.key;
  });
  if (is_open && keyed != config.endpoints.end() && !config.allow_anonymous) {
    return fail(fmt::format("whoever can reach {} could spend the key of endpoint {}: add `keys`, "
                            "or set allow_anonymous: true if something else keeps strangers out",
                            config.listen.text(), quote(keyed->name)));
  }
  return {};
}

} // namespace warmgate::config
