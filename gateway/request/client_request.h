#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "gateway/runtime/buffer_budget.h"
#include "gateway/request/forwarding.h"
#include "gateway/http/client/exchange.h"
#include "gateway/host/upstream.h"
#include "router/protocol/rewrite/rewrite.h"
#include "router/protocol/request.h"

namespace warmgate::gateway {

// A client's request, and the upstream requests that are made from it. Its attempts and a pre-warm
// share it, and its memory returns when the last of them lets go.
class ClientRequest final : public router::Request, public std::enable_shared_from_this<ClientRequest> {
public:
  ClientRequest(http::RequestHead head, std::shared_ptr<const ConfigSnapshot> setup, BufferBudget& budget)
      : head_(std::move(head)), setup_(std::move(setup)), lease_(budget) {}
  // One that is kept for pre-warms. It outlasts every setup, and the router bounds its memory.
  ClientRequest(http::RequestHead head, std::string_view key_name)
      : head_(std::move(head)), kept_for_(key_name) {}

  bool isKept() const { return !setup_; }
  // Not for one that is kept.
  const ConfigSnapshot& setup() const { return *setup_; }
  std::string_view path() const { return head_.path(); }
  std::string_view keyName() const { return key != nullptr ? key->settings.name : kept_for_; }
  std::optional<uint64_t> declaredLength() const { return head_.body_length; }
  BufferBudget::Lease& lease() { return *lease_; }
  // False if the system has no memory for it.
  bool allocate(size_t capacity);
  std::span<char> freeSpace() { return {buffer_.get() + body.size(), capacity_ - body.size()}; }
  // The bytes must fit. They may have been read straight into `freeSpace`.
  void append(std::string_view bytes);
  Result<void> scanBody(const router::Hasher& hasher, router::ScanMemo* memo = nullptr);
  router::Hash credential(const router::Hasher& hasher) const {
    return credentialOf(head_, hasher);
  }
  const http::RequestHead& head() const { return head_; }
  // For a copy that is kept: it has no credential and no query.
  http::RequestHead headToKeep() const;
  // Whether an attempt there asks for usage that the client did not.
  // llama-server tells it unasked, in `timings`, which would move into the event that is hidden.
  bool asksUsageAt(const Upstream& upstream, const router::RewriteOptions& rewrite) const {
    return scan.streamsWithoutUsage() && rewrite.engine != config::EngineKind::LlamaCpp &&
           upstream.settings.ask_usage.value_or(!upstream.status->refusesUsage() &&
                                                usage_refused_at != upstream.id);
  }

  http::Request attemptRequest(const Upstream& upstream, const config::Route& route,
                               const router::RewriteOptions& rewrite, std::string_view attempt_id,
                               const router::Leg* leg = nullptr) const;
  http::Request prewarmRequest(const Upstream& upstream, const router::PrewarmOrder& order,
                               std::string_view warm_id, const router::Leg* leg = nullptr) const;

  const Authenticator::Key* key = nullptr;                    // Null if calls need none.
  std::weak_ptr<const void> permit;                       // The call's, within its key's limit.
  const config::CredentialScope* credentials = nullptr; // Its route's. Null if it is kept.
  std::optional<router::EndpointId> usage_refused_at;
  std::string stored_id;

private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  http::Request requestTo(const Upstream& upstream, const router::RewriteOptions& rewrite,
                          bool for_prewarm, std::string_view id) const;
  Result<router::ScannedBody> scanJson(const router::Hasher& hasher, router::ScanMemo* memo) const;
  router::Edits editsFor(const Upstream& upstream, const config::Route& route,
                         const router::RewriteOptions& rewrite) const;

  http::RequestHead head_;
  std::shared_ptr<const ConfigSnapshot> setup_;
  std::optional<BufferBudget::Lease> lease_;
  std::string kept_for_;
  std::unique_ptr<char, Free> buffer_;
  size_t capacity_ = 0;
};

} // namespace warmgate::gateway
