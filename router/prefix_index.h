#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "config/units.h"
#include "router/api/prompt.h"
#include "router/orders.h"

namespace warmgate::router {

// Which prefixes were placed on which endpoints, and when each was last warm there. It is a radix
// tree of hashes, holds no text, and drops what was used least recently to stay within its size.
class PrefixIndex {
public:
  static constexpr size_t kDefaultBytes = 64 * kMiB;

  struct Warmth {
    size_t length = 0;
    MonoTime last_used; // Of its deepest part.
  };

  explicit PrefixIndex(size_t max_bytes = kDefaultBytes) : max_bytes_(max_bytes) {}
  PrefixIndex(const PrefixIndex&) = delete;
  PrefixIndex& operator=(const PrefixIndex&) = delete;
  ~PrefixIndex();

  void recordPlaced(const Fingerprint& prompt, EndpointId endpoint);
  void recordWarm(const Fingerprint& prompt, size_t length, EndpointId endpoint, MonoTime now);
  // What lies beyond the prompt's first `kept` bytes is no longer warm.
  void recordCold(const Fingerprint& prompt, size_t kept, EndpointId endpoint);

  size_t placedLength(const Fingerprint& prompt, EndpointId endpoint) const;
  Warmth warmAfter(const Fingerprint& prompt, EndpointId endpoint, MonoTime horizon) const;
  size_t bytes() const { return bytes_; }

private:
  struct Holder {
    EndpointId endpoint = 0;
    MonoTime warm_at = MonoTime::min();

    bool operator==(const Holder&) const = default;
  };

  struct Node {
    std::vector<Mark> edge;
    std::vector<Holder> holders; // By endpoint.
    std::map<Hash, std::unique_ptr<Node>> children;
    Node* parent = nullptr;
    std::list<Node*>::iterator recency;

    Holder* find(EndpointId endpoint);
    Holder& findOrAdd(EndpointId endpoint);
  };

  template <typename Visit>
  void walk(const Fingerprint& prompt, Visit visit) const;
  void record(const Fingerprint& prompt, size_t marks, Holder update);
  Node& addChild(Node& parent, std::vector<Mark> edge);
  Node& split(Node& node, size_t marks);
  void mergeOnlyChild(Node& node);
  void evictOldest();

  Node root_;
  // Newest first. A node is always newer than its children, so the oldest is a leaf.
  std::list<Node*> recency_;
  size_t bytes_ = 0;
  size_t max_bytes_;
};

} // namespace warmgate::router
