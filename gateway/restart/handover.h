#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gateway/cluster/orders.h"
#include "gateway/net/event_loop.h"
#include "gateway/net/local_channel.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// The old process's side of a hot restart. It starts a new process when it is asked to, and gives
// the ports and the journal to one that is ready for them. It lives on the control loop.
class Handover {
public:
  struct Ports {
    const net::Fd& applications;
    const net::Fd& admin;
  };

  // `command` starts the new process. `on_handed_over` must close the ports, and drain.
  Handover(net::EventLoop& loop, Services& services, Orders& orders, net::Fd listener, Ports ports,
           std::vector<std::string> command, std::function<void()> on_handed_over);

private:
  void onConnection();
  void startSuccessor(net::LocalChannel requester);
  void onChildEnded();
  void offerTo(net::LocalChannel successor);
  void onSuccessorReady();
  std::string stateToHandOver();
  void answerRequester(std::string_view json);

  Services& services_;
  Orders& orders_;
  net::Fd listener_;
  const Ports ports_;
  const std::vector<std::string> command_;
  const std::function<void()> on_handed_over_;
  std::optional<net::LocalChannel> requester_;
  std::optional<net::LocalChannel> successor_;
  pid_t child_ = 0;
  net::Event connection_;
  net::Event successor_spoke_;
  net::Event child_ended_;
};

} // namespace warmgate::gateway
