#pragma once

#include "gateway/request/client_request.h"
#include "gateway/runtime/services.h"
#include "router/protocol/translate/form.h"

namespace warmgate::gateway {

struct TranslationFault {
  Refusal refusal;
  std::string field; // That the other API cannot express, if that is the cause.
};

// The request in another API, as ready for the router as if its client had sent it so.
Result<std::shared_ptr<ClientRequest>, TranslationFault> translated(const ClientRequest& original,
                                                                    const config::Route& route,
                                                                    const router::Form& form,
                                                                    Services& services);

} // namespace warmgate::gateway
