#pragma once

#include "gateway/call/call_record.h"
#include "gateway/net/offload.h"
#include "gateway/request/translated_request.h"

namespace warmgate::gateway {

// The translations of one call's request, each made when the router first needs it.
class Translations {
public:
  using Then = std::function<void(const router::Decision&)>;

  Translations(Worker& worker, CallRecord& record) : worker_(worker), record_(record) {}

  // Makes one, and hands it to the router, whose decision goes to `then`. A large one comes later,
  // and until then this does nothing.
  void make(const std::shared_ptr<ClientRequest>& original, const router::Form& form, Then then);
  // The same while an attempt goes on, whose phase it leaves alone.
  void makeBesideAttempt(const std::shared_ptr<ClientRequest>& original, const router::Form& form,
                         Then then);
  // Makes a small one at once.
  void makeForRetry(const ClientRequest& original, const router::Form& form);
  void cancel() { offload_.cancel(); }
  // The form must have been made.
  const std::shared_ptr<ClientRequest>& at(const router::Form& form) const;
  // The router's refusal, with what a failed translation has to do with it.
  Refusal explain(const router::Decision& decision, Refusal refusal) const;
  void clear();

private:
  struct Made {
    router::Form form;
    Result<std::shared_ptr<ClientRequest>, TranslationFault> request;
  };

  router::Decision handIn(Made made);

  Worker& worker_;
  CallRecord& record_;
  std::vector<Made> made_;
  net::Offload offload_{worker_.loop(), worker_.helper()};
};

} // namespace warmgate::gateway
