#include "journal/audit/show/story.h"

#include <algorithm>

#include <fmt/format.h>

#include "journal/audit/misses/miss_wording.h"
#include "journal/audit/wording.h"
#include "journal/codes.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

// A line of a timeline. One without a time adds to the line above.
std::string entry(std::optional<int64_t> epoch_us, std::string_view sentence) {
  return wrap(sentence, fmt::format("  {:{}}  ", timeOfDay(epoch_us), kTimeOfDayColumns));
}

std::string costOf(Field sent) {
  if (const Field refused = sent["refused"]) {
    return fmt::format("it failed{}{}{}", phrase(" with status {}", number(refused["status"])),
                       phrase(" ({})", shown(refused["upstream_code"])),
                       phrase(": {}", explained(refused["code"])));
  }
  if (!sent || sent["unknown"]) {
    return "its cost is unknown" + phrase(" ({})", shown(sent["unknown"]));
  }
  const std::string cost = spending(sent["usage"], sent["billed_usd_micros"]);
  return cost.empty() ? "its cost is unknown (not reported)" : "it cost " + cost;
}

std::string costOf(const FoundWarmer& warmer) {
  return costOf(warmer.cost ? (*warmer.cost)["sent"] : Field());
}

std::string tellWarmer(std::string_view warm_id, const FoundWarmer& warmer) {
  const std::string waiters = counted(warmer.waiters, "call");
  if (!warmer.began && !warmer.ended && !warmer.cost) {
    return wrap(
        fmt::format("{} waited behind {}, which sent no pre-warm.", waiters, printable(warm_id)),
        "");
  }
  std::string text =
      wrap(fmt::format("Pre-warm {}, which {} waited for", printable(warm_id), waiters), "");
  if (const auto& began = warmer.began) {
    text += entry(began->timestamp(),
                  fmt::format("Sent{}{}{}{}{}.", phrase(" on {} (UTC)", dateOf(began->timestamp())),
                              phrase(" to {}", shown((*began)["endpoint"])),
                              phrase(", model {}", shown((*began)["upstream_model"])),
                              phrase(", key {}", shown((*began)["key"])),
                              phrase(", cause {}", shown((*began)["cause"]))));
  }
  if (const auto& ended = warmer.ended) {
    return text +
           entry(ended->timestamp(),
                 fmt::format("Ended{}{}; {}.", phrase(" {}", shown((*ended)["ended"])),
                             phrase(" after {}", duration((*ended)["took_us"])), costOf(warmer)));
  }
  return text + entry(std::nullopt, "No ending is recorded.");
}

class Story {
public:
  Story(const FoundCall& call, const Findings& findings) : call_(call), findings_(findings) {}

