#include "gateway/net/tls/tls_context.h"

#include <array>
#include <new>
#include <vector>

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "config/base/text.h"

namespace warmgate::net {
namespace {

constexpr auto kProtocols =
    std::to_array<unsigned char>({2, 'h', '2', 8, 'h', 't', 't', 'p', '/', '1', '.', '1'});
// For TLS 1.2: those that HTTP/2 allows.
constexpr const char* kCiphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

Bio open(const config::PemFile& file) {
  return {BIO_new_mem_buf(file.text.data(), static_cast<int>(file.text.size())), BIO_free};
}

// Otherwise OpenSSL would ask at the terminal.
int noPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) {
  return -1;
}

tl::unexpected<std::string> blame(const config::PemFile& file, std::string_view cause) {
  ERR_clear_error();
  return fail(fmt::format("{}: {}", config::printable(file.path.native()), cause));
}

Result<std::vector<Certificate>> readCertificates(const config::PemFile& file) {
  const Bio bio = open(file);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509_AUX(bio.get(), nullptr, noPassphrase, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return blame(file, "a certificate in it is damaged: " + takeTlsError());
  }
  if (certificates.empty()) {
    return blame(file, "it holds no certificate");
  }
  ERR_clear_error();
  return certificates;
}

Result<void> present(SSL_CTX* context, const config::Tls& files) {
  const auto chain = readCertificates(files.cert);
  if (!chain) {
    return fail(chain.error());
  }
  const Key key(PEM_read_bio_PrivateKey(open(files.key).get(), nullptr, noPassphrase, nullptr),
                EVP_PKEY_free);
  if (!key) {
    return blame(files.key, "it holds no private key that can be read without a passphrase");
  }
  if (X509_check_private_key(chain->front().get(), key.get()) != 1) {
    return blame(files.key, "this key does not belong to the first certificate in " +
                                config::printable(files.cert.path.native()));
  }
  bool usable = SSL_CTX_use_certificate(context, chain->front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (size_t i = 1; usable && i < chain->size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(context, (*chain)[i].get()) == 1;
  }
  if (!usable) {
    return blame(files.cert, "it cannot be used: " + takeTlsError());
  }
  return {};
}

Result<void> trust(SSL_CTX* context, const config::PemFile& file) {
  return readCertificates(file).map([context](const std::vector<Certificate>& authorities) {
    X509_STORE* store = SSL_CTX_get_cert_store(context);
    for (const Certificate& authority : authorities) {
      X509_STORE_add_cert(store, authority.get());
    }
    // What the operator lists is trusted, even if it is not a root.
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  });
}

int chooseProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* length,
                   const unsigned char* offered, unsigned offered_length, void* /*data*/) {
  const int outcome =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), length, kProtocols.data(),
                            kProtocols.size(), offered, offered_length);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

void actAsServer(SSL_CTX* context, bool verifies_clients) {
  SSL_CTX_set_alpn_select_cb(context, chooseProtocol, nullptr);
  // Sessions resume by tickets, which take no memory here and which a new context does not honour.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  constexpr auto kSessionContext = std::to_array<unsigned char>({'w', 'g'});
  SSL_CTX_set_session_id_context(context, kSessionContext.data(), kSessionContext.size());
  if (verifies_clients) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
}

void actAsClient(SSL_CTX* context, bool has_own_ca) {
  SSL_CTX_set_alpn_protos(context, kProtocols.data(), kProtocols.size());
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (!has_own_ca) {
    SSL_CTX_set_default_verify_paths(context);
  }
}

} // namespace

TlsContext::TlsContext(Role role) : role_(role), context_(SSL_CTX_new(TLS_method())) {
  if (context_ == nullptr) {
    throw std::bad_alloc();
  }
  SSL_CTX_set_min_proto_version(context_, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context_, kCiphers);
  SSL_CTX_set_options(context_, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context_, SSL_MODE_RELEASE_BUFFERS);
}

TlsContext::~TlsContext() {
  SSL_CTX_free(context_);
}

Result<std::shared_ptr<const TlsContext>> TlsContext::make(Role role, const config::Tls& files) {
  ERR_clear_error();
  auto made = std::make_shared<const TlsContext>(role);
  Result<void> loaded = files.cert ? present(made->get(), files) : Result<void>();
  if (loaded && files.ca) {
    loaded = trust(made->get(), files.ca);
  }
  if (!loaded) {
    return fail(loaded.error());
  }
  const bool has_ca = static_cast<bool>(files.ca);
  if (role == Role::Server) {
    actAsServer(made->get(), has_ca);
  } else {
    actAsClient(made->get(), has_ca);
  }
  return made;
}

std::string takeTlsError() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

} // namespace warmgate::net
