#include "gateway/cluster/order_exchange.h"

namespace warmgate::gateway {
namespace {

constexpr int64_t kBodySeconds = 60;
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

void OrderExchange::tick() {
  if (!unsent_pins_.empty() && channel_.isOpen()) {
    const Order pin = std::move(unsent_pins_.front());
    unsent_pins_.pop_front();
    channel_.set(keyOf(pin), cipher_.encrypt(*pin.body), kBodySeconds, [] {});
    write_(pin);
  }
}

void OrderExchange::hear(Order order) {
  if (order.kind != Order::Kind::Pin) {
    orders_.hear(order);
  } else if (orders_.isNews(order) && channel_.isOpen()) {
    channel_.get(keyOf(order), [this, order](std::string_view sealed) mutable {
      if (std::optional<std::string> body = cipher_.decrypt(sealed)) {
        order.body = std::make_shared<const std::string>(std::move(*body));
        orders_.hear(order);
      }
    });
  }
}

} // namespace warmgate::gateway
