#pragma once

#include "gateway/http/message.h"
#include "gateway/runtime/buffer_budget.h"
#include "gateway/runtime/config_snapshot.h"
#include "router/protocol/scan/scan.h"
#include "router/protocol/translate/conversation.h"

namespace warmgate::gateway {

// Its `content-encoding`. Empty if it has none.
std::string_view encodingOf(const http::RequestHead& head);

// A client's request. Its attempts and a pre-warm share it, and its memory returns when the last of
// them lets go.
class ClientRequest final : public std::enable_shared_from_this<ClientRequest> {
public:
  ClientRequest(http::RequestHead head, std::shared_ptr<const ConfigSnapshot> snapshot,
                Caller caller, BufferBudget& budget)
      : head_(std::move(head)), snapshot_(std::move(snapshot)), caller_(std::move(caller)),
        lease_(std::in_place, budget, tenant().name(), tenant().settings.priority) {}
  // Another request of the same call.
  ClientRequest(http::RequestHead head, const ClientRequest& first, BufferBudget& budget)
      : ClientRequest(std::move(head), first.snapshot_, first.caller_, budget) {}
  // A request that is stored for pre-warms. It outlasts every snapshot, and the router bounds its
  // memory.
  ClientRequest(http::RequestHead head, std::string_view key_name)
      : head_(std::move(head)), stored_for_(key_name) {}

  // The request whose `parsed` the router has handed back.
  static const ClientRequest& of(const router::Request& parsed) {
    return *std::any_cast<const ClientRequest*>(parsed.owner);
  }
  // The returned pointer keeps this request alive.
  std::shared_ptr<const router::Request> forRouter() const { return {shared_from_this(), &parsed}; }

  const http::RequestHead& head() const { return head_; }
  // Null if it is stored.
  const ConfigSnapshot* snapshot() const { return snapshot_.get(); }
  const Caller& caller() const { return caller_; }
  const Tenant& tenant() const { return *caller_.tenant; }
  std::string_view keyName() const {
    return snapshot_ ? std::string_view(tenant().name()) : stored_for_;
  }
  // Identifies the sender, to keep its prompts apart from others': by key, or else by credential.
  // These two are known once it is scanned.
  router::Hash sender() const { return sender_; }
  router::Hash credential() const { return credential_; }

  // The API whose provider may have issued the client's credential.
  config::ApiFamily credentialFamily() const {
    return router::dialectOf(translation ? translation->from : parsed.api).family;
  }

  BufferBudget::Lease& lease() { return *lease_; }
  // False if the system has no memory for it.
  bool allocate(size_t capacity);
  size_t bodySize() const { return parsed.body.size(); }
  // Reading or copying such a body would hold up a worker's streams.
  static constexpr size_t kLargeBytes = kMiB;
  bool isLarge() const { return bodySize() > kLargeBytes; }
  std::span<char> freeSpace() { return {buffer_.get() + bodySize(), capacity_ - bodySize()}; }
  // The bytes must fit. They may have been read straight into `freeSpace`.
  void append(std::string_view bytes);
  // The whole body, for as long as the result is kept. Nothing may be added after this.
  std::shared_ptr<const char> shareBody();
  size_t capacity() const { return capacity_; }
  std::string_view encoding() const { return encodingOf(head_); }
  // Leaves it empty.
  std::string takeBody() { return std::string(std::exchange(parsed.body, {buffer_.get(), 0})); }
  Result<void, Refusal> scanBody(const router::Hasher& hasher, router::ScanMemo* memo = nullptr);

  router::Request parsed{.owner = static_cast<const ClientRequest*>(this)};
  std::weak_ptr<const void> permit;                     // The call's permit from its account.
  const config::CredentialScope* credentials = nullptr; // From its route. Null if it is stored.
  std::optional<router::EndpointId> usage_refused_at;
  std::string stored_id;
  std::string cache_salt; // For engines that take one, as JSON. Empty leaves the body as it is.

  // Set if it was made from the request that the client sent.
  struct Translation {
    router::Api from = router::Api::Chat;
    std::shared_ptr<const router::translation::ReplyPlan> reply;
  };
  std::optional<Translation> translation;

private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  http::RequestHead head_;
  std::shared_ptr<const ConfigSnapshot> snapshot_;
  const Caller caller_;
  std::optional<BufferBudget::Lease> lease_;
  std::string stored_for_;
  std::unique_ptr<char, Free> buffer_;
  std::shared_ptr<const char> shared_buffer_; // In its place, once it is shared.
  size_t capacity_ = 0;
  router::Hash sender_;
  router::Hash credential_;
};

} // namespace warmgate::gateway
