#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace warmgate::gateway {

// AES-256-GCM under a key that comes from the cluster's secret. A prompt's chain of hashes would
// show which blocks repeat, and a forged message could make calls wait.
class MessageCipher {
public:
  explicit MessageCipher(std::string_view secret);

  std::string encrypt(std::string_view plain);
  // Absent if it was encrypted with another secret, or has been changed.
  std::optional<std::string> decrypt(std::string_view encrypted);

private:
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_;
};

} // namespace warmgate::gateway
