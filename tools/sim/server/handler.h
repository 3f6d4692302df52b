#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <random>
#include <string>

#include "gateway/http/server/stream.h"
#include "tools/sim/api/request.h"
#include "tools/sim/engine/engine.h"
#include "tools/sim/server/fault_picker.h"
#include "tools/sim/server/generation.h"
#include "tools/sim/server/transfer.h"

namespace warmgate::sim {

// What all the requests of one simulator share.
struct Service {
  static constexpr size_t kStoreBytes = 256 * kMiB;

  Service(net::EventLoop& its_loop, Options settings)
      : loop(its_loop), options(std::move(settings)), faults(options.faults, options.seed) {
    while (ranks.size() < options.ranks) {
      ranks.emplace_back(loop, options);
    }
  }

  net::EventLoop& loop;
  config::HostPort address;
  Options options; // Only its role changes.
  const std::chrono::system_clock::time_point started = std::chrono::system_clock::now();
  std::deque<Engine> ranks;
  size_t next_rank = 0; // For requests that name none.
  std::optional<config::HostPort> events_address;
  std::optional<config::HostPort> replay_address;
  FaultPicker faults;
  Dock dock;
  ResponseStore responses{kStoreBytes};
  uint64_t ids_issued = 0;
  std::random_device entropy; // Not from the seed, which simulators may share.
};

// Reads one request and answers it according to its path.
class Handler final : public http::RequestHandler {
public:
  Handler(Service& service, http::ServerStream& stream) : service_(service), stream_(stream) {}

private:
  void onHead(http::RequestHead head) override;
  void onBody(std::string_view bytes) override;
  void onEnd() override;
  void onRejected(const http::ProtocolError& error) override;
  void onWritable() override;
  void onInterrupted(http::Interruption cause) override;

  bool requireMethod(std::string_view method);
  void serveStatus(std::string_view path);
  void serveApi(std::string_view path);
  void serveStored(std::string_view id);
  std::string layoutJson() const;
  void switchRole();
  void complete(Api api);
  void generate(Request request, Fault fault);
  void handOff(Request request, Fault fault);
  void serveKv(std::string_view key);
  std::string makeUnique();
  std::unique_ptr<Reply> makeReply(Request& request);
  // Returns nothing if it has already answered the request with an error.
  std::optional<Fault> pickFault();
  ErrorShape errorShape() const;
  void refuseLargeBody();
  void refuse(const ApiError& error);
  void sendError(const ApiError& error);
  void respond(int status, std::string_view content_type, std::string_view body);

  Service& service_;
  http::ServerStream& stream_;
  http::RequestHead head_;
  std::string body_;
  std::string request_id_;
  Caller caller_;
  size_t rank_ = 0;
  http::Headers response_headers_;
  std::optional<Transfer> transfer_;
  std::optional<Generation> generation_;
};

} // namespace warmgate::sim
