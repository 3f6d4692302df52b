#include "tools/sim/api/leg.h"

#include <fmt/core.h>

#include "config/base/json_build.h"

namespace warmgate::sim {
namespace {

using config::Role;
using Kind = Leg::Kind;

constexpr std::string_view kEngineId = "warmgate-sim";

Result<config::HostPort> addressIn(const Json& host, const Json& port) {
  if (!host.is(Json::Kind::String) || host.text.empty() || port.count().value_or(0) == 0 ||
      port.count() > UINT16_MAX) {
    return fail("a hand-off needs the prefill engine's host as a string, and its port as a number");
  }
  const bool is_bracketed = host.text.starts_with('[') && host.text.ends_with(']');
  return config::HostPort{is_bracketed ? host.text.substr(1, host.text.size() - 2) : host.text,
                          static_cast<uint16_t>(port.count().value_or(0))};
}

Result<Leg> readVllmPrefill(const Json& body, const Json& params) {
  const Json& limit = body[!body["input"].isNull()                  ? "max_output_tokens"
                           : body["max_completion_tokens"].isNull() ? "max_tokens"
                                                                    : "max_completion_tokens"];
  if (body["stream"].isTrue()) {
    return fail("a prefill must not be streamed, or its kv_transfer_params cannot be returned");
  }
  if (limit.count() != 1U || body["min_tokens"].count() > 1U) {
    return fail("a prefill must ask for one token");
  }
  for (const char* name : {"remote_engine_id", "remote_block_ids", "remote_host", "remote_port"}) {
    if (!params[name].isNull()) {
      return fail(fmt::format("a prefill's {} must be null", name));
    }
  }
  return Leg{Kind::Prefill};
}

Result<Leg> readVllmDecode(const Json& params) {
  const std::string& key = params["remote_request_id"].text;
  if (params["remote_engine_id"].text != kEngineId || params["tp_size"].count() != 1U ||
      params["remote_block_ids"].items.empty() || key.empty() ||
      key.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return fail("a decode needs the kv_transfer_params of a prefill, as they were returned");
  }
  return addressIn(params["remote_host"], params["remote_port"]).map([&key](const auto& source) {
    return Leg{Kind::Decode, key, source};
  });
}

Result<Leg> readVllm(const Json& body, Role role) {
  const Json& params = body["kv_transfer_params"];
  if (params.isNull()) {
    return Leg();
  }
  const bool prefills = params["do_remote_decode"].isTrue();
  if (prefills == params["do_remote_prefill"].isTrue()) {
    return fail("kv_transfer_params needs one of do_remote_decode and do_remote_prefill");
  }
  if (role == (prefills ? Role::Decode : Role::Prefill)) {
    return fail(fmt::format("this engine's role is {}", name(role)));
  }
  return prefills ? readVllmPrefill(body, params) : readVllmDecode(params);
}

Result<Leg> readSglang(const Json& body, Role role) {
  const auto field = [&body](std::string_view name) -> const Json& {
    return body[name].items.size() == 1 ? body[name].items[0] : body[name];
  };
  if (body["n"].count() > 1U) {
    return fail("parallel sampling (n > 1) is not supported under PD disaggregation");
  }
  const std::optional<uint64_t> room = field("bootstrap_room").count();
  if (!room || *room > INT64_MAX) {
    return fail("a disaggregated engine needs a bootstrap_room below 2^63");
  }
  return addressIn(field("bootstrap_host"), field("bootstrap_port")).map([&](const auto& source) {
    return Leg{role == Role::Prefill ? Kind::Prefill : Kind::Decode, std::to_string(*room), source};
  });
}

} // namespace

Result<Leg> readLeg(const Json& body, const Options& options) {
  if (!options.role) {
    return Leg();
  }
  return options.engine == EngineKind::Vllm ? readVllm(body, *options.role)
                                            : readSglang(body, *options.role);
}

std::string transferParams(std::string_view key, const config::HostPort& own_address) {
  return jsonObject({{"do_remote_prefill", true},
                     {"do_remote_decode", false},
                     {"remote_block_ids", jsonList(std::vector{jsonList(std::vector{1})})},
                     {"remote_engine_id", kEngineId},
                     {"remote_request_id", key},
                     {"remote_host", own_address.host},
                     {"remote_port", own_address.port},
                     {"tp_size", 1}})
      .compact();
}

} // namespace warmgate::sim
