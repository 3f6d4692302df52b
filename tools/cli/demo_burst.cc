#include "tools/cli/demo_burst.h"

#include <charconv>
#include <deque>
#include <optional>

#include <fmt/core.h>

#include "gateway/http/client/exchange.h"
#include "gateway/http/client/pool.h"
#include "gateway/http/sse_reader.h"
#include "gateway/net/clock.h"
#include "router/protocol/reply.h"

namespace warmgate::cli {
namespace {

std::string handbook(const Burst& burst) {
  std::string text = fmt::format("Handbook {}. ", burst.handbook);
  for (size_t rule = 1; text.size() < burst.shared_bytes; ++rule) {
    text += fmt::format("Rule {}: answer from this handbook, and cite the rule. ", rule);
  }
  text.resize(burst.shared_bytes);
  return text;
}

http::Request question(std::string_view id, std::string_view system, size_t number, bool streamed) {
  http::Request request{.target = "/v1/chat/completions"};
  request.headers.add("content-type", "application/json");
  request.headers.add("x-request-id", id);
  request.body = http::Body::of(fmt::format(
      R"({{"model":"sim",{}"messages":[{{"role":"system","content":"{}"}},)"
      R"({{"role":"user","content":"What does rule {} say?"}}]}})",
      streamed ? R"("stream":true,"stream_options":{"include_usage":true},)" : "", system, number));
  return request;
}

class Client final : public http::ResponseHandler {
public:
  Client(std::string id, std::function<void()> on_end) : on_end_(std::move(on_end)) {
    seen_.id = std::move(id);
  }

  void send(http::Pool& pool, std::string_view system, size_t number, bool streamed) {
    sent_at_ = net::now();
    exchange_.emplace(pool, question(seen_.id, system, number, streamed), *this);
  }

  Result<DemoCall> result() const {
    if (!reply_.done || !reply_.has_output) {
      return fail(fmt::format("call {} got no whole answer: {}", seen_.id, trouble_));
    }
    return seen_;
  }

private:
  void onResponseHead(http::ResponseHead head) override {
    trouble_ = fmt::format("status {}", head.status);
    const std::string_view held = head.headers.find("x-warmgate-held-us").value_or("");
    int64_t micros = 0;
    std::from_chars(held.begin(), held.end(), micros);
    seen_.held = Duration(micros);
  }

  void onResponseBody(std::string_view bytes) override {
    events_.feed(bytes);
    for (http::SseReader::Event event; events_.next(event);) {
      if (!reply_.has_output) {
        seen_.ttft = net::now() - sent_at_;
      }
      reply_.observeEvent(event.data);
    }
  }

  void onResponseEnd() override { on_end_(); }

  void onFailure(const http::Failure& failure) override {
    trouble_ = failure.cause;
    on_end_();
  }

  std::function<void()> on_end_;
  DemoCall seen_;
  MonoTime sent_at_;
  std::string trouble_;
  http::SseReader events_;
  router::Reply reply_;
  std::optional<http::Exchange> exchange_;
};

} // namespace

Result<std::vector<DemoCall>> sendBurst(const config::HostPort& gateway, const Burst& burst) {
  net::EventLoop loop;
  http::Pool pool(loop, {.address = gateway, .authority = gateway.text()});
  const std::string system = handbook(burst);
  std::deque<Client> clients;
  size_t ended = 0;
  const auto count_end = [&] {
    if (++ended == burst.calls) {
      loop.stop();
    }
  };
  for (size_t i = 0; i < burst.calls; ++i) {
    clients
        .emplace_back(burst.calls > 1 ? fmt::format("{}-{}", burst.id, i + 1) : burst.id, count_end)
        .send(pool, system, burst.first_question + i, burst.streamed);
  }
  loop.run();

  std::vector<DemoCall> results;
  for (const Client& client : clients) {
    auto result = client.result();
    if (!result) {
      return fail(result.error());
    }
    results.push_back(std::move(*result));
  }
  return results;
}

} // namespace warmgate::cli
