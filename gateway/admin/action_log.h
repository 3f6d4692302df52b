#pragma once

#include <optional>
#include <string>

#include "gateway/net/event_loop.h"
#include "journal/writer/writer.h"

namespace warmgate::gateway {

// Who asks for a change.
struct Actor {
  std::string by; // A token's name, a signal, or `watch`. Empty if the port needs no token.
  std::string address;
};

// Journals what operators do. It lives on the control loop.
class ActionLog {
public:
  ActionLog(net::EventLoop& loop, journal::Writer& journal)
      : journal_(journal), quiet_ends_(loop, [this](short) { flush(); }) {}

  void record(const Actor& actor, journal::AdminAction action);
  // Anybody can be refused, so those of one second after the first share a record.
  void recordRefusal(const Actor& actor, std::string target, std::string cause);
  // Writes the refusals that have no record yet.
  void flush();

private:
  struct Refused {
    Actor actor;
    std::string target;
    std::string cause;
  };

  journal::Writer& journal_;
  net::Event quiet_ends_;
  bool is_quiet_ = false;
  std::optional<Refused> latest_;
  uint64_t unrecorded_ = 0; // Before the latest.
};

} // namespace warmgate::gateway
