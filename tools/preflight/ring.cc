#include <algorithm>
#include <random>
#include <ranges>

#include <fmt/core.h>

#include "config/roles.h"
#include "tools/preflight/bodies.h"
#include "tools/preflight/checks.h"
#include "tools/trial/evidence/metrics_page.h"

namespace warmgate::preflight {
namespace {

using config::Role;
using router::Leg;

constexpr std::string_view kCheckTheLink =
    "Check that the decode engine can reach the prefill engine's side channel or bootstrap_port, "
    "that both have the same model and transfer settings, and see their logs";
// vLLM counts a request's tokens a moment after it has answered.
constexpr int kLooksAtMetrics = 20;
constexpr Duration kPauseBetweenLooks = std::chrono::milliseconds(100);

// One hand-off, made as the gateway would make it.
class Path {
public:
  Path(EndpointUnderTest& prefill, EndpointUnderTest& decode, const config::Route& route)
      : prefill_(prefill), decode_(decode),
        bodies_(prefill.settings(), prefill.engine, route, prefill.model) {}

  Check check() {
    if (prefill_.profile().hand_off != decode_.profile().hand_off) {
      return verdict(Status::Failed, "they are different engines",
                     "Give a route's roles to one kind of engine");
    }
    const std::optional<double> before = tokensReceived();
    Result<int64_t> prompt_tokens = handOff();
    if (!prompt_tokens && was_refused_ && bodies_.fallBackToCompletions()) {
      prompt_tokens = handOff();
    }
    if (!prompt_tokens) {
      return verdict(Status::Failed, prompt_tokens.error(), advice_);
    }
    // SGLang's decoder cannot compute a prompt, so an answer proves that the KV arrived. vLLM's
    // can, so its metrics must be checked.
    if (prefill_.profile().hand_off == config::HandOff::Bootstrap) {
      return verdict(Status::Passed, "the KV arrived, and tokens came");
    }
    if (!before) {
      return verdict(
          Status::Warning, "tokens came, but no metric shows whether the KV arrived",
          "Use a vLLM that has vllm:prompt_tokens_by_source_total, without --disable-log-stats");
    }
    for (int look = 0; look < kLooksAtMetrics; ++look) {
      const double received = tokensReceived().value_or(0) - *before;
      if (2 * received > static_cast<double>(*prompt_tokens)) {
        return verdict(Status::Passed,
                       fmt::format("the KV of {} tokens arrived, and tokens came", received));
      }
      prefill_.session.pause(kPauseBetweenLooks);
    }
    return verdict(Status::Failed, "the KV did not arrive, and it computed the prompt again",
                   kCheckTheLink);
  }

private:
  Check verdict(Status status, std::string_view detail, std::string_view advice = {}) const {
    return {"ring", status, fmt::format("to {}: {}", decode_.settings().name, detail),
            std::string(advice)};
  }

  std::optional<double> tokensReceived() {
    const Fetched page = decode_.get("/metrics");
    return trial::MetricsPage(page ? page->body : "")
        .sum({"vllm:prompt_tokens_by_source_total"}, R"(source="external_kv_transfer")");
  }

  http::Request requestFor(const EndpointUnderTest& tested, const Leg& leg) const {
    http::Request request =
        tested.call(bodies_.api(), router::edited(bodies_.sharer(0, std::nullopt), {.leg = &leg}));
    request.headers.add("x-request-id", fmt::format("warmgate-ring-{}", entropy_));
    return request;
  }

  Result<router::Reply> replyOf(const EndpointUnderTest& tested, const Fetched& fetched) {
    const std::string_view leg = &tested == &prefill_ ? "prefill" : "decode";
    if (!succeeded(fetched)) {
      was_refused_ = fetched && fetched->head.status == 400;
      return fail(fmt::format("the {} failed: {}", leg, describe(tested, fetched)));
    }
    const router::Reply reply = gateway::replyIn(bodies_.api(), *fetched);
    if (reply.is_error || (&tested == &decode_ && reply.outputTokens() == 0)) {
      return fail(fmt::format("the {} produced no token", leg));
    }
    return reply;
  }

