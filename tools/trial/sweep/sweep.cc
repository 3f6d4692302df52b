#include "tools/trial/sweep/sweep.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/base/text.h"
#include "config/base/wall_time.h"
#include "tools/trial/evidence/folder.h"
#include "tools/trial/evidence/manifest.h"
#include "tools/trial/evidence/state_recorder.h"
#include "tools/trial/reconcile/reconcile.h"
#include "tools/trial/sweep/dashboard.h"
#include "tools/trial/sweep/html.h"

namespace warmgate::trial {
namespace {

using std::filesystem::path;
using Lines = std::vector<std::string>;

Json evidenceIn(const path& folder) {
  std::set<path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) {
      files.insert(entry.path());
    }
  }
  return jsonList(files, [&folder](const path& file) {
    return jsonObject({{"path", file.lexically_relative(folder).native()},
                       {"sha256", digestOfFile(file).value_or("")}});
  });
}

Json meanTokens(const Json& summary) {
  const auto mean = [&summary](std::string_view key) {
    const auto sum = summary[key].count();
    const uint64_t calls = summary["completed"].count().value_or(0);
    return sum && calls > 0 ? toJson((*sum + calls / 2) / calls) : Json();
  };
  return jsonObject({{"prompt", mean("prompt_tokens")},
                     {"cached", mean("cached_tokens")},
                     {"output", mean("output_tokens")}});
}

Lines faultsOf(const Summary& summary, const Options& options) {
  Lines faults;
  const Tally& tally = summary.measured;
  if (tally.attainment() < options.slo.target()) {
    faults.emplace_back("the attainment is below the target");
    if (!tally.first_failure.empty()) {
      faults.push_back("the first failure is " + tally.first_failure);
    }
  }
  // Without this check, any rate would pass once the whole schedule is one burst that meets the
  // limits.
  const double schedule_s =
      std::max(toSeconds(tally.duration() - tally.drain()),
               static_cast<double>(tally.offered) / options.workload.rate.value_or(1));
  if (toSeconds(tally.drain()) > schedule_s) {
    faults.push_back(
        fmt::format("the last calls took {} to end, which is longer than all the offers "
                    "took to make: the server fell behind, or --requests is too few",
                    describeDuration(tally.drain())));
  }
  for (const std::string& limit : summary.clientLimits(options.max_lag)) {
    faults.push_back("the client was the limit: " + limit);
  }
  if (summary.interrupted) {
    faults.emplace_back("it was interrupted");
  }
  return faults;
}

class Sweep {
public:
  Sweep(Session& session, const Options& trial, const SweepOptions& options,
        const Progress& progress)
      : session_(session), trial_(trial), options_(options), progress_(progress) {}

  Result<Json> run(const Preflight& preflight) {
    // A wrong URL should not be found after the load.
    const auto watchable = StateRecorder::open(session_, trial_).and_then([this](const auto&) {
      return askPrometheus();
    });
    if (!watchable) {
      return fail(watchable.error());
    }
    before_ = check("before", preflight);
    RateSearch search(options_.rates);
    while (search.next() && faults_.empty() && !session_.interrupted()) {
      if (const auto passed = measure(*search.next())) {
        search.report(*passed);
      } else {
        faults_.push_back(passed.error());
      }
    }
    if (!points_.empty() && !session_.interrupted()) {
      after_ = check("after", preflight);
    }
    const Json dashboard = saveDashboard();
    Json record = conclude();
    return writeFile(trial_.out / "acceptance.json", record.pretty())
        .and_then(
            [&] { return writeFile(trial_.out / "report.html", reportHtml(record, dashboard)); })
        .map([&record] { return std::move(record); });
  }

private:
  void keep(const Result<void>& written) {
    if (!written) {
      faults_.push_back(written.error());
    }
  }

