#pragma once

#include <map>

#include "gateway/cluster/channel.h"
#include "gateway/cluster/message.h"
#include "gateway/cluster/message_cipher.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// The cluster's owners of stored responses, each under a key in Redis. Redis may have lost its
// keys, so before an owner counts as unknown, the other gateways are asked to publish it again.
class OwnerDirectory final : public Owners::Directory {
public:
  using Send = std::function<void(Message::Question)>;

  OwnerDirectory(net::EventLoop& loop, Services& services, Channel& channel, MessageCipher& cipher,
                 Send send);

  // From any thread.
  void publish(std::vector<OwnerStore::Row> rows, Owners::Done done) override;
  void find(std::shared_ptr<OwnerLookup> lookup, Owners::Done done) override;

  // Another gateway's question, or its answer to one.
  void hear(const Message::Question& question);
  // Ends the questions that every peer has answered, or that are overdue. `peers` is absent until
  // the other gateways' heartbeats have had time to arrive.
  void review(std::optional<size_t> peers);

private:
  struct Asked {
    std::shared_ptr<OwnerLookup> lookup;
    Owners::Done done;
    MonoTime at;
    size_t answers = 0;
  };

  bool isUsable() const { return channel_.isOpen() && !channel_.isClogged(); }
  std::string nameOf(StoredId id) const;
  void set(StoredId id, const Owner& owner, std::function<void()> on_set);
  void fetch(const std::shared_ptr<OwnerLookup>& lookup, const std::function<void()>& then);
  void ask(const std::shared_ptr<OwnerLookup>& lookup, const Owners::Done& done);
  void answer(uint64_t number, const OwnerLookup& found);

  net::EventLoop& loop_;
  Services& services_;
  Channel& channel_;
  MessageCipher& cipher_;
  const Send send_;
  const int64_t lifetime_seconds_;
  std::optional<size_t> peers_;
  uint64_t last_number_;
  std::map<uint64_t, Asked> asked_;
};

} // namespace warmgate::gateway
