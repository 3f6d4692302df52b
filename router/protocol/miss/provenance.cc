#include "router/protocol/miss/provenance.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace warmgate::router {
namespace {

using journal::MissCause;

// Tokens are spread unevenly over bytes, so a hit that ends this near to where one was expected is
// taken to end there.
size_t snapToBelief(const Provenance& provenance, size_t hit) {
  constexpr size_t kLeastBlur = 1024;
  constexpr size_t kBlurShare = 16;
  const size_t blur = std::max(kLeastBlur, provenance.length / kBlurShare);
  size_t snapped = hit;
  for (const Provenance::Part& part : provenance.known()) {
    const bool leaves_a_miss = provenance.length - part.end >= (provenance.length - hit) / 4;
    snapped = part.is_believed && part.end > hit && part.end <= hit + blur && leaves_a_miss
                  ? part.end
                  : snapped;
  }
  return snapped;
}

journal::Miss missOf(const Provenance& provenance, const Resemblance& resemblance, size_t hit,
                     int64_t missed_tokens) {
  std::array<size_t, journal::kMissCauses.size()> bytes{};
  size_t from = hit;
  for (const Provenance::Part& part : provenance.known()) {
    bytes[static_cast<size_t>(part.if_missed)] += part.end - std::min(part.end, from);
    from = std::max(from, part.end);
  }
  const size_t changed = std::min(resemblance.repeated, provenance.length - from);
  bytes[static_cast<size_t>(MissCause::Changed)] = changed;
  bytes[static_cast<size_t>(MissCause::New)] = provenance.length - from - changed;

  // An edit loses all of the entry that it lies in.
  size_t& unmarked = bytes[static_cast<size_t>(MissCause::Unmarked)];
  if (changed > 0 && provenance.is_marked_too_late) {
    bytes[static_cast<size_t>(MissCause::Changed)] += std::exchange(unmarked, 0);
  }

  journal::Miss miss{.edit = changed + unmarked > 0 ? resemblance.edit : std::nullopt};
  const double per_byte =
      static_cast<double>(missed_tokens) / static_cast<double>(provenance.length - hit);
  for (size_t i = 0; i < bytes.size(); ++i) {
    miss.tokens[i] = static_cast<int64_t>(static_cast<double>(bytes[i]) * per_byte);
  }
  miss.of(miss.mainCause()) += missed_tokens - miss.total();
  return miss;
}

// It stops at the first part that would have missed with any cache.
journal::Reuse reuseOf(const Provenance& provenance, size_t hit, double tokens_per_byte) {
  const auto tokens = [tokens_per_byte](size_t bytes) {
    return std::llround(static_cast<double>(bytes) * tokens_per_byte);
  };
  const auto millis = [](Duration time) { return time.count() / 1000; };
  journal::Reuse reuse;
  if (provenance.lifetime) {
    reuse.lifetime_ms = millis(*provenance.lifetime);
  } else {
    reuse.cache_tokens = provenance.cache_tokens;
  }
  const MissCause curable = provenance.lifetime ? MissCause::Lapsed : MissCause::Evicted;
  size_t from = 0;
  for (const Provenance::Part& part : provenance.known()) {
    const size_t end = part.if_missed == curable ? part.end : std::min(part.end, hit);
    if (end > from) {
      reuse.tokens[reuse.parts] = tokens(end - from);
      reuse.ages[reuse.parts++] = provenance.lifetime ? millis(part.idle) : tokens(part.depth);
    }
    if (end < part.end) {
      break;
    }
    from = end;
  }
  return reuse;
}

} // namespace

void explainMiss(const Provenance& provenance, const Resemblance& resemblance, size_t least_tokens,
                 journal::CallEnded& call) {
  constexpr int64_t kMostTokens = 1'000'000'000'000;
  const journal::Usage& reported = call.promptUsage();
  const int64_t input = reported.input_tokens.value_or(
      call.estimated_usage ? call.estimated_usage->input_tokens.value_or(0) : 0);
  if (provenance.length == 0 || input <= 0 || input > kMostTokens) {
    return;
  }
  const double tokens_per_byte =
      static_cast<double>(input) / static_cast<double>(provenance.length);
  const bool is_counted =
      reported.input_tokens && (reported.cache_read_tokens || call.implied_miss);
  const int64_t cached = std::clamp<int64_t>(
      is_counted ? reported.cache_read_tokens.value_or(0)
                 : std::llround(static_cast<double>(provenance.expected_hit) * tokens_per_byte),
      0, input);
  const size_t hit = snapToBelief(
      provenance, std::min(static_cast<size_t>(static_cast<double>(cached) / tokens_per_byte),
                           provenance.length - 1));
  if (input - cached >= static_cast<int64_t>(least_tokens) && hit < provenance.length) {
    call.miss = missOf(provenance, resemblance, hit, input - cached);
    call.miss->is_belief = !is_counted;
  }
  if (is_counted && (provenance.lifetime || provenance.cache_tokens)) {
    call.reuse = reuseOf(provenance, hit, tokens_per_byte);
  }
}

} // namespace warmgate::router
