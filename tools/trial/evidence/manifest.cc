#include "tools/trial/evidence/manifest.h"

#include "config/base/json_build.h"
#include "config/version.h"
#include "tools/trial/evidence/folder.h"

namespace warmgate::trial {
namespace {

Json digestOrNull(const std::filesystem::path& file) {
  const auto digest = digestOfFile(file);
  return digest ? toJson(*digest) : Json();
}

} // namespace

Json toolJson() {
  static const Json digest = digestOrNull("/proc/self/exe");
  return jsonObject({{"version", version()}, {"revision", revision()}, {"sha256", digest}});
}

Json shapeJson(const Options& options) {
  const WorkloadOptions workload = options.workload.withDefaults();
  const bool traced = !workload.trace.empty();
  return jsonObject({{"model", options.caller.model},
                     {"api", nameOf(options.caller.api)},
                     {"workload", nameOf(workload.kind)},
                     {"arrivals", workload.arrivals ? toJson(nameOf(*workload.arrivals)) : Json()},
                     {"requests", workload.requests},
                     {"warmup", workload.warmup},
                     {"warmup_rate", workload.warmup_rate},
                     {"input_tokens", workload.input_tokens},
                     {"output_tokens", workload.output_tokens},
                     {"families", workload.families},
                     {"shared_tokens", workload.shared_tokens},
                     {"conversations", workload.conversations},
                     {"trace", traced ? toJson(workload.trace.native()) : Json()},
                     {"trace_sha256", traced ? digestOrNull(workload.trace) : Json()},
                     {"output_scale", workload.output_scale},
                     {"agents", workload.agents},
                     {"sessions", workload.sessions},
                     {"token_scale", workload.token_scale},
                     {"time_scale", workload.time_scale},
                     {"max_think_s", workload.max_think},
                     {"accounting", nameOf(options.accounting)},
                     {"timeout_s", options.caller.timeout},
                     {"max_lag_s", options.max_lag},
                     {"max_in_flight", options.max_in_flight},
                     {"drains_after_warmup", !options.no_drain}});
}

} // namespace warmgate::trial
