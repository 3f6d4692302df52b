#include "journal/writer/batch_writer.h"

#include <algorithm>

#include <fmt/core.h>

#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

using Role = Entry::Role;

// With `retain`, a quiet journal must rotate too, or its records would never be removed.
constexpr int kFilesInRetention = 4;
constexpr Duration kMaxFileAge = std::chrono::days(1);
constexpr Duration kRotationPause = std::chrono::seconds(1);

} // namespace

BatchWriter::BatchWriter(const WriterOptions& options, Appender& appender, Unsynced& unsynced,
                         DropNote& note)
    : options_(options), appender_(appender), unsynced_(unsynced), note_(note) {}

Result<void> BatchWriter::openRun(const Inheritance& inheritance) {
  ledger_ = inheritance.ledger;
  const Ledger::Checkpoint spend = ledger_.checkpoint();
  const RunOpened opened{
      options_.version,       name(options_.settings.sync),    inheritance.open,
      inheritance.torn_bytes, inheritance.running.has_value(), {ledger_.id, spend.records}};
  if (inheritance.running) {
    open_.insert(inheritance.running->begin(), inheritance.running->end());
  }
  return appender_.beginFile(std::string(encode(opened)) + inheritance.drafts + spend.drafts)
      .map([&] {
        head_bytes_ = appender_.fileBytes();
        spend_bytes_ = spend.drafts.size();
        if (inheritance.open.count > 0) {
          scheduleRotation();
        }
      });
}

void BatchWriter::write(Queue::Batch& batch) {
  trouble_.clear();
  unrecorded_drops_ += batch.dropped;
  Drafts backlog = std::exchange(backlog_, {});
  write(backlog);
  for (Drafts& chunk : batch.chunks) {
    write(chunk);
  }
  if (recordDrops() && rotation_due_ && *rotation_due_ <= monoNow()) {
    rotate();
  }
  noteUnrecordedDrops();
  report(batch.dropped > 0);
}

void BatchWriter::write(Drafts& drafts) {
  size_t next = 0;
  std::string_view rest = drafts.text;
  const auto take = [&](const Entry& entry) {
    return std::exchange(rest, rest.substr(entry.size)).substr(0, entry.size);
  };
  // Drops must be recorded before any later record is written.
  while (next < drafts.entries.size() && recordDrops()) {
    if (fitting(drafts, next).first == 0) {
      rotate();
    }
    int64_t seq = appender_.link().seq;
    tryWrite(rest.substr(0, fitting(drafts, next).second));
    for (; seq < appender_.link().seq; ++seq, ++next) {
      onWritten(drafts.entries[next], take(drafts.entries[next]), seq);
    }
  }
  for (; next < drafts.entries.size(); ++next) {
    keepOrDrop(drafts.entries[next], take(drafts.entries[next]));
  }
}

std::pair<size_t, size_t> BatchWriter::fitting(const Drafts& drafts, size_t first) const {
  const bool unlimited = rotation_paused_until_ && monoNow() < *rotation_paused_until_;
  uint64_t file_bytes = appender_.fileBytes();
  // A large ledger would otherwise fill each file by itself.
  const uint64_t limit = std::max<uint64_t>(options_.settings.rotate, 4 * spend_bytes_);
  size_t count = 0;
  size_t bytes = 0;
  for (const Entry& entry : std::span(drafts.entries).subspan(first)) {
    const bool is_first_in_file = file_bytes == head_bytes_;
    file_bytes += entry.size + Appender::kMaxLinkBytes;
    if (file_bytes > limit && !is_first_in_file && !unlimited) {
      break;
    }
    ++count;
    bytes += entry.size;
  }
  return {count, bytes};
}

void BatchWriter::onWritten(Entry& entry, std::string_view draft, int64_t seq) {
  if (entry.role == Role::Begins) {
    open_.emplace(entry.ticket, seq);
  } else if (entry.role == Role::Ends) {
    open_.erase(entry.ticket);
  } else if (entry.role == Role::Config) {
    config_.assign(1, std::string(draft));
  } else if (entry.role == Role::MoreConfig) {
    config_.emplace_back(draft);
  } else if (entry.role == Role::Spend) {
    ledger_.read(draft);
  }
  if (entry.posting) {
    ledger_.post(*entry.posting);
  }
  if (entry.role == Role::Begins || entry.role == Role::Ends) {
    scheduleRotation();
  }
  if (entry.on_synced) {
    unsynced_.await(std::move(entry.on_synced));
  }
}

void BatchWriter::keepOrDrop(Entry& entry, std::string_view draft) {
  const bool is_owed = entry.isVital() || open_.contains(entry.ticket);
  if (is_owed && backlog_.text.size() < options_.queue_bytes) {
    backlog_.add(draft, std::move(entry));
  } else {
    drop(entry);
  }
}

