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

PrefixIndex::Holder& PrefixIndex::Node::findOrAdd(EndpointId endpoint) {
  if (Holder* holder = find(endpoint)) {
    return *holder;
  }
  return *holders.insert(std::ranges::lower_bound(holders, endpoint, {}, &Holder::endpoint),
                         {endpoint});
}

// Visits each node on the prompt's path with the length matched through it, until told to stop.
template <typename Visit>
void PrefixIndex::walk(const Fingerprint& prompt, Visit visit) const {
  std::span<const Mark> rest = prompt.marks();
  for (const Node* node = &root_; !rest.empty();) {
    const auto child = node->children.find(rest.front().hash);
    if (child == node->children.end()) {
      return;
    }
    node = child->second.get();
    const size_t common = countCommon(node->edge, rest);
    if (!visit(*child->second, rest[common - 1].end) || common < node->edge.size()) {
      return;
    }
    rest = rest.subspan(common);
  }
}

size_t PrefixIndex::placedLength(const Fingerprint& prompt, EndpointId endpoint) const {
  size_t placed = 0;
  walk(prompt, [&](Node& node, size_t length) {
    const bool held = node.find(endpoint) != nullptr;
    placed = held ? length : placed;
    return held;
  });
  return placed;
}

PrefixIndex::Warmth PrefixIndex::warmAfter(const Fingerprint& prompt, EndpointId endpoint,
                                           MonoTime horizon) const {
  Warmth warmth;
  walk(prompt, [&](Node& node, size_t length) {
    const Holder* holder = node.find(endpoint);
    if (holder == nullptr || holder->warm_at <= horizon) {
      return false;
    }
    warmth = {length, holder->warm_at};
    return true;
  });
  return warmth;
}

void PrefixIndex::recordCold(const Fingerprint& prompt, size_t kept, EndpointId endpoint) {
  walk(prompt, [&](Node& node, size_t length) {
    if (Holder* holder = node.find(endpoint); holder != nullptr && length > kept) {
      holder->warm_at = MonoTime::min();
    }
    return true;
  });
}

void PrefixIndex::recordPlaced(const Fingerprint& prompt, EndpointId endpoint) {
  record(prompt, prompt.marks().size(), {endpoint});
}

void PrefixIndex::recordWarm(const Fingerprint& prompt, size_t length, EndpointId endpoint,
                             MonoTime now) {
  record(prompt, prompt.marksWithin(length), {endpoint, now});
}

void PrefixIndex::record(const Fingerprint& prompt, size_t marks, Holder update) {
  std::span<const Mark> rest = std::span(prompt.marks()).first(marks);
  for (Node* parent = &root_; !rest.empty();) {
    const auto child = parent->children.find(rest.front().hash);
    Node* node = child == parent->children.end() ? &addChild(*parent, {rest.begin(), rest.end()})
                                                 : child->second.get();
    const size_t common = countCommon(node->edge, rest);
    if (common < node->edge.size()) {
      node = &split(*node, common);
    }
    rest = rest.subspan(common);
    Holder& holder = node->findOrAdd(update.endpoint);
    holder.warm_at = std::max(holder.warm_at, update.warm_at);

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
  bytes_ += kNodeBytes + node->edge.capacity() * sizeof(Mark);
  return *node;
}

// Gives the new node that takes over the first `marks` of this one's edge.
PrefixIndex::Node& PrefixIndex::split(Node& node, size_t marks) {
  std::unique_ptr<Node> lower = std::move(node.parent->children[node.edge.front().hash]);
  const auto middle = node.edge.begin() + static_cast<ptrdiff_t>(marks);
  Node& upper = addChild(*node.parent, {node.edge.begin(), middle});
  upper.holders = node.holders;
  bytes_ -= node.edge.capacity() * sizeof(Mark);
  node.edge = std::vector<Mark>(middle, node.edge.end());
  bytes_ += node.edge.capacity() * sizeof(Mark);
  node.parent = &upper;
  upper.children[node.edge.front().hash] = std::move(lower);
  return upper;
}

void PrefixIndex::mergeOnlyChild(Node& node) {
  const std::unique_ptr<Node> child = std::move(node.children.begin()->second);
  bytes_ -= kNodeBytes + (node.edge.capacity() + child->edge.capacity()) * sizeof(Mark);
  node.edge.insert(node.edge.end(), child->edge.begin(), child->edge.end());
  bytes_ += node.edge.capacity() * sizeof(Mark);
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
  bytes_ -= kNodeBytes + leaf.edge.capacity() * sizeof(Mark);
  leaf.parent->children.erase(key);
}

} // namespace warmgate::router
