#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

#include "config/setting.h"
#include "config/values.h"

// The keys of the config file, and the helpers that read them.
namespace warmgate::config {

constexpr size_t kMaxEndpoints = 1024;
constexpr size_t kMaxCalls = 1'000'000;
constexpr size_t kMaxPrefixTokens = 100'000'000;
constexpr size_t kMaxShortList = 16;
constexpr bool kRequired = true;

// What the settings of one file refer to.
struct Surroundings {
  const std::filesystem::path& folder;
  const Environment& environment;
  std::vector<std::filesystem::path>& files; // Those of secrets, as they are read.
};

// Reads every key. The result is valid only if no problem was reported on the way.
Config readConfig(const Setting& top, const std::filesystem::path& folder,
                  const Environment& environment);

// For a config in `folder` that names none.
std::filesystem::path defaultJournalDir(const std::filesystem::path& folder,
                                        const Environment& environment);

void readEndpoints(const Setting& list, const Surroundings& around,
                   std::vector<Endpoint>& endpoints);

// The endpoints must have been read.
void readRoutes(const Setting& list, const std::filesystem::path& folder, Config& config);
Kubernetes readKubernetes(const Setting& section, const Surroundings& around);
// Checks the settings that go with `discover`, and fills in their defaults.
void completeDiscovery(const Setting& item, const Environment& environment, Endpoint& endpoint);

Jwt readJwt(const Setting& section, const Surroundings& around);
// They are checked against the routes and `jwt`, so those must have been read.
void readKeys(const Setting& list, const Surroundings& around, Config& config);
void readAdmin(const Setting& section, const Surroundings& around, Config& config);

template <typename Enum>
Reader oneOf(Enum& target, std::vector<Enum> values) {
  return [&target, values](const Setting& setting) {
    std::vector<std::string_view> names(values.size());
    std::ranges::transform(values, names.begin(), [](Enum value) { return name(value); });
    if (const auto chosen = setting.choice(names)) {
      target = values[*chosen];
    }
  };
}

// Checks the TLS files of a server at `url`.
void checkTls(const Setting& item, const Url& url, const Tls& tls);
std::optional<Proxy> readProxy(const Setting& item, const Url& url, const Environment& environment);

template <typename T, typename Parse>
Reader listInto(std::vector<T>& targets, Parse parse, size_t most = kMaxShortList) {
  return [&targets, parse, most](const Setting& list) {
    list.readList(most, [&](const Setting& item) { into(targets.emplace_back(), parse)(item); });
  };
}

} // namespace warmgate::config
