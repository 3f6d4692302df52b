#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include <openssl/types.h>

#include "config/base/result.h"

namespace warmgate::journal {

constexpr int64_t kFormatVersion = 1;

// What the next record must carry to continue the journal.
struct Link {
  Link() { hash.fill('0'); }
  std::string_view prev() const { return {hash.data(), hash.size()}; }

  int64_t seq = 0;
  std::array<char, 64> hash; // Hex SHA-256 of the last line.
};

// Computes links. It keeps its OpenSSL objects, which cost more to set up than a line does to hash.
class HashChain {
public:
  static Result<HashChain> create();

  // The link after `line`, which has no newline and carries `seq`.
  Link after(int64_t seq, std::string_view line);

private:
  HashChain();

  std::unique_ptr<EVP_MD, void (*)(EVP_MD*)> sha256_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

} // namespace warmgate::journal
