#include "router/gate/unheld.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using config::EngineKind;
using journal::Unheld;
using journal::WarmerKind;

// No provider is taken to compute a prompt faster than 100,000 tokens a second.
constexpr Duration kLeastTimeForToken = std::chrono::microseconds(10);

// Whether the warmer's answer is the moment from which its prefix can be read.
bool showsEndOfPrefill(const Wait& wait, const PrewarmPolicy& policy) {
  // In a chat, OpenAI streams nothing while a model reasons.
  const bool leads_show = !(policy.recipient().rules.reasons && wait.call.api == Api::Chat);
  switch (wait.warmer.kind) {
  case WarmerKind::Lead:
    return leads_show;
  case WarmerKind::Prewarm:
    return policy.answersAtOnce();
  default:
    return leads_show && policy.answersAtOnce();
  }
}

// A provider shares nothing of a prefill until it has ended.
Unheld atProvider(const Wait& wait, const PrewarmPolicy& policy) {
  if (!wait.unseen_since && showsEndOfPrefill(wait, policy)) {
    return Unheld::Miss;
  }
  const MonoTime began = wait.unseen_since.value_or(wait.warmer.started_at);
  return wait.now - began <= wait.cold_tokens * kLeastTimeForToken ? Unheld::Miss : Unheld::Unknown;
}

} // namespace

Unheld unheldOf(const Wait& wait, const PrewarmPolicy& policy) {
  const Call& call = wait.call;
  const Warmer& warmer = wait.warmer;
  const EngineKind engine = policy.recipient().engine;
  const bool is_sender = warmer.kind == WarmerKind::Prewarm && warmer.sender == call.id;
  if (engine == EngineKind::Vllm && !is_sender) {
    return Unheld::Hit; // It shares blocks as soon as they are scheduled.
  }
  // A call that would have queued might have found the prefix cached when its turn came.
  if (!call.had_room || warmer.is_errand) {
    return Unheld::Unknown;
  }
  // A pre-warm goes in its sender's place, so it misses what the sender would have.
  if (is_sender && !call.unheld) {
    return Unheld::Miss;
  }
  if (config::isHosted(engine)) {
    return call.unheld.value_or(atProvider(wait, policy));
  }
  // A busy slot lends nothing, and a call with room would have had a slot of its own.
  if (call.has_own_slot) {
    return call.unheld.value_or(warmer.kind == WarmerKind::Copy ? Unheld::Unknown : Unheld::Miss);
  }
  // SGLang repeats a prefix only within one batch, and other engines may or may not.
  return is_sender && engine == EngineKind::Vllm ? Unheld::Miss : Unheld::Unknown;
}

std::optional<journal::CacheTtl> writtenFor(const Request& request, size_t length,
                                            const ModelRules& rules) {
  const auto next =
      std::ranges::lower_bound(request.breakpoints, length, {}, &Breakpoint::position);
  return rules.at_breakpoints && next != request.breakpoints.end()
             ? std::optional(ttlOf(next->marker))
             : std::nullopt;
}

} // namespace warmgate::router
