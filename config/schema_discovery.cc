#include <fmt/core.h>

#include "config/schema.h"

namespace warmgate::config {
namespace {

// It goes into the path of a request.
Result<std::string> parseObjectName(std::string_view text) {
  if (!isAlphanumericOr(text, "-.") || lowerCase(text) != text || text.starts_with('.')) {
    return fail("a name in Kubernetes has only small letters, digits, - and .");
  }
  return std::string(text);
}

Result<Url> apiInCluster(const Environment& environment) {
  const HostPort address{
      environment("KUBERNETES_SERVICE_HOST").value_or("kubernetes.default.svc"),
      parseNumber<uint16_t>(environment("KUBERNETES_SERVICE_PORT").value_or("")).value_or(443)};
  return parseUrl("https://" + address.text());
}

// As in "engines", "engines.llm" or "engines.llm.svc.cluster.local".
void nameServiceBy(const Setting& item, const HostPort& address, Kubernetes& kubernetes) {
  const std::string host = lowerCase(address.host);
  const size_t dot = host.find('.');
  if (address.isIpAddress() || !parseObjectName(host)) {
    item.complain(
        "its url names no Service, so it needs kubernetes.service, selector or inference_pool");
  }
  kubernetes.service = host.substr(0, dot);
  if (kubernetes.in_namespace.empty() && dot != std::string::npos) {
    kubernetes.in_namespace = host.substr(dot + 1, host.find('.', dot + 1) - dot - 1);
  }
}

} // namespace

Kubernetes readKubernetes(const Setting& section, const Surroundings& around) {
  Kubernetes kubernetes;
  section.readMap({
      {"service", into(kubernetes.service, parseObjectName)},
      {"selector", into(kubernetes.selector, parseText)},
      {"inference_pool", into(kubernetes.inference_pool, parseObjectName)},
      {"namespace", into(kubernetes.in_namespace, parseObjectName)},
      {"port", into(kubernetes.port, parseObjectName)},
      {"role_label", into(kubernetes.role_label, parseText)},
      {"api", into(kubernetes.api, parseUrl)},
      {"account", into(kubernetes.account, pathFrom(around.folder))},
  });
  const bool lists_pods = section.has("selector") || section.has("inference_pool");
  if ((lists_pods && section.has("service")) ||
      (section.has("selector") && section.has("inference_pool"))) {
    section.complain("give only one of service, selector and inference_pool");
  } else if (lists_pods && section.has("port")) {
    section.complain(
        "port names a Service's port; pods are reached at that of the url or the pool");
  }
  return kubernetes;
}

void completeDiscovery(const Setting& item, const Environment& environment, Endpoint& endpoint) {
  if (endpoint.kubernetes && endpoint.discover != Discover::Kubernetes) {
    item.complain("kubernetes needs discover: kubernetes");
  }
  if (item.has("file") != (endpoint.discover == Discover::File)) {
    item.complain("discover: file and `file`, the list of engines, go together");
  }
  if (endpoint.discover == Discover::Dns &&
      (endpoint.url.address.isIpAddress() || endpoint.profile().isHosted())) {
    item.complain("discover: dns needs a url with a name whose addresses are engines of your own");
  } else if (endpoint.discovers() && endpoint.profile().isHosted()) {
    item.complain("discover is for engines of your own");
  }
  if (endpoint.discover != Discover::Kubernetes) {
    return;
  }
  Kubernetes& kubernetes =
      endpoint.kubernetes ? *endpoint.kubernetes : endpoint.kubernetes.emplace();
  if (kubernetes.service.empty() && kubernetes.selector.empty() &&
      kubernetes.inference_pool.empty()) {
    nameServiceBy(item, endpoint.url.address, kubernetes);
  }
  if (const Result<Url> api =
          kubernetes.api.authority.empty() ? apiInCluster(environment) : kubernetes.api) {
    kubernetes.api = *api;
  } else {
    item.complain("KUBERNETES_SERVICE_HOST: " + api.error());
  }
}

} // namespace warmgate::config
