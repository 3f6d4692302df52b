#pragma once

#include <deque>

#include "gateway/cluster/channel.h"
#include "gateway/cluster/message_cipher.h"
#include "gateway/cluster/orders.h"

namespace warmgate::gateway {

// Carries orders between gateways. A pin's body is too large for the stream, so it is set under a
// key of its own for a minute.
class OrderExchange {
public:
  OrderExchange(Orders& orders, Channel& channel, MessageCipher& cipher,
                std::function<void(Order)> write);

  // For a gateway that has joined, or after this one has.
  void repeatAll();
  // Tries the early ones again, and sends the next pin. They go one at a time, so that they do not
  // clog the connection.
  void tick();
  void hear(Order order);

private:
  void share(const Order& order);
  void carryOut(Order order, MonoTime heard_at);

  Orders& orders_;
  Channel& channel_;
  MessageCipher& cipher_;
  const std::function<void(Order)> write_;
  std::deque<Order> unsent_pins_;
  std::vector<std::pair<Order, MonoTime>> early_; // What they name is not known here yet.
};

} // namespace warmgate::gateway
