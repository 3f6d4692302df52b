#pragma once

#include "gateway/call/call_record.h"
#include "gateway/net/offload.h"
#include "gateway/request/translated_request.h"

namespace warmgate::gateway {

// The translations of one call's request, each made when the router first needs it.
class Translations {
public:
  Translations(Worker& worker, CallRecord& record) : worker_(worker), record_(record) {}

  // Makes one, and hands it to the router, whose decision goes to `then`. A large one comes later,
  // and until then this does nothing.
  void make(const std::shared_ptr<ClientRequest>& original, const router::Form& form,
            std::function<void(const router::Decision&)> then);
  // Even a large one is made at once, since it decides whether the client gets the error at hand.
  void makeForRetry(const ClientRequest& original, const router::Form& form);
  void cancel() { offload_.cancel(); }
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

  // `before` is the phase that the call goes back to.
  router::Decision handIn(Made made, CallRecord::Phase before);

  Worker& worker_;
  CallRecord& record_;
  std::vector<Made> made_;
  net::Offload offload_{worker_.loop(), worker_.helper()};
};

} // namespace warmgate::gateway
