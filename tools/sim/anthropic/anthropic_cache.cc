#include "tools/sim/anthropic/anthropic_cache.h"

#include <fmt/core.h>

namespace warmgate::sim {
namespace {

constexpr size_t kMaxBreakpoints = 4;
constexpr size_t kLookbackPositions = 20; // The breakpoint's own is the first.

struct Breakpoint {
  size_t block = 0;
  bool for_an_hour = false;
};
using Breakpoints = std::vector<Breakpoint>;

Result<Breakpoint> readMarker(const Json& marker, size_t block) {
  const Json& ttl = marker["ttl"];
  if (marker["type"].text != "ephemeral" ||
      !(ttl.isNull() || ttl.text == "5m" || ttl.text == "1h")) {
    return fail("cache_control must have the type ephemeral, and any ttl must be 5m or 1h");
  }
  return Breakpoint{block, ttl.text == "1h"};
}

Result<void> addExplicit(std::span<const AnthropicBlock> blocks, Breakpoints& breakpoints) {
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].marker->isNull()) {
      continue;
    }
    if (!blocks[i].cacheable) {
      return fail("cache_control cannot be set on a thinking block");
    }
    const auto breakpoint = readMarker(*blocks[i].marker, i);
    if (!breakpoint) {
      return fail(breakpoint.error());
    }
    breakpoints.push_back(*breakpoint);
  }
  return {};
}

Result<void> addAutomatic(std::span<const AnthropicBlock> blocks, const Json& marker,
                          Breakpoints& breakpoints) {
  while (!blocks.empty() && !blocks.back().cacheable) {
    blocks = blocks.first(blocks.size() - 1);
  }
  if (marker.isNull() || blocks.empty()) {
    return {};
  }
  const auto automatic = readMarker(marker, blocks.size() - 1);
  if (!automatic) {
    return fail(automatic.error());
  }
  if (breakpoints.empty() || breakpoints.back().block != automatic->block) {
    breakpoints.push_back(*automatic);
  } else if (breakpoints.back().for_an_hour != automatic->for_an_hour) {
    return fail("the top-level cache_control and that of the last block differ in ttl");
  }
  return {};
}

Result<void> check(const Breakpoints& breakpoints) {
  if (breakpoints.size() > kMaxBreakpoints) {
    return fail(fmt::format("at most {} blocks may have cache_control, not {}", kMaxBreakpoints,
                            breakpoints.size()));
  }
  for (size_t i = 1; i < breakpoints.size(); ++i) {
    if (breakpoints[i].for_an_hour && !breakpoints[i - 1].for_an_hour) {
      return fail("a cache_control with ttl 1h must not come after one with ttl 5m");
    }
  }
  return {};
}

CachePlan planFor(std::span<const AnthropicBlock> blocks, const Breakpoints& breakpoints,
                  const Model& model) {
  CachePlan plan{.ages_from_arrival = true};
  for (const auto& [index, for_an_hour] : breakpoints) {
    const AnthropicBlock& marked = blocks[index];
    if (marked.prefix.tokens < model.min_cached_tokens) {
      continue;
    }
    plan.writes.push_back(
        {marked.prefix, for_an_hour ? model.long_lifetime : model.short_lifetime, for_an_hour});
    for (const AnthropicBlock& earlier : blocks.first(index + 1)) {
      if (marked.position - earlier.position < kLookbackPositions) {
        plan.lookups.push_back(earlier.prefix);
      }
    }
  }
  return plan;
}

} // namespace

Result<CachePlan> planAnthropicCache(std::span<const AnthropicBlock> blocks, const Json& automatic,
                                     const Model& model) {
  Breakpoints breakpoints;
  return addExplicit(blocks, breakpoints)
      .and_then([&] { return addAutomatic(blocks, automatic, breakpoints); })
      .and_then([&] { return check(breakpoints); })
      .map([&] { return planFor(blocks, breakpoints, model); });
}

} // namespace warmgate::sim
