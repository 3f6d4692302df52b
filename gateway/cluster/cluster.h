#pragma once

#include <functional>
#include <map>
#include <set>

#include "gateway/cluster/channel.h"
#include "gateway/cluster/message.h"
#include "gateway/cluster/message_cipher.h"
#include "gateway/cluster/order_exchange.h"
#include "gateway/cluster/owner_directory.h"
#include "gateway/runtime/services.h"

namespace warmgate::gateway {

// Carries the router's events to the other gateways and theirs to it, and judges who is alive,
// Redis included. It lives on the control loop, and no call depends on it.
class Cluster final : private Channel::Listener {
public:
  // `on_started` runs once: when it has read the history, or has found that it cannot.
  Cluster(net::EventLoop& loop, Services& services, Orders& orders, const config::Cluster& settings,
          std::function<void()> on_started);

  // The endpoints must have been probed, since a first probe clears what is known of a cache.
  void start();
  // Publishes the router's pending peer events.
  void flush();
  void share(const Message::WarmerCount& count) { write({.counts = {count}}); }
  void onHandedOver() { spend_.giveUpLedger(); }
  // Tells the others of the last spend, and runs `then` once Redis has it or has been given up.
  void leave(std::function<void()> then);
  OwnerDirectory& directory() { return directory_; }

private:
  using State = ClusterStatus::State;

  void onOpened() override;
  void onEntry(std::string_view bytes, bool is_beat, Duration age) override;
  void onLost(const std::string& cause) override;

  void hearNews(const Message& message);
  void tick();
  // Says again all that another gateway needs to know of this one.
  void introduce();
  void setDecides(bool decides);
  void beat(bool is_last = false);
  void recordPeersSpend();
  void giveUp(const std::string& cause);
  void write(Message message);
  std::string encrypted(Message message);
  void judge();
  void setState(State state, const std::string& cause);
  void forgetSilentSince(MonoTime moment);

  Services& services_;
  const std::string server_;
  std::function<void()> on_started_;
  MessageCipher cipher_;
  Channel channel_;
  OwnerDirectory directory_;
  SpendExchange spend_;
  OrderExchange orders_;
  uint64_t ticks_ = 0;
  bool decides_ = true;
  MonoTime spend_recorded_at_;
  std::function<void()> on_left_;
  net::Event ticker_;
  uint64_t id_ = 0;
  std::map<uint64_t, MonoTime> heard_at_;   // When each other peer was last heard.
  std::map<std::string, MonoTime> beat_at_; // The last heartbeat of each other run.
  std::set<uint64_t> greeted_;              // Of the peers that are heard.
  bool hears_history_ = false;
  bool is_opening_ = false; // Or open.
  MonoTime opened_at_;
  std::optional<MonoTime> echoed_; // When the last beat that came back was sent.
  MonoTime started_at_;
};

} // namespace warmgate::gateway
