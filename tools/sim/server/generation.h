#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "gateway/http/server/stream.h"
#include "tools/sim/api/reply.h"
#include "tools/sim/engine/engine.h"

namespace warmgate::sim {

// Carries one job's tokens from the engine to its client, with the fault that was picked for it.
class Generation final : private Engine::Receiver {
public:
  // `headers` are for the response, which adds its content type.
  Generation(Engine& engine, http::ServerStream& stream, std::unique_ptr<Reply> reply,
             http::Headers headers, Fault fault);
  Generation(const Generation&) = delete;
  Generation& operator=(const Generation&) = delete;
  ~Generation() override;

  // False, with nothing sent, if the engine's queue is full.
  bool start(Job job, bool streamed);
  // Sends the tokens that are ready, as far as the client keeps up.
  void pump();
  void onClientLeft();

  // Called when the prefill ends, with the number of cached tokens.
  std::function<void(size_t)> on_prefilled;

private:
  void onOutput(const Output& output) override;
  void strikeAt(size_t index);
  void sendToken(size_t index);
  void sendEnd();
  void sendError();
  void cut();
  void stop();
  bool strikesAt(size_t index, Fault::Kind kind) const;

  Engine& engine_;
  http::ServerStream& stream_;
  std::unique_ptr<Reply> reply_;
  http::Headers headers_;
  Fault fault_;
  JobId job_ = 0;
  bool streamed_ = false;
  bool stopped_ = false;
  bool generated_ = false;
  std::optional<size_t> cached_at_prefill_;
  Usage usage_;
  std::vector<Token> tokens_;
  size_t next_token_ = 0;
};

} // namespace warmgate::sim
