#include "config/base/digest.h"

#include <array>
#include <stdexcept>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "config/base/text.h"

namespace warmgate::config {

Digest::Digest() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
}

void Digest::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Digest::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
  return hexOf(std::as_bytes(std::span(digest)));
}

// OpenSSL's one-shot call looks the algorithm up each time, which costs more than hashing a key.
Sha256 sha256(std::string_view bytes) {
  thread_local const Digest reused;
  Sha256 digest{};
  EVP_MD_CTX* const context = reused.context_.get();
  EVP_DigestInit_ex(context, nullptr, nullptr);
  EVP_DigestUpdate(context, bytes.data(), bytes.size());
  EVP_DigestFinal_ex(context, digest.data(), nullptr);
  return digest;
}

std::string digestOf(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.finish();
}

} // namespace warmgate::config
