#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "gateway/call/call_record.h"
#include "gateway/http/server/stream.h"
#include "gateway/refusal.h"
#include "gateway/request/client_request.h"

namespace warmgate::gateway {

// Receives one body, within `max_body` and `max_buffered`. Memory is granted as the body arrives,
// so that a head alone cannot claim much of it.
class BodyReceiver {
public:
  using OnRefused = std::function<void(const Refusal&)>;

  BodyReceiver(OnRefused on_refused, Worker& worker, http::ServerStream& client, CallRecord& record,
               ClientRequest& request)
      : on_refused_(std::move(on_refused)), worker_(worker), client_(client), record_(record),
        request_(request) {}

  void begin();
  std::span<char> window();
  void take(std::string_view bytes);
  size_t granted() const { return granted_; }
  // Called when the worker wakes the call after a wait for memory.
  void onMemoryGranted();
  void stopWaiting();

private:
  const config::Limits& limits() const { return request_.snapshot()->config.limits; }
  size_t longestBody() const;
  // False if it has refused the body.
  bool growTo(size_t bytes);
  void waitForMemory();

  const OnRefused on_refused_;
  Worker& worker_;
  http::ServerStream& client_;
  CallRecord& record_;
  ClientRequest& request_;
  size_t granted_ = 0; // Bytes that have been granted, or are being waited for.
  std::optional<MonoTime> waiting_since_;
  std::unique_ptr<net::Event> deadline_;
};

} // namespace warmgate::gateway
