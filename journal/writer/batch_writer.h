#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "journal/format/drop_note.h"
#include "journal/writer/appender.h"
#include "journal/writer/queue.h"
#include "journal/writer/recovery.h"

namespace warmgate::journal {

// Puts the queue's batches in the journal: it rotates the files, and decides what a failing disk
// costs. The records of work whose beginning is in the journal are kept until the disk is back,
// so that work is never left without its ending. The others are dropped and counted.
class BatchWriter {
public:
  BatchWriter(const WriterOptions& options, Appender& appender, Unsynced& unsynced, DropNote& note);

  // It leaves the sync to the caller.
  Result<void> openRun(const Inheritance& inheritance);
  void write(Queue::Batch& batch);
  void closeRun();
  // Records that came after `closeRun`. The next run records their count.
  void countLateDrops(uint64_t count);

  // Why the last batch was not written whole; empty if it was.
  const std::string& trouble() const { return trouble_; }
  // For each ticket, the `seq` of its beginning.
  const std::unordered_map<uint64_t, int64_t>& open() const { return open_; }
  const Ledger& ledger() const { return ledger_; }
  // Records that the queue accepted, but that were dropped later.
  uint64_t rowsLost() const { return lost_; }
  // When the current file should be closed for its age.
  std::optional<MonoTime> rotationDue() const { return rotation_due_; }

private:
  void write(Drafts& drafts);
  // How many entries from `first` on fit in the current file, and their size.
  std::pair<size_t, size_t> fitting(const Drafts& drafts, size_t first) const;
  void onWritten(Entry& entry, std::string_view draft, int64_t seq);
  void keepOrDrop(Entry& entry, std::string_view draft);
  void drop(Entry& entry);
  bool tryWrite(std::string_view drafts);
  bool recordDrops();
  void noteUnrecordedDrops();
  void rotate();
  void scheduleRotation();
  OpenWork openWork() const;
  void report(bool queue_was_full);

  const WriterOptions& options_;
  Appender& appender_;
  Unsynced& unsynced_;
  DropNote& note_;

  std::unordered_map<uint64_t, int64_t> open_;
  std::vector<std::string> config_; // Its parts, which every file repeats.
  Ledger ledger_;
  Drafts backlog_;
  std::string trouble_;
  uint64_t lost_ = 0;
  uint64_t recorded_drops_ = 0;
  uint64_t unrecorded_drops_ = 0;
  bool dropping_ = false;
  bool has_unstated_charges_ = false; // Their records were dropped.

  uint64_t head_bytes_ = 0;  // Of the records that opened the current file.
  uint64_t spend_bytes_ = 0; // The ledger's part of those.
  std::optional<MonoTime> rotation_due_;
  std::optional<MonoTime> rotation_paused_until_; // Since it failed.
};

} // namespace warmgate::journal
