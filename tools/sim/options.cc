#include "tools/sim/options.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::sim {
namespace {

// Far above any real engine's figures, and low enough that no sum or product of them overflows.
constexpr size_t kMaxCount = 1'000'000'000;
constexpr Duration kMaxTime = std::chrono::hours(1);
constexpr Duration kMaxLifetime = std::chrono::hours(24);
constexpr double kMaxPrice = 10'000;

struct FaultName {
  std::string_view name;
  Fault::Kind kind;
  bool takes_position;
};

constexpr std::array<FaultName, 6> kFaultNames = {{{"none", Fault::Kind::None, false},
                                                   {"usage", Fault::Kind::Usage, false},
                                                   {"error", Fault::Kind::Error, true},
                                                   {"cut", Fault::Kind::Cut, true},
                                                   {"hang", Fault::Kind::Hang, true},
                                                   {"drop", Fault::Kind::Drop, true}}};

template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

Result<void> validateCounts(const Options& options) {
  struct Count {
    std::string_view flag;
    size_t value;
    size_t least;
  };
  for (const Count& count : {Count{"--block-tokens", options.block_tokens, 1},
                             Count{"--cache-tokens", options.cache_tokens, options.block_tokens},
                             Count{"--context-tokens", options.context_tokens, 2},
                             Count{"--chunk-tokens", options.chunk_tokens, 1},
                             Count{"--output-tokens", options.output_tokens, 1},
                             Count{"--max-running", options.max_running, 1},
                             Count{"--max-waiting", options.max_waiting, 0},
                             Count{"--prefill-rate", options.prefill_rate, 1}}) {
    if (count.value < count.least || count.value > kMaxCount) {
      return fail(fmt::format("{} must be from {} to {}, not {}", count.flag, count.least,
                              kMaxCount, count.value));
    }
  }
  return {};
}

Result<void> validateModels(const std::vector<std::string>& models) {
  if (models.empty()) {
    return fail("--model must name at least one model");
  }
  for (const std::string& model : models) {
    if (model.empty() || config::printable(model) != model) {
      return fail("--model must be printable text, and not empty");
    }
    if (std::ranges::count(models, model) > 1) {
      return fail("--model names " + config::quote(model) + " twice");
    }
  }
  return {};
}

} // namespace

Share shareOf(const Options& options) {
  const Share usual = options.engine == EngineKind::Sglang ? Share::Chunked : Share::Prefilled;
  return options.share.value_or(options.engine == EngineKind::Vllm ? Share::Scheduled : usual);
}

Result<double> parsePrice(std::string_view text) {
  const auto price = parseNumber<double>(text);
  if (!price || !(*price >= 0 && *price <= kMaxPrice)) {
    return fail(config::quote(text) + " is not a price from 0 to 10000");
  }
  return *price;
}

Result<Fault> parseFault(std::string_view text) {
  if (const auto status = parseNumber<int>(text); status && *status >= 400 && *status <= 599) {
    return Fault{.kind = Fault::Kind::Status, .status = *status};
  }
  const size_t at = text.find('@');
  const bool positioned = at != std::string_view::npos;
  const auto position = parseNumber<size_t>(positioned ? text.substr(at + 1) : "0");
  for (const FaultName& known : kFaultNames) {
    if (known.name == text.substr(0, at) && position && (known.takes_position || !positioned)) {
      return Fault{.kind = known.kind, .after_tokens = *position};
    }
  }
  return fail(config::quote(text) +
              " is not a fault; use a status from 400 to 599, usage, none, or one of error, cut, "
              "hang and drop with an optional @TOKENS");
}

Result<FaultRate> parseFaultRate(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    return fail(config::quote(text) + " is not KIND=RATE, such as cut=0.05");
  }
  const auto fault = parseFault(text.substr(0, equals));
  if (!fault) {
    return fail(fault.error());
  }
  const auto rate = parseNumber<double>(text.substr(equals + 1));
  if (!rate || !(*rate >= 0 && *rate <= 1)) {
    return fail(config::quote(text.substr(equals + 1)) + " is not a rate from 0 to 1");
  }
  return FaultRate{*fault, *rate};
}

Result<void> validate(const Options& options) {
  if (options.ranks == 0 || options.ranks > config::kMaxRanks) {
    return fail(fmt::format("--ranks must be from 1 to {}", config::kMaxRanks));
  }
  if (options.ranks > 1 && (options.engine == EngineKind::Generic || options.kv_events)) {
    return fail("--ranks needs --engine vllm or sglang, and does not go with --kv-events");
  }
  if (auto valid = validateModels(options.models); !valid) {
    return valid;
  }
  if (options.provider != Provider::None && options.engine != EngineKind::Generic) {
    return fail("--engine and --provider exclude each other");
  }
  if (std::min(options.step_time, options.decode_time) < Duration::zero() ||
      std::max(options.step_time, options.decode_time) > kMaxTime) {
    return fail("--step-time and --decode-time must be from 0 to 1h");
  }
  const Duration lifetime = options.cache_lifetime.value_or(Duration::zero());
  if (std::min(lifetime, options.cache_delay) < Duration::zero() ||
      std::max(lifetime, options.cache_delay) > kMaxLifetime) {
    return fail("--cache-lifetime and --cache-delay must be from 0 to 24h");
  }
  if (options.provider == Provider::None &&
      (options.cache_lifetime || options.cache_delay > Duration::zero())) {
    return fail("--cache-lifetime and --cache-delay need a --provider");
  }
  if (options.role == config::Role::Auto) {
    return fail("--role is both, prefill or decode; auto is for a gateway's config");
  }
  if ((options.role || options.kv_events) && options.engine == EngineKind::Generic) {
    return fail("--role and --kv-events need --engine vllm or sglang");
  }
  if (options.engine == EngineKind::Sglang &&
      (options.role == config::Role::Both || options.recomputes)) {
    return fail("SGLang has neither --role both nor --recompute");
  }
  if (options.kv_replay && !options.kv_events) {
    return fail("--kv-replay needs --kv-events");
  }
  double total_rate = 0;
  for (const FaultRate& fault : options.faults) {
    total_rate += fault.rate;
  }
  constexpr double kRounding = 1e-9;
  if (total_rate > 1 + kRounding) {
    return fail("the rates of --fault add up to more than 1");
  }
  return validateCounts(options);
}

} // namespace warmgate::sim
