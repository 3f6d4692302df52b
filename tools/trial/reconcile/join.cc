#include "tools/trial/reconcile/join.h"

#include <unordered_map>
#include <utility>

#include <fmt/core.h>

namespace warmgate::trial {
namespace {

using Problem = Reconciliation::Problem;

// A client may give up just as the gateway ends the call, and then neither is wrong.
constexpr Duration kCrossingTime = std::chrono::seconds(1);
// The gateway's TTFT cannot exceed the client's, apart from clock drift and rounding.
constexpr int kClockDriftShare = 100;
constexpr Duration kStampSlack = std::chrono::milliseconds(1);

bool gaveUp(const Record& offer) {
  return offer.outcome == Outcome::Timeout || offer.detail == kInterrupted;
}

std::string nameOf(const Ending& ending) {
  return ending.reason.empty() ? ending.terminal : ending.terminal + "/" + ending.reason;
}

// The journal knows why a call failed. Only the client knows whether a good one was whole.
std::string classOf(const Record& offer, const Ending& ending) {
  if (ending.withheld) {
    return "refused/journal_unavailable";
  }
  return ending.terminal == "ok" ? std::string(nameOf(offer.outcome)) : nameOf(ending);
}

bool outcomesAgree(const Record& offer, const Ending& ending) {
  const bool ok = ending.terminal == "ok" && !ending.withheld;
  if (gaveUp(offer)) {
    return ending.terminal == "cancelled" || !ending.total ||
           *ending.total + kCrossingTime >= offer.end - offer.actual_start;
  }
  switch (offer.outcome) {
  case Outcome::Completed:
    return ok;
  case Outcome::InvalidStream: // The gateway relays a dropped token or a wrong count unnoticed.
    return ending.terminal != "cancelled";
  case Outcome::HttpError:
  case Outcome::Timeout:
  case Outcome::TransportError:
    return !ok;
  case Outcome::ClientScheduleMiss:
    break;
  }
  return false;
}

template <typename Number>
std::string describe(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "none";
}

void compare(const Record& offer, const Ending& ending, Reconciliation& result) {
  const auto expect_same = [&](std::string_view what, const auto& ours, const auto& theirs) {
    if (describe(ours) != describe(theirs)) {
      result.add(Problem::Disagreement, offer.client_rid,
                 fmt::format("{}: the client has {}, and the journal {}", what, describe(ours),
                             describe(theirs)));
    }
  };
  if (!outcomesAgree(offer, ending)) {
    result.add(Problem::Disagreement, offer.client_rid,
               fmt::format("the client has {}, and the journal {}", nameOf(offer.outcome),
                           nameOf(ending)));
  }
  // A record that the next run wrote after a crash has no figures.
  if (ending.reason == "crash" || ending.withheld) {
    return;
  }
  if (offer.status) {
    expect_same("status", offer.status, ending.status);
  }
  if (offer.ttft && ending.ttft &&
      *offer.ttft + *offer.ttft / kClockDriftShare + kStampSlack < *ending.ttft) {
    result.add(Problem::Disagreement, offer.client_rid,
               fmt::format("TTFT: the client has {}, which is less than the gateway's own {}",
                           describeDuration(*offer.ttft), describeDuration(*ending.ttft)));
  }
  if (const auto& usage = offer.usage) {
    expect_same("prompt tokens", std::optional(usage->prompt_tokens), ending.input_tokens);
    expect_same("output tokens", std::optional(usage->output_tokens), ending.output_tokens);
    if (usage->cached_tokens) {
      expect_same("cached tokens", usage->cached_tokens, ending.cached_tokens);
    }
  }
}

} // namespace

void join(const std::vector<Record>& offers, const std::vector<Ending>& endings,
          Reconciliation& result) {
  struct Match {
    const Ending* ending = nullptr;
    size_t endings = 0;
    bool offered = false;
  };
  std::unordered_map<std::string_view, Match> matches;
  for (const Ending& ending : endings) {
    Match& match = matches[ending.client_rid];
    match.ending = &ending;
    ++match.endings;
  }
  for (const Record& offer : offers) {
    Match& match = matches[offer.client_rid];
    if (std::exchange(match.offered, true)) {
      result.add(Problem::Disagreement, offer.client_rid, "the client has several rows for it");
    } else if (!offer.sent()) {
      if (match.ending != nullptr) {
        compare(offer, *match.ending, result);
      }
    } else if (match.endings == 1) {
      result.offers.push_back({offer.client_rid, classOf(offer, *match.ending), offer.warmup});
      compare(offer, *match.ending, result);
    } else {
      const bool none = match.endings == 0;
      result.offers.push_back(
          {offer.client_rid, none ? "no_record" : "several_records", offer.warmup});
      result.add(none ? Problem::NoRecord : Problem::SeveralRecords, offer.client_rid,
                 fmt::format("the client has {}, and the journals have {} endings",
                             nameOf(offer.outcome), match.endings));
    }
  }
  for (const Ending& ending : endings) {
    if (!matches[ending.client_rid].offered) {
      result.add(Problem::NoOffer, ending.client_rid, "the journal has " + nameOf(ending));
    }
  }
}

} // namespace warmgate::trial
