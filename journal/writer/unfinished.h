#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "journal/format/encode.h"
#include "journal/reader/parsed_record.h"

namespace warmgate::journal {

// Follows the end of a journal that a crash cut off, and drafts the endings that it lacks.
class Unfinished {
public:
  void observe(const ParsedRecord& record);

  // Forgets what other runs than these have begun.
  void keepOnly(const std::vector<std::string>& runs);
  OpenWork open() const;
  std::string endings() const;

private:
  struct Call {
    CallBegan began(std::string_view rid) const {
      return {{client_rid, rid}, arrival_ts_us, api, model, key, trace_id, session, subject};
    }

    int64_t seq = 0;
    std::string client_rid;
    int64_t arrival_ts_us = 0;
    std::string api;
    std::string model;
    std::string key;
    std::string trace_id;
    std::string session;
    std::string subject;
  };

  struct Prewarm {
    int64_t seq = 0;
    std::string endpoint;
    std::string sender;
    bool ended = false;
    bool has_cost = false;
  };

  std::unordered_map<std::string, Call> calls_;       // By `rid`.
  std::unordered_map<std::string, Prewarm> prewarms_; // By `warm_id`.
};

} // namespace warmgate::journal
