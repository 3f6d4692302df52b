#pragma once

#include <functional>

#include "router/protocol/scan/json_walker.h"
#include "router/protocol/scan/scan.h"
#include "router/protocol/scan/scan_memo.h"

namespace warmgate::router {

// A scan leaves a checkpoint in the memo, if the body repeats messages that have none.
struct MemoUse {
  ScanMemo* memo = nullptr;
  ScanMemo::Recall recall;
  // The walker's first member is then the list of messages, whose first element stands in for those
  // up to the recalled checkpoint.
  bool resumes = false;
};

// Parses a padded JSON text for `walk`. False, with the `failure`, if either finds it broken.
bool walkWhole(std::string_view body, std::string_view marker_key, ScannedBody& scanned,
               ScanError& failure, const std::function<bool(JsonWalker&)>& walk);

// If it fails, the walker has the error.
bool scanMembers(Api api, JsonWalker& json, const Hasher& hasher, const MemoUse& memo,
                 ScannedBody& out);

} // namespace warmgate::router
