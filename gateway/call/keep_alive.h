#pragma once

#include <functional>

#include "gateway/call/withheld_stream.h"
#include "gateway/net/event_loop.h"

namespace warmgate::gateway {

// Notices when a streaming client has been sent nothing for too long.
class KeepAlive {
public:
  // `on_silence` sends something, or else returns how soon to be asked again.
  KeepAlive(net::EventLoop& loop, const WithheldStream& client, Duration longest,
            std::function<std::optional<Duration>()> on_silence);

  // Asks again now, if the silence is already too long.
  void check();

private:
  const WithheldStream& client_;
  const Duration longest_;
  const MonoTime began_;
  const std::function<std::optional<Duration>()> on_silence_;
  net::Event timer_;
};

} // namespace warmgate::gateway
