#include "router/gate/unheld.h"

#include <algorithm>

namespace warmgate::router {
namespace {

using journal::Unheld;
using journal::WarmerKind;

// No provider is taken to compute a prompt faster than 100,000 tokens a second.
constexpr Duration kLeastTimeForToken = std::chrono::microseconds(10);

// Whether the warmer's answer is the moment from which its prefix can be read.
bool showsEndOfPrefill(const HoldStart& wait, const PrewarmPolicy& policy) {
  const bool leads_show = !(policy.recipient().rules.reasons && wait.call.dialect->hides_reasoning);
  switch (wait.warmer.journalKind()) {
  case WarmerKind::Lead:
    return leads_show;
  case WarmerKind::Prewarm:
    return policy.answersAtOnce();
  default:
    return leads_show && policy.answersAtOnce();
  }
}

// A provider shares nothing of a prefill until it has ended.
Unheld atProvider(const HoldStart& wait, const PrewarmPolicy& policy) {
  if (!wait.unseen_since && showsEndOfPrefill(wait, policy)) {
    return Unheld::Miss;
  }
  const MonoTime began = wait.unseen_since.value_or(wait.warmer.started_at);
  return wait.now - began <= wait.cold_tokens * kLeastTimeForToken ? Unheld::Miss : Unheld::Unknown;
}

} // namespace

Unheld unheldOf(const HoldStart& wait, const PrewarmPolicy& policy) {
  const Call& call = wait.call;
  const Warmer& warmer = wait.warmer;
  const config::EngineProfile& engine = policy.recipient().profile();
  const bool shares_at_once = engine.sharing == config::PrefillSharing::WhenScheduled;
  const auto* prewarm = warmer.as<kind::Prewarm>();
  const bool is_sender = prewarm != nullptr && warmer.sender == call.id;
  if (shares_at_once && !is_sender) {
    return Unheld::Hit;
  }
  // A call that would have queued might have found the prefix cached when its turn came.
  if (!call.attempt.had_permit || (prewarm != nullptr && prewarm->is_background)) {
    return Unheld::Unknown;
  }
  // A pre-warm goes in its sender's place, so it misses what the sender would have.
  if (is_sender && !call.attempt.unheld) {
    return Unheld::Miss;
  }
  if (engine.isHosted()) {
    return call.attempt.unheld.value_or(atProvider(wait, policy));
  }
  // A busy slot shares nothing, and a call with a permit would have had a slot of its own.
  if (wait.has_own_slot) {
    return call.attempt.unheld.value_or(warmer.as<kind::Copy>() != nullptr ? Unheld::Unknown
                                                                           : Unheld::Miss);
  }
  // SGLang repeats a prefix only within one batch, and other engines may or may not.
  return shares_at_once ? Unheld::Miss : Unheld::Unknown;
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