  // Returns the number of prompt tokens.
  Result<int64_t> handOff() {
    std::random_device source;
    entropy_ = uint64_t{source()} << 32 | source();
    const Leg first = Leg::first(bodies_.api(), prefill_.settings(), prefill_.engine, entropy_);
    return (first.kind == Leg::Kind::Bootstrap ? atOnce(first) : inSequence(first))
        .map([](const router::Reply& reply) { return reply.cost.usage.input_tokens.value_or(0); });
  }

  Result<router::Reply> inSequence(const Leg& first) {
    const Fetched prefilled = prefill_.fetch(requestFor(prefill_, first));
    return replyOf(prefill_, prefilled).and_then([&](const auto&) -> Result<router::Reply> {
      const Leg second = Leg::after(prefilled->body);
      if (second.params.empty()) {
        advice_ = "Start vLLM with a --kv-transfer-config that has the NixlConnector";
        return fail("the prefill gave no kv_transfer_params");
      }
      return replyOf(decode_, decode_.fetch(requestFor(decode_, second)));
    });
  }

  // A failed leg ends the wait, since the other would wait for it for minutes.
  Result<router::Reply> atOnce(const Leg& leg) {
    trial::Session& session = prefill_.session;
    std::optional<Result<router::Reply>> outcome;
    const auto end = [&](Result<router::Reply> result) {
      outcome = outcome.value_or(std::move(result));
      session.loop().stop();
    };
    const http::Fetch prefill(prefill_.upstream.pool, requestFor(prefill_, leg),
                              [&](const Fetched& fetched) {
                                if (auto reply = replyOf(prefill_, fetched); !reply) {
                                  end(std::move(reply));
                                }
                              });
    const http::Fetch decode(decode_.upstream.pool, requestFor(decode_, leg),
                             [&](const Fetched& fetched) { end(replyOf(decode_, fetched)); });
    const Duration limit = prefill_.options.timeout;
    net::Event timer(session.loop(),
                     [&](short) { end(fail("no token came in " + describeDuration(limit))); });
    timer.runAfter(limit);
    session.runUntil([&outcome] { return outcome.has_value(); });
    return outcome.value_or(fail("it was interrupted"));
  }

  EndpointUnderTest& prefill_;
  EndpointUnderTest& decode_;
  Bodies bodies_;
  uint64_t entropy_ = 0;
  bool was_refused_ = false;
  std::string_view advice_ = kCheckTheLink;
};

// An SGLang whose role is automatic has only one of them at a time, which the file does not say.
bool takes(const EndpointUnderTest& tested, bool prefill) {
  const Role role = tested.settings().role;
  return role == Role::Auto ? tested.profile().hand_off == config::HandOff::Sequential
                            : (role == Role::Prefill) == prefill;
}

} // namespace

void checkRing(std::list<EndpointUnderTest>& all_tested, const config::Config& config,
               const trial::Progress& progress) {
  std::set<std::pair<const EndpointUnderTest*, const EndpointUnderTest*>> tried;
  for (const config::Route& route : config.routes) {
    const auto those_that = [&](bool prefill) {
      return all_tested | std::views::filter([&route, prefill](const EndpointUnderTest& tested) {
               return std::ranges::count(route.endpoints, tested.position) > 0 &&
                      tested.is_reachable && tested.profile().hand_off != config::HandOff::None &&
                      takes(tested, prefill);
             });
    };
    for (EndpointUnderTest& prefill : those_that(true)) {
      const std::set<std::string> models = prefill.modelsFor(route, config);
      prefill.model = models.empty() ? route.model : *models.begin();
      if (models.empty()) {
        prefill.note(
            {"ring", Status::Skipped, "the route names no one model", "Name one with --model"});
        continue;
      }
      for (EndpointUnderTest& decode : those_that(false)) {
        if (&prefill != &decode && tried.emplace(&prefill, &decode).second &&
            !prefill.session.interrupted()) {
          progress(fmt::format("handing off from {} to {}", prefill.settings().name,
                               decode.settings().name));
          prefill.note(Path(prefill, decode, route).check());
        }
      }
    }
  }
}

} // namespace warmgate::preflight
