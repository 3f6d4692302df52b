#include "router/call/call.h"

#include <numeric>

#include "config/base/overloaded.h"

namespace warmgate::router {

const std::shared_ptr<const Request>* Forms::find(const std::optional<Form>& form) const {
  const auto found = std::ranges::find(made, form, [](const auto& entry) { return entry.first; });
  return found != made.end() ? &found->second : nullptr;
}

Call::Call(Arrival arrival, std::shared_ptr<Pool> its_pool, std::optional<EndpointId> holder,
           MonoTime now)
    : id(arrival.id), worker(arrival.worker), pool(std::move(its_pool)),
      client_api(arrival.request->api), body_bytes(arrival.request->body.size()),
      session(arrival.session), pinned(holder), pinned_model(holder ? pool->modelAt(*holder) : ""),
      qos(arrival.qos), is_traced(arrival.is_traced), arrived_at(now) {
  setRequest(std::move(arrival.request));
}

void Call::setRequest(std::shared_ptr<const Request> next) {
  request = std::move(next);
  dialect = &request->dialect();
  fingerprint = request->prompt ? request->read().fingerprint() : nullptr;
  size = fingerprint ? length() : request->body.size();
  is_plain_text = fingerprint && request->read().isPlainText();
}

// It is another prompt, so what was learned of the last one is forgotten.
void Call::takeForm(const std::optional<Form>& form) {
  ensure(is<stage::Unassigned>());
  if (forms.find(forms.in_use) == nullptr) {
    forms.made.emplace_back(forms.in_use, request);
  }
  setRequest(*forms.find(form));
  forms.in_use = form;
  gate = {};
  reachable = 0;
  whole_at.clear();
}

const stage::Wait* Call::wait() const {
  return match(stage_, []<typename Stage>(const Stage& present) -> const stage::Wait* {
    if constexpr (std::derived_from<Stage, stage::Wait>) {
      return &present;
    }
    return nullptr;
  });
}

void Call::forgetAttempt() {
  ensure(isRunning() && attempt.leads == 0 && attempt.lease.id == 0 && !attempt.cold_position);
  become<stage::Unassigned>();
  attempt = {};
  ++decision.generation;
  decision.lost.reset();
  decision.led_as = 0;
  decision.implied_miss = false;
}

Decision Call::takeDecision() {
  std::vector<Hold> holds = std::exchange(decision.holds, {});
  std::vector<QueueWait> queue_waits = std::exchange(decision.queue_waits, {});
  Decision taken = decision;
  taken.holds = std::move(holds);
  taken.queue_waits = std::move(queue_waits);
  return taken;
}

Duration timeQueued(const Call& call, MonoTime now) {
  const journal::WaitTimes& waits = call.decision.waits;
  return Duration(std::accumulate(waits.begin(), waits.end(), int64_t{0})) -
         call.decision.waited(journal::Code::PrefixHeld) -
         call.decision.waited(journal::Code::SessionPaused) + call.retries.lost +
         (call.isQueued() ? now - call.wait()->since : Duration::zero());
}

} // namespace warmgate::router
