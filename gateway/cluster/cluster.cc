#include "gateway/cluster/cluster.h"

#include <array>
#include <random>

#include <spdlog/spdlog.h>

#include "config/base/wall_time.h"
#include "gateway/net/clock.h"

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBeatInterval = 250ms;
constexpr Duration kSlowAfter = 1s;
// A lease expires this long after its holder's last message.
constexpr Duration kLeaseTime = 1500ms;
constexpr Duration kOpeningLimit = 2s;
constexpr Duration kSilenceLimit = 5s;
constexpr Duration kHistoryLimit = 10s;
constexpr Duration kSpendRecordInterval = 5s;
// A gateway that took this one for dead has forgotten its load.
constexpr uint64_t kBeatsBetweenLoads = router::kLoadsRepeatEvery / kBeatInterval;
constexpr size_t kBlocksInEntry = 2048;

http::Origin originOf(const ConfigSnapshot& snapshot, const config::Cluster& settings) {
  return {.address = settings.redis.address,
          .timeouts = {.connect = kOpeningLimit},
          .resolvers = snapshot.config.resolvers,
          .http1_only = true};
}

} // namespace

std::string_view name(ClusterStatus::State state) {
  constexpr std::array<std::string_view, 5> kNames = {"off", "connecting", "up", "slow", "down"};
  return kNames[static_cast<size_t>(state)];
}

Cluster::Cluster(net::EventLoop& loop, Services& services, Orders& orders,
                 const config::Cluster& settings, std::function<void()> on_started)
    : services_(services), server_(settings.redis.address.text()),
      on_started_(std::move(on_started)), cipher_(settings.secret),
      channel_(loop, settings, originOf(*services.config.current(), settings), *this),
      directory_(
          loop, services, channel_, cipher_,
          [this](Message::Question question) { write({.questions = {std::move(question)}}); }),
      spend_(services.accounts),
      orders_(orders, channel_, cipher_,
              [this](Order order) { write({.orders = {std::move(order)}}); }),
      ticker_(loop, [this](short) { tick(); }) {
  services_.cluster.state = State::Connecting;
  setDecides(false);
}

void Cluster::setDecides(bool decides) {
  if (std::exchange(decides_, decides) != decides) {
    services_.router.with(&Router::setDecides, decides);
  }
}

void Cluster::introduce() {
  orders_.repeatAll();
  services_.router.with(&Router::repeatLoads);
  services_.router.with(&Router::repeatLeases, id_);
}

void Cluster::start() {
  started_at_ = net::now();
  ticker_.runSoon();
}

void Cluster::leave(std::function<void()> then) {
  recordPeersSpend();
  if (!channel_.isOpen()) {
    then();
    return;
  }
  on_left_ = std::move(then);
  beat(true);
  ticker_.runAfter(kSlowAfter);
}

void Cluster::beat(bool is_last) {
  SpendNews news = spend_.compose(net::now(), wallMicros());
  news.is_leaving = is_last;
  channel_.writeBeat(encrypted({.spend = std::move(news)}));
}

void Cluster::recordPeersSpend() {
  spend_recorded_at_ = net::now();
  if (!services_.config.current()->config.keys.empty()) {
    spend_.recordPeers([this](const auto& stated) { services_.journal.append(stated); });
  }
}

void Cluster::tick() {
  if (on_left_) {
    on_left_();
    return;
  }
  ticker_.runAfter(kBeatInterval);
  const MonoTime now = net::now();
  if (!is_opening_) {
    is_opening_ = true;
    opened_at_ = now;
    channel_.open(services_.config.current()->cluster_tls);
  } else if (const Duration limit = channel_.isOpen() ? kSilenceLimit : kOpeningLimit;
             now - echoed_.value_or(opened_at_) > limit) {
    giveUp("it has not answered for " + describeDuration(limit));
  } else if (channel_.isOpen()) {
    beat();
    judge();
    orders_.tick();
    if (++ticks_ % kBeatsBetweenLoads == 0) {
      services_.router.with(&Router::repeatLoads);
    }
  }
  if (now - spend_recorded_at_ > kSpendRecordInterval) {
    recordPeersSpend();
  }
  forgetSilentSince(now - kLeaseTime);
  const bool has_heard_all = echoed_ && *echoed_ - opened_at_ > kSlowAfter;
  directory_.review(has_heard_all ? std::optional(beat_at_.size()) : std::nullopt);
  setDecides(has_heard_all && services_.cluster.state == State::Up &&
             (beat_at_.empty() || services_.journal.run() < beat_at_.begin()->first));
}

// Each connection gets a new peer id. Releases sent under the old id may have been lost, so the
// other gateways let its leases expire.
void Cluster::onOpened() {
  std::random_device entropy;
  id_ = uint64_t{entropy()} << 32 | entropy();
  services_.router.with(&Router::setSharing, router::Sharing::Events);
  spend_.onOpened(id_, net::now());
  beat();
  introduce();
}

void Cluster::giveUp(const std::string& cause) {
  channel_.close();
  onLost(cause);
}

