#include "gateway/request/upstream_request.h"

#include <algorithm>
#include <ranges>

#include "gateway/request/forwarding.h"
#include "router/protocol/rewrite/own_seals.h"
#include "router/protocol/rewrite/rewrite.h"

namespace warmgate::gateway {
namespace {

struct EditedBody {
  std::shared_ptr<const ClientRequest> original;
  router::TextStore edits;
};

http::Request headFor(const ClientRequest& client, const Upstream& upstream,
                      const router::RewriteOptions& rewrite, bool for_prewarm,
                      std::string_view id) {
  const config::Endpoint& endpoint = upstream.settings;
  const http::RequestHead& head = client.head();
  const config::ApiFamily family = client.parsed.dialect().family;
  const config::CredentialScope* credentials = client.credentials;
  const Forwarding forwarding{
      .passes_credential =
          credentials != nullptr && credentials->includes(endpoint, client.credentialFamily()),
      .passes_extras = credentials != nullptr && credentials->includesForExtras(endpoint),
      .to_third_party = endpoint.isThirdParty(),
      .has_key = client.tenant().hasKey(),
      .for_prewarm = for_prewarm};
  const bool keeps_target = forwarding.passes_credential || forwarding.passes_extras ||
                            head.path().size() == head.target.size();
  const std::string stripped = keeps_target ? "" : targetWithoutCredentials(head);
  const std::string_view target = keeps_target ? head.target : stripped;
  http::Request request{.target = target.starts_with("/v1/") ? endpoint.url.apiTarget(target)
                                                             : endpoint.url.rootTarget(target),
                        .headers = headersToForward(head.headers, forwarding),
                        .keep_alive = rewrite.profile().keeps_connections};
  upstream.addOwnHeaders(request.headers, family);
  request.headers.add("x-request-id", id);
  request.headers.add("accept-encoding", "identity"); // So that the reply can be observed.
  return request;
}

router::Edits editsFor(const ClientRequest& client, const config::Endpoint& endpoint,
                       const router::RewriteOptions& rewrite) {
  const router::BodyLayout& layout = client.parsed.scan.layout;
  router::Edits edits{.model = rewrite.model,
                      .slot = rewrite.slot,
                      .strips_attribution =
                          !layout.attribution.empty() &&
                          endpoint.strip_attribution.value_or(rewrite.profile().is_self_hosted),
                      .drops_steering = client.tenant().hasKey() &&
                                        !(layout.steering.empty() && layout.id_slot.empty())};
  const auto late_turns = layout.messages | std::views::drop(client.parsed.scan.system_messages);
  edits.folds_system_turns = endpoint.folds_system_turns &&
                             std::ranges::count(late_turns, router::MessageLayout::Speaker::System,
                                                &router::MessageLayout::speaker) > 0;
  // Engines ignore a seal, except in the Responses API.
  const bool checks_seals = client.parsed.api == router::Api::Responses ||
                            (router::isTranslatable(client.parsed.api) && endpoint.isThirdParty());
  edits.drops_own_seals = checks_seals && router::mayHaveOwnSeals(client.parsed.body);
  if (rewrite.profile().takes_cache_salt) {
    edits.cache_salt = client.cache_salt;
  }
  if (rewrite.mark) {
    edits.mark = {&client.parsed.read(), *rewrite.mark};
  }
  return edits;
}

http::Body editedBody(std::shared_ptr<const ClientRequest> original, const router::Edits& edits) {
  const router::Request& parsed = original->parsed;
  auto edited = std::make_shared<EditedBody>(EditedBody{std::move(original)});
  return {router::splice(parsed.body, parsed.scan.layout, edits, edited->edits), edited};
}

// `make` gets the leg, since it may run after the caller's is gone.
void setBody(http::Request& request, const router::Leg* leg, net::EventLoop* helper, auto make) {
  if (helper == nullptr) {
    request.body = make(leg);
    return;
  }
  request.helper = helper;
  request.make_body = [make = std::move(make),
                       kept = leg != nullptr ? std::optional(*leg) : std::nullopt] {
    return make(kept ? &*kept : nullptr);
  };
}

} // namespace

bool asksUsageAt(const ClientRequest& client, const Upstream& upstream,
                 const router::RewriteOptions& rewrite) {
  return client.parsed.streamsWithoutUsage() && !rewrite.profile().streams_usage_unasked &&
         upstream.settings.ask_usage.value_or(!upstream.status->refusesUsage() &&
                                              client.usage_refused_at != upstream.id);
}

http::Request attemptRequest(const ClientRequest& client, const Upstream& upstream,
                             const router::RewriteOptions& rewrite, std::string_view attempt_id,
                             const router::Leg* leg, net::EventLoop& helper) {
  http::Request request = headFor(client, upstream, rewrite, false, attempt_id);
  request.method = client.head().method;
  router::Edits edits = editsFor(client, upstream.settings, rewrite);
  edits.asks_usage = asksUsageAt(client, upstream, rewrite) &&
                     (leg == nullptr || leg->kind != router::Leg::Kind::Prefill);
  if (leg == nullptr && edits.empty()) {
    request.body = {{client.parsed.body}, client.shared_from_this()};
    return request;
  }
  const bool parses = leg != nullptr || edits.folds_system_turns || edits.drops_own_seals;
  setBody(request, leg, parses && client.isLarge() ? &helper : nullptr,
          [original = client.shared_from_this(), edits](const router::Leg* its_leg) {
            router::Edits all = edits;
            all.leg = its_leg;
            return editedBody(original, all);
          });
  return request;
}

http::Request prewarmRequest(const Upstream& upstream, const router::PrewarmOrder& order,
                             std::string_view warm_id, const router::Leg* leg,
                             net::EventLoop& helper) {
  const ClientRequest& sender = ClientRequest::of(*order.request);
  http::Request request = headFor(sender, upstream, order.rewrite, true, warm_id);
  request.headers.add("x-warmgate-prewarm", warm_id);
  const router::Edits edits = editsFor(sender, upstream.settings, order.rewrite);
  const router::Recipient recipient{
      order.rewrite.engine,
      router::rulesFor(upstream.settings,
                       edits.model.empty() ? sender.parsed.scan.model : edits.model)};
  setBody(request, leg, sender.isLarge() ? &helper : nullptr,
          [order, edits, recipient](const router::Leg* its_leg) {
            const router::Request& parsed = *order.request;
            std::string text = router::prewarmBody(
                parsed.body, parsed.scan.layout, {&parsed.read(), order.length}, edits, recipient);
            const router::Edits last{.folds_system_turns = edits.folds_system_turns,
                                     .drops_own_seals = edits.drops_own_seals,
                                     .leg = its_leg};
            return http::Body::of(last.empty() ? std::move(text)
                                               : router::edited(std::move(text), last));
          });
  return request;
}

} // namespace warmgate::gateway
