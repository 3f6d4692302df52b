#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "journal/codes.h"

namespace warmgate::router {

// The APIs whose calls are gated.
enum class Api : uint8_t { Chat, Completions };

std::optional<Api> apiAt(std::string_view path);
std::string_view name(Api api);

// Warmgate's own error, in the shape that the API's clients read.
std::string errorBody(journal::Code code, std::string_view message);
// The same once a stream has begun.
std::string errorEvent(journal::Code code, std::string_view message);

} // namespace warmgate::router
