#include "gateway/net/dns/address_book.h"

#include <algorithm>

#include "gateway/net/clock.h"

namespace warmgate::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMinTtl = 1s;
constexpr Duration kMaxTtl = 5min;
// When DNS is slow or down, the last addresses are better than none.
constexpr Duration kPatience = 250ms;
constexpr Duration kStaleTtl = 5s;

} // namespace

AddressBook::AddressBook(EventLoop& loop, config::HostPort host,
                         std::vector<config::HostPort> servers, std::shared_ptr<LastAddresses> last,
                         std::function<void()> on_refreshed)
    : loop_(loop), host_(std::move(host)), servers_(std::move(servers)),
      last_(last ? std::move(last) : std::make_shared<LastAddresses>()),
      on_refreshed_(std::move(on_refreshed)),
      out_of_patience_(loop, [this](short) { keepFor(kStaleTtl); }) {
  if (host_.isIpAddress()) {
    addresses_ = resolve(host_).value_or(addresses_);
    expires_ = MonoTime::max();
  }
}

bool AddressBook::ensureFresh() {
  if (expires_ == MonoTime::max() || now() < expires_) {
    return true;
  }
  if (!lookup_) {
    addresses_ = last_->get();
    lookup_.emplace(loop_, host_, servers_, [this](auto answer) { onAnswer(std::move(answer)); });
    if (!addresses_.empty()) {
      out_of_patience_.runAfter(kPatience);
    }
  }
  return false;
}

void AddressBook::doubt() {
  if (expires_ != MonoTime::max() && !lookup_) {
    expires_ = {};
  }
}

void AddressBook::onAnswer(Result<DnsLookup::Answer> answer) {
  lookup_.reset();
  out_of_patience_.cancel();
  if (answer) {
    addresses_ = std::move(answer->addresses);
    last_->set(addresses_);
    keepFor(std::clamp(answer->ttl, kMinTtl, kMaxTtl));
  } else {
    failure_ = std::move(answer.error());
    keepFor(addresses_.empty() ? kMinTtl : kStaleTtl);
  }
}

void AddressBook::keepFor(Duration time) {
  expires_ = now() + time;
  on_refreshed_();
}

} // namespace warmgate::net
