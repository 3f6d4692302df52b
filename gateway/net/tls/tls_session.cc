#include "gateway/net/tls/tls_session.h"

#include <new>

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace warmgate::net {

TlsSession::TlsSession(const TlsContext& context, const TlsServer& server, SendQueue& wire)
    : ssl_(SSL_new(context.get())), wire_(wire), server_(server.address.host) {
  BIO* bio = BIO_new(transport());
  if (ssl_ == nullptr || bio == nullptr) {
    throw std::bad_alloc();
  }
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_, bio, bio);
  if (context.role() == TlsContext::Role::Server) {
    SSL_set_accept_state(ssl_);
    return;
  }
  if (server_.ends_with('.')) {
    server_.pop_back();
  }
  if (server.address.isIpAddress()) {
    X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_), server_.c_str());
  } else {
    SSL_set_tlsext_host_name(ssl_, server_.c_str());
    SSL_set_hostflags(ssl_, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    SSL_set1_host(ssl_, server_.c_str());
  }
  if (server.http1_only) {
    constexpr std::string_view kHttp1 = "\x08http/1.1";
    SSL_set_alpn_protos(ssl_, reinterpret_cast<const unsigned char*>(kHttp1.data()), kHttp1.size());
  }
  SSL_connect(ssl_);
}

TlsSession::~TlsSession() {
  SSL_free(ssl_);
}

const BIO_METHOD* TlsSession::transport() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "warmgate");
    BIO_meth_set_read_ex(made, readInput);
    BIO_meth_set_write_ex(made, writeOutput);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  return method;
}

int TlsSession::readInput(BIO* bio, char* buffer, size_t capacity, size_t* count) {
  std::string_view& input = static_cast<TlsSession*>(BIO_get_data(bio))->input_;
  BIO_clear_retry_flags(bio);
  *count = input.copy(buffer, capacity);
  input.remove_prefix(*count);
  if (*count == 0) {
    BIO_set_retry_read(bio);
  }
  return *count > 0 ? 1 : 0;
}

int TlsSession::writeOutput(BIO* bio, const char* bytes, size_t length, size_t* count) {
  static_cast<TlsSession*>(BIO_get_data(bio))->wire_.copy({bytes, length});
  *count = length;
  return 1;
}

TlsSession::Received TlsSession::receive(std::string_view bytes, std::span<char> plain) {
  ERR_clear_error();
  input_ = bytes;
  Received received;
  for (size_t count = 0; SSL_read_ex(ssl_, plain.data(), plain.size(), &count) == 1;) {
    received.plain_bytes += count;
    plain = plain.subspan(count);
  }
  const int error = SSL_get_error(ssl_, 0);
  received.ended = error != SSL_ERROR_WANT_READ;
  if (received.ended && error != SSL_ERROR_ZERO_RETURN) {
    failure_ = describeFailure();
  }
  established_ = established_ || received.plain_bytes > 0 || SSL_is_init_finished(ssl_) == 1;
  input_ = {};
  return received;
}

void TlsSession::send(std::string_view plain) {
  // The queue takes all that it is given, so this fails only once reading has.
  size_t count = 0;
  SSL_write_ex(ssl_, plain.data(), plain.size(), &count);
}

void TlsSession::sayGoodbye() {
  if (established_ && failure_.empty()) {
    SSL_shutdown(ssl_);
  }
}

bool TlsSession::choseHttp2() const {
  const unsigned char* protocol = nullptr;
  unsigned length = 0;
  SSL_get0_alpn_selected(ssl_, &protocol, &length);
  return length > 0 && std::string_view(reinterpret_cast<const char*>(protocol), length) == "h2";
}

std::string TlsSession::describeFailure() const {
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string error = takeTlsError();
  const long verdict = SSL_get_verify_result(ssl_);
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    return fmt::format("TLS: its certificate is not for the host name {}", server_);
  }
  if (verdict != X509_V_OK) {
    return fmt::format("TLS: its certificate is not trusted: {}",
                       X509_verify_cert_error_string(verdict));
  }
  if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST) {
    return "TLS: it does not speak TLS; check http:// against https://";
  }
  return fmt::format("TLS: {}{}", reason > SSL_AD_REASON_OFFSET ? "it refused us: " : "", error);
}

} // namespace warmgate::net
