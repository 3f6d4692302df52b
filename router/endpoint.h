#pragma once

#include <map>
#include <vector>

#include "config/config.h"
#include "router/context.h"
#include "router/gate.h"
#include "router/waiting_room.h"

namespace warmgate::router {

// One endpoint's state, its permits and its queue, with the gate in front of them.
class Endpoint {
public:
  // If no route gates its calls, its slots are left to the engine.
  Endpoint(EndpointId id, const config::Endpoint& settings, bool gated, Context& context,
           WaitingRoom& room);

  EndpointId id() const { return id_; }
  journal::EndpointState state() const { return state_; }
  // Before its first probe an endpoint takes calls, and they wait.
  bool probed() const { return probed_; }
  // An idle connection would tie up one of llama-server's few threads.
  bool keepsAlive() const { return engine_kind_ != config::EngineKind::LlamaCpp; }
  bool canSendNow(const Call& call) const;
  size_t minShared(const Call& call) const;
  EndpointLoad load() const;
  size_t calls() const { return running_ + queue_.size() + gate_.held(); }
  Gate& gate() { return gate_; }

  // Holds, sends, queues or refuses a loose call.
  void admit(Call& call);
  void remove(Call& call, const Outcome& outcome);
  void onDeadline(Call& call);
  // Gives the calls that waited here and must be placed again, if its state has changed.
  std::vector<Call*> observe(const Observation& seen);
  // Admits what the gate has released, and hands out free permits. It ends every event.
  void advance();

private:
  bool hasPermit() const;
  Call* firstQueued() const;
  void hold(Call& call, const Plan& plan);
  void send(Call& call);
  void enqueue(Call& call);
  void dequeue(Call& call);
  void refuse(Call& call, journal::Code code);
  std::unique_ptr<Engine> makeEngine(const Observation& seen);

  EndpointId id_;
  config::Endpoint settings_;
  bool gated_;
  Context& context_;
  WaitingRoom& room_;
  Rates rates_;
  Gate gate_;
  journal::EndpointState state_ = journal::EndpointState::Loading;
  config::EngineKind engine_kind_;
  bool probed_ = false;
  size_t running_ = 0;
  std::map<CallId, Call*> queue_; // In the order of arrival, which a hold does not change.
};

} // namespace warmgate::router
