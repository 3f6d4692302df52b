#include "journal/writer/handover.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include <fmt/format.h>

#include "config/base/json.h"
#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "config/source.h"
#include "journal/format/text.h"
#include "journal/writer/recovery.h"

namespace warmgate::journal {
namespace {

using Role = Entry::Role;

// A frame is the count of drops on a line, and then a line for each draft: its role by one of these
// letters, its ticket, and its text.
constexpr std::string_view kRoles = "pbwec";
constexpr std::string_view kClosed = "closed";
constexpr std::string_view kSynced = "synced";

// Counts the drafts of one frame that are not yet safe.
class Pending : public std::enable_shared_from_this<Pending> {
public:
  OnSynced add() {
    const std::lock_guard lock(mutex_);
    ++left_;
    return [self = shared_from_this()](bool synced) {
      const std::lock_guard held(self->mutex_);
      self->all_synced_ = self->all_synced_ && synced;
      if (--self->left_ == 0) {
        self->done_.notify_one();
      }
    };
  }

  bool wait() {
    std::unique_lock lock(mutex_);
    return done_.wait_for(lock, kSyncTimeout, [this] { return left_ == 0; }) && all_synced_;
  }

private:
  std::mutex mutex_;
  std::condition_variable done_;
  size_t left_ = 0;
  bool all_synced_ = true;
};

std::string_view takeDraft(std::string_view& drafts) {
  const std::string_view draft =
      drafts.substr(0, std::min(drafts.find('\n'), drafts.size() - 1) + 1);
  drafts.remove_prefix(draft.size());
  return draft;
}

bool queueFrame(std::string_view frame, Queue& queue, std::set<uint64_t>& open,
                const OnInherited& on_inherited) {
  queue.countDrops(config::parseNumber<uint64_t>(config::takeLine(frame)).value_or(0));
  const auto pending = std::make_shared<Pending>();
  Ledger charged;
  while (!frame.empty()) {
    const std::string_view line = takeDraft(frame);
    const size_t start = line.find('{');
    const size_t role = kRoles.find(line.front());
    const auto ticket = config::parseNumber<uint64_t>(line.substr(1, start - 1));
    if (role == std::string_view::npos || !ticket || !line.ends_with("}\n")) {
      queue.countDrops(1);
      continue;
    }
    if (static_cast<Role>(role) == Role::Begins) {
      open.insert(*ticket);
    } else if (static_cast<Role>(role) == Role::Ends) {
      open.erase(*ticket);
    }
    const std::string_view draft = line.substr(start);
    const std::optional<Posting> posting = Posting::of(Json::parse(draft).value_or(Json()));
    if (posting) {
      charged.post(*posting);
    }
    queue.push(draft, {static_cast<Role>(role), *ticket, pending->add(), posting}, {});
  }
  on_inherited(charged);
  return pending->wait();
}

} // namespace

std::string Bequest::encode() const {
  JsonWriter json;
  json.integer("seq", link.seq);
  json.text("prev", link.prev());
  json.integer("last_ticket", static_cast<int64_t>(last_ticket));
  json.texts("runs", runs);
  json.text("ledger", ledger.id);
  json.text("spend", Ledger(ledger).checkpoint().drafts);
  json.list("open", open, [&json](const auto& work) {
    json.integer("ticket", static_cast<int64_t>(work.first));
    json.integer("seq", work.second);
  });
  return json.finish();
}

Result<Bequest> Bequest::decode(std::string_view text) {
  const Json json = Json::parse(text).value_or(Json());
  Bequest bequest{.last_ticket = json["last_ticket"].count().value_or(0)};
  if (!json["seq"].count() || json["prev"].text.size() != bequest.link.hash.size()) {
    return fail(json["error"].text.empty() ? "it did not hand over its journal"
                                           : json["error"].text);
  }
  bequest.link.seq = static_cast<int64_t>(json["seq"].count().value_or(0));
  std::ranges::copy(json["prev"].text, bequest.link.hash.begin());
  bequest.ledger.id = json["ledger"].text;
  bequest.ledger.read(json["spend"].text);
  for (const Json& run : json["runs"].items) {
    bequest.runs.push_back(run.text);
  }
  for (const Json& work : json["open"].items) {
    bequest.open[work["ticket"].count().value_or(0)] =
        static_cast<int64_t>(work["seq"].count().value_or(0));
  }
  return bequest;
}

bool Forwarder::write(Queue::Batch& batch) {
  std::string frame = fmt::format("{}\n", batch.dropped);
  uint64_t rows = 0;
  for (const Drafts& chunk : batch.chunks) {
    std::string_view drafts = chunk.text;
    for (const Entry& entry : chunk.entries) {
      const std::string_view draft = takeDraft(drafts);
      // The config that counts from now on is the new process's.
      if (const auto role = static_cast<size_t>(entry.role); role < kRoles.size()) {
        frame += fmt::format("{}{}{}", kRoles[role], entry.ticket, draft);
        ++rows;
      }
    }
  }
  const auto answer = channel_ && channel_->send(frame) ? channel_->receive() : std::nullopt;
  if (!answer && std::exchange(channel_, nullptr)) {
    warn_("the process that took over the journal is gone, so this one's records are dropped");
  }
  lost_ += answer ? 0 : rows;
  for (const Drafts& chunk : batch.chunks) {
    for (const Entry& entry : chunk.entries) {
      if (entry.on_synced) {
        entry.on_synced(answer == kSynced);
      }
    }
  }
  return answer == kSynced;
}

void Forwarder::close() {
  if (channel_) {
    channel_->send(kClosed);
  } else {
    warn_(fmt::format("this run dropped {}", counted(lost_, "record")));
  }
}

void receiveRecords(Channel& channel, const Bequest& bequest, Queue& queue,
                    const WriterOptions& options) {
  std::set<uint64_t> open;
  for (const auto& [ticket, seq] : bequest.open) {
    open.insert(ticket);
  }
  while (const std::optional<std::string> frame = channel.receive()) {
    if (*frame == kClosed) {
      return;
    }
    channel.send(queueFrame(*frame, queue, open, options.on_inherited) ? kSynced : "dropped");
  }
  const Result<std::string> endings = draftCrashEndings(options.settings.dir, bequest.runs);
  options.warn(fmt::format("the process before this one has died, and {}",
                           endings ? "its open calls end as crash"
                                   : "its calls stay open: " + endings.error()));
  const std::string all = endings.value_or("");
  for (std::string_view drafts = all; !drafts.empty();) {
    // The tickets only count what is open, so it does not matter which ending takes which.
    const uint64_t ticket = open.empty() ? 0 : open.extract(open.begin()).value();
    queue.push(takeDraft(drafts), {Role::Ends, ticket}, {});
  }
}

} // namespace warmgate::journal
