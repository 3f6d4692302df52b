// How the router's cost grows with its input. Each measure counts units of input as its items, and
// gives the heap's growth for each as `bytes`.
#include <vector>

#include <benchmark/benchmark.h>
#include <malloc.h>

#include "router/prefix/prefix_index.h"
#include "tools/bench/router_rig.h"

namespace warmgate::bench {
namespace {

using Requests = std::vector<std::shared_ptr<const router::Request>>;

constexpr size_t kPromptBytes = 8 * kKiB;

double heapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

Requests conversations(size_t count, size_t bytes) {
  Requests requests;
  while (requests.size() < count) {
    requests.push_back(agentRequest(bytes, requests.size()));
  }
  return requests;
}

void body(benchmark::State& state) {
  const int64_t kilobytes = state.range(0) / 1000;
  // Enough bodies that the smallest do not stay in the CPU's cache, or in its branch predictor.
  std::vector<std::unique_ptr<PaddedRequest>> bodies;
  for (int64_t total = 0; total < 16'000; total += kilobytes) {
    bodies.push_back(std::make_unique<PaddedRequest>(agentBody(state.range(0), total)));
  }
  bodies[0]->scanAndHash();
  const double before = heapBytes();
  bodies[1]->scanAndHash();
  state.counters["bytes"] = (heapBytes() - before) / static_cast<double>(kilobytes);
  size_t next = 0;
  for ([[maybe_unused]] auto round : state) {
    PaddedRequest& request = *bodies[next++ % bodies.size()];
    request.scanAndHash();
    request.prompt.reset();
    request.scan = {};
  }
  state.SetItemsProcessed(state.iterations() * kilobytes);
}

// One call joins a queue of this length, and one leaves it.
void queue(benchmark::State& state) {
  const auto length = static_cast<size_t>(state.range(0));
  const Requests requests = conversations(2 * length, kPromptBytes);
  RouterRig rig(1, 8);
  size_t next = 0;
  const double before = heapBytes();
  while (rig.calls() < length) {
    rig.arrive(requests[next++]);
  }
  state.counters["bytes"] = (heapBytes() - before) / static_cast<double>(length);
  for ([[maybe_unused]] auto round : state) {
    rig.arrive(requests[next++ % requests.size()]);
    rig.finishOldest();
  }
  state.SetItemsProcessed(state.iterations());
}

// One prompt of so many is looked up, and its use recorded.
void indexed(benchmark::State& state) {
  std::mt19937_64 random(1); // NOLINT(*-msc32-c, *-msc51-cpp): the same prompts in each run
  std::vector<router::Fingerprint> prompts;
  while (std::ssize(prompts) < state.range(0)) {
    std::vector<router::BlockHash> marks(kPromptBytes / router::kBlockBytes);
    for (size_t i = 1; i < marks.size(); ++i) {
      marks[i] = {{random(), random()}, i * router::kBlockBytes};
    }
    prompts.emplace_back(std::move(marks));
  }
  router::PrefixIndex prefixes(SIZE_MAX);
  const router::PrefixIndex::Use use{.on_reused = [](size_t, MonoTime) {}};
  const double before = heapBytes();
  for (const router::Fingerprint& prompt : prompts) {
    prefixes.recordUse(prompt, prompt.length(), use);
  }
  state.counters["bytes"] = (heapBytes() - before) / static_cast<double>(prompts.size());
  for ([[maybe_unused]] auto round : state) {
    const router::Fingerprint& prompt = prompts[random() % prompts.size()];
    benchmark::DoNotOptimize(prefixes.pathOf(prompt).known());
    prefixes.recordUse(prompt, prompt.length(), use);
  }
  state.SetItemsProcessed(state.iterations());
}

// All that the router does for one call, while each endpoint runs four on average.
void placement(benchmark::State& state) {
  constexpr size_t kConversations = 8000;
  static const Requests requests = conversations(kConversations, kPromptBytes);
  const auto endpoints = static_cast<size_t>(state.range(0));
  RouterRig rig(endpoints, 256);
  size_t next = 0;
  const auto pass = [&] {
    rig.arrive(requests[next++ % requests.size()]);
    if (rig.calls() > 4 * endpoints) {
      rig.finishOldest();
    }
  };
  while (next < 2 * requests.size()) {
    pass();
  }
  for ([[maybe_unused]] auto round : state) {
    pass();
  }
  state.SetItemsProcessed(state.iterations());
}

// All that is done under the router's lock as one member is replaced by a new one.
void membership(benchmark::State& state) {
  const auto endpoints = static_cast<size_t>(state.range(0));
  RouterRig rig(endpoints, 256);
  for (const auto& request : conversations(4 * endpoints, kPromptBytes)) {
    rig.arrive(request);
  }
  router::Members members = rig.members();
  router::Member& replaced = members[0][0];
  for ([[maybe_unused]] auto round : state) {
    replaced.id = replaced.id == endpoints ? endpoints + 1 : endpoints;
    replaced.settings.name = "new-" + std::to_string(replaced.id);
    rig.setMembers(members);
    rig.dropUnused();
  }
}

BENCHMARK(membership)->Arg(1000);
BENCHMARK(body)->Arg(40'000)->Arg(400'000)->Arg(4'000'000);
BENCHMARK(queue)->Arg(1000)->Arg(10'000);
BENCHMARK(indexed)->Name("index")->Arg(10'000)->Arg(100'000);
BENCHMARK(placement)->Arg(8)->Arg(1000);

} // namespace
} // namespace warmgate::bench
