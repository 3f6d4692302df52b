#include "gateway/cluster/owner_directory.h"

#include <fmt/core.h>

#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

constexpr size_t kMaxQuestions = 4096;
constexpr Duration kTimeToAnswer = std::chrono::seconds(2);

} // namespace

OwnerDirectory::OwnerDirectory(net::EventLoop& loop, Services& services, Channel& channel,
                               MessageCipher& cipher, Send send)
    : loop_(loop), services_(services), channel_(channel), cipher_(cipher), send_(std::move(send)),
      lifetime_seconds_(std::chrono::ceil<std::chrono::seconds>(
                            services.config.current()->config.journal.retain_owners)
                            .count()),
      last_number_(services.hasher.of(services.journal.run()).low) {}

std::string OwnerDirectory::nameOf(StoredId id) const {
  return "owner:" + services_.hasher.chain(id, {}).hex();
}

// The value repeats its name, so that it cannot be moved under another. No name has a space.
void OwnerDirectory::set(StoredId id, const Owner& owner, std::function<void()> on_set) {
  const std::string name = nameOf(id);
  channel_.set(name, cipher_.encrypt(fmt::format("{} {} {}", name, owner.key, owner.endpoint)),
               lifetime_seconds_, std::move(on_set));
}

void OwnerDirectory::publish(std::vector<OwnerStore::Row> rows, Owners::Done done) {
  loop_.post([this, rows = std::move(rows), done = std::move(done)] {
    const bool is_usable = isUsable();
    const bool is_awaited = is_usable && services_.cluster.state == ClusterStatus::State::Up;
    for (size_t i = 0; is_usable && i < rows.size(); ++i) {
      set(rows[i].id, rows[i].owner, [done, is_last = is_awaited && i + 1 == rows.size()] {
        if (is_last && done) {
          done(true);
        }
      });
    }
    // Do not wait for Redis: the other gateways can still ask for these owners.
    if (!is_awaited && done) {
      done(true);
    }
  });
}

void OwnerDirectory::find(std::shared_ptr<OwnerLookup> lookup, Owners::Done done) {
  loop_.post([this, lookup = std::move(lookup), done = std::move(done)] {
    if (!isUsable()) {
      done(false);
      return;
    }
    fetch(lookup, [this, lookup, done] { lookup->isComplete() ? done(true) : ask(lookup, done); });
  });
}

// Redis answers in order, so the last reply ends it.
void OwnerDirectory::fetch(const std::shared_ptr<OwnerLookup>& lookup,
                           const std::function<void()>& then) {
  for (size_t i = 0; i < lookup->ids.size(); ++i) {
    const std::string name = nameOf(lookup->ids[i]);
    channel_.get(name, [this, lookup, then, i, name](std::string_view encrypted) {
      const std::string text = cipher_.decrypt(encrypted).value_or("");
      const size_t last_space = text.rfind(' ');
      if (!lookup->owners[i] && text.starts_with(name + ' ') && last_space > name.size()) {
        lookup->owners[i] = {text.substr(name.size() + 1, last_space - name.size() - 1),
                             text.substr(last_space + 1)};
      }
      if (i + 1 == lookup->ids.size()) {
        then();
      }
    });
  }
}

void OwnerDirectory::ask(const std::shared_ptr<OwnerLookup>& lookup, const Owners::Done& done) {
  if (peers_ == 0U || asked_.size() == kMaxQuestions) {
    done(peers_ == 0U);
    return;
  }
  asked_[++last_number_] = {lookup, done, net::now()};
  send_({last_number_, lookup->ids});
}

void OwnerDirectory::hear(const Message::Question& question) {
  if (question.ids.empty()) {
    if (const auto asked = asked_.find(question.number); asked != asked_.end()) {
      ++asked->second.answers;
      review(peers_);
    }
    return;
  }
  const auto lookup = std::make_shared<OwnerLookup>(question.ids);
  services_.owners.findRecent(*lookup);
  services_.owners.findOnDisk(lookup, [this, lookup, number = question.number](bool was_read) {
    if (was_read) {
      loop_.post([this, lookup, number] { answer(number, *lookup); });
    }
  });
}

void OwnerDirectory::answer(uint64_t number, const OwnerLookup& found) {
  for (size_t i = 0; isUsable() && i < found.ids.size(); ++i) {
    if (const std::optional<Owner>& owner = found.owners[i]) {
      set(found.ids[i], *owner, [] {});
    }
  }
  send_({number});
}

void OwnerDirectory::review(std::optional<size_t> peers) {
  peers_ = peers;
  std::erase_if(asked_, [this](const auto& entry) {
    const Asked& asked = entry.second;
    const bool all_answered = peers_ && asked.answers >= *peers_;
    if (!all_answered && net::now() - asked.at < kTimeToAnswer) {
      return false;
    }
    if (isUsable()) {
      fetch(asked.lookup, [done = asked.done, all_answered] { done(all_answered); });
    } else {
      asked.done(false);
    }
    return true;
  });
}

} // namespace warmgate::gateway
