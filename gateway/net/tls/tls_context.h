#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "config/base/result.h"
#include "config/config.h"

struct ssl_ctx_st;

namespace warmgate::net {

// Certificates and rules for TLS connections. It never changes, and any thread may use it.
class TlsContext {
public:
  enum class Role : uint8_t { Server, Client };

  // A client always verifies its server, by the system's CAs unless it has its own. A server that
  // has a CA demands a certificate of its clients. The error names the file at fault.
  static Result<std::shared_ptr<const TlsContext>> make(Role role, const config::Tls& files);

  explicit TlsContext(Role role);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;
  ~TlsContext();

  Role role() const { return role_; }
  ssl_ctx_st* get() const { return context_; }

private:
  Role role_;
  ssl_ctx_st* context_;
};

// The first reason in this thread's OpenSSL error queue, which it empties.
std::string takeTlsError();

} // namespace warmgate::net
