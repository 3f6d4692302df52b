// Work that grows faster than its input shows in what it allocates.
#include <gtest/gtest.h>

#include "router/protocol/scan/scan_memo.h"
#include "tests/cost/allocations.h"
#include "tools/bench/router_rig.h"

namespace warmgate::test {
namespace {

using bench::agentBody;
using bench::PaddedRequest;
using bench::RouterRig;

constexpr size_t kPromptBytes = 2 * kKiB;
constexpr size_t kCalls = 100;

// For `kCalls` calls, while so many others are in the router.
Allocations ofRouting(RouterRig rig, size_t others) {
  std::vector<std::shared_ptr<const router::Request>> requests;
  while (requests.size() < others + kCalls) {
    requests.push_back(bench::agentRequest(kPromptBytes, requests.size()));
  }
  size_t next = 0;
  while (next < others) {
    rig.arrive(requests[next++]);
  }
  return allocationsOf([&] {
    while (next < requests.size()) {
      rig.arrive(requests[next++]);
      rig.finishOldest();
    }
  });
}

TEST(ScalingTest, AScanAllocatesAFewListsThatAreSmallBesideTheBody) {
  PaddedRequest(agentBody(4'100'000, 0)).scanAndHash(); // The parser's own buffers are reused.
  for (const size_t bytes : {40'000, 400'000, 4'000'000}) {
    PaddedRequest request(agentBody(bytes, 1));
    const Allocations used = allocationsOf([&] { request.scanAndHash(); });
    EXPECT_LE(used.count, 12U) << bytes;
    EXPECT_LE(used.bytes, bytes) << bytes;
  }
}

TEST(ScalingTest, AConversationsNextTurnHashesOnlyItsEnd) {
  router::ScanMemo memo;
  const auto scan = [&memo](const PaddedRequest& request) {
    return router::scanBody(request.api, request.body, bench::hasher(), memo, {}).value();
  };
  const PaddedRequest earlier(agentBody(400'000, 1));
  for (int i = 0; i < 3; ++i) {
    scan(earlier);
  }
  const size_t kept = memo.bytes();
  const PaddedRequest next(agentBody(402'000, 1));
  size_t unhashed = 0;
  for (const router::ScannedBody scanned = scan(next);
       const router::Piece& piece : scanned.pieces) {
    unhashed += piece.first_block == router::Piece::kUnhashed ? piece.text().size() : 0;
  }
  EXPECT_LE(unhashed, 8000U);
  EXPECT_EQ(memo.bytes(), kept) << "its hashes are the checkpoint's, and not those of a new one";
}

TEST(ScalingTest, ANextTurnRewritesNoOldEscapesAndWalksNoKnownTools) {
  router::ScanMemo memo;
  std::string body = R"({"model":"m","messages":[{"role":"system","content":"Be brief."})";
  for (int turn = 0; turn < 100; ++turn) {
    body += R"(,{"role":"user","content":"caf\u00e9 )" + std::string(4000, 'a') + "\"}";
  }
  const PaddedRequest request(body + R"(],"tools":[{"description":")" + std::string(200'000, 't') +
                              "\"}]}");
  const auto scan = [&] {
    ASSERT_TRUE(router::scanBody(request.api, request.body, bench::hasher(), memo, {}));
  };
  for (int i = 0; i < 4; ++i) {
    scan();
  }
  EXPECT_LE(allocationsOf(scan).bytes, 60'000U);
}

TEST(ScalingTest, ALongerQueueAndALargerIndexCostACallNoMore) {
  const Allocations short_queue = ofRouting({1, 8}, 200);
  const Allocations long_queue = ofRouting({1, 8}, 2000);
  EXPECT_LE(long_queue.count, short_queue.count * 11 / 10);
  EXPECT_LE(long_queue.bytes, short_queue.bytes * 5 / 4);
}

TEST(ScalingTest, OneRoutesQueueCostsAnotherRoutesCallsNothing) {
  const auto beside = [](size_t queued) {
    config::Config config;
    config.endpoints = {{.name = "a", .max_in_flight = 1}, {.name = "b"}};
    config.routes = {{.model = "a", .endpoints = {0}}, {.model = "b", .endpoints = {1}}};
    router::Router router;
    router::configureByPosition(router, config);
    router.observe(0, {});
    router.observe(1, {});
    const auto request = bench::agentRequest(kPromptBytes, 0);
    router::CallId id = 0;
    while (id <= queued) {
      router.arrive({.id = ++id, .route = router::unowned(config.routes[0]), .request = request});
    }
    return allocationsOf([&] {
      for (size_t calls = 0; calls < kCalls; ++calls) {
        router.arrive({.id = ++id, .route = router::unowned(config.routes[1]), .request = request});
        router.finish(id, {});
      }
    });
  };
  EXPECT_LE(beside(1000).count, beside(0).count + 1);
}

TEST(ScalingTest, PlacementDoesNotWeighEveryEndpointOfALargeRoute) {
  const Allocations over_few = ofRouting({8, 256}, 32);
  const Allocations over_many = ofRouting({1000, 256}, 2000);
  EXPECT_LE(over_many.count, 2 * over_few.count);
  EXPECT_LE(over_many.bytes, 2 * over_few.bytes);
}

} // namespace
} // namespace warmgate::test
