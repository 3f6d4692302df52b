#include "journal/writer/durability.h"

#include <utility>

#include <fmt/core.h>

namespace warmgate::journal {

void Durability::lapse(std::string_view cause) {
  const std::lock_guard lock(mutex_);
  if (is_watching_ && !has_lapsed_.exchange(true)) {
    record_({.cause = cause});
    warn_(fmt::format("the journal's disk is {}, so responses end without waiting for it, and a "
                      "crash could lose their records",
                      cause));
  }
}

void Durability::onSynced() {
  if (!has_lapsed_) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (is_watching_ && has_lapsed_.exchange(false)) {
    const uint64_t total = unsynced_;
    record_({.unsynced_endings = total - std::exchange(recorded_unsynced_, total)});
    warn_("responses wait for the journal again");
  }
}

void Durability::stop() {
  const std::lock_guard lock(mutex_);
  is_watching_ = false;
}

} // namespace warmgate::journal
