// A cluster's budget, with news that takes any time to arrive.
#include <deque>
#include <random>

#include <gtest/gtest.h>

#include "gateway/cluster/message.h"

namespace warmgate::gateway {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kBudget = 100'000;
constexpr int64_t kExpected = 100;
constexpr int64_t kWorst = 400;
constexpr int32_t kToday = 20'000;
constexpr Estimate kEstimate{kToday, {kExpected}, {kWorst}};

struct BudgetedGateway {
  explicit BudgetedGateway(uint64_t number) : id(number + 1), run(std::to_string(number)) {
    accounts.inherit({.id = run});
    account->configure({.budget = config::Budget{.limit = kBudget}});
  }

  uint64_t id;
  const std::string run;
  Accounts accounts;
  const std::shared_ptr<Account> account = accounts.findOrAdd("a");
  SpendExchange exchange{accounts};
  size_t read = 0;
  int running = 0;
};

class BudgetedCluster {
public:
  BudgetedCluster(size_t size, unsigned seed) : random_(seed) {
    for (size_t number = 0; number < size; ++number) {
      gateways.emplace_back(number);
    }
    connect();
  }

  void connect() {
    stream_.clear();
    for (BudgetedGateway& gateway : gateways) {
      gateway.read = 0;
      gateway.exchange.onOpened(gateway.id += 100, now_);
    }
    is_up_ = true;
    settle();
  }

  void loseRedis() {
    is_up_ = false;
    for (BudgetedGateway& gateway : gateways) {
      gateway.exchange.onLost();
    }
  }

  // Some gateways get far more turns than others, so their news is far fresher.
  void step() {
    now_ += 100us;
    BudgetedGateway& gateway = gateways[std::min(pick(gateways.size()), pick(gateways.size()))];
    const size_t action = pick(20);
    if (action == 0 && is_up_) {
      beat(gateway);
    } else if (action == 1 && is_up_) {
      read(gateway, pick(4));
    } else if (action < 10 && gateway.running > 0) {
      end(gateway);
    } else {
      for (size_t calls = pick(200) == 0 ? 256 : 1; calls > 0; --calls) {
        gateway.running += gateway.account->tryReserve(kEstimate, now_) ? 1 : 0;
      }
    }
  }

  void settle() {
    for (int round = 0; round < 8; ++round) {
      now_ += 250ms;
      for (BudgetedGateway& gateway : gateways) {
        while (gateway.running > 0) {
          end(gateway);
        }
        read(gateway, stream_.size());
        beat(gateway);
      }
    }
  }

  std::deque<BudgetedGateway> gateways;
  int64_t spent = 0;

private:
  size_t pick(size_t below) { return random_() % below; }

  void end(BudgetedGateway& gateway) {
    const int64_t cost = pick(2) == 0 ? kWorst : static_cast<int64_t>(pick(kWorst));
    gateway.account->settle(kEstimate, {cost}, now_);
    spent += cost;
    --gateway.running;
  }

  void beat(BudgetedGateway& gateway) {
    const Message message{.peer = gateway.id,
                          .run = gateway.run,
                          .spend = gateway.exchange.compose(now_, kToday * journal::kDayUs)};
    stream_.push_back(message.encode());
  }

  void read(BudgetedGateway& gateway, size_t most) {
    for (; most > 0 && gateway.read < stream_.size(); --most) {
      const Message message = Message::decode(stream_[gateway.read++]).value();
      gateway.exchange.hear(message.peer, message.run, message.spend.value(), now_);
    }
  }

  std::mt19937 random_;
  MonoTime now_ = MonoTime() + 1h;
  std::vector<std::string> stream_;
  bool is_up_ = false;
};

TEST(ClusterBudgetTest, ItOvershootsByAtMostACallForEachGatewayAndTheTotalsAgree) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const size_t size = 1 + seed % 5;
    BudgetedCluster cluster(size, seed);
    for (unsigned step = 0; step < 12'000; ++step) {
      if (seed % 2 == 1 && step == 20 * seed) {
        cluster.loseRedis();
      } else if (seed % 2 == 1 && step == 6000) {
        cluster.connect();
      } else if (step > 8000 && step % 500 == 0) {
        cluster.settle();
      }
      cluster.step();
    }
    cluster.settle();
    EXPECT_LE(cluster.spent, kBudget + static_cast<int64_t>(size) * kWorst - kExpected);
    EXPECT_GT(cluster.spent, kBudget - kWorst);
    for (const BudgetedGateway& gateway : cluster.gateways) {
      EXPECT_EQ(gateway.account->spent(journal::Per::Month, kToday).tokens, cluster.spent);
    }
  }
}

} // namespace
} // namespace warmgate::gateway
