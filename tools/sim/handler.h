#pragma once

#include <optional>
#include <string>

#include "gateway/http/stream.h"
#include "tools/sim/engine.h"
#include "tools/sim/fault_picker.h"
#include "tools/sim/generation.h"

namespace warmgate::sim {

// What all the requests of one simulator share.
struct Service {
  Service(net::EventLoop& loop, Options settings)
      : options(std::move(settings)), engine(loop, options), faults(options.faults, options.seed) {}

  const Options options;
  Engine engine;
  FaultPicker faults;
  uint64_t ids_issued = 0;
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
  void complete(Api api);
  Result<Fault> pickFault();
  void refuseLargeBody();
  void refuse(const ApiError& error);
  void respond(int status, std::string_view content_type, std::string_view body);

  Service& service_;
  http::ServerStream& stream_;
  http::RequestHead head_;
  std::string body_;
  std::string request_id_;
  http::Headers response_headers_;
  std::optional<Generation> generation_;
};

} // namespace warmgate::sim
