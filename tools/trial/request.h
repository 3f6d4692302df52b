#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/config.h"
#include "gateway/http/client/exchange.h"
#include "tools/trial/workloads/workload.h"

namespace warmgate::trial {

enum class Api : uint8_t { Completions, Chat };

std::string_view nameOf(Api api);

// How a command calls its servers.
struct Caller {
  std::string model;
  Api api = Api::Completions;
  std::string api_key; // Never print it.
  config::Tls tls;
  // The headers that carry an agent's session id, and that tell of its end, if any.
  std::string session_header;
  std::string session_end_header;
  // For a whole call.
  Duration timeout = std::chrono::minutes(10);
};

// Makes streamed calls whose answers have just the length asked for.
class RequestMaker {
public:
  struct Extras {
    bool token_ids = false;
    bool greedy_with_logprobs = false;
  };

  RequestMaker(const Caller& caller, Extras extras);

  http::Request make(const config::Url& url, Offer offer, std::string_view client_rid) const;

private:
  Api api_;
  std::string authorization_;
  std::string session_header_;
  std::string session_end_header_;
  std::string settings_; // The members that all bodies share.
};

// The id is random, not seeded, since two runs of one workload may share a journal.
std::string newRunId(std::string_view kind);

} // namespace warmgate::trial
