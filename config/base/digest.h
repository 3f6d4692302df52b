#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace warmgate::config {

// SHA-256 of bytes that come in pieces.
class Digest {
public:
  Digest();

  void add(std::string_view bytes);
  // In hex.
  std::string finish();

private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

std::string digestOf(std::string_view bytes);

} // namespace warmgate::config
