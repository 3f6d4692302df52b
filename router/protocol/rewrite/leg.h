#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "router/protocol/api.h"
#include "router/protocol/scan/scan.h"

// The requests of a call whose prefill and decode run on different engines.
namespace warmgate::router {

struct Leg {
  enum class Kind : uint8_t {
    Prefill, // vLLM's come in sequence.
    Decode,
    Bootstrap, // SGLang's go at once, and meet in a room at the prefill engine.
  };

  // `entropy` picks the room.
  static Leg first(Api api, const config::Endpoint& prefill, config::EngineKind engine,
                   uint64_t entropy);
  // Without `params` if the prefill engine gave none.
  static Leg after(std::string prefill_reply);

  Kind kind = Kind::Prefill;
  Api api = Api::Chat;
  std::string params; // As the prefill engine wrote them.
  config::HostPort bootstrap;
  uint64_t room = 0;
  std::optional<size_t> rank; // The prefill engine's.
};

// The edits that turn a padded body into that leg. They drop any hand-off that the client asked
// for.
struct LegEdits {
  size_t front = 0;          // Where the body's first member begins.
  std::string added;         // Members to put there.
  std::vector<Span> dropped; // Whole members.
};
LegEdits editsFor(const Leg& leg, std::string_view body);

} // namespace warmgate::router
