#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "journal/format/chain.h"
#include "journal/writer/queue.h"
#include "journal/writer/writer.h"

namespace warmgate::journal {

// A journal has one writer. At a hot restart the new process becomes it, and the old one sends it
// the records of the calls that it still has.

// What a writer leaves to the next.
struct Bequest {
  Link link;
  std::map<uint64_t, int64_t> open; // For each ticket, the `seq` of its beginning.
  uint64_t last_ticket = 0;
  std::vector<std::string> runs; // Its own, and any that still send it their records.
  Ledger ledger;

  std::string encode() const;
  static Result<Bequest> decode(std::string_view text);
};

// The old process's end.
class Forwarder {
public:
  Forwarder(std::unique_ptr<Channel> channel, const Warn& warn)
      : channel_(std::move(channel)), warn_(warn) {}

  // Returns once the new process has synced the batch. False if it has not.
  bool write(Queue::Batch& batch);
  void close();

private:
  std::unique_ptr<Channel> channel_; // Null once it has broken.
  const Warn& warn_;
  uint64_t lost_ = 0;
};

// The new process's end. Queues what comes until the old process closes its journal. If that dies
// instead, its open calls end as `crash`.
void receiveRecords(Channel& channel, const Bequest& bequest, Queue& queue,
                    const WriterOptions& options);

} // namespace warmgate::journal
