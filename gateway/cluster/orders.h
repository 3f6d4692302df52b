#pragma once

#include <functional>
#include <map>

#include "gateway/cluster/order.h"
#include "gateway/refusal.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// Carries out operators' orders. It remembers those that stand, for a hot restart and for a
// cluster, as last-writer-wins registers, so that gateways agree in whatever order they hear them.
// It lives on the control loop.
class Orders {
public:
  struct Done {
    size_t dropped = 0;            // By an unpin.
    std::vector<router::Pin> pins; // One for each side of its route.
  };

  explicit Orders(Services& services) : services_(services) {}

  // From this gateway's operator.
  Result<Done, Refusal> give(Order order);
  void setSharing(std::function<void(const Order&)> share) { share_ = std::move(share); }
  // Whether one from another gateway would change anything.
  bool isNews(const Order& order) const;
  // False if it names an endpoint that this gateway has not found yet.
  bool hear(const Order& order, std::string_view by);
  // For a gateway that has joined.
  std::vector<Order> standing();

private:
  struct Standing {
    Order order;
    config::Role configured = config::Role::Both; // A reload that changes this ends a role.
  };
  using Subject = std::pair<std::string, bool>; // An endpoint, and whether this is about its role.

  Result<Done, Refusal> carryOut(const Order& order, bool is_own);
  Result<Done, Refusal> control(const Order& order, bool is_own);
  Result<Done, Refusal> pin(const Order& order);
  void remember(const Order& order);

  Services& services_;
  std::function<void(const Order&)> share_;
  std::map<Subject, Standing> by_subject_;
  std::map<int64_t, Order> pins_;
  int64_t unpinned_at_us_ = 0;
  int64_t latest_us_ = 0;
};

} // namespace warmgate::gateway
