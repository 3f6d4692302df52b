#pragma once

#include <string>

#include "gateway/http/client/fetch.h"

// What llama-server says of itself.
namespace warmgate::gateway {

// An answer to `GET /props`.
struct LlamaProps {
  size_t slots = 0;                     // 0 if it is not llama-server's.
  std::string process_marker;           // It differs after each restart. Older builds have none.
  std::optional<size_t> context_tokens; // Of one slot.
  bool is_asleep = false;
  bool is_router = false; // It starts a server for each model.
  bool pins_every_api = false;

  static LlamaProps of(const http::Response& response);
};

bool saysLoading(const http::Response& response);

// Without --slot-save-path the server refuses every action as unsupported; with it, only this one
// as unknown.
constexpr std::string_view kUnknownSlotAction = "/slots/0?action=none";
inline bool savesSlots(const http::Response& to_unknown_action) {
  return to_unknown_action.head.status == 400;
}

} // namespace warmgate::gateway
