#include <random>

#include <gtest/gtest.h>

#include "router/prefix/prefix_index.h"
#include "tests/router/requests.h"

namespace warmgate::router {
namespace {

using namespace std::chrono_literals;

// Each letter stands for one block.
Fingerprint promptOf(std::string_view blocks) {
  std::vector<BlockHash> marks{{testHasher().of("scope"), 0}};
  for (const char block : blocks) {
    marks.push_back({testHasher().chain(marks.back().hash, {}, static_cast<uint8_t>(block)),
                     marks.back().end + kBlockBytes});
  }
  return Fingerprint(std::move(marks));
}

std::string randomBlocks(std::mt19937& random, size_t longest, unsigned letters) {
  std::string blocks(1 + random() % longest, 'a');
  for (char& block : blocks) {
    block = static_cast<char>('a' + random() % letters);
  }
  return blocks;
}

void place(PrefixIndex& index, const Fingerprint& prompt, EndpointId endpoint,
           size_t length = SIZE_MAX) {
  index.recordUse(prompt, length, {endpoint, MonoTime(), MonoTime(-1s), [](size_t, MonoTime) {}});
}

// One entry for every prefix of every prompt.
class NaiveIndex {
public:
  void record(const std::string& blocks, EndpointId endpoint, MonoTime warm_at) {
    for (size_t count = 1; count <= blocks.size(); ++count) {
      MonoTime& known =
          warm_at_.emplace(Key(endpoint, blocks.substr(0, count)), warm_at).first->second;
      known = std::max(known, warm_at);
    }
  }

  // Without a horizon, what was placed.
  PrefixIndex::Warmth find(const std::string& blocks, EndpointId endpoint,
                           std::optional<MonoTime> horizon) const {
    PrefixIndex::Warmth warmth;
    for (size_t count = 1; count <= blocks.size(); ++count) {
      const auto found = warm_at_.find({endpoint, blocks.substr(0, count)});
      if (found == warm_at_.end() || (horizon && found->second <= *horizon)) {
        break;
      }
      warmth = {count * kBlockBytes, found->second};
    }
    return warmth;
  }

private:
  using Key = std::pair<EndpointId, std::string>;

  std::map<Key, MonoTime> warm_at_;
};

TEST(PrefixIndex, AgreesWithANaiveModel) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    PrefixIndex index;
    NaiveIndex model;
    for (int step = 1; step <= 150; ++step) {
      const std::string blocks = randomBlocks(random, 8, 1 + seed % 3);
      const EndpointId endpoint = random() % (1 + seed % 4);
      const MonoTime now(step * 1s);
      if (random() % 3 == 0) {
        place(index, promptOf(blocks), endpoint);
        model.record(blocks, endpoint, MonoTime::min());
      } else {
        const size_t length = random() % ((blocks.size() + 1) * kBlockBytes);
        place(index, promptOf(blocks), endpoint, length);
        index.recordWarm(promptOf(blocks), length, endpoint, now);
        model.record(blocks.substr(0, length / kBlockBytes), endpoint, now);
      }

      const std::string asked = randomBlocks(random, 8, 1 + seed % 3);
      const EndpointId where = random() % (1 + seed % 4);
      const MonoTime horizon = now - Duration(1s) * static_cast<int>(random() % 40);
      ASSERT_EQ(index.pathOf(promptOf(asked)).usedAfter(where, MonoTime::min()).length,
                model.find(asked, where, {}).length);
      const PrefixIndex::Warmth got = index.pathOf(promptOf(asked)).warmAfter(where, horizon);
      const PrefixIndex::Warmth wanted = model.find(asked, where, horizon);
      ASSERT_EQ(got.length, wanted.length);
      ASSERT_TRUE(got.length == 0 || got.last_used == wanted.last_used);
    }
  }
}

TEST(PrefixIndex, AMissCoolsOneEndpointBeyondWhatItKept) {
  PrefixIndex index;
  for (const EndpointId endpoint : {0U, 1U}) {
    index.recordWarm(promptOf("aabb"), 4 * kBlockBytes, endpoint, MonoTime(1s));
    index.recordWarm(promptOf("aacc"), 4 * kBlockBytes, endpoint, MonoTime(1s));
  }
  index.recordCold(promptOf("aabb"), 2 * kBlockBytes, 0);
  EXPECT_EQ(index.pathOf(promptOf("aabb")).warmAfter(0, {}).length, 2 * kBlockBytes);
  EXPECT_EQ(index.pathOf(promptOf("aacc")).warmAfter(0, {}).length, 4 * kBlockBytes);
  EXPECT_EQ(index.pathOf(promptOf("aabb")).warmAfter(1, {}).length, 4 * kBlockBytes);
}

TEST(PrefixIndex, MemoryLevelsOffUnderEndlessBranchingPrompts) {
  constexpr size_t kCap = 64 * kKiB;
  PrefixIndex index(kCap);
  std::mt19937 random(1);
  const Fingerprint first = promptOf("yyyy");
  const Fingerprint popular = promptOf("zzzz");
  place(index, first, 0);
  place(index, popular, 0);
  for (int step = 0; step < 10'000; ++step) {
    place(index, promptOf(randomBlocks(random, 30, 3)), random() % 2);
    ASSERT_LE(index.bytes(), kCap);
    if (step % 10 == 0) {
      ASSERT_EQ(index.pathOf(popular).usedAfter(0, MonoTime::min()).length, popular.length());
      place(index, popular, 0);
    }
  }
  EXPECT_GT(index.bytes(), kCap * 9 / 10);
  EXPECT_EQ(index.pathOf(first).usedAfter(0, MonoTime::min()).length, 0U);
}

} // namespace
} // namespace warmgate::router
