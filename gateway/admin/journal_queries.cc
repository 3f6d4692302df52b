#include "gateway/admin/journal_queries.h"

#include <charconv>

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include "journal/audit/live/live_report.h"
#include "journal/audit/show/story.h"

namespace warmgate::gateway {
namespace {

using journal::Code;

constexpr size_t kMaxUnanswered = 16;
constexpr size_t kMaxCalls = 100;
constexpr int kNiceness = 10;
// After so long, starting again is cheaper than catching up.
constexpr Duration kReportLapses = std::chrono::minutes(10);

} // namespace

JournalQueries::JournalQueries(net::EventLoop& loop, Services& services)
    : loop_(loop), services_(services), dir_(services.config.current()->config.journal.dir),
      report_lapse_(loop, [this](short) { onThread([this] { report_.reset(); }); }) {}

JournalQueries::~JournalQueries() {
  closing_ = true;
}

void JournalQueries::findCalls(std::string id, const OnAnswer& on_answer) {
  const auto read = [this, id = std::move(id)] {
    services_.journal.flush(); // So that a call is found as soon as it has ended.
    return journal::findCalls({dir_}, id, {.max_calls = kMaxCalls})
        .map([this](journal::Findings findings) {
          for (journal::FoundCall& call : findings.calls) {
            call.standing = statusOf(call.records.front()["rid"].text());
          }
          return toJson(findings, tellStories(findings));
        });
  };
  ask(read, on_answer);
}

std::string JournalQueries::statusOf(std::string_view rid) {
  router::CallId id = 0;
  std::from_chars(rid.begin() + (rid.rfind('-') + 1), rid.end(), id);
  const auto status =
      services_.ridOf(id) == rid ? services_.router.with(&Router::statusOf, id) : std::nullopt;
  const auto host = status && status->endpoint ? services_.config.host(*status->endpoint) : nullptr;
  if (!status || (status->endpoint && !host)) {
    return {};
  }
  if (const std::optional<Code> reason = status->waits_for) {
    return fmt::format("has waited {} for {}, because {} ({})", describeDuration(status->waited),
                       host ? host->settings.name : "an endpoint", info(*reason).meaning,
                       name(*reason));
  }
  return "is running at " + host->settings.name;
}

void JournalQueries::report(const OnAnswer& on_answer) {
  report_lapse_.runAfter(kReportLapses);
  ask([this] { return updateReport(); }, on_answer);
}

Result<std::string> JournalQueries::updateReport() {
  if (!report_) {
    report_ = std::make_unique<journal::LiveReport>(dir_);
  }
  return report_->update().or_else([this](const auto&) { report_.reset(); });
}

void JournalQueries::onThread(std::function<void()> task) {
  if (!thread_) {
    thread_.emplace().loop().post([] { setpriority(PRIO_PROCESS, gettid(), kNiceness); });
  }
  thread_->loop().post(std::move(task));
}

void JournalQueries::ask(std::function<Result<std::string>()> read, const OnAnswer& on_answer) {
  if (unanswered_ == kMaxUnanswered) {
    (*on_answer)(fail(Refusal{Code::RateLimited, "too many questions wait for the journal"}));
    return;
  }
  ++unanswered_;
  onThread([this, read = std::move(read), asker = std::weak_ptr(on_answer)] {
    const auto json = closing_ || asker.expired() ? std::string() : read();
    loop_.post([this, asker, json] {
      --unanswered_;
      if (const OnAnswer tell = asker.lock()) {
        (*tell)(json.map_error([](const std::string& cause) {
          return Refusal{Code::JournalUnavailable, "cannot read the journal: " + cause};
        }));
      }
    });
  });
}

} // namespace warmgate::gateway
