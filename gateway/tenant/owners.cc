#include "gateway/tenant/owners.h"

#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <openssl/sha.h>
#include <spdlog/spdlog.h>

#include "config/base/wall_time.h"
#include "gateway/net/clock.h"
#include "journal/writer/writer.h"

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;

constexpr size_t kGenerationSize = 50'000;
constexpr size_t kMaxUnwritten = 250'000;
constexpr size_t kMaxLookups = 16'384;
constexpr int64_t kRenewalsInRetention = 100;
constexpr Duration kRetryInterval = 500ms;
constexpr Duration kPruneInterval = 1h;

int64_t wallSeconds() {
  return wallMicros() / 1'000'000;
}

// Returns a callback to be called twice. The second call tells `done` whether both succeeded.
Owners::Done afterBoth(Owners::Done done) {
  return [done = std::move(done), left = std::make_shared<std::atomic<int>>(2),
          all_succeeded = std::make_shared<std::atomic<bool>>(true)](bool succeeded) {
    if (!succeeded) {
      *all_succeeded = false;
    }
    if (--*left == 0) {
      done(*all_succeeded);
    }
  };
}

} // namespace

StoredId storedIdOf(std::string_view id) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(id.data()), id.size(), digest.data());
  std::array<uint64_t, 2> words{};
  std::memcpy(words.data(), digest.data(), sizeof words);
  return {words[0], words[1]};
}

Owners::Owners(const config::Journal& settings)
    : path_(settings.dir / "owners.sqlite"),
      retain_seconds_(std::chrono::ceil<std::chrono::seconds>(settings.retain_owners).count()) {}

Owners::Turn::Turn(Owners& owners) : owners_(owners) {
  if (owners.sharers_ == 0) {
    return;
  }
  if (auto folder = journal::File::open(owners.path_.parent_path(), O_RDONLY)) {
    folder_.emplace(std::move(*folder)).lock();
  }
}

Owners::Turn::~Turn() {
  if (folder_) {
    owners_.store_.reset();
  }
}

void Owners::addSharer() {
  ++sharers_;
  post([this] { store_.reset(); });
}

Result<std::unique_ptr<Owners>> Owners::open(const config::Journal& settings, bool is_shared) {
  std::unique_ptr<Owners> owners(new Owners(settings));
  owners->sharers_ = is_shared ? 1 : 0;
  {
    const Turn turn(*owners);
    if (const auto opened = owners->openStore(false); !opened && !opened.error().is_disks_fault) {
      return fail(opened.error().cause + "; moving it away forgets who owns each stored response");
    }
  }
  net::EventLoop& loop = owners->thread_.emplace().loop();
  owners->is_closed_ = false;
  loop.post([&loop, self = owners.get()] {
    // Block SIGXFSZ, so that a write past the file size limit fails instead of killing the process.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    self->retry_.emplace(loop, [self](short) { self->flush(); });
    self->next_prune_.emplace(loop, [self](short) { self->prune(); }).runSoon();
  });
  return owners;
}

void Owners::close() {
  post([this] {
    flush();
    retry_.reset();
    next_prune_.reset();
  });
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  thread_.reset();
}

bool Owners::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (!is_closed_) {
    thread_->loop().post(std::move(task));
  }
  return !is_closed_;
}

int64_t Owners::oldestKept() const {
  return wallSeconds() - retain_seconds_;
}

void Owners::remember(const std::vector<StoredId>& ids, const Owner& owner, Done done) {
  std::vector<Row> rows;
  rows.reserve(ids.size());
  for (const StoredId id : ids) {
    rows.push_back({id, owner, wallSeconds()});
  }
  if (directory_ != nullptr) {
    done = done ? afterBoth(std::move(done)) : Done();
    directory_->publish(rows, done);
  }
  const bool is_stalled = writing_since_.load() < net::now() - journal::kDurableTimeout;
  std::unique_lock lock(mutex_);
  for (const Row& row : rows) {
    addRecent(row);
  }
  const bool has_room = unwritten_.size() + rows.size() <= kMaxUnwritten;
  if (has_room) {
    unwritten_.insert(unwritten_.end(), rows.begin(), rows.end());
  }
  if (done && has_room && !is_failing_ && !is_stalled) {
    waiters_.push_back(std::exchange(done, {}));
  }
  const bool needs_flush = !is_failing_ && !std::exchange(is_flush_due_, true);
  lock.unlock();
  if (needs_flush) {
    post([this] { flush(); });
  }
  if (done) {
    done(false);
  }
}

