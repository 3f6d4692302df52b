#include "tools/sim/api/fields.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/text.h"
#include "tools/sim/engine/scheduler.h"

namespace warmgate::sim {

bool isOneOf(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

std::string unknownField(std::string_view name) {
  return "unknown field " + config::quote(name);
}

Result<void> checkKnownFields(const Json& object, Names known, Names also_known) {
  if (!object.isNull() && !object.is(Json::Kind::Object)) {
    return fail(object.key + " must be an object");
  }
  for (const Json& member : object.items) {
    if (!isOneOf(member.key, known) && !isOneOf(member.key, also_known)) {
      return fail(unknownField(member.key));
    }
  }
  return {};
}

Result<void> readSwitch(const Json& value, bool& on) {
  if (value.is(Json::Kind::Bool)) {
    on = value.text == "true";
  } else if (!value.isNull()) {
    return fail(value.key + " must be true or false");
  }
  return {};
}

Result<void> forceTool(const Json& tools, std::string_view name, Request& request) {
  for (const Json& tool : tools.items) {
    const Json& definition = tool["function"].is(Json::Kind::Object) ? tool["function"] : tool;
    const std::string& offered = definition["name"].text;
    if (!offered.empty() && (name.empty() || offered == name)) {
      request.forced_tool = offered;
      return {};
    }
  }
  if (request.model.hosted() && (tools.items.empty() || !name.empty())) {
    return fail("tool_choice asks for a tool that is not in tools");
  }
  return {};
}

Result<void> readOutputLength(const Json& limit, uint64_t least, const Options& options,
                              Request& request) {
  const bool limited = !limit.isNull();
  if (limited && (!limit.count() || *limit.count() < least)) {
    return fail(fmt::format("{} must be a whole number, at least {}", limit.key, least));
  }
  const uint64_t needed = limit.count().value_or(1);
  const size_t context = contextLimit(options);
  const size_t prompt_tokens = request.job.prompt.size();
  if (prompt_tokens > context || needed > context - prompt_tokens) {
    return fail(fmt::format("the maximum context length is {} tokens, but the prompt contains at "
                            "least {} and the output needs {} more",
                            context, prompt_tokens, needed));
  }
  const size_t most = limited ? needed : context - prompt_tokens;
  const bool calls_tool = !request.forced_tool.empty();
  request.job.output_tokens = limited && !calls_tool ? most : std::min(options.output_tokens, most);
  request.ends_at_limit = !calls_tool && (limited || most < options.output_tokens);
  return {};
}

} // namespace warmgate::sim