  Json check(std::string_view moment, const Preflight& preflight) {
    progress_(fmt::format("preflight, {} the load", moment));
    const Json report = preflight();
    const std::string file = fmt::format("preflight-{}.json", moment);
    keep(writeFile(trial_.out / file, report.pretty()));
    if (!report["passed"].isTrue()) {
      faults_.push_back(
          fmt::format("Preflight failed {} the load: {}", moment, report["first_failure"].text));
    }
    return jsonObject({{"passed", report["passed"]},
                       {"skipped", report["skipped"]},
                       {"revision", report["revision"]},
                       {"config_digest", report["config_digest"]},
                       {"file", file}});
  }

  // Whether the rate passed.
  Result<bool> measure(double rate) {
    Options point = trial_;
    point.out /= fmt::format("{:02}-rate-{:g}", points_.size() + 1, rate);
    point.workload.rate = rate;
    point.workload.seed += points_.size(); // Or else the last point's prompts would be cached.
    progress_(fmt::format("trying {:g} offers a second", rate));
    const auto summary = makeWorkload(point.workload).and_then([&](const auto& workload) {
      return makeFolder(point.out).and_then(
          [&] { return trial::run(session_, point, *workload, progress_); });
    });
    if (!summary) {
      return fail(summary.error());
    }
    noteGateways(point.out);
    Lines faults = faultsOf(*summary, point);
    const std::optional<bool> reconciled = reconcilePoint(point.out);
    if (reconciled == false) {
      faults.emplace_back("it does not reconcile");
    }
    points_.push_back(jsonObject({{"rate", rate},
                                  {"passed", faults.empty()},
                                  {"faults", jsonList(faults)},
                                  {"reconciled", reconciled},
                                  {"folder", point.out.filename().native()},
                                  {"summary", summaryJson(*summary, point)}}));
    return faults.empty();
  }

  std::optional<bool> reconcilePoint(const path& folder) {
    if (options_.journals.empty()) {
      return std::nullopt;
    }
    const auto result = reconcile(folder, options_.journals);
    if (!result) {
      faults_.push_back(result.error());
      return false;
    }
    keep(writeFile(folder / "reconciliation.json", result->json().pretty()));
    if (result->problems() > 0) {
      faults_.push_back(
          fmt::format("{}/reconciliation.json lists problems", folder.filename().string()));
    }
    return result->problems() == 0;
  }

  // A record is about one deployment, and it must be the one that preflight checked.
  void noteGateways(const path& folder) {
    const Json gateways = readJsonFile(folder / kManifestFile).value_or(Json())["gateways"];
    if (!points_.empty() && gateways.compact() != gateways_.compact()) {
      faults_.emplace_back("A gateway's revision or config changed during the sweep");
    }
    gateways_ = gateways;
    const Json& checked = before_["config_digest"];
    if (!checked.isNull() && std::ranges::any_of(gateways.items, [&checked](const Json& gateway) {
          return gateway["config_digest"].text != checked.text;
        })) {
      faults_.emplace_back(
          "The config that preflight checked is not the one that the gateway runs");
    }
  }

  // Null if there is none to ask.
  Result<Json> askPrometheus() {
    if (!options_.prometheus) {
      return Json();
    }
    return connectTo(session_.loop(), {&*options_.prometheus, 1}, trial_.caller.tls)
        .and_then([this](std::list<Remote> servers) {
          return fetchDashboard(session_, servers.front(), began_us_, wallMicros());
        });
  }

  Json saveDashboard() {
    const auto dashboard = askPrometheus();
    if (!dashboard) {
      remarks_.push_back(dashboard.error());
    } else if (!dashboard->isNull()) {
      keep(writeFile(trial_.out / "dashboard.json", dashboard->compact() + '\n'));
    }
    return dashboard.value_or(Json());
  }

