#include "tools/sim/openai/openai_cache.h"

#include <algorithm>

#include <fmt/core.h>

#include "tools/sim/api/fields.h"

namespace warmgate::sim {
namespace {

using Prefixes = std::span<const Prefix>;

constexpr size_t kMaxWrites = 4;
constexpr size_t kFirstMarksSearched = 2;
constexpr size_t kLatestMarksSearched = 50;
constexpr size_t kEarlierMessagesSearched = 20;

Prefixes earliest(Prefixes prefixes, size_t count) {
  return prefixes.first(std::min(count, prefixes.size()));
}

Prefixes latest(Prefixes prefixes, size_t count) {
  return prefixes.last(std::min(count, prefixes.size()));
}

bool isAbsentOr(const Json& value, Names choices) {
  return value.isNull() || isOneOf(value.text, choices);
}

Result<void> checkCacheOptions(const Json& settings, Api api) {
  const bool responses = api == Api::Responses;
  auto known =
      responses ? checkKnownFields(settings, {"mode", "ttl", "prewarm", "comparison_response_id"})
                : checkKnownFields(settings, {"mode", "ttl"});
  if (!known) {
    return known;
  }
  if (!isAbsentOr(settings["mode"], {"implicit", "explicit"})) {
    return fail("prompt_cache_options.mode must be implicit or explicit");
  }
  if (!isAbsentOr(settings["ttl"], {"30m"}) && !(responses && settings["ttl"].text == "12h")) {
    return fail("prompt_cache_options.ttl must be 30m, or 12h in the Responses API");
  }
  return {};
}

CachePlan planBreakpoints(const Json& settings, const OpenAiBoundaries& boundaries,
                          const Model& model) {
  const bool implicit = settings["mode"].text != "explicit";
  const bool for_long = settings["ttl"].text == "12h";
  CachePlan plan;
  const auto look_at = [&plan](Prefixes prefixes) {
    plan.lookups.insert(plan.lookups.end(), prefixes.begin(), prefixes.end());
  };
  const auto write_at = [&](Prefixes prefixes) {
    for (const Prefix& prefix : prefixes) {
      if (prefix.tokens >= model.min_cached_tokens) {
        plan.writes.push_back(
            {prefix, for_long ? model.long_lifetime : model.short_lifetime, for_long});
      }
    }
  };
  look_at(earliest(boundaries.marked, kFirstMarksSearched));
  look_at(latest(boundaries.marked, kLatestMarksSearched));
  write_at(latest(boundaries.marked, implicit ? kMaxWrites - 1 : kMaxWrites));
  if (implicit) {
    look_at(earliest(boundaries.message_ends, boundaries.first_ends_developer_block ? 1 : 0));
    look_at(latest(boundaries.message_ends, 1 + kEarlierMessagesSearched));
    write_at(latest(boundaries.message_ends, 1));
  }
  std::ranges::sort(plan.writes, {}, [](const CacheWrite& write) { return write.prefix.tokens; });
  return plan;
}

CachePlan planIntervals(const Json& body, const Request& request) {
  const Model& model = request.model;
  const std::span<const Token> prompt = request.job.prompt;
  const bool extended = body["prompt_cache_retention"].text == "24h";
  CachePlan plan;
  Prefix prefix{0, hashText(openAiCacheScope(body, request), 0)};
  // The last token is always computed, since it yields the first output.
  for (size_t end = model.min_cached_tokens; end < prompt.size(); end += model.interval_tokens) {
    prefix = {end, hashTokens(prompt.subspan(prefix.tokens, end - prefix.tokens), prefix.key)};
    plan.lookups.push_back(prefix);
    plan.writes.push_back({prefix, extended ? model.long_lifetime : model.short_lifetime});
  }
  return plan;
}

} // namespace

std::string openAiCacheScope(const Json& body, const Request& request) {
  std::string scope =
      fmt::format("{} {} {} {}", request.caller.credential, request.model_name,
                  static_cast<int>(request.api), body["parallel_tool_calls"].text != "false");
  for (const Json* setting :
       {&body["response_format"], &body["reasoning_effort"], &body["verbosity"],
        &body["text"]["format"], &body["reasoning"]["effort"], &body["text"]["verbosity"]}) {
    scope += setting->compact();
  }
  // For older models it only steers routing, and here there is one machine.
  if (request.model.caching == Caching::Breakpoints) {
    scope += body["prompt_cache_key"].compact();
  }
  return scope;
}

Result<void> planOpenAiCache(const Json& body, const OpenAiBoundaries& boundaries,
                             Request& request) {
  if (!request.model.hosted()) {
    return {};
  }
  if (!isAbsentOr(body["prompt_cache_retention"], {"in_memory", "24h"})) {
    return fail("prompt_cache_retention must be in_memory or 24h");
  }
  const Json& settings = body["prompt_cache_options"];
  if (request.model.caching == Caching::Breakpoints) {
    return checkCacheOptions(settings, request.api).map([&] {
      request.job.cache_plan = planBreakpoints(settings, boundaries, request.model);
    });
  }
  if (!settings.isNull() || !boundaries.marked.empty()) {
    return fail("prompt_cache_options and prompt_cache_breakpoint are not supported on this model");
  }
  request.job.cache_plan = planIntervals(body, request);
  return {};
}

} // namespace warmgate::sim
