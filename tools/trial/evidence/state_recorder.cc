#include "tools/trial/evidence/state_recorder.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "config/base/wall_time.h"
#include "tools/trial/evidence/folder.h"
#include "tools/trial/evidence/metrics_page.h"

namespace warmgate::trial {
namespace {

constexpr size_t kAtOnce = 256;
constexpr Duration kAnswerLimit = std::chrono::seconds(5);
constexpr Duration kDrainLimit = std::chrono::seconds(10);
constexpr Duration kDrainPoll = std::chrono::milliseconds(50);

void addOwnEngines(const Json& load, std::vector<config::Url>& urls) {
  for (const Json& endpoint : load["endpoints"].items) {
    const std::string& kind = endpoint["engine"].text;
    const auto url = config::parseUrl(endpoint["url"].text);
    if (url && kind != "openai" && kind != "anthropic" &&
        std::ranges::find(urls, *url) == urls.end()) {
      urls.push_back(*url);
    }
  }
}

Json gatewayState(const config::Url& url, const Result<std::string>& page) {
  const auto load = page.and_then(Json::parse);
  if (!load) {
    return jsonObject({{"admin", url.text()}, {"error", load.error()}});
  }
  uint64_t prewarms = 0;
  for (const Json& endpoint : (*load)["endpoints"].items) {
    prewarms += endpoint["prewarms"].count().value_or(0);
  }
  return jsonObject({{"admin", url.text()},
                     {"running", (*load)["running"]},
                     {"waiting", (*load)["waiting"]},
                     {"prewarms", prewarms},
                     {"load", *load}});
}

Json engineState(const config::Url& url, const Result<std::string>& text) {
  if (!text) {
    return jsonObject({{"url", url.text()}, {"error", text.error()}});
  }
  const MetricsPage page(*text);
  const auto running = page.sum(
      {"vllm:num_requests_running", "sglang:num_running_reqs", "llamacpp:requests_processing"});
  const auto waiting = page.sum(
      {"vllm:num_requests_waiting", "sglang:num_queue_reqs", "llamacpp:requests_deferred"});
  return jsonObject({{"url", url.text()},
                     {"running", running ? running : page.value("sim_requests_running")},
                     {"waiting", waiting ? waiting : page.value("sim_requests_waiting")}});
}

template <typename Describe>
Json statesOf(const std::list<Remote>& servers, const std::vector<Result<std::string>>& pages,
              Describe describe) {
  auto page = pages.begin();
  return jsonList(servers, [&](const Remote& server) { return describe(server.url, *page++); });
}

// Absent if no server tells.
std::optional<bool> isDrained(const Json& gateways, const Json& engines) {
  std::optional<bool> drained;
  for (const Json* servers : {&gateways, &engines}) {
    for (const Json& server : servers->items) {
      for (const char* work : {"running", "waiting", "prewarms"}) {
        if (const auto count = server[work].number()) {
          drained = drained.value_or(true) && *count == 0;
        }
      }
    }
  }
  return drained;
}

} // namespace

std::string metricsFile(std::string_view moment, std::string_view role, size_t position) {
  return fmt::format("metrics-{}-{}-{}.txt", moment, role, position + 1);
}

Result<StateRecorder> StateRecorder::open(Session& session, const Options& options) {
  const Watched& watched = options.watched;
  StateRecorder recorder(session, options);
  auto admins = connectTo(session.loop(), watched.admins, options.caller.tls);
  if (!admins) {
    return fail(admins.error());
  }
  recorder.admins_ = std::move(*admins);
  std::vector<config::Url> found =
      watched.admins.empty() ? options.urls : std::vector<config::Url>();
  const Pages pages = recorder.ask(recorder.admins_, "/v1/load", watched.admin_token);
  for (size_t at = 0; at < pages.size(); ++at) {
    const auto load = pages[at].and_then(Json::parse);
    if (!load || (*load)["journal"].isNull()) {
      return fail(fmt::format("--admin {} is no admin port that can be read: {}",
                              watched.admins[at].text(),
                              load ? "its /v1/load is not Warmgate's" : load.error()));
    }
    recorder.identities_.items.push_back(jsonObject({{"admin", watched.admins[at].text()},
                                                     {"version", (*load)["version"]},
                                                     {"revision", (*load)["revision"]},
                                                     {"config_digest", (*load)["config_digest"]}}));
    addOwnEngines(*load, found);
  }
  return connectTo(session.loop(), watched.engines.empty() ? found : watched.engines,
                   options.caller.tls)
      .map([&recorder](std::list<Remote> engines) {
        recorder.engines_ = std::move(engines);
        return std::move(recorder);
      });
}

Json StateRecorder::engines() const {
  return jsonList(engines_, [](const Remote& engine) { return engine.url.text(); });
}

StateRecorder::Pages StateRecorder::ask(std::list<Remote>& servers, std::string_view path,
                                        std::string_view token) {
  std::vector<Session::Request> batch;
  for (Remote& server : servers) {
    batch.push_back({&server.pool, getRequest(server.url.rootTarget(path), token)});
  }
  Pages pages;
  for (Session::Fetched& fetched : session_.fetchAll(std::move(batch), kAtOnce, kAnswerLimit)) {
    pages.push_back(bodyOf(std::move(fetched)));
  }
  return pages;
}

Json StateRecorder::readState() {
  const std::string& token = options_.watched.admin_token;
  const Json gateways = statesOf(admins_, ask(admins_, "/v1/load", token), gatewayState);
  gateway_metrics_ = ask(admins_, "/metrics", token);
  engine_metrics_ = ask(engines_, "/metrics");
  const Json engines = statesOf(engines_, engine_metrics_, engineState);
  return jsonObject({{"taken_at", isoTime(wallMicros())},
                     {"drained", isDrained(gateways, engines)},
                     {"gateways", gateways},
                     {"engines", engines}});
}

Result<void> StateRecorder::recordState(std::string_view moment) {
  const MonoTime deadline = monoNow() + kDrainLimit;
  const size_t signals = session_.interruptions();
  Json state = readState();
  while (state["drained"].text == "false" && monoNow() < deadline &&
         session_.interruptions() == signals && session_.pause(kDrainPoll)) {
    state = readState();
  }
  return writeFile(options_.out / fmt::format("state-{}.json", moment), state.pretty());
}

// A page that did not come has no file. The state says why.
Result<void> StateRecorder::recordMetrics(std::string_view moment) const {
  Result<void> written;
  const auto write = [&](std::string_view role, const Pages& pages) {
    for (size_t at = 0; at < pages.size() && written; ++at) {
      if (pages[at]) {
        written = writeFile(options_.out / metricsFile(moment, role, at), *pages[at]);
      }
    }
  };
  write("gateway", gateway_metrics_);
  write("engine", engine_metrics_);
  return written;
}

} // namespace warmgate::trial
