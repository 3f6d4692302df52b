#include "router/protocol/miss/sketches.h"

#include <algorithm>

namespace warmgate::router {
namespace {

constexpr size_t kBuckets = 65'536; // 4 MiB, for the last 500 MB or so of new text.
constexpr size_t kMaxOutlineBytes = 24 * kMiB;
constexpr size_t kMaxToolSets = 256;

// A weighted Boyer-Moore vote. It finds the lineage that had most of the bytes, if one had half.
struct Vote {
  void add(uint32_t lineage, size_t bytes) {
    if (lineage == leader) {
      lead += bytes;
    } else if (bytes > lead) {
      *this = {lineage, bytes - lead};
    } else {
      lead -= bytes;
    }
  }

  uint32_t leader = 0;
  size_t lead = 0;
};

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

std::shared_ptr<const ToolsOutline> Sketches::toolsOf(const Request& request, uint64_t scope,
                                                      const Hasher& hasher) {
  const Piece& first = request.read().pieces().front();
  if (first.kind != Piece::Kind::Tools) {
    return nullptr;
  }
  // The digest is the same however the JSON is spaced, and the outline is not.
  const Hash id{first.digest.low ^ scope,
                first.digest.high + request.scan.layout.tools.in(request.body).size()};
  if (const auto* known = tools_.touch(id)) {
    return *known;
  }
  if (tools_.size() == kMaxToolSets) {
    tools_.dropOldest();
  }
  return tools_.put(id, std::make_shared<const ToolsOutline>(request, hasher));
}

const PromptOutline* Sketches::match(std::span<const Chunk> chunks, uint64_t scope, Lineage lineage,
                                     const Provenance& provenance, Resemblance& found) {
  buckets_.resize(kBuckets);
  for (const Chunk& chunk : chunks) {
    __builtin_prefetch(&bucketOf(chunk.hash ^ scope));
  }
  Vote vote;
  size_t from = provenance.seen();
  for (const Chunk& chunk : chunks) {
    const size_t bytes = chunk.end - std::exchange(from, chunk.end);
    if (const Lineage earlier = put(chunk.hash ^ scope, lineage)) {
      vote.add(earlier, bytes);
      found.repeated += bytes;
    }
  }
  // A turn's new end may well repeat something, but no edit stands before it.
  if (provenance.is_turn || 2 * found.repeated < provenance.least_missed) {
    found.repeated = 0;
    return nullptr;
  }
  return outlines_.find(vote.leader);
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
  const size_t seen = provenance.seen();
  thread_local std::vector<Chunk> chunks;
  chunks.clear();
  chunkPrompt(request, seen, hasher, chunks);
  PromptOutline now{.fingerprint = prompt.fingerprint(), .tool_choice = request.scan.tool_choice};

  const std::lock_guard lock(mutex_);
  // The index takes back a call that failed, so its client's retry looks as new as it did.
  if (const PromptOutline* same = outlines_.find(lineage);
      same != nullptr &&
      same->fingerprint->blocks().back().hash == now.fingerprint->blocks().back().hash) {
    return seen < prompt.length() ? same->found : Resemblance();
  }
  now.tools = toolsOf(request, scope, hasher);
  Resemblance& found = now.found;
  const PromptOutline* earlier = match(chunks, scope, lineage, provenance, found);
  const size_t common =
      earlier != nullptr ? now.fingerprint->commonLength(*earlier->fingerprint) : 0;
  if (!provenance.is_turn) {
    now.addDetail(prompt, std::max(common, seen), hasher);
  }
  if (earlier != nullptr && common == std::min(prompt.length(), earlier->fingerprint->length())) {
    found = {}; // The index has forgotten it, and nothing was edited.
  } else if (earlier != nullptr) {
    // A third prompt may share more of its start, and that much has been cached.
    found.edit = common >= seen ? findEdit(request, now, *earlier, common) : editAt(request, seen);
  } else if (found.repeated == 0 && provenance.markedTooLate() >= provenance.least_missed) {
    found.edit = editAt(request, seen);
    found.edit->kind = journal::Edit::Kind::Unmarked;
  }
  const Resemblance result = found;
  keep(lineage, std::move(now));
  return result;
}

} // namespace warmgate::router
