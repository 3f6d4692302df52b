#pragma once

#include <array>
#include <bit>
#include <memory>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace warmgate::config {

using Sha256 = std::array<unsigned char, 32>;

// SHA-256 of bytes that come in pieces.
class Digest {
public:
  Digest();

  void add(std::string_view bytes);
  // In hex.
  std::string finish();

private:
  friend Sha256 sha256(std::string_view bytes);

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

std::string digestOf(std::string_view bytes);

Sha256 sha256(std::string_view bytes);

struct Sha256Hash {
  size_t operator()(const Sha256& digest) const {
    return std::bit_cast<std::array<size_t, sizeof digest / sizeof(size_t)>>(digest)[0];
  }
};

} // namespace warmgate::config
