#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/list.hpp>

#include "config/base/units.h"
#include "router/ids.h"
#include "router/prefix/prompt.h"

namespace warmgate::router {

// When each endpoint last used each prefix, and when that was last warm there. It is a radix tree
// of hashes, holds no text, and drops what was used least recently to stay within its size.
class PrefixIndex {
  struct Node;

public:
  static constexpr size_t kDefaultBytes = 64 * kMiB;

  struct Warmth {
    size_t length = 0;
    MonoTime last_used; // Of its deepest part.
  };

  // When one endpoint last used a prefix, and when that last answered there.
  struct Holder {
    EndpointId endpoint = 0;
    MonoTime used_at = MonoTime::min();
    MonoTime warm_at = MonoTime::min();
    bool is_doubted = false; // It was computed, but has missed here, so the gate takes it for cold.

    MonoTime lastUsed() const { return std::max(used_at, warm_at); }
    bool operator==(const Holder&) const = default;
  };

  // The earlier prompt that another one adds to, as a session's next turn does.
  struct EarlierTurn {
    EndpointId endpoint = 0;
    MonoTime last_used;
    bool is_whole = false; // If not, its last block has changed, as that of a growing text does.
  };

  // All that is known of one prompt. It is valid until the index changes.
  class Path {
  public:
    // The length of its longest prefix that any earlier call had.
    size_t known() const { return steps_.empty() ? 0 : steps_.back().length; }
    // Whether it only adds to the end of an earlier prompt, as a conversation's next turn does.
    bool continues() const { return continues_; }
    // Where the deepest known part went last.
    std::optional<EndpointId> lastUser() const {
      return steps_.empty() ? std::nullopt : std::optional(steps_.back().node->last_user);
    }
    // `length` is that of this path's prompt.
    std::optional<EarlierTurn> earlierTurn(size_t length) const;
    // The part that was placed on the endpoint since `horizon`, whether or not it is computed yet.
    Warmth usedAfter(EndpointId endpoint, MonoTime horizon) const;
    // The part that has answered since `horizon`, and was used since `evicted`.
    Warmth warmAfter(EndpointId endpoint, MonoTime horizon,
                     MonoTime evicted = MonoTime::min()) const;
    // As `sessionOf`, for this path's prompt.
    uint64_t session(const Fingerprint& prompt) const;
    // One of the known parts, in order. Either holder may be null.
    struct Part {
      size_t end = 0;
      const Holder* here = nullptr;
      const Holder* last = nullptr;
    };
    size_t parts() const { return steps_.size(); }
    Part part(size_t index, EndpointId here) const;
    // Adds endpoints that have had a block of it, until the list has `most`. Those with the longest
    // part come first. Of a part that many have had, it takes the last user, and others by `turn`.
    void sampleHolders(size_t most, size_t turn, const std::function<bool(EndpointId)>& is_wanted,
                       std::vector<EndpointId>& list) const;

  private:
    friend class PrefixIndex;

    struct Step {
      const Node* node;
      size_t length; // The bytes matched up to and including this node.
    };

    boost::container::small_vector<Step, 8> steps_;
    bool continues_ = false;
  };

  struct Use {
    EndpointId endpoint = 0;
    MonoTime now;
    MonoTime evicted; // What was last used up to then has to become warm again.
    // Called for each part that was used before, with its size and the time of that use.
    std::function<void(size_t bytes, MonoTime last_used)> on_reused;
  };

  explicit PrefixIndex(size_t max_bytes = kDefaultBytes) : max_bytes_(max_bytes) {}
  PrefixIndex(const PrefixIndex&) = delete;
  PrefixIndex& operator=(const PrefixIndex&) = delete;

  void recordUse(const Fingerprint& prompt, size_t length, const Use& use);
  // Takes back a use from `first` to `last` of what lies beyond `kept`. Returns the bytes taken
  // back.
  size_t retractUse(const Fingerprint& prompt, size_t kept, EndpointId endpoint, MonoTime first,
                    MonoTime last);
  void recordWarm(const Fingerprint& prompt, size_t length, EndpointId endpoint, MonoTime now);
  // What lies beyond the prompt's first `kept` bytes is no longer warm.
  void recordCold(const Fingerprint& prompt, size_t kept, EndpointId endpoint);

  Path pathOf(const Fingerprint& prompt) const { return find(prompt); }
  // That of the earlier turn which it adds to or repeats, or else a new one. It is the same at
  // every gateway that has seen those turns.
  uint64_t sessionOf(const Fingerprint& prompt) const { return find(prompt).session(prompt); }
  // The newest prompts that no other extends, up to so many blocks in all, with where each went
  // last. The oldest comes first.
  std::vector<std::pair<EndpointId, Fingerprint>> recentPrompts(size_t most_blocks) const;

  size_t bytes() const { return bytes_; }

private:
  using Hook = boost::intrusive::list_member_hook<
      boost::intrusive::link_mode<boost::intrusive::normal_link>>;

  struct Node {
    std::vector<BlockHash> edge;
    std::vector<Holder> holders; // By endpoint.
    Node* parent = nullptr;
    size_t children = 0;
    EndpointId last_user = 0;
    // Of the last prompt that ended in this node or in a child of it.
    size_t turn_length = 0;
    uint64_t session = 0;
    Hook recency;

    const Holder* find(EndpointId endpoint) const;
    size_t bytes() const;
    // Whether a prompt of `length`, whose first `common` bytes lead here, has its last turn in it.
    bool isInTurnOf(size_t common, size_t length) const;
  };

  const Path& find(const Fingerprint& prompt) const;
  // Returns the last node.
  template <typename Update>
  Node* record(const Fingerprint& prompt, size_t length, EndpointId endpoint, Update update);
  Holder* holderAt(const Path::Step& step, EndpointId endpoint);
  Holder& holderOf(Node& node, EndpointId endpoint);
  Node& addChild(Node* parent, std::span<const BlockHash> edge);
  Node& split(Node& node, size_t blocks);
  void absorbParent(Node& node);
  void rekey(Hash old_key, Hash new_key);
  void trim();

  // By the first block of their edge. A block stands for all before it, so one table serves every
  // level, and a node need not know its children.
  std::unordered_map<Hash, Node> nodes_;
  // Newest first. A node is always newer than its children, so the oldest is a leaf.
  boost::intrusive::list<Node, boost::intrusive::member_hook<Node, Hook, &Node::recency>> recency_;
  // Placing a call asks for its path several times, so the last is kept until the tree changes.
  mutable Path last_path_;
  mutable std::optional<Hash> last_prompt_;
  size_t bytes_ = 0;
  size_t max_bytes_;
};

} // namespace warmgate::router
