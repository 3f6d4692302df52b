#include "config/base/json_build.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate {

Json toJson(std::string_view text) {
  return {.kind = Json::Kind::String,
          .text = config::isValidUtf8(text) ? std::string(text) : config::printable(text)};
}

Json toJson(double number) {
  return std::isfinite(number) ? Json{.kind = Json::Kind::Number, .text = fmt::format("{}", number)}
                               : Json();
}

Json toJson(Duration duration) {
  return toJson(toSeconds(duration));
}

std::optional<Duration> timeIn(const Json& seconds) {
  constexpr double kLongest = 1e9;
  const std::optional<double> value = seconds.number();
  if (!value) {
    return std::nullopt;
  }
  return std::chrono::round<Duration>(
      std::chrono::duration<double>(std::clamp(*value, 0.0, kLongest)));
}

Json jsonObject(std::initializer_list<JsonMember> members) {
  Json object{.kind = Json::Kind::Object};
  addMembers(object, members);
  return object;
}

void addMembers(Json& object, std::initializer_list<JsonMember> members) {
  for (const JsonMember& member : members) {
    object.items.push_back(member.json);
  }
}

} // namespace warmgate
