#pragma once

#include <span>
#include <string>
#include <string_view>

#include "gateway/net/send_queue.h"
#include "gateway/net/tls/tls_context.h"
#include "gateway/net/tls/tls_server.h"

struct ssl_st;
struct bio_st;
struct bio_method_st;

namespace warmgate::net {

// TLS for one connection. It does no I/O: it is fed what arrives, and queues what must leave.
class TlsSession {
public:
  static constexpr size_t kMaxRecordBytes = 16 * kKiB;

  struct Received {
    size_t plain_bytes = 0;
    bool ended = false; // The peer has said that no more follows, or the session has failed.
  };

  // A client sends its hello at once, and verifies that it has reached `server`.
  TlsSession(const TlsContext& context, const TlsServer& server, SendQueue& wire);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // Uses up `bytes`. `plain` must be larger than they are by a record.
  Received receive(std::string_view bytes, std::span<char> plain);
  // Only once it is established.
  void send(std::string_view plain);
  void sayGoodbye();

  bool established() const { return established_; }
  bool choseHttp2() const;
  // For people. Empty unless it has failed.
  const std::string& failure() const { return failure_; }

private:
  static const bio_method_st* transport();
  static int readInput(bio_st* bio, char* buffer, size_t capacity, size_t* count);
  static int writeOutput(bio_st* bio, const char* bytes, size_t length, size_t* count);
  std::string describeFailure() const;

  ssl_st* ssl_;
  SendQueue& wire_;
  std::string server_;
  std::string_view input_;
  std::string failure_;
  bool established_ = false;
};

} // namespace warmgate::net
