#include "router/protocol/miss/sketches.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kBuckets = 65'536; // 4 MiB, for the last 500 MB or so of new text.
constexpr size_t kMaxOutlineBytes = 24 * kMiB;
constexpr size_t kMaxToolSets = 256;

struct Match {
  size_t bytes = 0;
  uint32_t lineage = 0;
};

// A weighted Boyer-Moore vote. It finds the lineage that had most of the bytes, if one had half.
uint32_t mostResembled(std::span<const Match> matches) {
  Match leader;
  for (const Match& match : matches) {
    if (match.lineage == leader.lineage) {
      leader.bytes += match.bytes;
    } else if (match.lineage != 0) {
      leader = match.bytes > leader.bytes ? Match{match.bytes - leader.bytes, match.lineage}
                                          : Match{leader.bytes - match.bytes, leader.lineage};
    }
  }
  return leader.lineage;
}

} // namespace

Sketches::Bucket& Sketches::bucketOf(uint64_t hash) {
  return buckets_[hash % kBuckets];
}

// A chunk that a prompt repeats within itself is not old.
Sketches::Lineage Sketches::put(uint64_t hash, Lineage lineage) {
  auto& entries = bucketOf(hash).entries;
  const auto check = static_cast<uint32_t>(hash >> 32);
  auto* found = std::ranges::find(entries.begin(), entries.end() - 1, check, &Bucket::Entry::check);
  const Lineage earlier = found->check == check && found->lineage != lineage ? found->lineage : 0;
  std::move_backward(entries.begin(), found, found + 1);
  entries.front() = {check, lineage};
  return earlier;
}

std::shared_ptr<const ToolsOutline> Sketches::toolsOf(const Request& request,
                                                      const Hasher& hasher) {
  const Piece& first = request.read().pieces().front();
  if (first.kind != Piece::Kind::Tools) {
    return nullptr;
  }
  if (const auto* known = tools_.touch(first.digest)) {
    return *known;
  }
  if (tools_.size() == kMaxToolSets) {
    tools_.dropOldest();
  }
  return tools_.put(first.digest, std::make_shared<const ToolsOutline>(request, hasher));
}

void Sketches::keep(Lineage lineage, PromptOutline outline) {
  outline_bytes_ += outline.bytes();
  if (PromptOutline* earlier = outlines_.touch(lineage)) {
    outline_bytes_ -= earlier->bytes();
    outline.detail = earlier->detail;
    *earlier = std::move(outline);
  } else {
    outlines_.put(lineage, std::move(outline));
  }
  while (outline_bytes_ > kMaxOutlineBytes) {
    outline_bytes_ -= outlines_.oldest().bytes();
    outlines_.dropOldest();
  }
}

Resemblance Sketches::examine(const Request& request, const Provenance& provenance, Hash sender,
                              const Hasher& hasher) {
  const Prompt& prompt = request.read();
  const uint64_t scope =
      hasher.chain(sender, hasher.of(request.scan.model), static_cast<uint64_t>(request.api)).low;
  const Lineage lineage = std::max(static_cast<Lineage>(provenance.lineage ^ scope), Lineage{1});
  thread_local std::vector<Chunk> chunks;
  thread_local std::vector<Match> matches;
  chunks.clear();
  matches.clear();
  chunkPrompt(request, provenance.seen(), hasher, chunks);
  PromptOutline now{.fingerprint = prompt.fingerprint(), .tool_choice = request.scan.tool_choice};

  std::unique_lock lock(mutex_);
  buckets_.resize(kBuckets);
  for (const Chunk& chunk : chunks) {
    __builtin_prefetch(&bucketOf(chunk.hash ^ scope));
  }
  now.tools = toolsOf(request, hasher);
  size_t from = provenance.seen();
  Resemblance found;
  for (const Chunk& chunk : chunks) {
    const Match& match = matches.emplace_back(
        Match{chunk.end - std::exchange(from, chunk.end), put(chunk.hash ^ scope, lineage)});
    found.repeated += match.lineage != 0 ? match.bytes : 0;
  }
  // A turn's new end may well repeat something, but no edit stands before it.
  const bool may_be_edited = !provenance.is_turn && 2 * found.repeated >= provenance.least_missed;
  const PromptOutline* known = may_be_edited ? outlines_.find(mostResembled(matches)) : nullptr;
  const PromptOutline earlier = known != nullptr ? *known : PromptOutline();
  const size_t common =
      known != nullptr ? now.fingerprint->commonLength(*earlier.fingerprint) : provenance.seen();
  if (!provenance.is_turn) {
    now.addDetail(prompt, common, hasher);
  }
  if (known == nullptr) {
    keep(lineage, std::move(now));
    return may_be_edited ? found : Resemblance();
  }
  keep(lineage, now);
  lock.unlock();
  if (common == std::min(prompt.length(), earlier.fingerprint->length())) {
    return {}; // The index has forgotten it, and nothing was edited.
  }
  found.edit = findEdit(request, now, earlier, common);
  return found;
}

} // namespace warmgate::router
