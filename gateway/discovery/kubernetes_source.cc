#include "gateway/discovery/kubernetes_source.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "config/roles.h"

namespace warmgate::gateway {
namespace {

using config::Presence;
using kubernetes::Collection;
using kubernetes::Objects;

Collection podsWith(std::string selector) {
  return {"/api/v1", "pods", "labelSelector", std::move(selector)};
}

uint16_t portIn(const Json& number) {
  return static_cast<uint16_t>(number.count() <= UINT16_MAX ? number.count().value_or(0) : 0);
}

// One that is shutting down may finish what it has, but only while it passes its probe.
Presence presenceOf(bool is_serving, bool is_terminating) {
  return !is_serving ? Presence::Unready : is_terminating ? Presence::Terminating : Presence::Ready;
}

} // namespace

KubernetesSource::KubernetesSource(net::EventLoop& loop, const config::Endpoint& declared,
                                   config::Kubernetes settings,
                                   std::vector<config::HostPort> resolvers,
                                   std::function<void()> on_change)
    : ListSource(declared.sourceName(), std::move(on_change)), loop_(loop),
      settings_(std::move(settings)), resolvers_(std::move(resolvers)),
      usual_port_(declared.url.address.port) {
  if (!settings_.service.empty()) {
    watchMembers({"/apis/discovery.k8s.io/v1", "endpointslices", "labelSelector",
                  "kubernetes.io/service-name=" + settings_.service},
                 &KubernetesSource::readSlices);
  } else if (!settings_.selector.empty()) {
    watchMembers(podsWith(settings_.selector), &KubernetesSource::readPods);
  } else {
    pool_.emplace(loop_, settings_, resolvers_,
                  Collection{"/apis/inference.networking.k8s.io/v1", "inferencepools",
                             "fieldSelector", "metadata.name=" + settings_.inference_pool},
                  std::bind_front(&KubernetesSource::onPool, this));
  }
}

void KubernetesSource::watchMembers(Collection collection, Reader read) {
  members_.emplace(loop_, settings_, resolvers_, std::move(collection),
                   [this, read](const Objects* objects, const std::string& trouble) {
                     take(objects != nullptr ? (this->*read)(*objects) : fail(trouble));
                   });
}

void KubernetesSource::onPool(const Objects* pools, const std::string& trouble) {
  if (pools == nullptr || pools->empty()) {
    take(fail(pools == nullptr ? trouble : "there is none of that name"));
    return;
  }
  const Json& spec = pools->begin()->second["spec"];
  std::vector<std::string> labels;
  for (const Json& label : spec["selector"]["matchLabels"].items) {
    labels.push_back(label.key + "=" + label.text);
  }
  if (labels.empty() || spec["targetPorts"].items.empty()) {
    take(fail("it has no selector.matchLabels, or no targetPorts"));
    return;
  }
  pod_ports_.clear();
  for (const Json& port : spec["targetPorts"].items) {
    pod_ports_.push_back(portIn(port["number"]));
  }
  watchMembers(podsWith(fmt::to_string(fmt::join(labels, ","))), &KubernetesSource::readPods);
}

std::optional<config::Role> KubernetesSource::roleOf(const Json& object) const {
  const auto role = config::parseRole(object["metadata"]["labels"][settings_.role_label].text);
  return role ? std::optional(*role) : std::nullopt;
}

// A slice lacks the ports that its pods do not have, so all slices are asked.
Result<std::string> KubernetesSource::portNameIn(const Objects& slices) const {
  std::set<std::string> names;
  std::optional<std::string> usual;
  for (const auto& [name, slice] : slices) {
    for (const Json& port : slice["ports"].items) {
      names.insert(port["name"].text);
      usual = portIn(port["port"]) == usual_port_ ? port["name"].text : usual;
    }
  }
  const std::string wanted = !settings_.port.empty() ? settings_.port
                             : names.size() == 1     ? *names.begin()
                                                     : usual.value_or("http");
  if (names.empty() || names.contains(wanted)) {
    return wanted;
  }
  return fail(settings_.port.empty() ? "it has several ports; name one in kubernetes.port"
                                     : "it has no port named " + wanted);
}

Result<std::vector<Listed>> KubernetesSource::readSlices(const Objects& slices) const {
  // A dual-stack Service lists each pod twice.
  const bool has_ipv4 = std::ranges::any_of(slices, [](const auto& each) {
    return each.second["addressType"].text == "IPv4" && !each.second["endpoints"].items.empty();
  });
  const Result<std::string> port_name = portNameIn(slices);
  if (!port_name) {
    return fail(port_name.error());
  }
  std::vector<Listed> engines;
  for (const auto& [name, slice] : slices) {
    const std::vector<Json>& ports = slice["ports"].items;
    const auto port =
        std::ranges::find(ports, *port_name, [](const Json& each) { return each["name"].text; });
    if (slice["addressType"].text != (has_ipv4 ? "IPv4" : "IPv6") ||
        (port == ports.end() && !ports.empty())) {
      continue;
    }
    for (const Json& endpoint : slice["endpoints"].items) {
      const Json& conditions = endpoint["conditions"];
      const Json& serving = conditions[conditions["serving"].isNull() ? "ready" : "serving"];
      const config::HostPort address{endpoint["addresses"].item(0).text,
                                     port != ports.end() ? portIn((*port)["port"]) : usual_port_};
      if (address.isIpAddress()) {
        engines.push_back(
            {address, roleOf(slice),
             presenceOf(serving.isNull() || serving.isTrue(), conditions["terminating"].isTrue())});
      }
    }
  }
  return engines;
}

Result<std::vector<Listed>> KubernetesSource::readPods(const Objects& pods) const {
  std::vector<Listed> engines;
  for (const auto& [name, pod] : pods) {
    const Json& status = pod["status"];
    const bool is_ready =
        std::ranges::any_of(status["conditions"].items, [](const Json& condition) {
          return condition["type"].text == "Ready" && condition["status"].text == "True";
        });
    // One that has ended still shows its address, which may be another's by now.
    const bool has_ended = status["phase"].text == "Succeeded" || status["phase"].text == "Failed";
    for (const uint16_t port : pod_ports_) {
      if (const config::HostPort address{status["podIP"].text, port};
          address.isIpAddress() && !has_ended) {
        engines.push_back({address, roleOf(pod),
                           presenceOf(is_ready, !pod["metadata"]["deletionTimestamp"].isNull())});
      }
    }
  }
  return engines;
}

} // namespace warmgate::gateway
