#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "gateway/net/loop_thread.h"
#include "gateway/refusal.h"
#include "gateway/runtime/services.h"

namespace warmgate::journal {
class LiveReport;
}

namespace warmgate::gateway {

// Reads the gateway's own journal for the admin port, on a thread of its own and one question at a
// time. Ask it on `loop`, where the answers come too.
class JournalQueries {
public:
  using Answer = Result<std::string, Refusal>; // JSON.
  // The caller keeps this pointer, and drops it to cancel the callback.
  using OnAnswer = std::shared_ptr<std::function<void(const Answer&)>>;

  JournalQueries(net::EventLoop& loop, Services& services);
  ~JournalQueries();

  void findCalls(std::string id, const OnAnswer& on_answer);
  void report(const OnAnswer& on_answer);

private:
  void ask(std::function<Result<std::string>()> read, const OnAnswer& on_answer);
  void onThread(std::function<void()> task);
  Result<std::string> updateReport();
  // Empty unless the router has the call.
  std::string statusOf(std::string_view rid);

  net::EventLoop& loop_;
  Services& services_;
  const std::filesystem::path dir_;
  size_t unanswered_ = 0;
  std::unique_ptr<journal::LiveReport> report_; // Used only on `thread_`.
  net::Event report_lapse_;
  std::atomic<bool> closing_{false};
  std::optional<net::LoopThread> thread_; // From the first question on.
};

} // namespace warmgate::gateway
