#include "tools/trial/sweep/dashboard.h"

#include <algorithm>
#include <span>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include "config/base/embedded.h"
#include "config/base/json_build.h"
#include "config/base/text.h"

namespace warmgate {
std::span<const EmbeddedFile> grafanaDashboard();
}

namespace warmgate::trial {
namespace {

constexpr int64_t kMostPoints = 300;
constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr Duration kAnswerLimit = std::chrono::seconds(30);

// The panel's query, with Grafana's variables filled in.
std::string queryOf(const Json& panel) {
  std::string query = panel["targets"].item(0)["expr"].text;
  boost::replace_all(query, "$__rate_interval", "1m");
  boost::replace_all(query, "$job", ".*");
  boost::replace_all(query, "$instance", ".*");
  return query;
}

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
  const Json dashboard = Json::parse(grafanaDashboard().front().content).value();
  for (const Json& panel : dashboard["panels"].items) {
    const std::string query = queryOf(panel);
    const std::string target =
        fmt::format("{}/api/v1/query_range?query={}&start={}&end={}&step={}", prometheus.url.path,
                    percentEncoded(query), start_s, end_s, step_s);
    const auto answer = bodyOf(session.fetch(prometheus.pool, getRequest(target), kAnswerLimit))
                            .and_then(Json::parse);
    if (!answer || (*answer)["status"].text != "success") {
      return fail(fmt::format("Prometheus at {} did not answer a query: {}", prometheus.url.text(),
                              answer ? "its status is not success" : answer.error()));
    }
    panels.push_back(jsonObject(
        {{"title", panel["title"]}, {"query", query}, {"series", (*answer)["data"]["result"]}}));
  }
  return jsonObject({{"url", prometheus.url.text()},
                     {"start", start_s},
                     {"end", end_s},
                     {"step", step_s},
                     {"panels", jsonList(panels)}});
}

} // namespace warmgate::trial
