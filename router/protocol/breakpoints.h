#pragma once

#include <optional>
#include <vector>

#include "journal/format/records.h"
#include "router/protocol/provider.h"
#include "router/protocol/scanned_body.h"

// For models that cache only at breakpoints: where a request writes, what it can read, and where a
// marker could be added.
namespace warmgate::router {

struct Breakpoint {
  size_t position = 0;
  CacheControl marker = CacheControl::Usual;
};

inline journal::CacheTtl ttlOf(CacheControl marker) {
  using enum journal::CacheTtl;
  return marker == CacheControl::Hour ? Hour : marker == CacheControl::HalfDay ? HalfDay : Usual;
}

inline Duration lifetimeOf(CacheControl marker, const ModelRules& rules) {
  using std::chrono::hours;
  return marker == CacheControl::HalfDay ? hours(12)
         : marker == CacheControl::Hour  ? hours(1)
                                         : rules.lifetime;
}

// Where the provider puts a breakpoint by itself, if it does.
std::optional<size_t> automaticBreakpoint(const Prompt& prompt, const BodyLayout& layout);
// Those at which the provider writes, in order.
std::vector<Breakpoint> breakpointsOf(const Prompt& prompt, const BodyLayout& layout);
// Whether the provider would find an entry that ends at `position`.
bool canReadAt(size_t position, const Prompt& prompt, const BodyLayout& layout,
               const std::vector<Breakpoint>& breakpoints);

// True too where the client has one already.
bool canAddMarker(size_t position, const Prompt& prompt, const BodyLayout& layout);
// A good place for a marker within the first `shared` bytes, or 0.
size_t placeForMarker(size_t shared, const Prompt& prompt, const BodyLayout& layout);

} // namespace warmgate::router
