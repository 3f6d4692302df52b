#include "gateway/gateway.h"

#include <deque>
#include <thread>

#include <sched.h>
#include <spdlog/spdlog.h>

#include "gateway/admin/admin_handler.h"
#include "gateway/engines/prober.h"
#include "gateway/net/listener.h"
#include "gateway/worker.h"

namespace warmgate::gateway {
namespace {

size_t usableCores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return known ? CPU_COUNT(&allowed) : std::max(std::thread::hardware_concurrency(), 1U);
}

Result<std::vector<http::Origin>> resolveOrigins(const config::Config& config) {
  std::vector<http::Origin> origins;
  for (const config::Endpoint& endpoint : config.endpoints) {
    auto origin = http::Origin::resolve(endpoint.url, endpoint.timeouts);
    if (!origin) {
      return fail(fmt::format("endpoint {}: {}", endpoint.name, origin.error()));
    }
    origins.push_back(std::move(*origin));
  }
  return origins;
}

} // namespace

// The control loop accepts, probes, keeps the router's deadlines and serves the admin port.
class Gateway::Impl {
public:
  Result<void> open(std::shared_ptr<const config::Config> config, std::string version) {
    const auto origins = resolveOrigins(*config);
    if (!origins) {
      return fail(origins.error());
    }
    if (auto listening = listen(*config); !listening) {
      return listening;
    }
    auto writer =
        journal::Writer::open({.dir = config->journal_dir,
                               .version = std::move(version),
                               .warn = [](std::string_view text) { spdlog::warn("{}", text); }});
    if (!writer) {
      return fail(writer.error());
    }
    journal_ = std::move(*writer);
    journal_->append(journal::ConfigLoaded{config->digest});

    services_.emplace(config, *journal_, control_,
                      [this](const router::Effect& effect) { dispatch(effect); });
    for (size_t i = 0; i < config->workers.value_or(usableCores()); ++i) {
      workers_.emplace_back(i, *services_, *origins);
    }
    for (size_t i = 0; i < origins->size(); ++i) {
      probers_.emplace_back(control_, *services_, i, (*origins)[i], [this] { countProbed(); });
    }
    return {};
  }

  void run() {
    std::vector<std::jthread> threads;
    for (Worker& worker : workers_) {
      threads.emplace_back([&worker] { worker.loop().run(); });
    }
    control_.run();
  }

  void stop() {
    if (services_->draining.exchange(true)) {
      finish();
      return;
    }
    spdlog::info("draining for up to {}", describeDuration(services_->config->drain));
    services_->router->drain();
    drain_deadline_.runAfter(services_->config->drain);
    for (Worker& worker : workers_) {
      worker.loop().post([this, &worker] {
        worker.server().drain([this] { control_.post([this] { countQuiet(); }); });
      });
    }
  }

  net::EventLoop& control() { return control_; }
  const Services& services() const { return *services_; }
  const net::Listener& listener() const { return *listener_; }
  const net::Listener& adminListener() const { return *admin_listener_; }

private:
  Result<void> listen(const config::Config& config) {
    auto listener = net::Listener::open(control_, config.listen,
                                        [this](net::Fd socket) { handOver(std::move(socket)); });
    if (!listener) {
      return fail(listener.error());
    }
    auto admin = net::Listener::open(control_, config.admin_listen,
                                     [this](net::Fd socket) { admin_.adopt(std::move(socket)); });
    if (!admin) {
      return fail(admin.error());
    }
    listener_ = std::move(*listener);
    admin_listener_ = std::move(*admin);
    return {};
  }

  // In turn, since the kernel's own choice can pile a few long-lived connections on one worker.
  void handOver(net::Fd socket) {
    Worker& worker = workers_[accepted_++ % workers_.size()];
    worker.loop().post([&worker, shared = std::make_shared<net::Fd>(std::move(socket))] {
      worker.server().adopt(std::move(*shared));
    });
  }

  void dispatch(const router::Effect& effect) {
    if (effect.kind == router::Effect::Kind::Advise) {
      spdlog::warn("endpoint {}: {}", services_->config->endpoints[effect.endpoint].name,
                   effect.advice);
      return;
    }
    Worker& worker = workers_[effect.worker];
    worker.loop().post([&worker, effect] { worker.perform(effect); });
  }

  void countProbed() {
    services_->started = ++probed_ == probers_.size();
    services_->started.notify_all();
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
  net::EventLoop control_{net::EventLoop::Timers::Precise};
  std::optional<Services> services_;
  std::deque<Worker> workers_;
  std::deque<Prober> probers_;
  http::Server admin_{control_, [this](http::ServerStream& stream, MonoTime) {
                        return std::make_unique<AdminHandler>(*services_, stream);
                      }};
  std::unique_ptr<net::Listener> listener_;
  std::unique_ptr<net::Listener> admin_listener_;
  net::Event drain_deadline_{control_, [this](short) { finish(); }};
  size_t accepted_ = 0;
  size_t probed_ = 0;
  size_t quiet_ = 0;
};

Result<std::unique_ptr<Gateway>> Gateway::open(config::Config config, std::string version) {
  auto impl = std::make_unique<Impl>();
  const auto opened =
      impl->open(std::make_shared<const config::Config>(std::move(config)), std::move(version));
  if (!opened) {
    return fail(opened.error());
  }
  return std::unique_ptr<Gateway>(new Gateway(std::move(impl)));
}

Gateway::Gateway(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Gateway::~Gateway() = default;

config::HostPort Gateway::address() const {
  return impl_->listener().address();
}

config::HostPort Gateway::adminAddress() const {
  return impl_->adminListener().address();
}

net::EventLoop& Gateway::controlLoop() {
  return impl_->control();
}

void Gateway::run() {
  impl_->run();
}

void Gateway::waitUntilStarted() const {
  impl_->services().started.wait(false);
}

void Gateway::stop() {
  impl_->control().post([this] { impl_->stop(); });
}

} // namespace warmgate::gateway
