#pragma once

#include <map>
#include <memory>
#include <span>

#include "router/endpoint/membership.h"

namespace warmgate::router {

// The latest of each route whose endpoints are discovered. A call follows it until its answer
// begins, or it would wait and retry among engines that have gone.
class Lineages {
public:
  Lineages(const Fleet& fleet, Context& context) : fleet_(fleet), context_(context) {}

  void update(std::span<const std::shared_ptr<const config::Route>> routes);
  // If it waits at an endpoint that has gone, that endpoint is left `displacing`.
  void follow(Call& call) const;

private:
  const Fleet& fleet_;
  Context& context_;
  std::map<size_t, std::shared_ptr<const config::Route>> latest_;
};

} // namespace warmgate::router
