#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gateway/tenant/limits/accounts.h"

namespace warmgate::gateway {

// What one heartbeat says of keys. Its totals replace earlier ones, so a repeat does no harm.
struct SpendNews {
  struct Relayed {
    std::string ledger;
    journal::KeySpend total;
  };

  std::string ledger; // Empty while another process has the sender's journal.
  uint64_t serial = 0;
  bool is_leaving = false;
  std::map<uint64_t, uint64_t> heard; // By each peer's id, the serial of its last news.
  std::vector<KeyReport> own;
  std::vector<Relayed> relayed; // Those of other ledgers, for gateways that lack them.
};

// Keeps this gateway's accounts and its peers' in step. Redis stores nothing of them: each gateway
// says what has changed with each heartbeat, and all that it knows whenever one has connected. It
// has no I/O and no clock.
class SpendExchange {
public:
  using Record = std::function<void(const journal::SpendStated&)>;

  explicit SpendExchange(Accounts& accounts);

  // `id` is this gateway's on the new connection.
  void onOpened(uint64_t id, MonoTime now);
  void onLost();
  SpendNews compose(MonoTime now, int64_t epoch_us);
  void hear(uint64_t id, const std::string& run, const SpendNews& news, MonoTime now);
  // Whether every other gateway has told this one all that it knows.
  bool isCaughtUp(MonoTime now) const;
  // After a hot restart, the new process speaks for the ledger.
  void giveUpLedger() { has_ledger_ = false; }
  // States what has been learned since the last time, so that a restart without Redis still knows.
  void recordPeers(const Record& record);

private:
  struct Peer {
    uint64_t id = 0;
    MonoTime heard_at;
    uint64_t serial = 0;
    std::optional<uint64_t> has_heard; // Of our serials, on this connection.
    std::set<std::shared_ptr<Account>> loaded;
  };

  void resendAll();
  void hearTotal(const std::string& ledger, const journal::KeySpend& total, bool is_first_hand);
  static void unload(const std::string& run, const Peer& peer, MonoTime now);
  void confirmRound();
  void updateShare(MonoTime now);

  Accounts& accounts_;
  uint64_t id_ = 0;
  std::optional<MonoTime> opened_at_; // Absent while there is no connection.
  MonoTime echoed_at_;
  uint64_t serial_ = 0;
  uint64_t echoed_ = 0;
  uint64_t round_ = 1; // Once all have heard this serial, the round is confirmed.
  int64_t as_of_us_ = 0;
  bool has_ledger_ = true;
  bool has_heard_ = false;   // It has been caught up.
  bool has_settled_ = false; // It has been connected long enough to know who else is there.
  std::map<std::string, Peer> peers_; // By run.
  Accounts::List to_resend_;
  std::set<std::shared_ptr<Account>> unconfirmed_;
  std::map<std::string, std::map<std::string, journal::KeySpend>> unrecorded_; // By ledger and key.
  size_t recorded_gateways_ = 0;
};

} // namespace warmgate::gateway
