#include "journal/writer/opening.h"

namespace warmgate::journal {

Result<void, OpenFailure> Opening::attempt() {
  if (!appender_) {
    if (auto found = findEnd(); !found) {
      return found;
    }
  }
  if (!note_) {
    auto note = DropNote::open(folder_->path());
    if (!note) {
      return fail(OpenFailure{note.error(), true});
    }
    batch_writer_.emplace(options_, *appender_, unsynced_, note_.emplace(std::move(*note)));
  }
  if (const auto opened = batch_writer_->openRun(inheritance_); !opened) {
    return fail(OpenFailure{opened.error(), true});
  }
  is_done_ = true;
  inheritance_ = {};
  return {};
}

void Opening::inherit(const Bequest& bequest) {
  inheritance_ = {.link = bequest.link,
                  .open = {bequest.open.size()},
                  .running = bequest.open,
                  .ledger = bequest.ledger};
  for (const auto& [ticket, seq] : bequest.open) {
    inheritance_.open.since_seq = std::min(seq, inheritance_.open.since_seq.value_or(seq));
  }
}

Result<void, OpenFailure> Opening::findEnd() {
  auto chain = HashChain::create();
  if (!chain) {
    return fail(OpenFailure{chain.error()});
  }
  if (!folder_) {
    auto folder = Folder::lock(options_.settings.dir);
    if (!folder) {
      return fail(folder.error());
    }
    folder_.emplace(std::move(*folder));
  }
  auto end = inheritance_.running ? inheritance_ : recover(folder_->path(), *chain, options_.warn);
  return std::move(end).map([&](Inheritance inheritance) {
    inheritance_ = std::move(inheritance);
    Ledger& ledger = inheritance_.ledger;
    ledger.id = ledger.id.empty() ? run_ : ledger.id;
    options_.on_inherited(ledger);
    for (const auto& [key, spend] : std::exchange(unwritten_.own, {})) {
      ledger.own[key].add(spend);
    }
    appender_.emplace(*folder_, unsynced_, std::move(*chain), inheritance_.link, run_);
  });
}

void Opening::putOff(Queue::Batch& batch) {
  Drafts& kept = backlog_.chunks.front();
  backlog_.dropped += batch.dropped;
  for (Drafts& chunk : batch.chunks) {
    size_t offset = 0;
    for (Entry& entry : chunk.entries) {
      const std::string_view draft = std::string_view(chunk.text).substr(offset, entry.size);
      offset += entry.size;
      if (entry.isVital() && kept.text.size() < options_.queue_bytes) {
        kept.add(draft, std::move(entry));
        continue;
      }
      if (entry.posting) {
        (appender_ ? inheritance_.ledger : unwritten_).post(*entry.posting);
      }
      ++lost_;
      ++backlog_.dropped;
      if (entry.on_synced) {
        entry.on_synced(false);
      }
    }
  }
  // If this run never begins, the next counts its drops with those of the last one that did.
  if (note_ && backlog_.dropped > 0) {
    std::ignore = note_->save(inheritance_.last_run, inheritance_.link.seq,
                              inheritance_.noted_drops + backlog_.dropped);
  }
}

} // namespace warmgate::journal
