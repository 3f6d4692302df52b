#pragma once

#include <sstream>

#include "tests/router/requests.h"

// All that a scan has found, as text that two scans can be compared by.
namespace warmgate::router {

template <typename... Values>
void put(std::ostream& out, const Values&... values) {
  ((out << values << ' '), ...) << '\n';
}

inline std::string shown(Span span) {
  return std::to_string(span.begin) + "-" + std::to_string(span.end);
}

inline void describe(std::ostream& out, const BodyLayout& layout) {
  put(out, shown(layout.model), shown(layout.tools), shown(layout.cache_salt),
      layout.steering.size(), shown(layout.id_slot), layout.closing_brace, shown(layout.metadata),
      shown(layout.cache_setting), shown(layout.attribution), shown(layout.usage_request.span),
      layout.usage_request.text, layout.has_preamble, layout.bare_input, layout.stores,
      layout.limits_completion_tokens, layout.wants_json_object, layout.least_output,
      layout.markers, static_cast<int>(layout.automatic_marker),
      static_cast<int>(layout.least_lifetime));
  for (const Span setting : layout.settings) {
    put(out, shown(setting));
  }
  for (const MessageLayout& each : layout.messages) {
    put(out, shown(each.whole), shown(each.content), static_cast<int>(each.speaker));
  }
}

inline std::string described(Result<ScannedBody, ScanError> scan) {
  if (!scan) {
    return scan.error().message;
  }
  std::ostringstream out;
  put(out, scan->model, scan->stream, scan->max_output_tokens.value_or(0), scan->choices,
      scan->skips_cache, scan->bypasses_gate, scan->has_server_tools, scan->sequences(),
      scan->references.size(), scan->file_ids.size(), scan->has_effects, scan->has_unknown_key,
      scan->forces_tool, scan->readable, scan->options.hex(), scan->hosted_options.hex(),
      scan->tool_choice.hex(), scan->system_messages);
  for (const std::string& model : scan->other_models) {
    put(out, model);
  }
  describe(out, scan->layout);
  const Prompt prompt(std::move(scan->pieces), {}, testHasher(), scan->blocks);
  for (const Piece& piece : prompt.pieces()) {
    put(out, static_cast<int>(piece.kind), static_cast<int>(piece.marker), piece.markable,
        piece.has_marker_key, piece.message, piece.text(), piece.digest.hex(), piece.length,
        shown(piece.source), shown(piece.part));
  }
  for (const BlockHash& mark : prompt.fingerprint()->blocks()) {
    put(out, mark.hash.hex(), mark.end);
  }
  return out.str();
}

} // namespace warmgate::router
