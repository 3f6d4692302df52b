#include "gateway/server/gateway.h"

#include <deque>
#include <thread>

#include <sched.h>
#include <spdlog/spdlog.h>

#include "config/base/overloaded.h"
#include "config/version.h"
#include "gateway/admin/admin_handler.h"
#include "gateway/call/call.h"
#include "gateway/cluster/cluster.h"
#include "gateway/net/listener.h"
#include "gateway/runtime/worker.h"
#include "gateway/server/host_registry.h"
#include "gateway/upstream/prewarm_job.h"
#include "gateway/upstream/slot_copy_job.h"

namespace warmgate::gateway {
namespace {

size_t usableCores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return known ? CPU_COUNT(&allowed) : std::max(std::thread::hardware_concurrency(), 1U);
}

void warnIfShortOfDescriptors(const config::Limits& limits) {
  if (const size_t possible = ConnectionLimiter::forApplications(limits).served;
      possible < limits.max_connections) {
    spdlog::warn("the limit on open files allows {} connections, fewer than "
                 "limits.max_connections; raise it with ulimit -n or LimitNOFILE",
                 possible);
  }
}

// The control loop accepts, checks health, keeps the router's deadlines, talks to Redis and serves
// the admin port.
class GatewayImpl final : public Gateway {
public:
  // These two post to the loops, so they must stop before the loops are destroyed.
  ~GatewayImpl() override {
    if (owners_) {
      owners_->close();
    }
    if (journal_) {
      journal_->close();
    }
  }

  Result<void> start(const std::shared_ptr<const ConfigSnapshot>& snapshot, config::Loader load) {
    const config::Config& config = snapshot->config;
    discovery_.configure(config);
    discovery_.awaitFirstResults();
    if (auto listening = listen(config); !listening) {
      return listening;
    }
    auto writer =
        journal::Writer::open({.settings = config.journal,
                               .version = std::string(version()),
                               .warn = [](std::string_view text) { spdlog::warn("{}", text); }});
    if (!writer) {
      return fail(writer.error());
    }
    journal_ = std::move(*writer);

    auto owners = Owners::open(config.journal);
    if (!owners) {
      return fail(owners.error());
    }
    owners_ = std::move(*owners);
    services_.emplace(snapshot, *journal_, *owners_, control_,
                      [this](const router::Effect& effect) { dispatch(effect); });
    for (size_t i = 0; i < config.workers.value_or(usableCores()); ++i) {
      workers_.emplace_back(i, *services_, Call::make);
    }
    if (config.cluster) {
      joinCluster(*config.cluster);
    }
    registry_.emplace(control_, *services_, discovery_, workers_,
                      [this] { cluster_ ? cluster_->start() : markStarted(); });
    registry_->apply(snapshot);
    reloader_.emplace(*services_, std::move(load),
                      [this](const auto& next) { registry_->apply(next); });
    history_.emplace(control_, *services_);
    queries_.emplace(control_, *services_);
    warnIfShortOfDescriptors(config.limits);
    return {};
  }

  void run() override {
    std::vector<std::jthread> threads;
    for (Worker& worker : workers_) {
      threads.emplace_back([&worker] { worker.loop().run(); });
    }
    control_.run();
  }

  void stop() override {
    control_.post([this] { drain(); });
  }

  void reload() override {
    control_.post([this] { std::ignore = reloader_->reload(); });
  }

  config::HostPort address() const override { return listener_->address(); }
  config::HostPort adminAddress() const override { return admin_listener_->address(); }
  net::EventLoop& controlLoop() override { return control_; }
  void waitUntilStarted() const override { services_->started.wait(false); }

private:
  void drain() {
    if (services_->draining.exchange(true)) {
      finish();
      return;
    }
    const Duration limit = services_->config.current()->config.drain;
    spdlog::info("draining for up to {}", describeDuration(limit));
    services_->router.with(&Router::drain);
    drain_deadline_.runAfter(limit);
    for (Worker& worker : workers_) {
      worker.loop().post([this, &worker] {
        worker.server().drain([this] { control_.post([this] { countQuiet(); }); });
      });
    }
  }

  Result<void> listen(const config::Config& config) {
    auto listener = net::Listener::open(control_, config.listen,
                                        [this](net::Fd socket) { handOver(std::move(socket)); });
    if (!listener) {
      return fail(listener.error());
    }
    auto admin = net::Listener::open(control_, config.admin_listen,
                                     [this](net::Fd socket) { adoptAdmin(std::move(socket)); });
    if (!admin) {
      return fail(admin.error());
    }
    listener_ = std::move(*listener);
    admin_listener_ = std::move(*admin);
    return {};
  }

  void joinCluster(const config::Cluster& settings) {
    cluster_.emplace(control_, *services_, settings, [this] { markStarted(); });
    owners_->setDirectory(cluster_->directory());
    services_->share_warmer_usage = [this](router::WarmerId id, const journal::Usage& usage) {
      control_.post(
          [this, count = Message::WarmerCount{id, usage.input_tokens, usage.cache_read_tokens}] {
            cluster_->share(count);
          });
    };
  }

