#pragma once

#include <functional>

#include "config/base/result.h"
#include "gateway/discovery/source.h"

namespace warmgate::gateway {

// One engine on a list.
struct Listed {
  config::HostPort address; // Port 0 is that of the endpoint's URL.
  std::optional<config::Role> role;
  config::Presence presence = config::Presence::Ready;

  bool operator==(const Listed&) const = default;
};

// A source that gets whole lists of engines. An empty list counts, and a failure changes nothing.
class ListSource : public DiscoverySource {
public:
  static constexpr size_t kMaxListed = 16'384;

  ListSource(std::string name, std::function<void()> on_change)
      : name_(std::move(name)), on_change_(std::move(on_change)) {}

  // Each is called NAME@HOST, with its port if that is not the URL's.
  std::vector<config::Endpoint> membersOf(const config::Endpoint& declared) const override;
  bool hasResult() const override { return listed_ || !trouble_.empty(); }
  bool isBlind() const override { return !listed_; }
  std::optional<Status> status() const override {
    return Status{name_, listed_ ? listed_->size() : 0, trouble_};
  }

protected:
  void take(Result<std::vector<Listed>> list);

private:
  const std::string name_;
  const std::function<void()> on_change_;
  std::optional<std::vector<Listed>> listed_;
  std::string trouble_;
};

} // namespace warmgate::gateway
