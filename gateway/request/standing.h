#pragma once

#include "config/base/json_writer.h"
#include "gateway/http/headers.h"
#include "gateway/tenant/tenant.h"

// Telling a key what it has left.
namespace warmgate::gateway {

// They replace an endpoint's headers of the same names, which speak of the operator's account.
void addLimitHeaders(const Tenant& tenant, http::Headers& headers);

// The members of /v1/usage.
void writeUsage(JsonWriter& json, const Tenant& tenant);

} // namespace warmgate::gateway
