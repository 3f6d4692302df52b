#pragma once

#include <initializer_list>
#include <string_view>

#include "tools/sim/api/request.h"

// What the readers of the APIs' requests have in common.
namespace warmgate::sim {

using Names = std::initializer_list<std::string_view>;

bool isOneOf(std::string_view name, Names names);
std::string unknownField(std::string_view name);
// Refuses a member that neither list names.
Result<void> checkKnownFields(const Json& object, Names known, Names also_known = {});
// Leaves `on` alone if the value is null.
Result<void> readSwitch(const Json& value, bool& on);

// Sets `forced_tool` to the tool called `name`, or to the first if that is empty.
Result<void> forceTool(const Json& tools, std::string_view name, Request& request);
// Needs the prompt and `forced_tool`. `limit` may be null, and otherwise must be `least` or more.
Result<void> readOutputLength(const Json& limit, uint64_t least, const Options& options,
                              Request& request);

} // namespace warmgate::sim
