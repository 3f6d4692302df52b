#include "journal/writer/unsynced.h"

#include <algorithm>
#include <iterator>

namespace warmgate::journal {
namespace {

// A buffer that a backlog has grown past this is given back, once it is mostly unused.
constexpr size_t kMaxIdleBytes = 4 * kMiB;
constexpr size_t kMostSlack = 4;

} // namespace

void Unsynced::add(const std::shared_ptr<const File>& file, uint64_t offset,
                   std::string_view lines) {
  const std::lock_guard lock(added_mutex_);
  if (added_.lines.empty()) {
    added_.file = file;
    added_.offset = offset;
  }
  added_.lines += lines;
  bytes_ += lines.size();
}

void Unsynced::await(OnSynced on_synced) {
  const std::lock_guard lock(added_mutex_);
  added_.waiters.push_back(std::move(on_synced));
}

void Unsynced::takeAdded() {
  const std::lock_guard lock(added_mutex_);
  if (!failing_) {
    std::swap(added_, syncing_);
    return;
  }
  syncing_.lines += added_.lines;
  std::ranges::move(added_.waiters, std::back_inserter(syncing_.waiters));
  added_ = {};
}

Result<void> Unsynced::sync() {
  const std::lock_guard lock(sync_mutex_);
  takeAdded();
  if (!syncing_.lines.empty()) {
    const File& file = *syncing_.file;
    auto synced = (failing_ ? file.writeAllAt(syncing_.offset, syncing_.lines) : Result<void>())
                      .and_then([&file] { return file.sync(); });
    failing_ = !synced;
    if (!synced) {
      return synced;
    }
  }
  bytes_ -= syncing_.lines.size();
  for (const OnSynced& waiter : syncing_.waiters) {
    waiter(true);
  }
  syncing_.waiters.clear();
  syncing_.file.reset();
  const size_t used = syncing_.lines.size();
  syncing_.lines.clear();
  if (syncing_.lines.capacity() > std::max(kMaxIdleBytes, kMostSlack * used)) {
    syncing_.lines.shrink_to_fit();
  }
  return {};
}

} // namespace warmgate::journal
