#include "gateway/cluster/primary_finder.h"

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::gateway {

void PrimaryFinder::find(const http::Origin& origin) {
  origin_ = origin;
  if (!settings_.sentinel) {
    resolve(settings_.redis.address, first_book_, on_found_);
    return;
  }
  const std::vector<config::HostPort>& others = settings_.sentinel->others;
  const size_t turn = tries_++ % (others.size() + 1);
  first_book_.reset();
  primary_book_.reset();
  resolve(turn == 0 ? settings_.redis.address : others[turn - 1], first_book_,
          [this](Result<Found> sentinel) {
            sentinel ? askSentinel(std::move(*sentinel)) : on_found_(std::move(sentinel));
          });
}

void PrimaryFinder::resolve(const config::HostPort& name, std::optional<net::AddressBook>& book,
                            OnFound then) {
  const auto report = [this] {
    if (on_resolved_) {
      std::exchange(on_resolved_, nullptr)();
    }
  };
  net::AddressBook& known =
      book ? *book : book.emplace(loop_, name, origin_.resolvers, nullptr, report);
  on_resolved_ = [name, &known, then = std::move(then)] {
    then(known.addresses().empty() ? fail(known.failure())
                                   : Result<Found>(Found{name, known.addresses()}));
  };
  if (known.ensureFresh()) {
    report();
  }
}

void PrimaryFinder::askSentinel(Found sentinel) {
  const config::Sentinel asked = settings_.sentinel.value_or(config::Sentinel());
  const auto lose = [this, name = sentinel.name.text()](const std::string& cause) {
    on_found_(fail(fmt::format("the Sentinel at {}: {}", name, cause)));
  };
  origin_.address = sentinel.name;
  sentinel_ = std::make_unique<RedisConnection>(loop_, origin_, std::move(sentinel.addresses),
                                                config::RedisUrl{.password = asked.password}, lose);
  sentinel_->send({"SENTINEL", "get-master-addr-by-name", asked.primary}, [this, lose, asked](
                                                                              RedisValue reply) {
    const config::HostPort primary{std::string(reply[0].text()),
                                   config::parseNumber<uint16_t>(reply[1].text()).value_or(0)};
    sentinel_->close();
    primary.port != 0 ? resolve(primary, primary_book_, on_found_)
                      : lose("it knows no primary named " + asked.primary);
  });
}

void PrimaryFinder::cancel() {
  on_resolved_ = nullptr;
  if (first_book_) {
    first_book_->doubt();
  }
  if (sentinel_) {
    sentinel_->close();
    loop_.dispose(std::move(sentinel_));
  }
}

} // namespace warmgate::gateway
