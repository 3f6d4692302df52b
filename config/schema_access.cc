// Keys, the JWT issuer and the admin port's tokens.
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>

#include "config/base/wall_time.h"
#include "config/schema.h"

namespace warmgate::config {
namespace {

constexpr size_t kMaxKeys = 100'000;
constexpr size_t kMaxAdminTokens = 256;
constexpr size_t kMaxModelPatterns = 256;
constexpr int kMaxPriority = 1000;
constexpr size_t kMaxTokens = 1'000'000'000'000'000;
constexpr double kMaxDollars = 1'000'000'000;
// Those that sign with a shared secret are left out, since an issuer's keys are public.
constexpr auto kJwtAlgorithms = std::to_array<std::string_view>(
    {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"});

// The text is not quoted, since it may be the key itself.
Result<Sha256> parseSha256(std::string_view text) {
  Sha256 digest{};
  for (size_t at = 0; at < digest.size(); ++at) {
    const auto byte = text.size() == 2 * digest.size()
                          ? parseNumber<unsigned char>(text.substr(2 * at, 2), 16)
                          : std::nullopt;
    if (!byte) {
      return fail("expected the 64 hex digits of the key's SHA-256, as `warmgate key new` prints");
    }
    digest[at] = *byte;
  }
  return digest;
}

// Reads a map that may give a secret, in one of three ways, beside its `other` keys.
std::optional<Secret> readSecret(const Setting& map, const Surroundings& around,
                                 std::vector<Key> other, std::string_view if_missing) {
  Secret secret;
  int sources = 0;
  const auto source = [&](auto parse) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the capture owns it
    return [&sources, read = into(secret.digest, parse)](const Setting& setting) {
      ++sources;
      read(setting);
    };
  };
  // Header values are trimmed too.
  const auto hashed = [](const std::string& text) { return sha256(trim(text)); };
  other.insert(
      other.end(),
      {{"sha256", source(parseSha256)},
       {"key_file", source([&](std::string_view path) {
          around.files.push_back(around.folder / path);
          // An error would keep the key working, and block every other change.
          std::error_code unknown;
          secret.is_gone = !std::filesystem::exists(around.files.back(), unknown) && !unknown;
          return secret.is_gone ? Sha256() : secretFileFrom(around.folder)(path).map(hashed);
        })},
       {"key_env", source([&](std::string_view variable) {
          return secretFrom(around.environment)(variable).map(hashed);
        })},
       {"expires", into(secret.expires_us, parseDate)}});
  map.readMap(other);
  if (sources > 1) {
    map.complain("sha256, key_file and key_env each give its key; keep one");
  } else if (sources == 0 && map.isMap() && (!if_missing.empty() || secret.expires_us)) {
    map.complain(if_missing.empty() ? "`expires` is of a key, and it has none" : if_missing);
  }
  return sources > 0 ? std::optional(secret) : std::nullopt;
}

constexpr std::string_view kNoSecret = "it needs one of sha256, key_file and key_env";

Budget readBudget(const Setting& map) {
  std::optional<double> usd;
  std::optional<size_t> tokens;
  int limits = 0;
  const auto counted = [&limits](Reader read) {
    return [&limits, read = std::move(read)](const Setting& setting) {
      ++limits;
      read(setting);
    };
  };
  Budget budget;
  map.readMap({{"usd", counted(into(usd, numberFrom(0, kMaxDollars)))},
               {"tokens", counted(into(tokens, countFrom(0, kMaxTokens)))},
               {"per", oneOf(budget.per, {Per::Day, Per::Week, Per::Month}), kRequired}});
  if (limits != 1 && map.isMap()) {
    map.complain("a budget has either usd or tokens");
  }
  budget.is_in_dollars = usd && !tokens;
  budget.limit = usd ? std::llround(*usd * 1e9) : static_cast<int64_t>(tokens.value_or(0));
  return budget;
}

// The first endpoint that could serve a model of this pattern and has no price for it. A pattern is
// tested as if it were a name, so it has a price only if all its models have.
std::string findUnpriced(const Config& config, const std::string& pattern) {
  for (const Route& route : config.routes) {
    const bool takes_all = route.matches(pattern);
    if (!takes_all && !globMatches(pattern, route.model)) {
      continue;
    }
    for (const size_t position : route.allEndpoints()) {
      const std::string& renamed = route.modelAt(position);
      const std::string& model = !renamed.empty() ? renamed : takes_all ? pattern : route.model;
      if (const Endpoint& endpoint = config.endpoints[position]; !endpoint.prices.find(model)) {
        return fmt::format("its budget is in dollars, but endpoint {} has no price for {}; add it "
                           "to `prices`, or narrow the key's `models`",
                           quote(endpoint.name), quote(model));
      }
    }
    if (takes_all) {
      break;
    }
  }
  return "";
}

class KeyReader {
public:
  KeyReader(const Surroundings& around, const Config& config) : around_(around), config_(config) {}

  ClientKey read(const Setting& item) {
    ClientKey key;
    std::optional<Secret> previous;
    const std::optional<Secret> current = readSecret(
        item, around_,
        {{"name", into(key.name, parseEndpointName), kRequired},
         {"previous",
          [&](const Setting& map) { previous = readSecret(map, around_, {}, kNoSecret); }},
         {"models", listInto(key.models, parseText, kMaxModelPatterns)},
         {"priority", into(key.priority, integerWithin(kMaxPriority))},
         {"weight", into(key.weight, numberFrom(0.001, 1000))},
         {"max_wait", into(key.max_wait, parsePositiveDuration)},
         {"max_in_flight", into(key.max_in_flight, countFrom(1, kMaxCalls))},
         {"requests_per_second", into(key.requests_per_second, numberFrom(0.001, kMaxCalls))},
         {"tokens_per_minute", into(key.tokens_per_minute, countFrom(1, kMaxTokens))},
         {"budget", [&key](const Setting& map) { key.budget = readBudget(map); }}},
        config_.jwt ? "" : kNoSecret);
    for (const std::optional<Secret>& secret : {current, previous}) {
      if (secret) {
        key.secrets.push_back(*secret);
      }
    }
    checkUnique(item, key);
    checkPrices(item, key);
    return key;
  }

private:
  void checkUnique(const Setting& item, const ClientKey& key) {
    if (!key.name.empty() && !names_.insert(key.name).second) {
      item.complain(fmt::format("repeated name {}", quote(key.name)));
      return;
    }
    for (const Secret& secret : key.secrets) {
      // One that could not be read has been reported.
      if (const auto [holder, is_new] = holders_.try_emplace(secret.digest, key.name);
          !is_new && holder->second != key.name && secret.digest != Sha256()) {
        item.complain(fmt::format("its key is the same as that of {}", quote(holder->second)));
      }
    }
  }

  void checkPrices(const Setting& item, const ClientKey& key) {
    if (!key.budget || !key.budget->is_in_dollars) {
      return;
    }
    for (const std::string& pattern :
         key.models.empty() ? std::vector<std::string>{"*"} : key.models) {
      const auto [known, is_new] = unpriced_.try_emplace(pattern);
      if (is_new) {
        known->second = findUnpriced(config_, pattern);
      }
      if (!known->second.empty()) {
        item.complain(known->second);
      }
    }
  }

  const Surroundings& around_;
  const Config& config_;
  std::unordered_set<std::string> names_;
  std::unordered_map<Sha256, std::string, Sha256Hash> holders_;
  std::map<std::string, std::string> unpriced_; // By pattern.
};

Result<std::string> parseAlgorithm(std::string_view text) {
  const auto* found = std::ranges::find(kJwtAlgorithms, lowerCase(text), lowerCase);
  if (found == kJwtAlgorithms.end()) {
    return fail(fmt::format("unknown value {}; {}", quote(text), suggest("", kJwtAlgorithms)));
  }
  return std::string(*found);
}

} // namespace

Jwt readJwt(const Setting& section, const Surroundings& around) {
  Jwt jwt;
  const auto parse_issuer = [&jwt](std::string_view text) {
    jwt.issuer = text;
    return parseIssuerUrl(text);
  };
  std::optional<Url> keys_url;
  std::vector<std::string> algorithms;
  section.readMap({
      {"issuer", into(jwt.url, parse_issuer), kRequired},
      {"audience", into(jwt.audience, parseText), kRequired},
      {"key_claim", into(jwt.key_claim, parseText)},
      {"algorithms", listInto(algorithms, parseAlgorithm)},
      {"jwks_url", into(keys_url, parseIssuerUrl)},
      {"ca", into(jwt.tls.ca, pemFileFrom(around.folder))},
  });
  jwt.url.path += jwt.url.path.ends_with('/') ? "" : "/";
  jwt.url.path += ".well-known/openid-configuration";
  jwt.url = keys_url.value_or(jwt.url);
  jwt.discovers = !keys_url;
  if (!algorithms.empty()) {
    jwt.algorithms = std::move(algorithms);
  }
  return jwt;
}

void readKeys(const Setting& list, const Surroundings& around, Config& config) {
  KeyReader reader(around, config);
  list.readList(kMaxKeys, [&](const Setting& item) { config.keys.push_back(reader.read(item)); });
}

void readAdmin(const Setting& section, const Surroundings& around, Config& config) {
  AdminAccess& admin = config.admin;
  const auto parse_host = [](std::string_view text) {
    return parseHostPortOr(text, 1).map([](const HostPort& address) { return address.host; });
  };
  std::string read_token;
  const auto read_named = [&](const Setting& item) {
    AdminToken token;
    token.secret = readSecret(item, around,
                              {{"name", into(token.name, parseEndpointName), kRequired},
                               {"read_only", into(token.is_read_only, parseSwitch)}},
                              kNoSecret)
                       .value_or(Secret());
    if (std::ranges::count(admin.tokens, token.name, &AdminToken::name) > 0) {
      item.complain(fmt::format("repeated name {}", quote(token.name)));
    }
    admin.tokens.push_back(std::move(token));
  };
  section.readMap({
      {"listen", into(config.admin_listen, parseHostPort)},
      {"token_env", into(admin.token, secretFrom(around.environment))},
      {"read_token_env", into(read_token, secretFrom(around.environment))},
      {"tokens", [&](const Setting& list) { list.readList(kMaxAdminTokens, read_named); }},
      {"hosts", listInto(admin.hosts, parse_host)},
      {"tls",
       config::section({{"cert", into(admin.tls.cert, pemFileFrom(around.folder)), kRequired},
                        {"key", into(admin.tls.key, pemFileFrom(around.folder)), kRequired}})},
  });
  if (!admin.token.empty()) {
    admin.tokens.push_back({"token_env", {sha256(trim(admin.token))}});
  }
  if (!read_token.empty()) {
    admin.tokens.push_back({"read_token_env", {sha256(trim(read_token))}, true});
  }
}

} // namespace warmgate::config
