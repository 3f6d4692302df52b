#pragma once

#include "gateway/discovery/kubernetes/watch.h"
#include "gateway/discovery/list_source.h"

namespace warmgate::gateway {

// Follows a Service's EndpointSlices, or the pods that a selector or an InferencePool names.
class KubernetesSource final : public ListSource {
public:
  KubernetesSource(net::EventLoop& loop, const config::Endpoint& declared,
                   config::Kubernetes settings, std::vector<config::HostPort> resolvers,
                   std::function<void()> on_change);

private:
  using Reader =
      Result<std::vector<Listed>> (KubernetesSource::*)(const kubernetes::Objects&) const;

  void watchMembers(kubernetes::Collection collection, Reader read);
  void onPool(const kubernetes::Objects* pools, const std::string& trouble);
  Result<std::vector<Listed>> readSlices(const kubernetes::Objects& slices) const;
  Result<std::vector<Listed>> readPods(const kubernetes::Objects& pods) const;
  Result<std::string> portNameIn(const kubernetes::Objects& slices) const;
  std::optional<config::Role> roleOf(const Json& object) const;

  net::EventLoop& loop_;
  const config::Kubernetes settings_;
  const std::vector<config::HostPort> resolvers_;
  const uint16_t usual_port_;
  std::vector<uint16_t> pod_ports_{0};
  std::optional<kubernetes::Watch> pool_;
  std::optional<kubernetes::Watch> members_;
};

} // namespace warmgate::gateway