void Cluster::onLost(const std::string& cause) {
  is_opening_ = false;
  spend_.onLost();
  recordPeersSpend();
  echoed_.reset();
  services_.cluster.round_trip.reset();
  setState(State::Down, cause);
  services_.router.with(&Router::setSharing, router::Sharing::Off);
  services_.router.with(&Router::forgetPeer, id_);
  forgetSilentSince(MonoTime::max());
}

void Cluster::judge() {
  const MonoTime now = net::now();
  if (now - echoed_.value_or(opened_at_) > kSlowAfter) {
    setState(State::Slow, "it takes over " + describeDuration(kSlowAfter) + " to answer");
  } else if (echoed_ && !hears_history_) {
    // A gateway that is ready must know what the others tell a newcomer, and what has been spent.
    const bool lacks_spend =
        services_.config.current()->tenants.hasBudgets() && !spend_.isCaughtUp(now);
    if (on_started_ && (*echoed_ - opened_at_ < kBeatInterval / 2 || lacks_spend) &&
        now - started_at_ < kHistoryLimit) {
      return;
    }
    setState(State::Up, "");
  } else if (hears_history_ && (!on_started_ || now - started_at_ > kHistoryLimit)) {
    setState(State::Slow, "this gateway is behind in reading the notices");
  }
}

void Cluster::setState(State state, const std::string& cause) {
  ClusterStatus& status = services_.cluster;
  const bool has_new_cause = std::exchange(status.cause, cause) != cause;
  if (std::exchange(status.state, state) == state && !has_new_cause) {
    return;
  }
  services_.router.with(&Router::setSharing,
                        state == State::Up ? router::Sharing::Leases : router::Sharing::Events);
  if (state == State::Up) {
    spdlog::info("cluster: Redis at {} is up", server_);
    recordPeersSpend();
  } else {
    spdlog::warn("cluster: Redis at {} is {}: {}; calls go on without it", server_, name(state),
                 cause);
  }
  if (on_started_) {
    std::exchange(on_started_, nullptr)();
  }
}

void Cluster::forgetSilentSince(MonoTime moment) {
  std::erase_if(heard_at_, [this, moment](const auto& peer) {
    if (peer.second < moment) {
      services_.router.with(&Router::forgetPeer, peer.first);
      greeted_.erase(peer.first);
    }
    return peer.second < moment;
  });
  std::erase_if(beat_at_, [moment](const auto& run) { return run.second < moment; });
  services_.cluster.peers = beat_at_.size();
}

void Cluster::onEntry(std::string_view bytes, bool is_beat, Duration age) {
  const std::optional<std::string> plain = cipher_.decrypt(bytes);
  std::optional<Message> message = plain ? Message::decode(*plain) : std::nullopt;
  const bool is_self = message && message->run == services_.journal.run();
  if (!message || (is_self && message->peer != id_)) {
    return;
  }
  const MonoTime now = net::now();
  if (!is_self) {
    heard_at_[message->peer] = now;
  }
  if (is_beat && !is_self && greeted_.insert(message->peer).second) {
    introduce();
  }
  if (message->spend) {
    spend_.hear(message->peer, message->run, *message->spend, now);
    if (is_self && message->spend->is_leaving) {
      ticker_.runSoon();
    }
  }
  if (!is_beat) {
    hears_history_ = age > kLeaseTime;
    if (!is_self && !hears_history_) {
      hearNews(*message);
    }
    services_.router.with(
        &Router::hear,
        router::Peer{message->peer, std::move(message->run), is_self, hears_history_},
        message->events);
  } else if (is_self) {
    echoed_ = message->sent_at;
    services_.cluster.round_trip = now - message->sent_at;
    hears_history_ = hears_history_ && channel_.isBehind();
    judge();
  } else {
    beat_at_[message->run] = now;
    services_.cluster.peers = beat_at_.size();
  }
}

void Cluster::hearNews(const Message& message) {
  for (const Message::WarmerCount& count : message.counts) {
    services_.savings.onWarmerEnded(
        services_.warmIdOf(count.id, message.run),
        {.input_tokens = count.input_tokens, .cache_read_tokens = count.cached_tokens});
  }
  for (const Order& order : message.orders) {
    orders_.hear(order);
  }
  for (const Message::Question& question : message.questions) {
    directory_.hear(question);
  }
}

std::string Cluster::encrypted(Message message) {
  message.peer = id_;
  message.run = services_.journal.run();
  message.sent_at = net::now();
  return cipher_.encrypt(message.encode());
}

void Cluster::write(Message message) {
  if (channel_.isClogged()) {
    giveUp("it does not keep up with the notices");
  } else if (channel_.isOpen()) {
    channel_.writeEvents(encrypted(std::move(message)));
  }
}

void Cluster::flush() {
  std::vector<router::PeerEvent> events = services_.router.with(&Router::takePeerEvents);
  Message message;
  size_t blocks = 0;
  for (router::PeerEvent& event : events) {
    blocks += 1 + (event.prompt ? event.prompt->blocks().size() : 0);
    const bool is_last = &event == &events.back();
    message.events.push_back(std::move(event));
    if (blocks >= kBlocksInEntry || is_last) {
      write(std::exchange(message, {}));
      blocks = 0;
    }
  }
}

} // namespace warmgate::gateway
