#include "gateway/server/gateway.h"

#include <deque>
#include <thread>

#include <spdlog/spdlog.h>

#include "config/base/overloaded.h"
#include "config/version.h"
#include "gateway/admin/admin_handler.h"
#include "gateway/call/call.h"
#include "gateway/cluster/cluster.h"
#include "gateway/net/socket.h"
#include "gateway/restart/handover.h"
#include "gateway/restart/protocol.h"
#include "gateway/restart/takeover.h"
#include "gateway/runtime/worker.h"
#include "gateway/server/cores.h"
#include "gateway/server/host_registry.h"
#include "gateway/server/ports.h"
#include "gateway/tenant/jwt/key_fetcher.h"
#include "gateway/upstream/prewarm_job.h"
#include "gateway/upstream/slot_copy_job.h"
#include "gateway/upstream/warm_drains.h"

namespace warmgate::gateway {
namespace {

void warnIfShortOfDescriptors(const config::Limits& limits) {
  if (const size_t possible = ConnectionLimiter::forApplications(limits).served;
      possible < limits.max_connections) {
    spdlog::warn("the limit on open files allows {} connections, fewer than "
                 "limits.max_connections; raise it with ulimit -n or LimitNOFILE",
                 possible);
  }
}

// The front loop does the little that calls wait for: it accepts, and keeps the router's deadlines.
// The control loop checks health, reloads, reads KV events, talks to Redis and serves the admin
// port.
class GatewayImpl final : public Gateway {
public:
  // These post to the loops, so they must stop before the loops are destroyed.
  ~GatewayImpl() override {
    stopFront();
    std::ranges::for_each(workers_, &Worker::joinHelper);
    reloader_.reset();
    if (owners_) {
      owners_->close();
    }
    if (journal_) {
      journal_->close();
    }
  }

  Result<void> start(const std::shared_ptr<const ConfigSnapshot>& snapshot, Options options) {
    const config::Config& config = snapshot->config;
    discovery_.configure(config);
    discovery_.awaitFirstResults();
    // The running process knows the fleet, and must not give way to one that does not.
    if (auto sight = discovery_.checkSight(); !sight && options.takes_over) {
      return sight;
    }
    restart_command_ = std::move(options.restart_command);
    if (auto bound = bind(config, options.takes_over); !bound) {
      return bound;
    }
    auto writer = journal::Writer::open(
        {.settings = config.journal,
         .version = std::string(version()),
         .warn = [](std::string_view text) { spdlog::warn("{}", text); },
         .takes_over = takeover_.has_value(),
         .on_inherited = std::bind_front(&Accounts::inherit, snapshot->tenants.accounts())});
    if (!writer) {
      return fail(writer.error());
    }
    journal_ = std::move(*writer);

    auto owners = Owners::open(config.journal, takeover_.has_value());
    if (!owners) {
      return fail(owners.error());
    }
    owners_ = std::move(*owners);
    services_.emplace(
        snapshot, *journal_, *owners_, front_,
        [this](const router::Effect& effect) { dispatch(effect); },
        takeover_ ? takeover_->seed : "");
    for (size_t i = 0, count = config.workers.value_or(usableCores()); i < count; ++i) {
      workers_.emplace_back(i, *services_, Call::make);
    }
    orders_.emplace(*services_);
    drains_.emplace(control_, *services_);
    if (config.cluster) {
      joinCluster(*config.cluster);
    }
    front_thread_ = std::jthread([this] { front_.run(); });
    if (!takeover_) {
      beginAccepting({});
    }
    registry_.emplace(control_, *services_, discovery_, workers_,
                      [this] { cluster_ ? cluster_->start() : onRoutingReady(); });
    apply(snapshot);
    actions_.emplace(control_, *journal_);
    reloader_.emplace(control_, *services_, *actions_, std::move(options.load),
                      std::bind_front(&GatewayImpl::apply, this));
    history_.emplace(control_, *services_);
    queries_.emplace(control_, *services_);
    warnIfShortOfDescriptors(config.limits);
    return {};
  }

