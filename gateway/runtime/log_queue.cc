#include "gateway/runtime/log_queue.h"

#include <cstdlib>
#include <thread>

#include <spdlog/async.h>
#include <spdlog/spdlog.h>

namespace warmgate::gateway {

void queueLog() {
  constexpr size_t kQueuedLines = 2048;
  static constexpr std::chrono::seconds kPatienceAtExit{5};
  spdlog::init_thread_pool(kQueuedLines, 1);
  const std::shared_ptr<spdlog::logger> direct = spdlog::default_logger();
  auto queued = std::make_shared<spdlog::async_logger>(
      direct->name(), direct->sinks().begin(), direct->sinks().end(), spdlog::thread_pool(),
      spdlog::async_overflow_policy::overrun_oldest);
  queued->set_level(direct->level());
  spdlog::set_default_logger(std::move(queued));
  // spdlog waits for its queue at exit, and a reader that has stalled must not prevent that.
  on_exit(
      [](int status, void*) {
        std::thread([status] {
          std::this_thread::sleep_for(kPatienceAtExit);
          std::_Exit(status);
        }).detach();
      },
      nullptr);
}

uint64_t droppedLogLines() {
  const auto writer = spdlog::thread_pool();
  return writer ? writer->overrun_counter() : 0;
}

} // namespace warmgate::gateway
