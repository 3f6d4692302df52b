#include "router/prefix_index.h"

#include <algorithm>
#include <span>

namespace warmgate::router {
namespace {

// A node with its entries in its parent and the recency list, as the allocator sees them.
constexpr size_t kNodeBytes = 288;

size_t countCommon(const std::vector<Mark>& edge, std::span<const Mark> rest) {
  const Mark* first = edge.data();
  const auto same = [&](const Mark& mark) { return mark.hash == rest[&mark - first].hash; };
  return std::partition_point(first, first + std::min(edge.size(), rest.size()), same) - first;
}

} // namespace

PrefixIndex::~PrefixIndex() {
  // Leaves first: a deep tree would overflow the stack if it destroyed itself.
  while (!recency_.empty()) {
    evictOldest();
  }
}

PrefixIndex::Holder* PrefixIndex::Node::find(EndpointId endpoint) {
  const auto found = std::ranges::lower_bound(holders, endpoint, {}, &Holder::endpoint);
  return found != holders.end() && found->endpoint == endpoint ? &*found : nullptr;
}

size_t PrefixIndex::Node::bytes() const {
  return kNodeBytes + edge.capacity() * sizeof(Mark) + holders.size() * sizeof(Holder);
}

PrefixIndex::Holder& PrefixIndex::holderOf(Node& node, EndpointId endpoint) {
  if (Holder* holder = node.find(endpoint)) {
    return *holder;
  }
  bytes_ += sizeof(Holder);
  return *node.holders.insert(
      std::ranges::lower_bound(node.holders, endpoint, {}, &Holder::endpoint), {endpoint});
}

PrefixIndex::Path PrefixIndex::pathOf(const Fingerprint& prompt) const {
  Path path;
  std::span<const Mark> rest = prompt.marks();
  for (const Node* node = &root_; !rest.empty();) {
    const auto child = node->children.find(rest.front().hash);
    if (child == node->children.end()) {
      path.continues_ = node->children.empty();
      break;
    }
    node = child->second.get();
    const size_t common = countCommon(node->edge, rest);
    path.steps_.push_back({child->second.get(), rest[common - 1].end});
    if (common < node->edge.size()) {
      // A prompt that is all one text grows inside its last block.
      path.continues_ = common + 1 == node->edge.size() && node->children.empty() &&
                        rest.back().end > node->edge.back().end + kBlockBytes;
      break;
    }
    rest = rest.subspan(common);
  }
  return path;
}

PrefixIndex::Warmth PrefixIndex::Path::usedAfter(EndpointId endpoint, MonoTime horizon) const {
  Warmth warmth;
  for (const Step& step : steps_) {
    const Holder* holder = step.node->find(endpoint);
    if (holder == nullptr || holder->used_at <= horizon) {
      break;
    }
    warmth = {step.length, holder->used_at};
  }
  return warmth;
}

PrefixIndex::Warmth PrefixIndex::Path::warmAfter(EndpointId endpoint, MonoTime horizon,
                                                 MonoTime evicted) const {
  Warmth warmth;
  for (const Step& step : steps_) {
    const Holder* holder = step.node->find(endpoint);
    if (holder == nullptr || holder->warm_at <= horizon ||
        std::max(holder->used_at, holder->warm_at) <= evicted) {
      break;
    }
    warmth = {step.length, holder->warm_at};
  }
  return warmth;
}

void PrefixIndex::recordCold(const Fingerprint& prompt, size_t kept, EndpointId endpoint) {
  for (const Path::Step& step : pathOf(prompt).steps_) {
    if (Holder* holder = step.node->find(endpoint); holder != nullptr && step.length > kept) {
      holder->warm_at = MonoTime::min();
    }
  }
}

size_t PrefixIndex::retractUse(const Fingerprint& prompt, size_t kept, EndpointId endpoint,
                               MonoTime used_at) {
  size_t retracted = 0;
  size_t start = 0;
  for (const Path::Step& step : pathOf(prompt).steps_) {
    Holder* holder = step.node->find(endpoint);
    if (holder != nullptr && holder->used_at == used_at && start >= kept) {
      holder->used_at = MonoTime::min();
      retracted += step.length - start;
    }
    start = step.length;
  }
  return retracted;
}

void PrefixIndex::recordUse(const Fingerprint& prompt, size_t length, const Use& use) {
  record(prompt, length, use.endpoint, [&use](Holder& holder, size_t bytes) {
    if (holder.used_at != MonoTime::min()) {
      use.on_reused(bytes, holder.used_at);
    }
    if (std::max(holder.used_at, holder.warm_at) <= use.evicted) {
      holder.warm_at = MonoTime::min();
    }
    holder.used_at = use.now;
  });
}

void PrefixIndex::recordWarm(const Fingerprint& prompt, size_t length, EndpointId endpoint,
                             MonoTime now) {
  record(prompt, length, endpoint, [now](Holder& holder, size_t) { holder.warm_at = now; });
}

template <typename Update>
void PrefixIndex::record(const Fingerprint& prompt, size_t length, EndpointId endpoint,
                         Update update) {
  std::span<const Mark> rest = std::span(prompt.marks()).first(prompt.marksWithin(length));
  size_t start = 0;
  for (Node* parent = &root_; !rest.empty();) {
    const auto child = parent->children.find(rest.front().hash);
    Node* node = child == parent->children.end() ? &addChild(*parent, {rest.begin(), rest.end()})
                                                 : child->second.get();
    const size_t common = countCommon(node->edge, rest);
    if (common < node->edge.size()) {
      node = &split(*node, common);
    }
    rest = rest.subspan(common);
    const size_t end = node->edge.back().end;
    update(holderOf(*node, endpoint), end - start);
    start = end;

    if (parent != &root_ && parent->children.size() == 1 && parent->holders == node->holders) {
      mergeOnlyChild(*parent); // So a growing conversation stays one node.
    } else {
      const auto place = parent == &root_ ? recency_.begin() : std::next(parent->recency);
      recency_.splice(place, recency_, node->recency);
      parent = node;
    }
  }
  while (bytes_ > max_bytes_) {
    evictOldest();
  }
}

PrefixIndex::Node& PrefixIndex::addChild(Node& parent, std::vector<Mark> edge) {
  std::unique_ptr<Node>& node = parent.children[edge.front().hash];
  node = std::make_unique<Node>();
  node->edge = std::move(edge);
  node->parent = &parent;
  node->recency = recency_.insert(recency_.begin(), node.get());
  bytes_ += node->bytes();
  return *node;
}

// Gives the new node that takes over the first `marks` of this one's edge.
PrefixIndex::Node& PrefixIndex::split(Node& node, size_t marks) {
  std::unique_ptr<Node> lower = std::move(node.parent->children[node.edge.front().hash]);
  const auto middle = node.edge.begin() + static_cast<ptrdiff_t>(marks);
  Node& upper = addChild(*node.parent, {node.edge.begin(), middle});
  upper.holders = node.holders;
  bytes_ += upper.holders.size() * sizeof(Holder);
  bytes_ -= node.edge.capacity() * sizeof(Mark);
  node.edge = std::vector<Mark>(middle, node.edge.end());
  bytes_ += node.edge.capacity() * sizeof(Mark);
  node.parent = &upper;
  upper.children[node.edge.front().hash] = std::move(lower);
  return upper;
}

void PrefixIndex::mergeOnlyChild(Node& node) {
  const std::unique_ptr<Node> child = std::move(node.children.begin()->second);
  bytes_ -= node.bytes() + child->bytes();
  node.edge.insert(node.edge.end(), child->edge.begin(), child->edge.end());
  bytes_ += node.bytes();
  node.children = std::move(child->children);
  for (const auto& entry : node.children) {
    entry.second->parent = &node;
  }
  recency_.erase(child->recency);
}

void PrefixIndex::evictOldest() {
  const Node& leaf = *recency_.back();
  const Hash key = leaf.edge.front().hash;
  recency_.pop_back();
  bytes_ -= leaf.bytes();
  leaf.parent->children.erase(key);
}

} // namespace warmgate::router
