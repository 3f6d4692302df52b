#include <array>

#include <fmt/core.h>
#include <openssl/rand.h>

#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "config/base/wall_time.h"
#include "config/values.h"
#include "tools/cli/commands.h"

namespace warmgate::cli {
namespace {

struct KeyArguments {
  std::string name;
  std::optional<int64_t> expires_us;
  bool json = false;
};

Result<int64_t> parseExpiry(std::string_view text) {
  const int64_t now_us = wallMicros();
  const auto lifetime = parseDuration(text);
  const Result<int64_t> expires_us = lifetime ? now_us + lifetime->count() : parseDate(text);
  if (!expires_us || *expires_us <= now_us) {
    return fail(expires_us ? "that is not in the future"
                           : expires_us.error() + ", or a lifetime such as 90d");
  }
  return *expires_us / 1'000'000 * 1'000'000;
}

int makeKey(const KeyArguments& given) {
  std::array<unsigned char, 24> random{};
  if (RAND_priv_bytes(random.data(), random.size()) != 1) {
    fmt::print(stderr, "the system has no source of randomness\n");
    return kExitFailed;
  }
  const std::string key = "wg-" + config::hexOf(std::as_bytes(std::span(random)));
  const std::string hash = config::digestOf(key);
  const std::string expires = isoTime(given.expires_us.value_or(-1));
  if (given.json) {
    JsonWriter json;
    json.text("key", key);
    json.object("entry", [&] {
      json.text("name", given.name);
      json.text("sha256", hash);
      if (!expires.empty()) {
        json.text("expires", expires);
      }
    });
    fmt::print("{}\n", json.finish());
    return kExitGood;
  }
  fmt::print("The key is kept nowhere, so give it to its team now:\n\n  {}\n\n"
             "Add this under `keys` in the config:\n\n  - name: \"{}\"\n    sha256: \"{}\"\n{}",
             key, given.name, hash, expires.empty() ? "" : "    expires: " + expires + "\n");
  return kExitGood;
}

} // namespace

void addKey(Command app) {
  const auto given = std::make_shared<KeyArguments>();
  const Command make =
      app.addGroup("key", "Make keys", "key new search")
          .add("new", "Print a new key once, and its entry for the config",
               "key new search --expires 90d", [given] { return makeKey(*given); });
  make.value("name", "NAME", given->name, config::parseEndpointName, "The team's name").required();
  make.value("--expires", "TIME", given->expires_us, parseExpiry,
             "A date in UTC, such as 2027-03-01, or a lifetime, such as 90d [never]");
  make.json(given->json);
}

} // namespace warmgate::cli
