#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/json.h"
#include "tools/trial/options.h"
#include "tools/trial/session.h"

namespace warmgate::trial {

// "metrics-before-gateway-1.txt". Servers count from 1, in the manifest's order.
std::string metricsFile(std::string_view moment, std::string_view role, size_t position);

// Keeps what the gateways and the engines say of themselves around a trial.
class StateRecorder {
public:
  // Fails if a gateway's admin port does not answer.
  static Result<StateRecorder> open(Session& session, const Options& options);

  // Waits a limited time for the servers to drain, and writes state-MOMENT.json.
  Result<void> recordState(std::string_view moment);
  // Writes the metrics that came with the last state.
  Result<void> recordMetrics(std::string_view moment) const;
  // For the manifest.
  const Json& gateways() const { return identities_; }
  Json engines() const;

private:
  using Pages = std::vector<Result<std::string>>;

  StateRecorder(Session& session, const Options& options) : session_(session), options_(options) {}

  Pages ask(std::list<Remote>& servers, std::string_view path, std::string_view token = {});
  Json readState();

  Session& session_;
  const Options& options_;
  std::list<Remote> admins_;
  std::list<Remote> engines_;
  Json identities_{.kind = Json::Kind::Array};
  Pages gateway_metrics_;
  Pages engine_metrics_;
};

} // namespace warmgate::trial
