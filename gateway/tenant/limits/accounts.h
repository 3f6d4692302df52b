#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "gateway/tenant/limits/account.h"
#include "journal/writer/ledger.h"

namespace warmgate::gateway {

// Every key's account, by its name. A name keeps its spend while its key is out of the config, so
// taking a key out and back refills nothing. It is thread-safe.
class Accounts {
public:
  using List = std::vector<std::shared_ptr<Account>>;

  std::shared_ptr<Account> findOrAdd(const std::string& name);
  List all() const;
  // Forgets those that nothing uses, and whose windows have all ended.
  void dropUnused(int32_t day);

  // Adds the spend of an earlier process.
  void inherit(const journal::Ledger& ledger);
  // Its id, and the size of the cluster that it last knew. The id is empty until the journal is
  // open.
  std::pair<std::string, size_t> ledger() const;

  Share share() const { return {gateways_, is_cut_off_, knowledge_}; }
  void setShare(Share share) {
    gateways_ = share.gateways;
    is_cut_off_ = share.is_cut_off;
    knowledge_ = share.knowledge;
  }
  // Each is listed once, until it has made a report.
  void onChanged(std::weak_ptr<Account> account);
  List takeChanged();

private:
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Account>> by_name_;
  std::string ledger_id_;
  size_t ledger_gateways_ = 0;
  std::atomic<size_t> gateways_{1};
  std::atomic<bool> is_cut_off_{false};
  std::atomic<Share::Knowledge> knowledge_{Share::Knowledge::Heard};
  std::mutex changed_mutex_; // Taken under an account's lock.
  std::vector<std::weak_ptr<Account>> changed_;
};

} // namespace warmgate::gateway