void Owners::addRecent(const Row& row) {
  if (recent_.size() >= kGenerationSize) {
    less_recent_ = std::exchange(recent_, {});
  }
  recent_[row.id] = row;
}

void Owners::onUsed(const Row& row) {
  if (wallSeconds() - row.used_at > retain_seconds_ / kRenewalsInRetention) {
    remember({row.id}, row.owner);
  }
}

bool Owners::findRecent(OwnerLookup& lookup) {
  for (size_t i = 0; i < lookup.ids.size(); ++i) {
    std::unique_lock lock(mutex_);
    const auto& generation = recent_.contains(lookup.ids[i]) ? recent_ : less_recent_;
    if (const auto found = generation.find(lookup.ids[i]);
        found != generation.end() && found->second.used_at >= oldestKept()) {
      const Row row = found->second;
      lock.unlock();
      lookup.owners[i] = row.owner;
      onUsed(row);
    }
  }
  return lookup.isComplete();
}

void Owners::findOnDisk(std::shared_ptr<OwnerLookup> lookup, Done done) {
  if (++lookups_ > kMaxLookups || !post([this, lookup = std::move(lookup), done] {
        --lookups_;
        done(readInto(*lookup));
      })) {
    --lookups_;
    done(false);
  }
}

void Owners::findAnywhere(std::shared_ptr<OwnerLookup> lookup, Done done) {
  findOnDisk(lookup, [this, lookup, done = std::move(done)](bool was_read) {
    if (directory_ == nullptr || lookup->isComplete()) {
      done(was_read);
      return;
    }
    directory_->find(lookup, [this, lookup, done, was_read](bool was_asked) {
      for (size_t i = 0; i < lookup->ids.size(); ++i) {
        if (const std::optional<Owner>& owner = lookup->owners[i]) {
          remember({lookup->ids[i]}, *owner);
        }
      }
      done(lookup->isComplete() || (was_read && was_asked));
    });
  });
}

// A gateway that stores nothing makes no file.
Result<void, journal::OpenFailure> Owners::openStore(bool may_create) {
  std::error_code unknown;
  if (store_ || (!may_create && !std::filesystem::exists(path_, unknown) && !unknown)) {
    return {};
  }
  return OwnerStore::open(path_).map([this](OwnerStore store) { store_ = std::move(store); });
}

void Owners::flush() {
  std::unique_lock lock(mutex_);
  std::vector<Row> rows = std::exchange(unwritten_, {});
  const std::vector<Done> waiters = std::exchange(waiters_, {});
  is_flush_due_ = false;
  lock.unlock();

  writing_since_ = net::now();
  const Turn turn(*this);
  const Result<void> written =
      rows.empty() ? Result<void>()
                   : openStore(true).map_error(&journal::OpenFailure::cause).and_then([&] {
                       return store_->write(rows);
                     });
  writing_since_ = MonoTime::max();

  lock.lock();
  const bool was_failing = is_failing_.exchange(!written);
  if (!written) {
    unwritten_.insert(unwritten_.begin(), rows.begin(), rows.end());
    unwritten_.resize(std::min(unwritten_.size(), kMaxUnwritten));
  }
  const bool has_more = !unwritten_.empty() && !is_flush_due_;
  lock.unlock();
  if (has_more && retry_) {
    retry_->runAfter(written ? Duration() : kRetryInterval);
  }
  if (!written && !was_failing) {
    spdlog::warn("{}; new owners of stored responses are kept in memory", written.error());
  } else if (written && was_failing) {
    spdlog::warn("owners of stored responses are being written again");
  }
  for (const Done& waiter : waiters) {
    waiter(written.has_value());
  }
}

bool Owners::readInto(OwnerLookup& lookup) {
  const Turn turn(*this);
  if (!openStore(false)) {
    return false;
  }
  for (size_t i = 0; store_ && i < lookup.ids.size(); ++i) {
    const auto row = lookup.owners[i] ? std::nullopt : store_->find(lookup.ids[i]);
    if (!row) {
      return false;
    }
    if (*row && (*row)->used_at >= oldestKept()) {
      lookup.owners[i] = (*row)->owner;
      onUsed(**row);
    }
  }
  return true;
}

void Owners::prune() {
  const Turn turn(*this);
  const bool has_more = openStore(false) && store_ && store_->prune(oldestKept()).value_or(false);
  next_prune_->runAfter(has_more ? Duration(1ms) : kPruneInterval);
}

} // namespace warmgate::gateway
