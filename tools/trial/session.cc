#include "tools/trial/session.h"

#include <csignal>
#include <deque>

#include <fmt/core.h>

#include "config/base/text.h"
#include "gateway/net/socket.h"
#include "gateway/net/tls/tls_context.h"
#include "tools/trial/chunk.h"

namespace warmgate::trial {
namespace {

constexpr Duration kNoLimit = std::chrono::days(365);

// Keeps some requests under way until all have ended.
class Batch {
public:
  Batch(net::EventLoop& loop, std::vector<Session::Request> requests, size_t at_once,
        Duration limit)
      : loop_(loop), requests_(std::move(requests)), limit_(limit),
        results_(requests_.size(),
                 fail(http::Failure{http::Failure::Kind::Truncated, "it was interrupted"})) {
    while (flights_.size() < std::min(at_once, requests_.size())) {
      sendNext();
    }
  }

  bool done() const { return ended_ == requests_.size(); }
  std::vector<Session::Fetched> take() { return std::move(results_); }

private:
  struct Flight {
    std::optional<net::Event> deadline;
    std::optional<http::Fetch> fetch;
  };

  void sendNext() {
    const size_t index = flights_.size();
    Flight& flight = flights_.emplace_back();
    flight.deadline.emplace(loop_, [this, index](short) {
      end(index, fail(http::Failure{http::Failure::Kind::TimedOut,
                                    "no whole answer came in " + describeDuration(limit_)}));
    });
    flight.deadline->runAfter(limit_);
    flight.fetch.emplace(*requests_[index].pool, std::move(requests_[index].request),
                         [this, index](Session::Fetched result) { end(index, std::move(result)); });
  }

  void end(size_t index, Session::Fetched result) {
    results_[index] = std::move(result);
    flights_[index].deadline->cancel();
    flights_[index].fetch.reset();
    ++ended_;
    if (flights_.size() < requests_.size()) {
      sendNext();
    } else if (done()) {
      loop_.stop();
    }
  }

  net::EventLoop& loop_;
  std::vector<Session::Request> requests_;
  Duration limit_;
  std::vector<Session::Fetched> results_;
  std::deque<Flight> flights_;
  size_t ended_ = 0;
};

} // namespace

Session::Session()
    : on_sigint_(loop_, [this](short) { onSignal(); }),
      on_sigterm_(loop_, [this](short) { onSignal(); }) {
  on_sigint_.watchSignal(SIGINT);
  on_sigterm_.watchSignal(SIGTERM);
  std::signal(SIGPIPE, SIG_IGN);
  net::raiseFileLimit();
}

void Session::onSignal() {
  ++interruptions_;
  loop_.stop();
}

bool Session::runUntil(const std::function<bool()>& done) {
  const size_t before = interruptions_;
  while (!done() && interruptions_ == before) {
    loop_.run();
  }
  return interruptions_ == before;
}

bool Session::pause(Duration time) {
  bool over = false;
  net::Event timer(loop_, [&](short) {
    over = true;
    loop_.stop();
  });
  timer.runAfter(time);
  return runUntil([&over] { return over; });
}

std::vector<Session::Fetched> Session::fetchAll(std::vector<Request> requests, size_t at_once,
                                                Duration limit) {
  Batch batch(loop_, std::move(requests), at_once, limit);
  runUntil([&batch] { return batch.done(); });
  return batch.take();
}

Session::Fetched Session::fetch(http::Pool& pool, http::Request request, Duration limit) {
  return std::move(fetchAll({{&pool, std::move(request)}}, 1, limit).front());
}

Result<std::list<Remote>> connectTo(net::EventLoop& loop, std::span<const config::Url> urls,
                                    const config::Tls& tls) {
  std::list<Remote> remotes;
  std::shared_ptr<const net::TlsContext> context;
  for (const config::Url& url : urls) {
    if (url.https && !context) {
      auto made = net::TlsContext::make(net::TlsContext::Role::Client, tls);
      if (!made) {
        return fail(made.error());
      }
      context = std::move(*made);
    }
    remotes.emplace_back(loop, url,
                         http::Origin{.address = url.address,
                                      .authority = url.authority,
                                      .timeouts = {.first_byte = kNoLimit, .idle = kNoLimit},
                                      .tls = url.https ? context : nullptr});
  }
  return remotes;
}

http::Request getRequest(std::string target, std::string_view token) {
  http::Request request{.method = "GET", .target = std::move(target)};
  if (!token.empty()) {
    request.headers.add("authorization", "Bearer " + std::string(token));
  }
  return request;
}

Result<std::string> bodyOf(Session::Fetched fetched, std::string_view secret) {
  if (!fetched) {
    return fail(config::printable(fetched.error().cause));
  }
  if (!fetched->head.succeeded()) {
    return fail(
        fmt::format("status {}: {}", fetched->head.status, excerptOf(fetched->body, secret)));
  }
  return std::move(fetched->body);
}

} // namespace warmgate::trial
