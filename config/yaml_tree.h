#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "config/report.h"

namespace warmgate::config {

struct Node;
using NodePtr = std::shared_ptr<const Node>; // An alias shares its anchor's node.

// yaml-cpp's own tree hides repeated keys, leaves `<<` unmerged and can hold cycles, so this one is
// built from its events. A whole walk of it is bounded in length and depth.
struct Node {
  enum class Kind : uint8_t { Null, Scalar, List, Map };
  struct Entry {
    NodePtr key; // Always a scalar.
    NodePtr value;
  };

  Kind kind = Kind::Null;
  Position position;
  std::string text;           // Of a scalar.
  std::vector<NodePtr> items; // Of a list.
  std::vector<Entry> entries; // Of a map: merges are done, and each key is here once.
};

// The root of the text's one document, or null after a problem that leaves nothing to read.
NodePtr parseYaml(const std::string& text, Report& report);

} // namespace warmgate::config
