#include <algorithm>

#include <fmt/core.h>

#include "config/base/text.h"
#include "gateway/http/sse_reader.h"
#include "router/protocol/reply.h"
#include "tools/preflight/bodies.h"
#include "tools/preflight/checks.h"

namespace warmgate::preflight {
namespace {

constexpr size_t kMostModelsNamed = 5;
constexpr std::string_view kSlotFlags = "Start llama-server with --slot-save-path DIR "
                                        "--no-kv-unified, so that a warm slot can be copied";

std::string listedModels(const router::ModelNames& models) {
  std::vector<std::string> names(models.begin(), models.end());
  std::ranges::sort(names);
  std::string text;
  for (size_t at = 0; at < std::min(names.size(), kMostModelsNamed); ++at) {
    text += (at > 0 ? ", " : "") + config::quote(names[at]);
  }
  return names.size() > kMostModelsNamed ? text + " and more" : text;
}

// A name that is not listed may be an alias, so only a call can tell.
Check modelCheck(const EndpointUnderTest& tested, const Fetched& greeted) {
  const std::string model = config::quote(tested.model);
  if (tested.models && tested.models->contains(tested.model)) {
    return {"model", Status::Passed, "it lists " + model};
  }
  const std::string listed = tested.models ? "; it lists " + listedModels(*tested.models) : "";
  const std::string_view flag = tested.profile().advice.alias_flag;
  const std::string advice = fmt::format("Set the route's upstream_model to a name that it has{}{}",
                                         flag.empty() ? "" : ", or start it with ", flag);
  if (!succeeded(greeted)) {
    const bool is_unknown = greeted && greeted->head.status == 404;
    return {"model", is_unknown ? Status::Failed : Status::Warning,
            fmt::format("it does not {} {}{}", is_unknown ? "serve" : "list", model, listed),
            advice};
  }
  if (!tested.models || tested.profile().isHosted()) {
    return {"model", Status::Passed, "it answers for " + model};
  }
  return {"model", Status::Warning,
          fmt::format("it answers for {}, perhaps with another model{}", model, listed), advice};
}

std::string_view adviceOnRefusal(const Fetched& fetched) {
  const int status = fetched ? fetched->head.status : 0;
  if (status == 401 || status == 403) {
    return "Set api_key_env to a key that may use this model";
  }
  if (status == 429) {
    return "Check the account's quota, or try again when it is less busy";
  }
  if (status >= 400 && status < 500) {
    return "Check that this model generates text, and that its context has room for the prompt";
  }
  return "See the engine's log; if it is only slow, raise --timeout";
}

Check streamCheck(const EndpointUnderTest& tested, router::Api api, const Fetched& greeted) {
  if (!succeeded(greeted)) {
    return {"stream", Status::Failed, describe(tested, greeted),
            std::string(adviceOnRefusal(greeted))};
  }
  if (!http::isEventStream(greeted->head.headers)) {
    return {"stream", Status::Failed, "it answered a streamed call without a stream",
            "Have the engine, and any proxy before it, pass text/event-stream"};
  }
  const router::Reply reply = gateway::replyIn(api, *greeted);
  if (reply.is_error || !reply.has_output || !reply.isWhole(1)) {
    return {"stream", Status::Failed,
            reply.is_error     ? "the stream had an error event"
            : reply.has_output ? "the stream broke off"
                               : "the stream had no token",
            "See the engine's log"};
  }
  return {"stream", Status::Passed, fmt::format("a token came from {}", dialectOf(api).path)};
}

Result<void> copySlot(EndpointUnderTest& tested, size_t slots) {
  for (size_t slot = 0; slot < slots; ++slot) {
    const std::string_view action = slot == 0 ? "save" : "restore";
    const Fetched fetched = tested.fetch(tested.upstream.post(
        tested.settings().url.rootTarget(fmt::format("/slots/{}?action={}", slot, action)),
        R"({"filename":"warmgate-preflight.bin"})"));
    if (!succeeded(fetched)) {
      return fail(
          fmt::format("it could not {} slot {}: {}", action, slot, describe(tested, fetched)));
    }
  }
  return {};
}

// The usage of each call of a burst that follows a pre-warm.
Result<std::vector<journal::Usage>, Check> warmAndBurst(EndpointUnderTest& tested,
                                                        const Bodies& bodies) {
  const auto refused = [&tested](std::string_view what, const Fetched& fetched) {
    return fail(Check{"prewarm", Status::Failed,
                      fmt::format("{} failed: {}", what, describe(tested, fetched)),
                      std::string(adviceOnRefusal(fetched))});
  };
  const bool pins = tested.slots > 1;
  const auto slot = [pins](size_t number) { return pins ? std::optional(number) : std::nullopt; };
  const size_t size = pins ? std::min(tested.slots, Bodies::kBurstSize) : Bodies::kBurstSize;
  const Fetched warmed = tested.fetch(tested.call(bodies.api(), bodies.prewarm(slot(0))));
  if (!succeeded(warmed) || tested.session.interrupted()) {
    return refused("the pre-warm", warmed);
  }
  if (const auto copied = pins && tested.saves_slots ? copySlot(tested, size) : Result<void>();
      !copied) {
    return fail(Check{"prewarm", Status::Failed, copied.error(),
                      "Give --slot-save-path a folder that llama-server can write"});
  }
  if (!tested.session.pause(tested.settings().cache.release_delay.value_or(Duration()))) {
    return fail(Check());
  }
  std::vector<http::Request> burst;
  for (size_t number = 0; number < size; ++number) {
    burst.push_back(tested.call(bodies.api(), bodies.sharer(number, slot(number))));
  }
  std::vector<journal::Usage> usages;
  for (const Fetched& fetched : tested.fetchAll(std::move(burst))) {
    if (!succeeded(fetched)) {
      return refused("a call of the burst", fetched);
    }
    router::Reply reply{.api = bodies.api()};
    reply.observeBody(fetched->body);
    usages.push_back(reply.cost.usage);
  }
  return usages;
}

void checkCache(EndpointUnderTest& tested, const Bodies& bodies, const config::Route& route) {
  const auto usages = warmAndBurst(tested, bodies);
  if (!usages) {
    tested.note(usages.error());
    return;
  }
  const Status if_not =
      route.prewarm.mode == config::GateMode::Off ? Status::Warning : Status::Failed;
  if (std::ranges::none_of(*usages,
                           [](const auto& usage) { return usage.cache_read_tokens.has_value(); })) {
    tested.note({"cached_tokens", if_not, "its usage has no count of cached tokens",
                 std::string(tested.profile().advice.no_count)});
    tested.note({"prewarm", Status::Skipped, "without that count, a hit cannot be seen",
                 "Mend cached_tokens first"});
    return;
  }
  tested.note({"cached_tokens", Status::Passed, "its usage counts them"});
  // Caches keep whole blocks, and some blocks are long.
  const auto hits = static_cast<size_t>(std::ranges::count_if(*usages, [](const auto& usage) {
    return 2 * usage.cache_read_tokens.value_or(0) > usage.input_tokens.value_or(0);
  }));
  const bool all_hit = hits == usages->size();
  tested.note(
      {"prewarm", all_hit ? Status::Passed : if_not,
       fmt::format("{} of {} calls that followed a pre-warm hit the cache", hits, usages->size()),
       std::string(all_hit            ? ""
                   : tested.slots > 1 ? kSlotFlags
                                      : tested.profile().advice.misses)});
}

} // namespace

void checkModel(EndpointUnderTest& tested, const config::Route& route,
                const trial::Progress& progress) {
  Bodies bodies(tested.settings(), tested.engine, route, tested.model);
  if (tested.settings().metered) {
    const std::string cost = bodies.describeCost(tested.settings());
    if (!tested.options.spends) {
      tested.note({"calls", Status::Skipped, "they would be " + cost, "Add --spend to send them"});
      return;
    }
    progress(
        fmt::format("{} is metered, and gets {}", tested.settings().name, config::printable(cost)));
  }
  const auto greet = [&] { return tested.fetch(tested.call(bodies.api(), bodies.greeting())); };
  Fetched greeted = greet();
  if (greeted && greeted->head.status == 400 && bodies.fallBackToCompletions()) {
    greeted = greet();
  }
  if (tested.note(modelCheck(tested, greeted)) &&
      tested.note(streamCheck(tested, bodies.api(), greeted))) {
    checkCache(tested, bodies, route);
  }
}

} // namespace warmgate::preflight
