#include "journal/format/chain.h"

#include <cstdlib>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "config/base/text.h"

namespace warmgate::journal {

void HashChain::Free::operator()(EVP_MD* sha256) const {
  EVP_MD_free(sha256);
}
void HashChain::Free::operator()(EVP_MD_CTX* context) const {
  EVP_MD_CTX_free(context);
}

Result<HashChain> HashChain::create() {
  HashChain chain;
  chain.sha256_.reset(EVP_MD_fetch(nullptr, "SHA256", nullptr));
  chain.context_.reset(EVP_MD_CTX_new());
  if (!chain.sha256_ || !chain.context_) {
    return fail("OpenSSL offers no SHA-256, which the journal needs; check its providers");
  }
  return chain;
}

Link HashChain::after(int64_t seq, std::string_view line) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_DigestInit_ex2(context_.get(), sha256_.get(), nullptr) != 1 ||
      EVP_DigestUpdate(context_.get(), line.data(), line.size()) != 1 ||
      EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) != 1) {
    std::abort(); // Out of memory. A wrong hash would read as tampering for ever after.
  }
  Link link;
  link.seq = seq + 1;
  config::writeHex(std::as_bytes(std::span(digest)), link.hash.data());
  return link;
}

} // namespace warmgate::journal
