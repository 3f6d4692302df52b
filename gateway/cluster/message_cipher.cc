#include "gateway/cluster/message_cipher.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

namespace warmgate::gateway {
namespace {

constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;

const unsigned char* bytesOf(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

bool transform(EVP_CIPHER_CTX* context, bool encrypts, const unsigned char* nonce,
               std::string_view from, unsigned char* to, unsigned char* tag) {
  int size = 0;
  return EVP_CipherInit_ex(context, nullptr, nullptr, nullptr, nonce, encrypts ? 1 : 0) == 1 &&
         EVP_CipherUpdate(context, to, &size, bytesOf(from), static_cast<int>(from.size())) == 1 &&
         (encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, kTagBytes, tag) == 1) &&
         EVP_CipherFinal_ex(context, to + size, &size) == 1 &&
         (!encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, kTagBytes, tag) == 1);
}

} // namespace

MessageCipher::MessageCipher(std::string_view secret)
    : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  const std::string material = "warmgate seal " + std::string(secret);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> key{};
  SHA256(bytesOf(material), material.size(), key.data());
  if (!context_ ||
      EVP_CipherInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, key.data(), nullptr, 1) != 1) {
    throw std::runtime_error("OpenSSL has no AES-256-GCM");
  }
}

// The result is the nonce, the tag and the ciphertext. If OpenSSL fails it is empty, which no peer
// accepts.
std::string MessageCipher::encrypt(std::string_view plain) {
  std::string encrypted(kNonceBytes + kTagBytes + plain.size(), '\0');
  auto* nonce = reinterpret_cast<unsigned char*>(encrypted.data());
  const bool succeeded = RAND_bytes(nonce, kNonceBytes) == 1 &&
                         transform(context_.get(), true, nonce, plain,
                                   nonce + kNonceBytes + kTagBytes, nonce + kNonceBytes);
  return succeeded ? encrypted : std::string();
}

std::optional<std::string> MessageCipher::decrypt(std::string_view encrypted) {
  if (encrypted.size() <= kNonceBytes + kTagBytes) {
    return std::nullopt;
  }
  std::array<unsigned char, kTagBytes> tag{};
  std::copy_n(bytesOf(encrypted) + kNonceBytes, kTagBytes, tag.begin());
  const std::string_view text = encrypted.substr(kNonceBytes + kTagBytes);
  std::string plain(text.size(), '\0');
  const bool succeeded = transform(context_.get(), false, bytesOf(encrypted), text,
                                   reinterpret_cast<unsigned char*>(plain.data()), tag.data());
  return succeeded ? std::optional(std::move(plain)) : std::nullopt;
}

} // namespace warmgate::gateway
