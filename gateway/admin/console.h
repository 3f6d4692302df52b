#pragma once

#include <string_view>

#include "config/base/embedded.h"
#include "gateway/http/server/stream.h"

namespace warmgate::gateway {

// The console's page, or one of the files that it loads. Null for any other path. They hold no
// data, so they need no token.
const EmbeddedFile* findConsoleFile(std::string_view path);
void sendConsoleFile(http::ServerStream& client, const EmbeddedFile& file);

} // namespace warmgate::gateway