void BatchWriter::drop(Entry& entry) {
  ++lost_;
  ++unrecorded_drops_;
  if (entry.posting) {
    has_unstated_charges_ = true;
    ledger_.post(*entry.posting);
  }
  if (entry.role == Role::Ends) {
    open_.erase(entry.ticket);
  }
  if (entry.on_synced) {
    entry.on_synced(false);
  }
}

// Once a write has failed, no other is tried until the next batch, which keeps records in order.
bool BatchWriter::tryWrite(std::string_view drafts) {
  if (trouble_.empty()) {
    const bool has_room = unsynced_.bytes() < options_.queue_bytes;
    const auto written = (has_room ? Result<void>() : unsynced_.sync()).and_then([&] {
      return appender_.write(drafts);
    });
    trouble_ = written ? "" : written.error();
  }
  return trouble_.empty();
}

// False if nothing more can be written for now.
bool BatchWriter::recordDrops() {
  if (unrecorded_drops_ > 0 && tryWrite(encode(RecordsDropped{unrecorded_drops_}))) {
    recorded_drops_ += std::exchange(unrecorded_drops_, 0);
  }
  if (has_unstated_charges_ && trouble_.empty() && tryWrite(ledger_.checkpoint().drafts)) {
    has_unstated_charges_ = false;
  }
  return trouble_.empty();
}

// The note counts the backlog too, because a kill would lose it. If saving fails, only the log and
// the metrics show the drops.
void BatchWriter::noteUnrecordedDrops() {
  if (const uint64_t count = unrecorded_drops_ + backlog_.entries.size(); count > 0) {
    std::ignore = note_.save(appender_.run(), appender_.link().seq, count);
  }
}

void BatchWriter::rotate() {
  const Ledger::Checkpoint spend = ledger_.checkpoint();
  std::string head(encode(FileOpened{
      appender_.rowsWritten(), recorded_drops_, openWork(), {ledger_.id, spend.records}}));
  for (const std::string& part : config_) {
    head += repeatOf(part);
  }
  if (const auto begun = appender_.beginFile(head + spend.drafts); !begun) {
    if (!rotation_paused_until_) {
      options_.warn(begun.error() + "; the journal goes on in its current file");
    }
    rotation_due_ = rotation_paused_until_ = monoNow() + kRotationPause;
    return;
  }
  head_bytes_ = appender_.fileBytes();
  spend_bytes_ = spend.drafts.size();
  rotation_due_ = rotation_paused_until_ = std::nullopt;
}

void BatchWriter::scheduleRotation() {
  if (const auto retain = options_.settings.retain; retain && !rotation_due_) {
    rotation_due_ = monoNow() + std::min(*retain / kFilesInRetention, kMaxFileAge);
  }
}

OpenWork BatchWriter::openWork() const {
  OpenWork work{open_.size()};
  for (const auto& [ticket, seq] : open_) {
    work.since_seq = std::min(seq, work.since_seq.value_or(seq));
  }
  return work;
}

void BatchWriter::report(bool queue_was_full) {
  const bool dropping = queue_was_full || !trouble_.empty();
  if (dropping == std::exchange(dropping_, dropping)) {
    return;
  }
  if (!dropping) {
    options_.warn(fmt::format("the journal is being written again; this run has dropped {}",
                              counted(recorded_drops_, "record")));
    return;
  }
  const bool strict = options_.settings.sync == config::JournalSync::Strict;
  options_.warn(fmt::format("{}; new calls {}, and their records are dropped and counted",
                            trouble_.empty() ? "the journal's queue is full" : trouble_,
                            strict ? "are refused" : "go on"));
}

// Since all else is synced first, a reader that finds `run_closed` need not look for a tear.
void BatchWriter::closeRun() {
  for (Entry& entry : backlog_.entries) {
    drop(entry);
  }
  backlog_ = {};
  noteUnrecordedDrops();
  const bool closed = (unsynced_.sync() || unsynced_.sync()) && recordDrops() &&
                      tryWrite(encode(RunClosed{appender_.rowsWritten(), recorded_drops_})) &&
                      (unsynced_.sync() || unsynced_.sync());
  if (!closed) {
    options_.warn(fmt::format("the journal cannot be written, so this run stays open in it; it "
                              "dropped {}",
                              counted(recorded_drops_ + unrecorded_drops_, "record")));
  }
}

void BatchWriter::countLateDrops(uint64_t count) {
  if (count > 0) {
    unrecorded_drops_ += count;
    noteUnrecordedDrops();
    options_.warn(fmt::format("{} came after the journal had closed; the next run counts that",
                              counted(count, "record")));
  }
}

} // namespace warmgate::journal
