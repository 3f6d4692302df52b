#pragma once

#include <functional>
#include <list>
#include <span>
#include <string>
#include <vector>

#include "gateway/http/client/fetch.h"
#include "gateway/http/client/pool.h"

namespace warmgate::trial {

// The event loop of a command that works step by step. SIGINT and SIGTERM end the wait that is
// under way, and the command decides what to do next.
class Session {
public:
  struct Request {
    http::Pool* pool;
    http::Request request;
  };
  using Fetched = Result<http::Response, http::Failure>;

  Session();

  net::EventLoop& loop() { return loop_; }
  // How many signals have come.
  size_t interruptions() const { return interruptions_; }
  bool interrupted() const { return interruptions_ > 0; }

  // Whatever makes `done` true must stop the loop. False if a signal came first.
  bool runUntil(const std::function<bool()>& done);
  bool pause(Duration time);

  // Results are in the order of the requests. `limit` is for each whole response.
  std::vector<Fetched> fetchAll(std::vector<Request> requests, size_t at_once, Duration limit);
  Fetched fetch(http::Pool& pool, http::Request request, Duration limit);

private:
  void onSignal();

  net::EventLoop loop_{net::EventLoop::Timers::Precise};
  net::Event on_sigint_;
  net::Event on_sigterm_;
  size_t interruptions_ = 0;
};

// A server that a command talks to.
struct Remote {
  Remote(net::EventLoop& loop, const config::Url& where, http::Origin origin)
      : url(where), pool(loop, std::move(origin)) {}

  const config::Url url;
  http::Pool pool;
};

// The pools have no timeouts, so callers set their own. The error says why TLS cannot be set up.
Result<std::list<Remote>> connectTo(net::EventLoop& loop, std::span<const config::Url> urls,
                                    const config::Tls& tls);

// Without a `token`, it has no credential.
http::Request getRequest(std::string target, std::string_view token = {});

// The body of a response that succeeded, or else what went wrong, safe to print.
Result<std::string> bodyOf(Session::Fetched fetched, std::string_view secret = {});

} // namespace warmgate::trial
