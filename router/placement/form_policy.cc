#include "router/placement/form_policy.h"

#include <algorithm>

namespace warmgate::router {
namespace {

// Where its siblings serve an API, a member's 404 may have been a passing fault.
constexpr Duration kLackIsRetestedAfter = std::chrono::minutes(10);

bool mayTranslate(const Call& call) {
  return call.route().translates && isTranslatable(call.client_api) && !call.pinned;
}

std::optional<Form> bestFormFor(const Endpoint& endpoint, const Call& call) {
  const config::Endpoint& settings = endpoint.status.settings();
  for (const Api api : apisToTry(settings)) {
    if (endpoint.apis.serves(api)) {
      return Form::of(api, settings, endpoint.status.profile(), call.modelAt(endpoint.id));
    }
  }
  return std::nullopt;
}

} // namespace

void chooseFormForMembers(Call& call, const Endpoints& endpoints) {
  if (!mayTranslate(call)) {
    return;
  }
  call.forms.for_members.reset();
  std::optional<Form> best;
  bool best_takes_calls = false;
  bool all_take_effort = true;
  for (const EndpointId id : call.pool->members()) {
    const Endpoint& member = endpoints[id];
    const bool takes_calls = member.status.takesCalls();
    if (member.apis.serves(call.client_api)) {
      // Calls do not wait for a new replica that may well be like the others.
      if (takes_calls || !member.apis.isUnproven(call.client_api)) {
        return;
      }
    } else if (const std::optional<Form> form = bestFormFor(member, call)) {
      all_take_effort = all_take_effort && (form->takes_effort || !member.status.knowsEngine());
      if (!best || (takes_calls && !best_takes_calls)) {
        best = form;
        best_takes_calls = takes_calls;
      }
    }
  }
  if (best) {
    best->takes_effort = best->takes_effort && all_take_effort;
  }
  call.forms.for_members = best;
}

std::optional<Form> formAt(const Endpoint& endpoint, const Call& call) {
  const Pool::Fallback* fallback = call.pool->fallback(endpoint.id);
  if (fallback == nullptr) {
    return call.forms.for_members;
  }
  const bool is_translated = !endpoint.apis.serves(call.client_api) && mayTranslate(call) &&
                             (call.forms.for_members || !fallback->model.empty());
  return is_translated && call.request ? bestFormFor(endpoint, call) : std::nullopt;
}

bool servesInSomeForm(const Endpoint& endpoint, const Call& call) {
  if (const std::optional<Form> form = formAt(endpoint, call)) {
    return endpoint.apis.serves(form->api) && !call.forms.isImpossible(form) &&
           endpoint.status.profile().isHosted() == form->is_hosted;
  }
  // What another route has learned does not stop one that passes every call on.
  return endpoint.apis.serves(call.client_api, mayTranslate(call)
                                                   ? endpoint.view.clock.now - kLackIsRetestedAfter
                                                   : MonoTime::max());
}

std::optional<Form> missingFallbackForm(const Endpoint& endpoint, const Call& call) {
  const std::optional<Form> form =
      call.pool->fallback(endpoint.id) != nullptr ? formAt(endpoint, call) : std::nullopt;
  return form && call.forms.find(form) == nullptr ? form : std::nullopt;
}

bool mayLackApi(const Endpoint& endpoint, const Call& call) {
  if (!mayTranslate(call) || call.decision.decoder || !endpoint.apis.isUnproven(call.client_api)) {
    return false;
  }
  // A stored response that is not found gets a 404 too.
  return call.forms.in_use || (call.request->scan.references.empty() &&
                               std::ranges::count(call.forms.lacked_at, endpoint.id) == 0);
}

} // namespace warmgate::router
