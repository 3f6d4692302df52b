#include "tools/cli/demo_rig.h"

#include <cerrno>
#include <cstdlib>

#include <fmt/core.h>

#include "gateway/admin/reloader.h"
#include "gateway/runtime/connection_limiter.h"

namespace warmgate::cli {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "warmgate-demo-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create " + name);
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Result<DemoRig> DemoRig::start(size_t engine_count, sim::Options options,
                               const fs::path& journal_dir) {
  const config::HostPort any_port{"127.0.0.1", 0};
  options.listen = any_port;
  DemoRig rig;
  std::vector<std::string> urls;
  while (urls.size() < engine_count) {
    auto engine = sim::Simulator::start(options);
    if (!engine) {
      return fail(engine.error());
    }
    urls.push_back("http://" + (*engine)->address().text());
    rig.engines.push_back(std::move(*engine));
  }
  return config::fromEndpointUrls(urls).map([&](config::Config made) {
    made.listen = made.admin_listen = any_port;
    made.journal.dir = journal_dir;
    // This avoids a warning about a low limit on open files, which the demo never nears.
    made.limits.max_connections = gateway::ConnectionLimiter::forApplications(made.limits).served;
    for (size_t i = 0; i < engine_count; ++i) {
      made.endpoints[i].name = engine_count == 1 ? "sim" : fmt::format("sim-{}", i + 1);
    }
    rig.config = std::move(made);
    return std::move(rig);
  });
}

Result<std::unique_ptr<gateway::Gateway>> DemoRig::openGateway() const {
  return gateway::prepareSnapshot(config).and_then([this](auto snapshot) {
    return gateway::Gateway::open(std::move(snapshot), {[same = config] { return same; }});
  });
}

} // namespace warmgate::cli
