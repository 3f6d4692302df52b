#include "gateway/cluster/orders.h"

#include <ranges>

#include <spdlog/spdlog.h>

#include "config/base/wall_time.h"
#include "gateway/request/stored_request.h"

namespace warmgate::gateway {

using journal::Code;
using Kind = Order::Kind;

// Its time is after all that this gateway has heard, even if its clock is behind.
Result<Orders::Done, Refusal> Orders::give(Order order) {
  order.at_us = std::max(wallMicros(), latest_us_ + 1);
  auto done = carryOut(order, true);
  if (done && (share_ || order.isAboutDrains())) {
    remember(order);
  }
  if (done && share_) {
    share_(order);
  }
  return done;
}

bool Orders::isNews(const Order& order) const {
  if (order.kind == Kind::Pin || order.kind == Kind::Unpin) {
    return order.at_us > unpinned_at_us_ && !pins_.contains(order.at_us);
  }
  const auto known = by_subject_.find({order.target, order.kind == Kind::Role});
  return known == by_subject_.end() || known->second.order.at_us < order.at_us;
}

bool Orders::hear(const Order& order, std::string_view by) {
  constexpr std::array<std::string_view, 5> kActions{"drain", "resume", "role", "pin", "unpin"};
  if (!isNews(order)) {
    return true;
  }
  const auto done = carryOut(order, false);
  if (!done && done.error().code == Code::NotFound) {
    return false;
  }
  const std::string cause = done ? "" : done.error().message;
  const bool has_pin = done && !done->pins.empty();
  services_.journal.append(
      journal::AdminAction{.action = kActions[static_cast<size_t>(order.kind)],
                           .by = by,
                           .accepted = done.has_value(),
                           .target = has_pin ? done->pins.front().route : order.target,
                           .role = order.kind == Kind::Role ? name(order.role) : "",
                           .cause = cause});
  if (done) {
    remember(order);
  }
  return true;
}

Result<Orders::Done, Refusal> Orders::carryOut(const Order& order, bool is_own) {
  if (order.kind == Kind::Pin) {
    return pin(order);
  }
  if (order.kind != Kind::Unpin) {
    return control(order, is_own);
  }
  const size_t dropped = services_.router.with(&Router::dropAddedPins);
  for (auto later = pins_.upper_bound(order.at_us); later != pins_.end(); ++later) {
    std::ignore = pin(later->second);
  }
  return Done{dropped};
}

Result<Orders::Done, Refusal> Orders::control(const Order& order, bool is_own) {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  if (snapshot->hostNamed(order.target) == nullptr) {
    return fail(Refusal{Code::NotFound, "no endpoint has that name; GET /v1/load lists them"});
  }
  if (order.kind == Kind::Role) {
    for (const auto& host : *snapshot->hosts() | std::views::join) {
      if (!host->settings.isNamed(order.target)) {
        continue;
      }
      if (!is_own) {
        services_.router.with(&Router::followRole, host->id, order.role);
      } else if (const auto set = services_.router.with(&Router::setRole, host->id, order.role);
                 !set) {
        return fail(Refusal{Code::InvalidRequest, "its role stays as it is: " + set.error()});
      }
    }
    spdlog::info("endpoint {} is given the role {} by an operator", order.target, name(order.role));
    return Done();
  }
  spdlog::info("endpoint {} is {} by an operator", order.target,
               order.kind == Kind::Drain ? "drained" : "resumed");
  // Calls from before a reload may wait for the endpoint that had this name then.
  for (const auto& [id, host] : services_.config.hosts()) {
    if (host->settings.isNamed(order.target)) {
      services_.setDrained(*host, order.kind == Kind::Drain);
    }
  }
  return Done();
}

Result<Orders::Done, Refusal> Orders::pin(const Order& order) {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  if (!order.target.empty() && snapshot->tenants.find(order.target) == nullptr) {
    return fail(Refusal{Code::NotFound, "x-warmgate-key must be the name of a key"});
  }
  auto pins = readPin(*order.body, order.hint, order.target, *snapshot, services_.hasher);
  if (!pins) {
    return fail(pins.error());
  }
  for (const router::Pin& each : *pins) {
    if (!services_.router.with(&Router::addPin, each)) {
      return fail(Refusal{
          Code::MemoryPressure,
          "there is no room for another prefix; DELETE /prewarm drops those that were added"});
    }
  }
  return Done{.pins = std::move(*pins)};
}

void Orders::remember(const Order& order) {
  latest_us_ = std::max(latest_us_, order.at_us);
  if (order.kind == Kind::Unpin) {
    unpinned_at_us_ = order.at_us;
    pins_.erase(pins_.begin(), pins_.upper_bound(order.at_us));
  } else if (order.kind == Kind::Pin) {
    // The router takes one pin any number of times.
    constexpr size_t kMaxPinBytes = 128 * kMiB;
    size_t bytes = order.body->size();
    std::erase_if(pins_, [&](const auto& other) {
      bytes += other.second.body->size();
      return bytes > kMaxPinBytes ||
             (other.second.target == order.target && *other.second.body == *order.body);
    });
    pins_.emplace(order.at_us, order);
  } else if (const auto host = services_.config.current()->hostNamed(order.target)) {
    by_subject_[{order.target, order.kind == Kind::Role}] = {order, host->settings.role};
    standing();
  }
}

// A drain of an address that has gone is forgotten, since addresses are reused.
std::vector<Order> Orders::standing() {
  const std::shared_ptr<const ConfigSnapshot> snapshot = services_.config.current();
  std::erase_if(by_subject_, [&snapshot](const auto& entry) {
    const auto& [order, configured] = entry.second;
    const auto host = snapshot->hostNamed(order.target);
    return !host || (order.kind == Kind::Role && host->settings.role != configured) ||
           (order.kind == Kind::Drain && !host->status->isDrained());
  });
  std::vector<Order> orders;
  for (const auto& [subject, each] : by_subject_) {
    orders.push_back(each.order);
  }
  std::ranges::sort(orders, {}, &Order::at_us);
  if (unpinned_at_us_ > 0) {
    orders.push_back({.kind = Kind::Unpin, .at_us = unpinned_at_us_});
  }
  std::ranges::copy(pins_ | std::views::values, std::back_inserter(orders));
  return orders;
}

} // namespace warmgate::gateway
