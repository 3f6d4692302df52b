#include "gateway/admin/reloader.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "config/changes.h"
#include "gateway/request/stored_request.h"

namespace warmgate::gateway {
namespace {

constexpr Duration kWatchInterval = std::chrono::seconds(1);
constexpr size_t kLooksBetweenRetries = 5;
constexpr size_t kMaxWaitingReloads = 64;

config::Problems changesThatNeedARestart(const config::Config& running,
                                         const config::Config& wanted) {
  config::Problems problems;
  const auto check = [&problems](bool same, std::string_view key) {
    if (!same) {
      problems.push_back({fmt::format("{} has changed, and that needs a restart", key)});
    }
  };
  check(running.listen == wanted.listen, "listen");
  check(running.admin_listen == wanted.admin_listen, "admin.listen");
  check(!running.admin.tls.cert == !wanted.admin.tls.cert, "whether there is admin.tls");
  check(running.workers == wanted.workers, "workers");
  check(running.journal.dir == wanted.journal.dir, "journal.dir");
  check(running.journal.sync == wanted.journal.sync, "journal.sync");
  check(running.journal.rotate == wanted.journal.rotate, "journal.rotate");
  check(running.journal.compress == wanted.journal.compress, "journal.compress");
  check(running.journal.retain == wanted.journal.retain, "journal.retain");
  check(running.journal.retain_owners == wanted.journal.retain_owners, "journal.retain_owners");
  const auto membership = [](const std::optional<config::Cluster>& cluster) {
    return cluster ? std::optional(std::pair(cluster->redis, cluster->secret)) : std::nullopt;
  };
  check(membership(running.cluster) == membership(wanted.cluster), "cluster");
  return problems;
}

} // namespace

Result<std::shared_ptr<const ConfigSnapshot>> prepareSnapshot(config::Config config,
                                                              const ConfigSnapshot* earlier) {
  return ConfigSnapshot::make(std::move(config), earlier).and_then([](auto snapshot) {
    return checkPinned(*snapshot).map([&snapshot] { return snapshot; });
  });
}

Reloader::Reloader(net::EventLoop& loop, Services& services, ActionLog& actions,
                   config::Loader load, Apply apply)
    : loop_(loop), services_(services), actions_(actions), load_(std::move(load)),
      apply_(std::move(apply)), next_look_(loop, [this](short) {
        next_look_.runAfter(kWatchInterval);
        const config::Config& config = services_.config.current()->config;
        if (config.watch && !config.files.empty() && requests_.empty() && !services_.draining) {
          enqueue({Cause::Watch, {"watch"}});
        }
      }) {
  watch_.follow(services.config.current()->config);
  next_look_.runAfter(kWatchInterval);
}

void Reloader::reload(Actor actor, OnOutcome on_outcome) {
  Request request{Cause::Asked, std::move(actor), std::move(on_outcome)};
  if (requests_.size() < kMaxWaitingReloads) {
    enqueue(std::move(request));
  } else {
    finish(request, {fail(config::Problems{{"too many reloads are waiting"}})});
  }
}

void Reloader::enqueue(Request request) {
  requests_.push_back(std::move(request));
  if (requests_.size() == 1) {
    startNext();
  }
}

void Reloader::startNext() {
  net::LoopThread& thread = thread_ ? *thread_ : thread_.emplace();
  thread.loop().post([this, cause = requests_.front().cause, running = services_.config.current()] {
    Prepared prepared =
        cause == Cause::Asked ? prepare(cause, *running) : prepareIfChanged(*running);
    loop_.post([this, prepared = std::move(prepared)] {
      finish(requests_.front(), prepared);
      requests_.pop_front();
      if (!requests_.empty()) {
        startNext();
      }
    });
  });
}

// A rejected config may name a file that is not yet there, and so is not watched. It is tried again
// in silence.
Reloader::Prepared Reloader::prepareIfChanged(const ConfigSnapshot& running) {
  const bool was_rejected = services_.last_reload_rejected;
  const bool has_changed = watch_.hasChanged();
  const bool is_retry = !has_changed && was_rejected && watch_.isAtRest() &&
                        ++looks_since_rejection_ % kLooksBetweenRetries == 0;
  if (!has_changed && !is_retry) {
    return {};
  }
  Prepared prepared = prepare(Cause::Watch, running);
  const bool is_news = prepared.snapshot
                           ? was_rejected || !prepared.changes.empty() ||
                                 (*prepared.snapshot)->config.digest != running.config.digest
                           : !is_retry;
  return is_news ? std::move(prepared) : Prepared();
}

Reloader::Prepared Reloader::prepare(Cause cause, const ConfigSnapshot& running) {
  watch_.catchUp();
  auto config = load_();
  if (!config) {
    config::Problems& problems = config.error();
    if (std::ranges::count(problems, config::Lack::Variable, &config::Problem::lack) > 0) {
      problems.push_back({"a gateway has the variables that it began with, so a new one needs a "
                          "restart; a key in sha256 or key_file does not"});
    }
    return {fail(std::move(problems))};
  }
  config::Problems problems = changesThatNeedARestart(running.config, *config);
  // A file that is cut short can still be valid.
  if (cause == Cause::Watch && config->keys.empty() && !running.config.keys.empty()) {
    problems.push_back({"it has no keys left, so anybody could call; if that is meant, run "
                        "warmgate reload"});
  }
  std::vector<std::string> changes = config::changesBetween(running.config, *config);
  auto snapshot = prepareSnapshot(std::move(*config), &running);
  if (!snapshot) {
    problems.push_back({snapshot.error()});
  }
  if (!problems.empty()) {
    return {fail(std::move(problems)), std::move(changes)};
  }
  watch_.follow((*snapshot)->config);
  return {std::move(*snapshot), std::move(changes)};
}

void Reloader::finish(const Request& request, const Prepared& prepared) {
  const auto& snapshot = prepared.snapshot;
  if (snapshot && *snapshot == nullptr) {
    return;
  }
  actions_.record(request.actor,
                  {.action = "reload",
                   .cause = snapshot ? std::string_view() : snapshot.error().front().text,
                   .changed = prepared.changes});
  services_.last_reload_rejected = !snapshot;
  const Outcome outcome = snapshot.map([this](const auto& next) {
    apply_(next);
    return Applied{next->config.digest, config::warnings(next->config)};
  });
  if (outcome) {
    ++services_.reloads_applied;
    for (const std::string& warning : outcome->warnings) {
      spdlog::warn("{}", warning);
    }
    spdlog::info("reloaded: the config's digest is {}", outcome->digest);
  } else {
    ++services_.reloads_rejected;
    for (const config::Problem& problem : outcome.error()) {
      spdlog::error("{}", problem.text);
    }
    spdlog::error("the reload was rejected, and nothing has changed");
  }
  if (const auto tell = request.on_outcome.lock()) {
    (*tell)(outcome);
  }
}

} // namespace warmgate::gateway
