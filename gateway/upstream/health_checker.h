#pragma once

#include <functional>
#include <optional>
#include <string>

#include "gateway/host/upstream.h"
#include "gateway/http/client/fetch.h"
#include "gateway/runtime/services.h"
#include "gateway/upstream/engine_layout.h"
#include "gateway/upstream/engine_metrics.h"
#include "gateway/upstream/model_list.h"

namespace warmgate::gateway {

// Finds out what engine an endpoint runs and whether it is up, and keeps the router informed.
class HealthChecker {
public:
  // `on_news` runs after its first result, and whenever it has found another layout.
  using OnNews = std::function<void(const std::optional<EngineLayout>&)>;
  HealthChecker(net::EventLoop& loop, Services& services, std::shared_ptr<const Host> host,
                OnNews on_news);

  // Goes on with new settings for the same endpoint.
  void update(std::shared_ptr<const Host> host);
  bool hasResult() const { return reported_.has_value(); }
  // Reports that the router's outlier detector has ejected the endpoint, or let it back in.
  void reportEjection(const router::effect::ReportEjection& ejection);

private:
  using Step = void (HealthChecker::*)(const http::Response&);

  const config::EngineProfile& engine() const { return config::profileOf(seen_.engine); }
  bool detectsEngine() const { return host_->settings.engine == config::EngineKind::Auto; }
  void probe();
  // `next` gets any response but "still loading".
  void ask(http::Request request, Step next);
  void getPage(std::string_view path, Step next);
  void askForModels(std::string_view after = {});
  void onProps(const http::Response& response);
  void onSlotAction(const http::Response& response);
  void onModels(const http::Response& response);
  void onVersion(const http::Response& response);
  void askIfReady();
  void onReady(const http::Response& response);
  void onOlderReady(const http::Response& response);
  void onMetrics(const http::Response& response);
  void onLayout(const http::Response& response);
  void onNoResponse(const http::Failure& failure, Step next);
  enum class Trouble : uint8_t { Error, ErrorInList, Silence };
  void onFailure(std::string_view cause, Trouble trouble = Trouble::Error);
  void probeAgainSoon();
  Duration intervalIn(journal::EndpointState state) const;
  void report(journal::EndpointState state, std::string_view cause = {});

  net::EventLoop& loop_;
  Services& services_;
  std::shared_ptr<const Host> host_;
  std::unique_ptr<Upstream> upstream_;
  OnNews on_news_;
  net::Event next_probe_;
  std::optional<http::Fetch> fetch_;

  router::HealthReport seen_;
  std::optional<journal::EndpointState> reported_;
  std::string process_marker_; // It differs after each restart of llama-server.
  EngineMetrics metrics_;      // The last that vLLM or SGLang gave.
  ModelList list_;             // As far as its pages have come.
  std::optional<EngineLayout> layout_;
  size_t ranks_in_metrics_ = 0;
  bool needs_layout_ = false;
  bool has_new_layout_ = false;
  bool is_asleep_ = false;
  int failures_in_a_row_ = 0;
  bool warned_of_key_ = false;
  bool props_want_key_ = false;
};

} // namespace warmgate::gateway
