#include "journal/format/chain.h"

#include <cstdlib>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "config/base/text.h"

namespace warmgate::journal {

HashChain::HashChain()
    : sha256_(EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free),
      context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {}

Result<HashChain> HashChain::create() {
  HashChain chain;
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
