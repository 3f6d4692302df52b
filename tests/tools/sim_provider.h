#pragma once

#include <map>
#include <optional>
#include <string>

#include <gtest/gtest.h>

#include "tools/sim/api/request.h"
#include "tools/sim/engine/scheduler.h"

namespace warmgate::sim {

// A JSON string of this many tokens.
inline std::string words(size_t tokens, char letter = 'a') {
  return '"' + std::string(4 * tokens, letter) + '"';
}

// Runs request bodies through a provider's rules and cache, on a clock that the test moves.
class ProviderTest : public testing::Test {
protected:
  ProviderTest(Provider provider, Api api, std::string model)
      : api_(api), model_(std::move(model)) {
    options_.provider = provider;
  }

  Scheduler& scheduler() { return scheduler_ ? *scheduler_ : scheduler_.emplace(options_); }

  Result<Request, ApiError> read(const std::string& members) const {
    return readRequest(api_, R"({"model":")" + model_ + "\"," + members + "}", caller_, options_,
                       store_);
  }

  void expectRefusal(const std::string& members, std::string_view cause) const {
    const auto request = read(members);
    ASSERT_FALSE(request) << cause;
    EXPECT_EQ(request.error().status, 400) << cause;
    EXPECT_NE(request.error().message.find(cause), std::string::npos) << request.error().message;
  }

  JobId submit(const std::string& members) {
    auto request = read(members);
    EXPECT_TRUE(request) << request.error().message;
    return scheduler().submit(std::move(request.value().job), now_).value();
  }

  void step() {
    now_ = std::max(now_, scheduler().nextDue().value());
    for (const Output& output : scheduler().advance(now_)) {
      uses_[output.job] = output.cache;
    }
  }

  CacheUse run(const std::string& members) {
    const JobId id = submit(members);
    while (scheduler().nextDue()) {
      step();
    }
    return uses_.at(id);
  }

  Options options_;
  Api api_;
  std::string model_;
  Caller caller_;
  MonoTime now_;

private:
  ResponseStore store_{kMiB};
  std::optional<Scheduler> scheduler_;
  std::map<JobId, CacheUse> uses_;
};

} // namespace warmgate::sim
