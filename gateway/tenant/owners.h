#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "config/config.h"
#include "gateway/net/loop_thread.h"
#include "gateway/tenant/owner_store.h"

namespace warmgate::gateway {

// Records which key owns each stored response, and which endpoint holds it. It is thread-safe.
// Recent owners are in memory, and a background thread keeps all of them on the disk.
class Owners {
public:
  // Called at most once, on any thread, with whether the operation succeeded.
  using Done = std::function<void(bool)>;

  // Where the gateways of a cluster find each other's owners.
  class Directory {
  public:
    virtual ~Directory() = default;
    virtual void publish(std::vector<OwnerStore::Row> rows, Done done) = 0;
    virtual void find(std::shared_ptr<OwnerLookup> lookup, Done done) = 0;
  };

  // Fails only if the file can never be opened. A full disk is retried later.
  static Result<std::unique_ptr<Owners>> open(const config::Journal& settings,
                                              bool is_shared = false);
  ~Owners() { close(); }

  // Before any other use.
  void setDirectory(Directory& directory) { directory_ = &directory; }
  // While a process before or after this one runs, they take turns at the file.
  void addSharer();
  void removeSharer() { --sharers_; }
  // Writes what is left. No `Done` is called after it.
  void close();

  // The ids can be found locally at once. `done` is called when they are synced and published.
  void remember(const std::vector<StoredId>& ids, const Owner& owner, Done done = {});
  void countUnsynced() { ++unsynced_; }
  uint64_t unsynced() const { return unsynced_; }

  // Fills in those that are in memory. True if that is all of them.
  bool findRecent(OwnerLookup& lookup);
  // These two fill in further owners. Leave `lookup` alone until `done` is called. If `done` gets
  // false, an owner that was not found may still exist.
  void findOnDisk(std::shared_ptr<OwnerLookup> lookup, Done done);
  void findAnywhere(std::shared_ptr<OwnerLookup> lookup, Done done);

private:
  using Row = OwnerStore::Row;

  // One use of the store. If the file is shared, it has the folder's lock, and closes the store.
  class Turn {
  public:
    explicit Turn(Owners& owners);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

  private:
    Owners& owners_;
    std::optional<journal::File> folder_;
  };

  explicit Owners(const config::Journal& settings);

  int64_t oldestKept() const;
  // Renews the owner's retention.
  void onUsed(const Row& row);
  void addRecent(const Row& row);
  bool post(std::function<void()> task);
  // The rest run on its thread.
  Result<void, journal::OpenFailure> openStore(bool may_create);
  void flush();
  bool readInto(OwnerLookup& lookup);
  void prune();

  const std::filesystem::path path_;
  const int64_t retain_seconds_;
  Directory* directory_ = nullptr;
  std::atomic<uint64_t> unsynced_{0};
  std::atomic<bool> is_failing_{false};
  std::atomic<MonoTime> writing_since_{MonoTime::max()};
  std::atomic<size_t> lookups_{0};
  std::atomic<int> sharers_{0};

  std::mutex mutex_;
  // Two generations approximate an LRU cache.
  std::unordered_map<StoredId, Row> recent_;
  std::unordered_map<StoredId, Row> less_recent_;
  std::vector<Row> unwritten_;
  std::vector<Done> waiters_;
  bool is_flush_due_ = false;
  bool is_closed_ = true; // Or not yet open.

  std::optional<OwnerStore> store_;
  std::optional<net::Event> retry_;
  std::optional<net::Event> next_prune_;
  std::optional<net::LoopThread> thread_;
};

} // namespace warmgate::gateway