  std::string tell() {
    const ParsedRecord& first = call_.records.front();
    const ParsedRecord* ended = find("call_ended");
    const bool has_own_id = first["client_rid"].text() != first["rid"].text();
    text_ = wrap(fmt::format("Call {}{}{}", shown(first["client_rid"]),
                             has_own_id ? phrase(" (rid {})", shown(first["rid"])) : "",
                             phrase(" in {}", printable(call_.dir))),
                 "");
    tellArrival(ended != nullptr ? ended : find("call_began"));
    for (const ParsedRecord& record : call_.records) {
      now_us_ = record.timestamp();
      if (record.kind() == "prefix_held") {
        tellHold(record);
      } else if (record.kind() == "attempt_failed") {
        tellAttempt(record);
      }
    }
    now_us_.reset();
    if (ended == nullptr && !call_.standing.empty()) {
      say("Now it {}.", call_.standing);
    } else if (ended == nullptr) {
      say("No ending is recorded: it is still running, a crash cut it off and the gateway has not "
          "started since, or the record was dropped.");
    } else {
      tellVerdict(*ended);
      tellOtherWaits(*ended);
      tellEnding(*ended);
    }
    if (const ParsedRecord* withheld = find("ending_withheld")) {
      now_us_ = withheld->timestamp();
      say("The client got an error in place of that ending: {}.", explained((*withheld)["reason"]));
    }
    return std::move(text_);
  }

private:
  template <typename... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    text_ += entry(std::exchange(now_us_, std::nullopt),
                   fmt::format(format, std::forward<Args>(args)...));
  }

  const ParsedRecord* find(std::string_view kind) const {
    const auto found = std::ranges::find(call_.records, kind, &ParsedRecord::kind);
    return found == call_.records.end() ? nullptr : &*found;
  }

  void tellArrival(const ParsedRecord* record) {
    if (record == nullptr) {
      say("Its arrival is not recorded.");
      return;
    }
    const ParsedRecord& call = *record;
    now_us_ = call["arrival_ts_us"].integer();
    say("Arrived{}{}{}{}{}{}.", phrase(" on {} (UTC)", dateOf(now_us_)),
        phrase(", {}", shown(call["api"])), phrase(", model {}", shown(call["model"])),
        phrase(", key {}", shown(call["key"])), phrase(", trace {}", shown(call["trace_id"])),
        phrase(", session {}", shown(call["session"])));
  }

  void tellAttempt(const ParsedRecord& attempt) {
    const std::string which = fmt::format("Attempt{}{}", phrase(" {}", number(attempt["attempt"])),
                                          phrase(" at {}", shown(attempt["endpoint"])));
    const std::string after = phrase(" after {}", duration(attempt["took_us"]));
    if (attempt["reason"].text() == name(Code::Regrouped)) {
      say("{} was withdrawn{}, to share its prefix with other calls.", which, after);
    } else {
      say("{} failed{}{}{}.", which, phrase(" with status {}", number(attempt["status"])), after,
          phrase(": {}", explained(attempt["reason"])));
    }
  }

  void tellHold(const ParsedRecord& wait) {
    const auto found = findings_.warmers.find(wait["warm_id"].text());
    const FoundWarmer* warmer = found == findings_.warmers.end() ? nullptr : &found->second;
    const int64_t others = warmer == nullptr ? 0 : warmer->waiters - 1;
    say("Held{}{}{} behind {}{}", phrase(" {}", duration(wait["waited_us"])),
        phrase(" at {}", shown(wait["endpoint"])),
        others > 0 ? fmt::format(", with {},", counted(others, "other call")) : "", warmerOf(wait),
        outcomeOf(wait));
    if (warmer != nullptr && wait["warmer"].text() == name(WarmerKind::Prewarm)) {
      tellPrewarm(wait, *warmer);
    }
  }

  // The call behind `warmer_rid`, by the id that its client knows.
  std::string senderOf(const ParsedRecord& wait) const {
    const std::string_view rid = wait["warmer_rid"].text();
    if (rid == wait["rid"].text()) {
      return "this call";
    }
    const auto found = findings_.client_rids.find(rid);
    if (found == findings_.client_rids.end() || found->second.empty()) {
      return phrase("the call with rid {}", printable(rid));
    }
    const bool reused = found->second == wait["client_rid"].text();
    return fmt::format("call {}{}", printable(found->second),
                       reused ? phrase(" (rid {})", printable(rid)) : "");
  }

  std::string warmerOf(const ParsedRecord& wait) const {
    const std::string_view kind = wait["warmer"].text();
    const auto tokens = wait["prefix_tokens"].integer();
    const std::string prefix =
        tokens > 0 ? fmt::format("its {}-token prefix", *tokens) : "its prefix";
    if (kind == name(WarmerKind::Prewarm)) {
      return fmt::format("a pre-warm of {}", prefix);
    }
    if (kind == name(WarmerKind::Lead)) {
      const std::string lead = senderOf(wait);
      return fmt::format("{}, already on its way with {}", lead.empty() ? "another call" : lead,
                         prefix);
    }
    if (kind == name(WarmerKind::Copy)) {
      return fmt::format("a slot copy of {}", prefix);
    }
    if (kind == name(WarmerKind::Peer)) {
      return fmt::format("another gateway's warmer of {}", prefix);
    }
    return fmt::format("a warmer{} of {}", phrase(" ({})", printable(kind)), prefix);
  }

  static std::string outcomeOf(const ParsedRecord& wait) {
    const std::string_view ended = wait["ended"].text();
    const bool copy = wait["warmer"].text() == name(WarmerKind::Copy);
    if (wait["left"].isTrue()) {
      return "; this call's client left first.";
    }
    if (ended == name(Ending::Answered)) {
      return copy ? "; it finished." : "; it answered.";
    }
    if (ended == name(Ending::Refused)) {
      return copy ? "; it failed." : "; it was refused or failed.";
    }
    if (ended == name(Ending::TimedOut)) {
      return "; the wait timed out.";
    }
    if (ended == name(Ending::Abandoned)) {
      return "; it was given up.";
    }
    return phrase("; the wait ended as {}", printable(ended)) + ".";
  }

  void tellPrewarm(const ParsedRecord& wait, const FoundWarmer& warmer) {
    const std::string id = shown(wait["warm_id"]);
    if (!warmer.began && !warmer.ended && !warmer.cost) {
      say("Pre-warm {}{} has no record of being sent.", id,
          phrase(", due from {},", senderOf(wait)));
      return;
    }
    say("Pre-warm {} was sent{}{}; {}.", id, phrase(" by {}", senderOf(wait)),
        warmer.ended ? phrase(" and took {}", duration((*warmer.ended)["took_us"])) : "",
        costOf(warmer));
  }

  void tellVerdict(const ParsedRecord& ended) {
    const std::string_view verdict = ended["gate"].text();
    if (!verdict.empty() && verdict != name(Verdict::Held) && find("prefix_held") == nullptr) {
      say("Not held{} ({}).", phrase(": {}", meaningOfVerdict(verdict)), printable(verdict));
    }
  }

  void tellOtherWaits(const ParsedRecord& ended) {
    for (const CodeInfo& wait : codes().first(kWaitCodeCount)) {
      const Field waited_us = ended["waits_us"][wait.name];
      const bool told = wait.code == Code::PrefixHeld && find("prefix_held") != nullptr;
      if (waited_us.integer() > 0 && !told) {
        say("Waited {} because {} ({}).", duration(waited_us), wait.meaning, wait.name);
      }
    }
    if (const Field waited_us = ended["journal_wait_us"]) {
      say("Waited {} for the journal to be synced.", duration(waited_us));
    }
    if (const Field waited_us = ended["lease_wait_us"]) {
      say("Waited {} to hear whether another gateway was warming its prefix.", duration(waited_us));
    }
  }

  void tellEnding(const ParsedRecord& ended) {
    now_us_ = ended.timestamp();
    say("Ended{}{}{}{}{}{}.", phrase(" {}", shown(ended["terminal"])),
        phrase(" ({})", number(ended["status"])), phrase(" at {}", shown(ended["endpoint"])),
        phrase(" after {}", duration(ended["total_us"])),
        phrase(": {}", explained(ended["reason"])),
        phrase("; the first token came after {}", duration(ended["ttft_us"])));
    if (const std::string used = spending(ended["usage"], ended["billed_usd_micros"]);
        !used.empty()) {
      say("Used {}.", used);
    } else if (ended["attempts"].integer() > 0) {
      say("The endpoint reported no usage.");
    }
    if (const Field estimate = ended["estimated_usage"]) {
      say("By estimate, it used {}.", spending(estimate, {}));
    }
    if (const Field miss = ended["miss"]) {
      say("{}", describeMiss(miss));
    }
    if (const ParsedRecord* saving = find("saving")) {
      say("Holding it saved {}{}{}.", (*saving)["lower_bound"].isTrue() ? "at least " : "",
          counted((*saving)["tokens"].integer().value_or(0), "token"),
          phrase(", about {}", dollars((*saving)["estimated_usd_micros"].integer())));
    }
    if (const Field decoder = ended["decode_endpoint"]) {
      say("It was split: {} had the prefill{}, and {} the decode{}.", shown(ended["endpoint"]),
          phrase(" for {}", duration(ended["prefill_us"])), shown(decoder),
          phrase(" for {}", duration(ended["decode_us"])));
    }
    std::vector<std::string> phases;
    ended["phases_us"].forEach([&phases](std::string_view phase, Field took_us) {
      if (took_us.integer() > 0) {
        phases.push_back(printable(phase) + ' ' + duration(took_us));
      }
    });
    if (!phases.empty()) {
      say("Its time went to {}.", fmt::join(phases, ", "));
    }
    if (const Field api = ended["upstream_api"]) {
      say("It was translated from the {} API to the {} API.", shown(ended["api"]), shown(api));
    }
    if (const Field id = ended["upstream_rid"]) {
      say("The endpoint knows it as {}.", shown(id));
    }
  }

  const FoundCall& call_;
  const Findings& findings_;
  std::string text_;
  std::optional<int64_t> now_us_; // Of the next sentence.
};

} // namespace

std::string tellStories(const Findings& findings) {
  std::string text;
  if (const auto warmer = findings.warmers.find(findings.warm_id);
      warmer != findings.warmers.end()) {
    text = tellWarmer(warmer->first, warmer->second);
  } else if (!findings.session.empty()) {
    text =
        wrap(findings.session.tell(), "") +
        (findings.more_calls ? fmt::format("The first {} follow.\n", findings.calls.size()) : "");
  } else if (findings.calls.size() > 1) {
    text = fmt::format("{}{} calls used this id.\n", findings.more_calls ? "More than " : "",
                       findings.calls.size());
  }
  for (const FoundCall& call : findings.calls) {
    text += text.empty() ? "" : "\n";
    text += Story(call, findings).tell();
  }
  return text;
}

} // namespace warmgate::journal