  void markStarted() {
    services_->started = true;
    services_->started.notify_all();
  }

  // Round robin, since the kernel's own choice can pile a few long-lived connections on one worker.
  void handOver(net::Fd socket) {
    const std::shared_ptr<const ConfigSnapshot> snapshot = services_->config.current();
    const config::Limits& limits = snapshot->config.limits;
    auto admission =
        services_->connections.admit(ConnectionLimiter::forApplications(limits), limits);
    if (!admission) {
      return;
    }
    admission->tls = snapshot->tls;
    Worker& worker = workers_[accepted_++ % workers_.size()];
    worker.loop().post([&worker, terms = std::move(*admission),
                        shared = std::make_shared<net::Fd>(std::move(socket))]() mutable {
      worker.server().adopt(std::move(*shared), std::move(terms));
    });
  }

  void adoptAdmin(net::Fd socket) {
    const config::Limits limits = services_->config.current()->config.limits;
    if (auto admission = admin_connections_.admit(ConnectionLimiter::forAdmin(), limits)) {
      admin_.adopt(std::move(socket), std::move(*admission));
    }
  }

  void dispatch(const router::Effect& next) {
    using namespace router::effect; // NOLINT(google-build-using-namespace)
    match(
        next,
        [this](const WakeCall& wake) {
          onWorker(wake, [](Worker& worker, const auto& it) { worker.wake(it.call); });
        },
        [this](const StartPrewarm& start) { onWorker(start, startPrewarm); },
        [this](const CancelPrewarm& cancel) {
          onWorker(cancel, [](Worker& worker, const auto& it) { worker.cancelJob(it.warmer); });
        },
        [this](const StartCopy& start) { onWorker(start, startCopy); },
        [this](const Advise& advise) {
          if (const auto host = services_->config.host(advise.endpoint)) {
            spdlog::warn("endpoint {}: {}", host->settings.name, advise.advice);
          }
        },
        [this](const ReportEjection& report) {
          control_.post(
              [this, report] { registry_->reportEjection(report.endpoint, report.is_ejected); });
        },
        [this](const ReportState& report) { recordState(report); },
        [this](const TakePeerEvents&) { control_.post([this] { cluster_->flush(); }); });
  }

  void onWorker(const auto& effect, auto perform) {
    Worker& worker = workers_[effect.worker];
    worker.loop().post([&worker, effect, perform] { perform(worker, effect); });
  }

  void recordState(const router::effect::ReportState& report) {
    if (const auto host = services_->config.host(report.endpoint)) {
      journal_->append(journal::EndpointChanged{
          host->settings.name, report.state, report.engine ? name(*report.engine) : "",
          report.role ? name(*report.role) : "", report.restarted});
      spdlog::debug("endpoint {}: {}", host->settings.name, name(report.state));
    }
  }

  void countQuiet() {
    if (++quiet_ == workers_.size()) {
      finish();
    }
  }

  void finish() {
    if (!listener_) {
      return;
    }
    listener_.reset();
    for (Worker& worker : workers_) {
      worker.loop().post([&worker] { worker.stop(); });
    }
    admin_.closeAll();
    control_.stop();
  }

  std::unique_ptr<journal::Writer> journal_;
  std::unique_ptr<Owners> owners_;
  ConnectionLimiter admin_connections_;
  net::EventLoop control_{net::EventLoop::Timers::Precise};
  std::optional<Services> services_;
  std::deque<Worker> workers_;
  std::optional<Cluster> cluster_;
  Discovery discovery_{control_, [this] {
                         if (registry_) {
                           registry_->onDiscovered();
                         }
                       }};
  std::optional<HostRegistry> registry_;
  std::optional<Reloader> reloader_;
  std::optional<History> history_;
  std::optional<JournalQueries> queries_;
  http::Server admin_{control_, [this](http::ServerStream& stream, MonoTime) {
                        return std::make_unique<AdminHandler>(*services_, *reloader_, discovery_,
                                                              *history_, *queries_, stream);
                      }};
  std::unique_ptr<net::Listener> listener_;
  std::unique_ptr<net::Listener> admin_listener_;
  net::Event drain_deadline_{control_, [this](short) { finish(); }};
  size_t accepted_ = 0;
  size_t quiet_ = 0;
};

} // namespace

Result<std::unique_ptr<Gateway>> Gateway::open(std::shared_ptr<const ConfigSnapshot> snapshot,
                                               config::Loader load) {
  auto gateway = std::make_unique<GatewayImpl>();
  if (const auto started = gateway->start(snapshot, std::move(load)); !started) {
    return fail(started.error());
  }
  return std::unique_ptr<Gateway>(std::move(gateway));
}

} // namespace warmgate::gateway
