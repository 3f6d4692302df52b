#include "gateway/call/translations.h"

#include <spdlog/spdlog.h>

namespace warmgate::gateway {

router::Decision Translations::make(const ClientRequest& original, const router::Form& form) {
  Services& services = worker_.services();
  const CallRecord::Phase phase = record_.phase();
  record_.enter(&journal::Phases::scan);
  const auto& request =
      made_.emplace_back(Made{form, translated(original, record_.route(), form, services)}).request;
  record_.enter(phase);
  if (!request) {
    record_.noteUntranslatable(request.error().field);
    if (worker_.mayLog(request.error().refusal.code)) {
      spdlog::warn("call {} skips the endpoints that lack its API: {}", record_.rid(),
                   request.error().field.empty() ? "it could not be translated"
                                                 : "they cannot express one of its fields");
    }
  }
  return services.router.with(&Router::translated, record_.id(), form,
                              request ? (*request)->forRouter() : nullptr);
}

void Translations::prepareRetry(const ClientRequest& original) {
  if (record_.route().fallback.empty()) {
    return;
  }
  while (const auto form = worker_.services().router.with(&Router::formForRetry, record_.id())) {
    record_.note(make(original, *form));
  }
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
