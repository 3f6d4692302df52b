#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/http/headers.h"
#include "gateway/request/client_request.h"
#include "gateway/runtime/worker.h"
#include "gateway/tracing/call_trace.h"
#include "router/protocol/scan/scan.h"

namespace warmgate::gateway {

// Collects the facts of one call, and writes them to the journal, the trace and the response's
// headers.
class CallRecord {
public:
  using Phase = int64_t journal::Phases::*;

  CallRecord(Worker& worker, const ConfigSnapshot& snapshot, MonoTime first_byte);

  router::CallId id() const { return id_; }
  const std::string& rid() const { return rid_; }
  // Assigns the call's id. If the client's id is unusable, this fails and ours is used instead.
  Result<void> identify(const http::Headers& headers);
  void describe(std::string_view api, Caller caller) {
    api_ = api;
    tenant_ = caller.tenant;
    subject_ = std::move(caller.subject);
  }
  void describe(const router::ScannedBody& scan, std::string_view path);
  void describe(const config::Route& route) { route_ = &route; }
  const config::Route& route() const { return *route_; }
  std::string_view session() const { return session_; }
  // Names the session of a call whose client has not. Returns the router's key for one that has.
  std::optional<router::Hash> findSession(const router::Request& request, router::Hash sender);

  // The web page that may read the response, if any.
  void allowOrigin(std::string_view origin) { origin_ = origin; }
  http::Headers corsHeaders() const;

  Phase phase() const { return phase_; }
  // From now on, time counts towards this phase.
  void enter(Phase phase);
  void addMemoryWait(Duration waited);
  // Charges its key an estimate, which its ending corrects. It fails if the key is over a limit.
  Result<void, Refusal> reserve(const ClientRequest& request);
  // Writes `call_began`, unless that has been done.
  void begin(journal::OnSynced on_synced = {});
  // Counts the current phase so far as the wait for `call_began` to be synced.
  void endJournalWait();
  // Keeps the endpoint, the verdict and the waits, and writes the holds that have ended.
  void note(const router::Decision& decision);
  // The field that has kept the call from an endpoint of another API.
  void noteUntranslatable(std::string_view field) { untranslatable_ = field; }
  // Keeps what would explain a miss of the attempt that is about to begin.
  void noteProvenance(const router::Provenance& provenance, const ClientRequest& request);

  // Gives an id that is unique to the attempt.
  std::string beginAttempt();
  bool isTraced() const { return trace_ != nullptr; }
  void propagateTrace(http::Headers& to_endpoint, const Host& host) const;
  // The attempt that has just begun is split.
  void beginPrefill(router::EndpointId decoder);
  void endPrefill();
  void notePrefillUsage(const journal::Usage& usage) { legs_->prefill_usage = usage; }
  void beginDecode();
  void onConnected();
  void onResponseHead(const http::Headers& headers);
  void onFirstOutput();
  // The attempt has failed, and the time that its retry's translation takes is not the endpoint's.
  void stopAttemptClock();
  void onAttemptFailed(const router::UpstreamError& error);
  // The status that the client is sent, and Warmgate's own headers to go with it.
  void respond(int status, http::Headers& headers);
  bool responded() const { return status_.has_value(); }

  // Builds the outcome to report to the router.
  router::Outcome conclude(std::optional<journal::Code> reason, const router::Reply* reply);
  // Writes `call_ended`.
  void end(const router::Outcome& outcome, journal::OnSynced on_synced = {});
  void withholdEnding();
  std::string_view key() const { return tenant_->name(); }
  // The host of the last decision that named an endpoint.
  const Host& host() const { return *host_; }
  const Host& decoder() const { return *legs_->decoder; }
  // Empty until the call is placed. For a split call, this is the prefill endpoint unless
  // `at_decoder` is set.
  std::string_view endpoint(bool at_decoder = false) const;

private:
  struct Legs {
    std::shared_ptr<const Host> decoder;
    MonoTime began;
    std::optional<MonoTime> prefill_ended;
    std::optional<MonoTime> decode_began;
    journal::Usage prefill_usage;
  };

  journal::CallIds ids() const { return {client_rid_.empty() ? rid_ : client_rid_, rid_}; }
  journal::CallBegan began() const;
  journal::Reservation reservation() const { return reservation_.value_or(journal::Reservation()); }
  MonoTime endOfAttempt() const { return attempt_stopped_at_.value_or(phase_began_); }
  void joinTrace(const http::Headers& headers);
  void write(const router::Hold& hold);
  void settle(journal::CallEnded& record, bool may_have_worked);
  void account(const journal::CallEnded& record);

  Worker& worker_;
  Services& services_;
  const ConfigSnapshot& snapshot_;
  router::CallId id_ = 0;
  std::string rid_;
  std::string client_rid_;
  std::string trace_id_;
  std::string session_;
  std::string origin_;
  bool echoes_trace_id_ = false;
  std::unique_ptr<CallTrace> trace_; // Null unless it is sampled.
  std::string_view api_;
  std::string_view upstream_api_;
  std::string untranslatable_;
  const Tenant* tenant_ = &Tenant::anonymous();
  std::string subject_;
  std::optional<Estimate> estimate_;
  std::string model_;
  std::optional<bool> stream_;
  const config::Route* route_ = nullptr;

  std::optional<journal::Reservation> reservation_;
  std::optional<journal::Verdict> gate_;
  journal::WaitTimes waits_{};
  Duration memory_wait_{};
  std::optional<int64_t> journal_wait_us_;
  Duration lease_wait_{};
  bool implied_miss_ = false;
  bool is_at_fallback_ = false;
  std::optional<journal::Usage> estimated_usage_;
  journal::CacheTtl cache_ttl_ = journal::CacheTtl::Usual;
  router::Provenance provenance_;
  std::optional<router::Resemblance> resemblance_;
  router::RewriteOptions rewrite_;
  router::WarmerId led_as_ = 0;
  std::unique_ptr<HeldCall> held_; // Its waits at the last endpoint that held it.
  int attempts_ = 0;
  std::shared_ptr<const Host> host_;
  std::unique_ptr<Legs> legs_;
  std::optional<MonoTime> attempt_stopped_at_;
  std::string upstream_rid_;
  std::optional<int> status_;

  const MonoTime first_byte_;
  int64_t arrival_ts_us_ = 0;
  std::optional<Duration> ttft_;
  journal::Phases phases_;
  Phase phase_ = &journal::Phases::receive;
  MonoTime phase_began_;
};

} // namespace warmgate::gateway