  Result<void> run() override {
    std::vector<std::jthread> threads;
    for (Worker& worker : workers_) {
      threads.emplace_back([&worker] { worker.loop().run(); });
    }
    control_.run();
    stopFront();
    return outcome_;
  }

  void stop() override {
    control_.post([this] { onSignal(); });
  }

  void reload() override {
    control_.post([this] { reloader_->reload({"SIGHUP"}); });
  }

  config::HostPort address() const override { return address_; }
  config::HostPort adminAddress() const override { return admin_address_; }
  net::EventLoop& controlLoop() override { return control_; }
  void waitUntilStarted() const override { services_->started.wait(false); }

private:
  void stopFront() {
    front_.stop();
    front_thread_ = {};
  }

  Result<void> bind(const config::Config& config, bool takes_over) {
    if (takes_over) {
      auto takeover = Takeover::begin(config);
      if (!takeover) {
        return fail(takeover.error());
      }
      takeover_ = std::move(*takeover);
      sockets_ = {std::move(takeover_->applications), std::move(takeover_->admin)};
    }
    return Ports::bind(config, std::move(sockets_)).map([this](Ports::Sockets sockets) {
      address_ = net::localAddress(sockets.applications);
      admin_address_ = net::localAddress(sockets.admin);
      sockets_ = std::move(sockets);
    });
  }

  void apply(const std::shared_ptr<const ConfigSnapshot>& snapshot) {
    const config::Config& config = snapshot->config;
    if (!config.jwt) {
      key_fetcher_.reset();
    } else if (!key_fetcher_ || !key_fetcher_->serves(config)) {
      key_fetcher_.emplace(control_, *config.jwt, config.resolvers, snapshot->tenants.signingKeys(),
                           [this] { checkStarted(); });
    }
    snapshot->tenants.applyLimits();
    registry_->apply(snapshot);
    drains_->configure(config);
    checkStarted();
  }

  void onSignal() {
    if (std::exchange(has_had_signal_, true) || !ports_) {
      finish();
    } else if (!services_->draining) {
      handover_.reset();
      beginDrain();
      ports_->closeGently([this] { drainWorkers(); });
    }
  }

  void onHandedOver() {
    control_.post([this] { handover_.reset(); });
    if (cluster_) {
      cluster_->onHandedOver();
    }
    beginDrain();
    ports_->leave();
    admin_.drain([] {});
    drainWorkers();
  }

  void beginDrain() {
    services_->draining = true;
    const Duration limit = services_->config.current()->config.drain;
    spdlog::info("draining for up to {}", describeDuration(limit));
    services_->router.with(&Router::drain);
    drain_deadline_.runAfter(limit);
  }

  void drainWorkers() {
    for (Worker& worker : workers_) {
      worker.loop().post([this, &worker] {
        worker.server().drain([this] { control_.post([this] { countQuiet(); }); });
      });
    }
  }

  void beginAccepting(net::Fd restarts) {
    ports_.emplace(control_, front_, *services_, workers_, admin_, std::move(sockets_));
    if (restart_command_.empty()) {
      return;
    }
    const std::string name = restartSocketOf(services_->config.current()->config.journal.dir);
    auto listener = restarts ? std::move(restarts) : net::LocalChannel::listen(name);
    if (name.empty() || !listener) {
      spdlog::warn("it cannot be restarted hot: {}", name.empty()
                                                         ? "its journal has no folder"
                                                         : net::describeError(listener.error()));
      return;
    }
    handover_.emplace(control_, *services_, *orders_, std::move(*listener),
                      Handover::Ports{ports_->applications(), ports_->admin()}, restart_command_,
                      [this] { onHandedOver(); });
  }

  void joinCluster(const config::Cluster& settings) {
    cluster_.emplace(control_, *services_, *orders_, settings, [this] { onRoutingReady(); });
    owners_->setDirectory(cluster_->directory());
    services_->share_warmer_usage = [this](router::WarmerId id, const journal::Usage& usage) {
      control_.post(
          [this, count = Message::WarmerCount{id, usage.input_tokens, usage.cache_read_tokens}] {
            cluster_->share(count);
          });
    };
  }

