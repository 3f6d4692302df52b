// The requests of a hand-off: its two legs, and the decode engine's own request for the KV.
#include "tools/sim/server/handler.h"

namespace warmgate::sim {

void Handler::handOff(Request request, Fault fault) {
  request.leg.key = request.leg.key.empty() ? makeUnique() : request.leg.key;
  const Leg leg = request.leg;
  const uint64_t prompt_hash = hashTokens(request.job.prompt, request.job.salt);
  auto proceed = [=, this, waiting = std::move(request)](Result<Kv> kv) mutable {
    const bool decodes = leg.kind == Leg::Kind::Decode;
    if (decodes && kv && kv->prompt_hash != prompt_hash) {
      refuse({400, "the two legs of the hand-off have different prompts"});
      return;
    }
    if (!kv && !(decodes && service_.options.recomputes)) {
      sendError({500, kv.error()});
      return;
    }
    if (decodes && kv) {
      waiting.job.cached_at_prefill = kv->cached_tokens;
    }
    generate(std::move(waiting), fault);
    if (!decodes) {
      generation_->on_prefilled = [this, prompt_hash](size_t cached) {
        transfer_->onComputed({prompt_hash, cached});
      };
    }
  };
  transfer_.emplace(service_.loop, service_.options, service_.dock, leg.key, std::move(proceed));
  leg.kind == Leg::Kind::Prefill ? transfer_->offer() : transfer_->fetch(leg.source);
}

void Handler::serveKv(std::string_view key) {
  transfer_.emplace(service_.loop, service_.options, service_.dock, std::string(key),
                    [this](const Result<Kv>& kv) {
                      kv ? respond(200, "application/json", kv->json()) : refuse({404, kv.error()});
                    });
  transfer_->claim();
}

} // namespace warmgate::sim
