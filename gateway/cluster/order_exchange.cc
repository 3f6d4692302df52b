#include "gateway/cluster/order_exchange.h"

#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

constexpr int64_t kBodySeconds = 60;
constexpr size_t kMaxEarly = 128;
constexpr Duration kLongestWait = std::chrono::minutes(1);
constexpr size_t kMaxUnsentPins = 1024;

std::string keyOf(const Order& pin) {
  return "pin:" + std::to_string(pin.at_us);
}

} // namespace

OrderExchange::OrderExchange(Orders& orders, Channel& channel, MessageCipher& cipher,
                             std::function<void(Order)> write)
    : orders_(orders), channel_(channel), cipher_(cipher), write_(std::move(write)) {
  orders_.setSharing([this](const Order& order) {
    share(order);
    tick();
  });
}

// What cannot be sent now is repeated once Redis is back.
void OrderExchange::share(const Order& order) {
  if (order.kind != Order::Kind::Pin) {
    write_(order);
  } else if (channel_.isOpen() && unsent_pins_.size() < kMaxUnsentPins) {
    unsent_pins_.push_back(order);
  }
}

void OrderExchange::repeatAll() {
  unsent_pins_.clear();
  for (const Order& order : orders_.standing()) {
    share(order);
  }
}

void OrderExchange::carryOut(Order order, MonoTime heard_at) {
  if (!orders_.hear(order, "cluster") && early_.size() < kMaxEarly &&
      net::now() - heard_at < kLongestWait) {
    early_.emplace_back(std::move(order), heard_at);
  }
}

void OrderExchange::tick() {
  for (auto& [order, heard_at] : std::exchange(early_, {})) {
    carryOut(std::move(order), heard_at);
  }
  if (!unsent_pins_.empty() && channel_.isOpen()) {
    const Order pin = std::move(unsent_pins_.front());
    unsent_pins_.pop_front();
    channel_.set(keyOf(pin), cipher_.encrypt(*pin.body), kBodySeconds, [] {});
    write_(pin);
  }
}

void OrderExchange::hear(Order order) {
  if (order.kind != Order::Kind::Pin) {
    carryOut(std::move(order), net::now());
  } else if (orders_.isNews(order) && channel_.isOpen()) {
    channel_.get(keyOf(order), [this, order](std::string_view sealed) mutable {
      if (std::optional<std::string> body = cipher_.decrypt(sealed)) {
        order.body = std::make_shared<const std::string>(std::move(*body));
        carryOut(order, net::now());
      }
    });
  }
}

} // namespace warmgate::gateway