  Lines remarksOn(const Json& best) const {
    Lines remarks = remarks_;
    const auto any_failed = [&](bool above) {
      return std::ranges::any_of(points_, [&](const Json& point) {
        return !point["passed"].isTrue() &&
               above == (point["rate"].number() > best["rate"].number());
      });
    };
    if (!best.isNull() && !any_failed(true)) {
      remarks.emplace_back("No higher rate was tested, so this is not the deployment's limit");
    }
    if (!best.isNull() && any_failed(false)) {
      remarks.emplace_back("A lower rate failed, so the result may not repeat");
    }
    if (options_.journals.empty()) {
      remarks.emplace_back("No point was reconciled, since no --journal was given");
    }
    if (trial_.watched.admins.empty() && !before_["config_digest"].isNull()) {
      remarks.emplace_back(
          "Without --admin, nothing shows that the gateway runs the config that preflight checked");
    }
    if (!trial_.slo.ttft && !trial_.slo.tpot) {
      remarks.emplace_back("No limit was set on TTFT or TPOT");
    }
    if (before_["skipped"].count() > 0U) {
      remarks.emplace_back("Preflight skipped some checks");
    }
    return remarks;
  }

  Json conclude() {
    Json best;
    for (const Json& point : points_) {
      if (point["passed"].isTrue() && point["rate"].number() > best["rate"].number()) {
        best = point;
      }
    }
    if (session_.interrupted()) {
      faults_.emplace_back("The sweep was interrupted");
    } else if (best.isNull() && !points_.empty()) {
      faults_.emplace_back("No tested rate passed");
    }
    const bool accepted = faults_.empty();
    return jsonObject(
        {{"accepted", accepted},
         {"rate", accepted ? best["rate"] : Json()},
         {"faults", jsonList(faults_)},
         {"remarks", jsonList(remarksOn(best))},
         {"target", trial_.slo.json()},
         {"shape", shapeJson(trial_)},
         {"mean_tokens", accepted ? meanTokens(best["summary"]) : Json()},
         {"urls", jsonList(trial_.urls, &config::Url::text)},
         {"network_route",
          options_.network_route.empty() ? Json() : toJson(options_.network_route)},
         {"gateways", gateways_},
         {"journals",
          jsonList(options_.journals, [](const path& dir) { return absolute(dir).native(); })},
         {"preflight", jsonObject({{"before", before_}, {"after", after_}})},
         {"tool", toolJson()},
         {"began_at", isoTime(began_us_)},
         {"ended_at", isoTime(wallMicros())},
         {"points", jsonList(points_)},
         {"evidence", evidenceIn(trial_.out)}});
  }

  Session& session_;
  const Options& trial_;
  const SweepOptions& options_;
  const Progress& progress_;
  const int64_t began_us_ = wallMicros();
  Json before_;
  Json after_;
  Json gateways_;
  std::vector<Json> points_;
  Lines remarks_;
  Lines faults_; // Any of them ends the sweep, and nothing is accepted.
};

} // namespace

Result<Json> sweep(Session& session, const Options& trial, const SweepOptions& options,
                   const Preflight& preflight, const Progress& progress) {
  return Sweep(session, trial, options, progress).run(preflight);
}

std::string acceptanceText(const Json& acceptance) {
  std::string text;
  for (const Json& point : acceptance["points"].items) {
    text +=
        fmt::format("{:>8} a second: {:.4g} completed a second, attainment {:.1f}%, {}",
                    point["rate"].text, point["summary"]["completed_per_s"].number().value_or(0),
                    100 * point["summary"]["attainment"].number().value_or(0),
                    point["passed"].isTrue() ? "passed" : "failed");
    for (const Json& fault : point["faults"].items) {
      text += "; " + fault.text;
    }
    text += '\n';
  }
  for (const char* list : {"remarks", "faults"}) {
    for (const Json& line : acceptance[list].items) {
      text += config::printable(line.text) + '\n';
    }
  }
  return text + (acceptance["accepted"].isTrue()
                     ? fmt::format("Accepted at {} offers a second\n", acceptance["rate"].text)
                     : "Not accepted\n");
}

} // namespace warmgate::trial
