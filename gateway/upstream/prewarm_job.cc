#include "gateway/upstream/prewarm_job.h"

#include "config/base/wall_time.h"
#include "gateway/net/clock.h"
#include "gateway/request/client_request.h"
#include "gateway/request/upstream_request.h"

namespace warmgate::gateway {
namespace {

using journal::Ending;

router::PrewarmResult judge(router::Api api, const config::Endpoint& endpoint,
                            const Result<http::Response, http::Failure>& response) {
  if (!response) {
    const router::UpstreamError error = errorOf(response.error());
    return {.ended = Ending::Refused, .sent = journal::SentRefused{error.code}, .error = error};
  }
  const router::Reply reply = replyIn(api, *response);
  if (response->head.succeeded() && !reply.is_error) {
    return {Ending::Answered, reply.cost, reply};
  }
  const router::UpstreamError error = errorOf(response->head, response->body, endpoint);
  return {.ended = Ending::Refused,
          .sent = journal::SentRefused{error.code, error.status, reply.error_code},
          .error = error};
}

} // namespace

void startPrewarm(Worker& worker, const router::effect::StartPrewarm& effect) {
  const auto order =
      worker.isStopped()
          ? std::nullopt
          : worker.services().router.with(&Router::beginPrewarm, effect.endpoint, effect.warmer);
  if (!order) {
    return;
  }
  auto job = std::make_unique<PrewarmJob>(worker, effect.endpoint, effect.warmer, *order);
  PrewarmJob& adopted = *job;
  worker.adopt(effect.warmer, std::move(job));
  adopted.start(*order);
}

PrewarmJob::PrewarmJob(Worker& worker, router::EndpointId endpoint, router::WarmerId id,
                       const router::PrewarmOrder& order)
    : worker_(worker), endpoint_(endpoint), id_(id), warm_id_(worker.services().warmIdOf(id)),
      began_(net::now()), worst_usage_(order.worst_usage), cache_ttl_(order.cache_ttl),
      snapshot_(worker.snapshot()), sync_(worker.loop()) {
  const ClientRequest& sender = ClientRequest::of(*order.request);
  upstream_ = worker.upstream(*worker.host(endpoint, sender.snapshot()));
  decoder_ =
      order.decoder ? worker.upstream(*worker.host(*order.decoder, sender.snapshot())) : nullptr;
  model_ = order.rewrite.model.empty() ? order.request->scan.model : order.rewrite.model;
}

// A burst's calls have been let in, and its pre-warm only makes them cheaper. Any other is
// optional.
std::optional<journal::Code> PrewarmJob::reserve(const router::PrewarmOrder& order) {
  const ClientRequest& sender = ClientRequest::of(*order.request);
  if (const config::Route* route = snapshot_->config.routeWithId(order.route->id())) {
    route_counters_ = snapshot_->traitsOf(*route).counters.get();
  }
  if (order.cause == journal::PrewarmCause::Renew &&
      !snapshot_->tenants.stillAdmits(sender.caller())) {
    return journal::Code::Unauthorized;
  }
  if (sender.keyName().empty()) {
    return std::nullopt;
  }
  const std::shared_ptr<Account> account =
      worker_.services().accounts.findOrAdd(std::string(sender.keyName()));
  const Amount worst =
      journal::chargeFor({.cache_ttl = cache_ttl_}, worst_usage_, model_, upstream_->settings);
  estimate_ = {journal::dayOf(wallMicros()), worst, worst};
  if (order.cause != journal::PrewarmCause::Burst && order.cause != journal::PrewarmCause::Probe &&
      !account->canAfford(estimate_)) {
    return journal::Code::BudgetExhausted;
  }
  account_ = account;
  account_->reserve(estimate_, began_);
  if (sender.tenant().hasKey()) {
    permit_ = account_->admitPrewarm(sender.permit.lock(), began_);
  }
  return std::nullopt;
}

void PrewarmJob::start(const router::PrewarmOrder& order) {
  const std::optional<journal::Code> refusal = reserve(order);
  journal::Writer& writer = worker_.services().journal;
  const std::string sender_rid = order.sender != 0 ? worker_.services().ridOf(order.sender) : "";
  journal::PrewarmBegan record{.warm_id = warm_id_,
                               .endpoint = upstream_->settings.name,
                               .route = order.route->model,
                               .upstream_model = model_,
                               .key = ClientRequest::of(*order.request).keyName(),
                               .cause = order.cause,
                               .warmer_rid = sender_rid,
                               .model = order.request->scan.model,
                               .variant = order.route->variantName()};
  if (account_) {
    record.charge = {estimate_.day, estimate_.expected};
  }
  if (refusal) {
    reservation_ = writer.append(record);
    end({Ending::Refused, journal::SentRefused{*refusal}});
    return;
  }
  if (!writer.isStrict()) {
    reservation_ = writer.append(record);
    send(order);
    return;
  }
  reservation_ = writer.append(
      record, sync_.start(journal::kSyncTimeout, [this, order](SyncWait::Outcome outcome) {
        if (outcome == SyncWait::Outcome::Synced) {
          send(order);
        } else {
          end({Ending::Refused, journal::SentRefused{journal::Code::JournalUnavailable}});
        }
      }));
}

void PrewarmJob::send(const router::PrewarmOrder& order) {
  const router::Leg leg =
      router::Leg::first(order.request->api, upstream_->settings, order.rewrite.engine,
                         worker_.services().hasher.of(warm_id_).low);
  fetch_.emplace(
      upstream_->pool,
      prewarmRequest(*upstream_, order, warm_id_, decoder_ ? &leg : nullptr, worker_.helper()),
      [this, api = order.request->api](const auto& response) {
        end(judge(api, upstream_->settings, response));
      });
  if (decoder_) {
    decode_.emplace(decoder_->pool,
                    prewarmRequest(*decoder_, order, warm_id_, &leg, worker_.helper()),
                    [this, api = order.request->api](const auto& response) {
                      // Leave out the error, so that the prefill endpoint is not blamed.
                      if (const auto result = judge(api, upstream_->settings, response);
                          result.ended != Ending::Answered) {
                        end({result.ended, result.sent});
                      }
                    });
  }
}

void PrewarmJob::cancel() {
  sync_.cancel();
  end({Ending::Abandoned, journal::SentUnknown::Cancelled});
}

void PrewarmJob::settle(const journal::Cost& cost, journal::PrewarmEnded& record) {
  const Amount amount =
      journal::chargeFor(cost, record.estimated_usage, model_, upstream_->settings);
  if (route_counters_ != nullptr) {
    route_counters_->addPrewarm(amount.usd_nanos);
  }
  if (account_) {
    account_->settle(estimate_, amount, net::now());
    account_->counters.addPrewarm(amount.usd_nanos);
    record.key = account_->name();
    record.charge = {estimate_.day, amount - estimate_.expected};
  }
}

void PrewarmJob::end(router::PrewarmResult result) {
  auto* cost = std::get_if<journal::Cost>(&result.sent);
  const auto* refused = std::get_if<journal::SentRefused>(&result.sent);
  const journal::Usage usage = cost != nullptr ? cost->usage : journal::Usage();
  const bool may_have_worked = fetch_ && !fetch_->isBeingMade() &&
                               (!result.error || result.error->sent) &&
                               (refused == nullptr || refused->status.value_or(0) < 300);
  if (cost != nullptr && usage.cache_write_tokens > 0) {
    cost->cache_ttl = cache_ttl_;
  }
  fetch_.reset();
  decode_.reset();
  permit_.reset();
  Services& services = worker_.services();
  journal::PrewarmEnded record{warm_id_, result.ended, (net::now() - began_).count()};
  if (may_have_worked && !usage.input_tokens) {
    record.estimated_usage = worst_usage_;
  }
  services.expenses.addPrewarm(cost != nullptr ? *cost : journal::Cost(), record.estimated_usage,
                               model_, upstream_->settings);
  settle(cost != nullptr ? *cost : journal::Cost(), record);
  services.onWarmerEnded(id_, usage);
  const bool sender_has_cost = services.router.with(&Router::endPrewarm, endpoint_, id_, result);
  if (!sender_has_cost) {
    record.sent = result.sent;
  }
  services.journal.append(record, reservation_);
  worker_.onJobEnded(id_);
}

} // namespace warmgate::gateway
