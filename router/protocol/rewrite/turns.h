#pragma once

#include "router/protocol/scan/body_scanner.h"

namespace warmgate::router {

// Walks a body again, and passes each object of `messages` or `input` to `read(json, turn)`.
void forEachTurn(std::string_view body, const auto& read) {
  using Type = JsonWalker::Type;
  ScannedBody scratch;
  ScanError failure;
  walkWhole(body, "", scratch, failure, [&](JsonWalker& json) {
    return json.rootMembers([&](JsonWalker::Member& member) {
      if ((member.key != "messages" && member.key != "input") ||
          !JsonWalker::is(member.value, Type::array)) {
        return json.skip(member.value);
      }
      return json.elements(member.value, [&](JsonWalker::Value& turn) {
        return JsonWalker::is(turn, Type::object) ? read(json, turn) : json.skip(turn);
      });
    });
  });
}

} // namespace warmgate::router
