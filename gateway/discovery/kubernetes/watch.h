#pragma once

#include <functional>
#include <map>

#include "config/base/json.h"
#include "gateway/http/client/pool.h"

namespace warmgate::gateway::kubernetes {

using Objects = std::map<std::string, Json>; // By name.

// What to list. `filter` is "labelSelector" or "fieldSelector".
struct Collection {
  std::string_view group; // Such as "/api/v1".
  std::string_view resource;
  std::string_view filter;
  std::string selector;

  bool operator==(const Collection&) const = default;
};

// Keeps a copy of a collection, by a list and then a watch. After any trouble it lists again.
class Watch final : private http::ResponseHandler {
public:
  // It gets null after a failure, with the cause. It must not destroy the watch.
  using OnNews = std::function<void(const Objects*, const std::string& trouble)>;

  Watch(net::EventLoop& loop, config::Kubernetes settings, std::vector<config::HostPort> resolvers,
        Collection collection, OnNews on_news);

  const Collection& collection() const { return collection_; }

private:
  Result<void> ask();
  Result<std::string> readAccount(std::string_view name) const;
  void onResponseHead(http::ResponseHead head) override { status_ = head.status; }
  void onResponseBody(std::string_view bytes) override;
  void onResponseEnd() override;
  void onFailure(const http::Failure& failure) override { giveUp(failure.cause); }
  void takePage(const Json& page);
  // False if the watch cannot go on.
  bool takeEvent(std::string_view line);
  void giveUp(const std::string& cause);

  net::EventLoop& loop_;
  const config::Kubernetes settings_;
  const std::vector<config::HostPort> resolvers_;
  const Collection collection_;
  const OnNews on_news_;
  Objects objects_;
  Objects listing_; // The pages so far.
  std::string next_page_;
  std::string version_; // Empty until a list is whole.
  int status_ = 0;
  bool is_telling_ = false;
  std::string unread_;
  Duration backoff_{};
  MonoTime asked_at_;
  std::optional<http::Pool> pool_;
  std::optional<http::Exchange> exchange_;
  net::Event next_request_;
  net::Event tell_;
};

} // namespace warmgate::gateway::kubernetes