  void onRoutingReady() {
    is_routing_ready_ = true;
    checkStarted();
  }

  void checkStarted() {
    if (services_->started || !is_routing_ready_ || (key_fetcher_ && !key_fetcher_->hasTried())) {
      return;
    }
    if (std::optional<Takeover> takeover = std::exchange(takeover_, {})) {
      outcome_ = takeover->complete(*services_, *orders_);
      outcome_ ? beginAccepting(std::move(takeover->restarts)) : finish();
    }
    services_->started = true;
    services_->started.notify_all();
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
          control_.post([this, report] { registry_->reportEjection(report); });
        },
        [this](const ReportState& report) { recordState(report); },
        [this](const MoveTurns& move) {
          control_.post([this, move] { drains_->begin(move.endpoint); });
        },
        [this](const SwitchRole& order) {
          control_.post([this, order] { registry_->switchRole(order); });
        },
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
          report.role ? name(*report.role) : "", report.restarted, report.cause});
      if (report.role && !report.cause.empty()) {
        spdlog::info("endpoint {} has the role {}: {}", host->settings.name, name(*report.role),
                     report.cause);
      }
      spdlog::debug("endpoint {}: {}", host->settings.name, name(report.state));
    }
  }

  void countQuiet() {
    if (++quiet_ == workers_.size()) {
      cluster_ ? cluster_->leave([this] { finish(); }) : finish();
    }
  }

  void finish() {
    if (std::exchange(is_finished_, true)) {
      return;
    }
    for (Worker& worker : workers_) {
      worker.loop().post([&worker] { worker.stop(); });
    }
    handover_.reset();
    actions_->flush();
    admin_.closeAll();
    control_.stop();
  }

  std::unique_ptr<journal::Writer> journal_;
  std::unique_ptr<Owners> owners_;
  net::EventLoop control_{net::EventLoop::Timers::Precise};
  net::EventLoop front_{net::EventLoop::Timers::Precise};
  std::jthread front_thread_;
  std::optional<Services> services_;
  std::deque<Worker> workers_;
  std::optional<Orders> orders_;
  std::optional<WarmDrains> drains_;
  std::optional<Cluster> cluster_;
  Discovery discovery_{control_, [this] {
                         if (registry_) {
                           registry_->onDiscovered();
                         }
                       }};
  std::optional<HostRegistry> registry_;
  std::optional<KeyFetcher> key_fetcher_;
  std::optional<ActionLog> actions_;
  std::optional<Reloader> reloader_;
  std::optional<History> history_;
  std::optional<JournalQueries> queries_;
  std::optional<Ports> ports_; // Before the connections that it counts.
  http::Server admin_{control_, [this](http::ServerStream& stream, MonoTime) {
                        return std::make_unique<AdminHandler>(*services_, *actions_, *orders_,
                                                              *reloader_, discovery_, *history_,
                                                              *queries_, stream);
                      }};
  std::optional<Handover> handover_;
  std::optional<Takeover> takeover_; // Until this process has the ports to itself.
  std::vector<std::string> restart_command_;
  Ports::Sockets sockets_; // Until it accepts.
  config::HostPort address_;
  config::HostPort admin_address_;
  Result<void> outcome_;
  net::Event drain_deadline_{control_, [this](short) { finish(); }};
  bool is_routing_ready_ = false; // The endpoints are checked, and any cluster is heard.
  bool has_had_signal_ = false;
  bool is_finished_ = false;
  size_t quiet_ = 0;
};

} // namespace

Result<std::unique_ptr<Gateway>> Gateway::open(std::shared_ptr<const ConfigSnapshot> snapshot,
                                               Options options) {
  auto gateway = std::make_unique<GatewayImpl>();
  if (const auto started = gateway->start(snapshot, std::move(options)); !started) {
    return fail(started.error());
  }
  return std::unique_ptr<Gateway>(std::move(gateway));
}

} // namespace warmgate::gateway
