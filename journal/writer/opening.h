#pragma once

#include <optional>
#include <string>
#include <utility>

#include "journal/format/drop_note.h"
#include "journal/writer/appender.h"
#include "journal/writer/batch_writer.h"
#include "journal/writer/folder.h"
#include "journal/writer/handover.h"
#include "journal/writer/queue.h"
#include "journal/writer/recovery.h"

namespace warmgate::journal {

// The steps that begin a run. A full disk can stop any of them, so each attempt goes on from the
// step that failed.
class Opening {
public:
  Opening(const WriterOptions& options, Unsynced& unsynced, std::string_view run)
      : options_(options), unsynced_(unsynced), run_(run) {}

  // Before the first attempt, in place of reading the journal's end.
  void inherit(const Bequest& bequest);
  Result<void, OpenFailure> attempt();
  void unlock() {
    if (folder_) {
      folder_->unlock();
    }
  }
  bool lockAgain() { return folder_->lockAgain(appender_->link().seq); }
  bool isDone() const { return is_done_; }
  // These two are valid only once `isDone`.
  Appender& appender() { return *appender_; }
  BatchWriter& batchWriter() { return *batch_writer_; }

  // Handles a batch before the run has opened: keeps vital records, and drops and counts the rest.
  void putOff(Queue::Batch& batch);
  // What was put off, as a batch to write first.
  Queue::Batch takeBacklog() { return std::exchange(backlog_, {}); }
  // Records that the queue accepted, but that were dropped later.
  uint64_t rowsLost() const { return lost_; }

private:
  Result<void, OpenFailure> findEnd();

  const WriterOptions& options_;
  Unsynced& unsynced_;
  const std::string run_;
  std::optional<Folder> folder_;
  Inheritance inheritance_;
  std::optional<Appender> appender_;
  std::optional<DropNote> note_;
  std::optional<BatchWriter> batch_writer_;
  bool is_done_ = false;
  Queue::Batch backlog_{.chunks = {Drafts()}};
  Ledger unwritten_; // The charges of dropped records, until the journal's own ledger is read.
  uint64_t lost_ = 0;
};

} // namespace warmgate::journal
