#pragma once

#include "router/protocol/scan/json_walker.h"

namespace warmgate::router {

struct Digest {
  Hash hash;
  size_t bytes = 0;
};

// Hashes the parts of a body that are not prompt text. A digest is a sum of hashes, so the order of
// its members makes no difference.
class Digester {
public:
  Digester(JsonWalker& json, const Hasher& hasher) : json_(json), hasher_(hasher) {}

  bool addMember(JsonWalker::Member& member, Digest& digest) {
    flattened_.clear();
    if (member.isCacheMarker()) {
      return json_.readMarker(member);
    }
    if (JsonWalker::is(member.value, JsonWalker::Type::null)) {
      return json_.skip(member.value);
    }
    flattened_.append(member.key, "\"");
    const bool good = json_.flatten(member.value, flattened_);
    addFlattened(digest);
    return good;
  }

  void addText(std::string_view text, Hash& sum) const {
    const Hash hash = hasher_.of(text);
    sum = {sum.low + hash.low, sum.high + hash.high};
  }

  void addFlattened(Digest& digest) const {
    addText(flattened(), digest.hash);
    digest.bytes += flattened_.size();
  }

  // The last member, in the form that was hashed.
  std::string_view flattened() const { return flattened_.view(); }
  TextBuffer& buffer() { return flattened_; }

private:
  JsonWalker& json_;
  const Hasher& hasher_;
  TextBuffer flattened_;
};

} // namespace warmgate::router
