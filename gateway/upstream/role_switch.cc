#include "gateway/upstream/role_switch.h"

#include <spdlog/spdlog.h>

#include "config/base/json.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "config/roles.h"

namespace warmgate::gateway {
namespace {

using Fetched = Result<http::Response, http::Failure>;

constexpr size_t kMaxMessageBytes = 300;

Json jsonIn(const Fetched& response) {
  return response ? Json::parse(response->body).value_or(Json()) : Json();
}

} // namespace

RoleSwitch::RoleSwitch(net::EventLoop& loop, const Host& engine, std::optional<config::Role> role,
                       const Host* decoder, Done done)
    : engine_(loop, engine), done_(std::move(done)) {
  if (!role) {
    ask();
  } else if (*role != config::Role::Decode || decoder == nullptr) {
    tell(*role, std::nullopt);
  } else {
    // An engine that has never decoded must be told how much memory its CUDA graphs will take.
    Upstream& peer = decoder_.emplace(loop, *decoder);
    fetch_.emplace(
        peer.pool, peer.get(peer.settings.url.rootTarget("/server_info")),
        [this](const Fetched& response) {
          tell(config::Role::Decode,
               jsonIn(response)["internal_states"].item(0)["decode_cuda_graph_memory_gb"].number());
        });
  }
}

void RoleSwitch::tell(config::Role role, std::optional<double> graph_gb) {
  JsonWriter json;
  json.text("new_role", name(role));
  json.number("decode_cuda_graph_memory_gb", graph_gb);
  fetch_.emplace(
      engine_.pool,
      engine_.post(engine_.settings.url.rootTarget("/pd_role_switch"), std::string(json.finish())),
      [this, role](const Fetched& response) {
        if (!response || !response->head.succeeded()) {
          const std::string cause =
              response ? fmt::format("it answers {} {}", response->head.status,
                                     jsonIn(response)["message"].text.substr(0, kMaxMessageBytes))
                       : response.error().cause;
          spdlog::warn("endpoint {} did not take the role {}: {}", engine_.settings.name,
                       name(role), config::printable(cause));
        }
        ask();
      });
}

void RoleSwitch::ask() {
  fetch_.emplace(engine_.pool, engine_.get(engine_.settings.url.rootTarget("/model_info")),
                 [this](const Fetched& response) {
                   // One that is not disaggregated says "null", and an older one nothing. Both take
                   // whole calls.
                   const auto role =
                       config::parseRole(jsonIn(response)["disaggregation_mode"].text);
                   const bool has_answered =
                       response && (response->head.succeeded() || response->head.status == 404);
                   done_(role && *role != config::Role::Auto ? std::optional(*role)
                         : has_answered                      ? std::optional(config::Role::Both)
                                                             : std::nullopt);
                 });
}

} // namespace warmgate::gateway
