#include "router/prefix/prefix_index.h"

#include <algorithm>
#include <utility>

namespace warmgate::router {
namespace {

// A node with its entry in the table, as the allocator sees them.
constexpr size_t kNodeBytes = 208;
constexpr size_t kHoldersLookedAt = 64;

// The first blocks are known to be the same.
size_t countCommon(const std::vector<BlockHash>& edge, std::span<const BlockHash> rest) {
  const BlockHash* first = edge.data();
  const auto same = [&](const BlockHash& block) { return block.hash == rest[&block - first].hash; };
  const size_t most = std::min(edge.size(), rest.size());
  return same(edge[most - 1]) ? most : std::partition_point(first, first + most, same) - first;
}

} // namespace

const PrefixIndex::Holder* PrefixIndex::Node::find(EndpointId endpoint) const {
  const auto found = std::ranges::lower_bound(holders, endpoint, {}, &Holder::endpoint);
  return found != holders.end() && found->endpoint == endpoint ? &*found : nullptr;
}

size_t PrefixIndex::Node::bytes() const {
  return kNodeBytes + edge.capacity() * sizeof(BlockHash) + holders.size() * sizeof(Holder);
}

bool PrefixIndex::Node::isInTurnOf(size_t common, size_t length) const {
  const bool repeats = common == turn_length && length == turn_length;
  return repeats || (common >= kBlockBytes && common <= turn_length &&
                     turn_length - common < kBlockBytes && length > turn_length);
}

std::optional<PrefixIndex::EarlierTurn> PrefixIndex::Path::earlierTurn(size_t length) const {
  if (steps_.empty() || !steps_.back().node->isInTurnOf(known(), length) || known() == length) {
    return std::nullopt;
  }
  const Node& node = *steps_.back().node;
  return EarlierTurn{node.last_user, node.find(node.last_user)->used_at,
                     known() == node.turn_length};
}

uint64_t PrefixIndex::Path::session(const Fingerprint& prompt) const {
  return !steps_.empty() && steps_.back().node->isInTurnOf(known(), prompt.length())
             ? steps_.back().node->session
             : prompt.blocks().back().hash.low;
}

PrefixIndex::Path::Part PrefixIndex::Path::part(size_t index, EndpointId here) const {
  const Node& node = *steps_[index].node;
  const Holder* last = node.find(node.last_user);
  // The last use may have been taken back.
  if (last != nullptr && last->lastUsed() == MonoTime::min()) {
    last = &*std::ranges::max_element(node.holders, {}, &Holder::lastUsed);
  }
  const auto if_used = [](const Holder* holder) {
    return holder != nullptr && holder->lastUsed() != MonoTime::min() ? holder : nullptr;
  };
  return {steps_[index].length, if_used(node.find(here)), if_used(last)};
}

std::vector<std::pair<EndpointId, Fingerprint>>
PrefixIndex::recentPrompts(size_t most_blocks) const {
  std::vector<std::pair<EndpointId, Fingerprint>> prompts;
  size_t all_blocks = 0;
  for (auto leaf = recency_.begin(); leaf != recency_.end() && all_blocks < most_blocks; ++leaf) {
    const Holder* holder = leaf->find(leaf->last_user);
    if (leaf->children > 0 || holder == nullptr || holder->used_at == MonoTime::min()) {
      continue;
    }
    std::vector<BlockHash> blocks;
    for (const Node* node = &*leaf; node != nullptr; node = node->parent) {
      blocks.insert(blocks.end(), node->edge.rbegin(), node->edge.rend());
    }
    std::ranges::reverse(blocks);
    all_blocks += blocks.size();
    prompts.emplace_back(leaf->last_user, std::move(blocks));
  }
  std::ranges::reverse(prompts);
  return prompts;
}

PrefixIndex::Holder* PrefixIndex::holderAt(const Path::Step& step, EndpointId endpoint) {
  return step.node->find(endpoint) != nullptr
             ? &holderOf(nodes_.at(step.node->edge.front().hash), endpoint)
             : nullptr;
}

PrefixIndex::Holder& PrefixIndex::holderOf(Node& node, EndpointId endpoint) {
  const auto found = std::ranges::lower_bound(node.holders, endpoint, {}, &Holder::endpoint);
  if (found != node.holders.end() && found->endpoint == endpoint) {
    return *found;
  }
  bytes_ += sizeof(Holder);
  return *node.holders.insert(found, {endpoint});
}

const PrefixIndex::Path& PrefixIndex::find(const Fingerprint& prompt) const {
  std::span<const BlockHash> rest = prompt.blocks();
  Path& path = last_path_;
  if (std::exchange(last_prompt_, rest.back().hash) == rest.back().hash) {
    return path;
  }
  path.steps_.clear();
  path.continues_ = nodes_.empty();
  for (size_t unmatched = 0; !rest.empty() && unmatched == 0;) {
    const auto found = nodes_.find(rest.front().hash);
    if (found == nodes_.end()) {
      break;
    }
    const Node& node = found->second;
    const size_t common = countCommon(node.edge, rest);
    const size_t length = rest[common - 1].end;
    unmatched = node.edge.size() - common;
    path.steps_.push_back({&node, length});
    // A prompt that is all one text grows inside its last block.
    const bool goes_on =
        unmatched == 0 ? prompt.length() > length
                       : unmatched == 1 && prompt.length() > node.edge.back().end + kBlockBytes;
    path.continues_ = node.children == 0 && goes_on;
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

void PrefixIndex::Path::sampleHolders(size_t most, size_t turn,
                                      const std::function<bool(EndpointId)>& is_wanted,
                                      std::vector<EndpointId>& list) const {
  const auto add = [&](EndpointId endpoint) {
    if (std::ranges::find(list, endpoint) == list.end() && is_wanted(endpoint)) {
      list.push_back(endpoint);
    }
  };
  for (auto step = steps_.rbegin();
       step != steps_.rend() && step->length >= kBlockBytes && list.size() < most; ++step) {
    const std::vector<Holder>& holders = step->node->holders;
    add(step->node->last_user);
    for (size_t i = 0; i < std::min(holders.size(), kHoldersLookedAt) && list.size() < most; ++i) {
      add(holders[(turn * (most - 1) + i) % holders.size()].endpoint);
    }
  }
}

void PrefixIndex::recordCold(const Fingerprint& prompt, size_t kept, EndpointId endpoint) {
  for (const Path::Step& step : pathOf(prompt).steps_) {
    if (Holder* holder = holderAt(step, endpoint); holder != nullptr && step.length > kept) {
      holder->warm_at = MonoTime::min();
      holder->is_doubted = true;
    }
  }
}

size_t PrefixIndex::retractUse(const Fingerprint& prompt, size_t kept, EndpointId endpoint,
                               MonoTime first, MonoTime last) {
  size_t retracted = 0;
  size_t start = 0;
  for (const Path::Step& step : pathOf(prompt).steps_) {
    Holder* holder = holderAt(step, endpoint);
    if (holder != nullptr && holder->used_at >= first && holder->used_at <= last && start >= kept) {
      holder->used_at = MonoTime::min();
      retracted += step.length - start;
    }
    start = step.length;
  }
  return retracted;
}

void PrefixIndex::recordUse(const Fingerprint& prompt, size_t length, const Use& use) {
  const uint64_t session = sessionOf(prompt);
  Node* leaf = record(prompt, length, use.endpoint, [&use](Holder& holder, size_t bytes) {
    if (holder.used_at != MonoTime::min()) {
      use.on_reused(bytes, holder.used_at);
    }
    if (std::max(holder.used_at, holder.warm_at) <= use.evicted) {
      holder.warm_at = MonoTime::min();
      holder.is_doubted = false;
    }
    holder.used_at = use.now;
  });
  // The next turn's match ends in the parent, if the leaf is only an unfinished block.
  for (Node* node : {leaf, leaf != nullptr ? leaf->parent : nullptr}) {
    if (node != nullptr && length == prompt.length()) {
      node->turn_length = length;
      node->session = session;
    }
  }
  trim();
}

void PrefixIndex::recordWarm(const Fingerprint& prompt, size_t length, EndpointId endpoint,
                             MonoTime now) {
  record(prompt, length, endpoint, [now](Holder& holder, size_t) {
    holder.warm_at = now;
    holder.is_doubted = false;
  });
  trim();
}

template <typename Update>
PrefixIndex::Node* PrefixIndex::record(const Fingerprint& prompt, size_t length,
                                       EndpointId endpoint, Update update) {
  std::span<const BlockHash> rest = std::span(prompt.blocks()).first(prompt.blocksWithin(length));
  last_prompt_.reset();
  size_t start = 0;
  Node* parent = nullptr;
  while (!rest.empty()) {
    const auto found = nodes_.find(rest.front().hash);
    Node* node = found == nodes_.end() ? &addChild(parent, rest) : &found->second;
    const size_t common = countCommon(node->edge, rest);
    if (common < node->edge.size()) {
      node = &split(*node, common);
    }
    rest = rest.subspan(common);
    const size_t end = node->edge.back().end;
    update(holderOf(*node, endpoint), end - start);
    node->last_user = endpoint;
    start = end;

    recency_.erase(recency_.iterator_to(*node));
    recency_.insert(parent == nullptr ? recency_.begin() : std::next(recency_.iterator_to(*parent)),
                    *node);
    if (parent != nullptr && parent->children == 1 && parent->holders == node->holders) {
      absorbParent(*node); // So a growing conversation stays one node.
    }
    parent = node;
  }
  return parent;
}

PrefixIndex::Node& PrefixIndex::addChild(Node* parent, std::span<const BlockHash> edge) {
  Node& node = nodes_[edge.front().hash];
  node.edge.assign(edge.begin(), edge.end());
  node.parent = parent;
  if (parent != nullptr) {
    ++parent->children;
  }
  recency_.push_front(node);
  bytes_ += node.bytes();
  return node;
}

// The node stays where it is in memory.
void PrefixIndex::rekey(Hash old_key, Hash new_key) {
  auto entry = nodes_.extract(old_key);
  entry.key() = new_key;
  nodes_.insert(std::move(entry));
}

// Returns the new node that takes over the first `blocks` of this one's edge.
PrefixIndex::Node& PrefixIndex::split(Node& node, size_t blocks) {
  const Hash key = node.edge.front().hash;
  rekey(key, node.edge[blocks].hash);
  Node& upper = nodes_[key];
  bytes_ -= node.bytes();
  // A conversation branches near its end, so only that is copied.
  upper.edge = std::exchange(node.edge,
                             {node.edge.begin() + static_cast<ptrdiff_t>(blocks), node.edge.end()});
  upper.edge.resize(blocks);
  if (upper.edge.capacity() > 2 * blocks) {
    upper.edge.shrink_to_fit();
  }
  upper.parent = std::exchange(node.parent, &upper);
  upper.children = 1;
  upper.holders = node.holders;
  upper.last_user = node.last_user;
  upper.turn_length = node.turn_length;
  upper.session = node.session;
  recency_.push_front(upper);
  bytes_ += node.bytes() + upper.bytes();
  return upper;
}

void PrefixIndex::absorbParent(Node& node) {
  Node& parent = *node.parent;
  const Hash old_key = node.edge.front().hash;
  bytes_ -= node.bytes() + parent.bytes();
  parent.edge.insert(parent.edge.end(), node.edge.begin(), node.edge.end());
  node.edge = std::move(parent.edge);
  node.parent = parent.parent;
  bytes_ += node.bytes();
  recency_.erase(recency_.iterator_to(parent));
  nodes_.erase(node.edge.front().hash);
  rekey(old_key, node.edge.front().hash);
}

void PrefixIndex::trim() {
  while (bytes_ > max_bytes_) {
    const Node& leaf = recency_.back();
    const Hash key = leaf.edge.front().hash;
    last_prompt_.reset();
    recency_.pop_back();
    bytes_ -= leaf.bytes();
    if (leaf.parent != nullptr) {
      --leaf.parent->children;
    }
    nodes_.erase(key);
  }
}

} // namespace warmgate::router
