#include "gateway/call/translations.h"

#include <spdlog/spdlog.h>

namespace warmgate::gateway {

void Translations::make(const std::shared_ptr<ClientRequest>& original, const router::Form& form,
                        Then then) {
  if (offload_.isRunning()) {
    return;
  }
  const CallRecord::Phase phase = record_.phase();
  record_.enter(&journal::Phases::scan);
  makeBesideAttempt(original, form,
                    [this, phase, then = std::move(then)](const router::Decision& decision) {
                      record_.enter(phase);
                      then(decision);
                    });
} // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): the std::function owns the closure

void Translations::makeBesideAttempt(const std::shared_ptr<ClientRequest>& original,
                                     const router::Form& form, Then then) {
  if (offload_.isRunning()) {
    return;
  }
  offload_.run(
      original->isLarge(),
      [original, form, &route = record_.route(), &services = worker_.services()] {
        return Made{form, translated(*original, route, form, services)};
      },
      [this, then = std::move(then)](Made made) { then(handIn(std::move(made))); });
}

router::Decision Translations::handIn(Made made) {
  const auto& [form, request] = made_.emplace_back(std::move(made));
  if (!request) {
    record_.noteUntranslatable(request.error().field);
    if (worker_.mayLog(request.error().refusal.code)) {
      spdlog::warn("call {} skips the endpoints that lack its API: {}", record_.rid(),
                   request.error().field.empty() ? "it could not be translated"
                                                 : "they cannot express one of its fields");
    }
  }
  return worker_.services().router.with(&Router::translated, record_.id(), form,
                                        request ? (*request)->forRouter() : nullptr);
}

void Translations::makeForRetry(const ClientRequest& original, const router::Form& form) {
  const CallRecord::Phase phase = record_.phase();
  record_.enter(&journal::Phases::scan);
  Made made{form, translated(original, record_.route(), form, worker_.services())};
  record_.enter(phase);
  record_.note(handIn(std::move(made)));
}

void Translations::clear() {
  cancel();
  made_.clear();
}

const std::shared_ptr<ClientRequest>& Translations::at(const router::Form& form) const {
  return std::ranges::find(made_, form, &Made::form)->request.value();
}

Refusal Translations::explain(const router::Decision& decision, Refusal refusal) const {
  for (const Made& made : made_) {
    if (!made.request && decision.refusal == journal::Code::InvalidRequest &&
        decision.form == made.form) {
      return made.request.error().refusal;
    }
    if (!made.request) {
      refusal.message += "; an endpoint was skipped: " + made.request.error().refusal.message;
    }
  }
  return refusal;
}

} // namespace warmgate::gateway
