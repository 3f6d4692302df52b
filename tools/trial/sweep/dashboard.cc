#include "tools/trial/sweep/dashboard.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/text.h"
#include "tools/json/build.h"

namespace warmgate::trial {
namespace {

struct Panel {
  std::string_view title;
  std::string_view query;
};

constexpr auto kPanels = std::to_array<Panel>({
    {"Calls a second", "sum by (terminal) (rate(warmgate_requests_total[1m]))"},
    {"TTFT, p90 (s)",
     "histogram_quantile(0.9, sum by (le) (rate(warmgate_ttft_seconds_bucket[1m])))"},
    {"Calls running", "sum(warmgate_requests_running)"},
    {"Calls waiting", "sum by (reason) (warmgate_requests_waiting_by_reason)"},
    {"Tokens a second", "sum by (kind) (rate(warmgate_tokens_total[1m]))"},
    {"Pre-warms a second", "sum by (ended) (rate(warmgate_prewarms_total[1m]))"},
    {"Endpoints up", "sum(max by (endpoint) (warmgate_endpoint_up))"},
});
constexpr int64_t kMostPoints = 300;
constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr Duration kAnswerLimit = std::chrono::seconds(30);

std::string percentEncoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    encoded += config::isAlphanumericOr({&c, 1}, "_.")
                   ? std::string(1, c)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

} // namespace

Result<Json> fetchDashboard(Session& session, Remote& prometheus, int64_t from_us, int64_t to_us) {
  const int64_t start_s = from_us / kMicrosPerSecond;
  const int64_t end_s = to_us / kMicrosPerSecond + 1;
  const int64_t step_s = 1 + (end_s - start_s) / kMostPoints;
  std::vector<Json> panels;
  for (const Panel& panel : kPanels) {
    const std::string target =
        fmt::format("{}/api/v1/query_range?query={}&start={}&end={}&step={}", prometheus.url.path,
                    percentEncoded(panel.query), start_s, end_s, step_s);
    const auto answer = bodyOf(session.fetch(prometheus.pool, getRequest(target), kAnswerLimit))
                            .and_then(Json::parse);
    if (!answer || (*answer)["status"].text != "success") {
      return fail(fmt::format("Prometheus at {} did not answer a query: {}", prometheus.url.text(),
                              answer ? "its status is not success" : answer.error()));
    }
    panels.push_back(jsonObject(
        {{"title", panel.title}, {"query", panel.query}, {"series", (*answer)["data"]["result"]}}));
  }
  return jsonObject({{"url", prometheus.url.text()},
                     {"start", start_s},
                     {"end", end_s},
                     {"step", step_s},
                     {"panels", jsonList(panels)}});
}

} // namespace warmgate::trial
