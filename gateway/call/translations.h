#pragma once

#include "gateway/call/call_record.h"
#include "gateway/request/translated_request.h"

namespace warmgate::gateway {

// The translations of one call's request, each made when the router first needs it.
class Translations {
public:
  Translations(Worker& worker, CallRecord& record) : worker_(worker), record_(record) {}

  // Makes one, and hands it to the router.
  router::Decision make(const ClientRequest& original, const router::Form& form);
  // Makes those that the route's fallbacks need.
  void prepareRetry(const ClientRequest& original);
  // The form must have been made.
  const std::shared_ptr<ClientRequest>& at(const router::Form& form) const;
  // The router's refusal, with what a failed translation has to do with it.
  Refusal explain(const router::Decision& decision, Refusal refusal) const;
  void clear() { made_.clear(); }

private:
  struct Made {
    router::Form form;
    Result<std::shared_ptr<ClientRequest>, TranslationFault> request;
  };

  Worker& worker_;
  CallRecord& record_;
  std::vector<Made> made_;
};

} // namespace warmgate::gateway
