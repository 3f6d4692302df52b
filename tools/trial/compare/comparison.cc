#include "tools/trial/compare/comparison.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/base/json_build.h"
#include "config/base/text.h"

namespace warmgate::trial {
namespace {

using Verdict = Comparison::Verdict;

constexpr std::array<std::string_view, 4> kVerdictNames = {"same", "engine_varies", "different",
                                                           "failed"};

std::string errorOn(const Comparison& comparison, size_t prompt) {
  for (const auto* answers :
       {&comparison.reference, &comparison.reference_alone, &comparison.tested}) {
    if (prompt < answers->size() && !(*answers)[prompt].error.empty()) {
      return (answers == &comparison.tested ? "the path under test: " : "the reference: ") +
             (*answers)[prompt].error;
    }
  }
  return {};
}

size_t countOf(const Comparison& comparison, Verdict verdict) {
  size_t count = 0;
  for (size_t prompt = 0; prompt < comparison.reference.size(); ++prompt) {
    count += comparison.verdictOn(prompt) == verdict ? 1 : 0;
  }
  return count;
}

std::optional<double> widestGap(const std::vector<Answer>& reference,
                                const std::vector<Answer>& others) {
  std::optional<double> gap;
  for (size_t prompt = 0; prompt < others.size(); ++prompt) {
    gap = std::max(gap, logprobGap(reference[prompt], others[prompt]));
  }
  return gap;
}

Json tokenOrNull(const Answer& answer, size_t at) {
  return at < answer.tokens.size() ? jsonOf(answer.tokens[at]) : Json();
}

Json findingOn(const Comparison& comparison, size_t prompt) {
  const Verdict verdict = comparison.verdictOn(prompt);
  Json finding =
      jsonObject({{"prompt", prompt}, {"verdict", kVerdictNames[static_cast<size_t>(verdict)]}});
  if (verdict == Verdict::Failed) {
    addMembers(finding, {{"error", errorOn(comparison, prompt)}});
    return finding;
  }
  const Answer& reference = comparison.reference[prompt];
  const Answer& tested = comparison.tested[prompt];
  const Parting parting = partingOf(reference, tested).value();
  addMembers(finding, {{"token", parting.first},
                       {"reference", tokenOrNull(reference, parting.first)},
                       {"tested", tokenOrNull(tested, parting.second)}});
  return finding;
}

std::string describeToken(const Json& token) {
  if (token.isNull()) {
    return "its end";
  }
  return config::quote(token["text"].text) +
         (token["id"].isNull() ? "" : " (id " + token["id"].text + ")");
}

std::string describeFinding(const Json& finding) {
  if (finding["verdict"].text == "failed") {
    return fmt::format("Prompt {} failed on {}\n", finding["prompt"].text,
                       config::printable(finding["error"].text));
  }
  return fmt::format(
      "Prompt {} differs at token {}: the reference has {}, and the path under test {}{}\n",
      finding["prompt"].text, finding["token"].text, describeToken(finding["reference"]),
      describeToken(finding["tested"]),
      finding["verdict"].text == "different" ? "" : "; the reference varies there too");
}

} // namespace

// The engine is to blame if the reference also differs at that token when it is not batched.
Verdict Comparison::verdictOn(size_t prompt) const {
  if (!errorOn(*this, prompt).empty()) {
    return Verdict::Failed;
  }
  const auto parting = tested.empty() ? std::nullopt : partingOf(reference[prompt], tested[prompt]);
  if (!parting) {
    return Verdict::Same;
  }
  const auto own = partingOf(reference[prompt], reference_alone[prompt]);
  return own && own->first == parting->first ? Verdict::EngineVaries : Verdict::Different;
}

bool Comparison::passes() const {
  return countOf(*this, Verdict::Different) + countOf(*this, Verdict::Failed) == 0;
}

Json Comparison::json() const {
  Json json = jsonObject(
      {{"passed", passes()}, {"prompts", reference.size()}, {"compared", !tested.empty()}});
  for (size_t verdict = 0; verdict < kVerdictNames.size(); ++verdict) {
    addMembers(json, {{kVerdictNames[verdict], countOf(*this, static_cast<Verdict>(verdict))}});
  }
  std::vector<Json> findings;
  for (size_t prompt = 0; prompt < reference.size(); ++prompt) {
    if (verdictOn(prompt) != Verdict::Same) {
      findings.push_back(findingOn(*this, prompt));
    }
  }
  addMembers(json, {{"held", std::ranges::count(tested, "held", &Answer::gate)},
                    {"logprob_gap", widestGap(reference, tested)},
                    {"own_logprob_gap", widestGap(reference, reference_alone)},
                    {"findings", jsonList(findings)}});
  return json;
}

std::string Comparison::text() const {
  const Json report = json();
  std::string text;
  for (const Json& finding : report["findings"].items) {
    text += describeFinding(finding);
  }
  if (tested.empty()) {
    return text + fmt::format("Recorded the answers to {} of {} prompts\n", report["same"].text,
                              reference.size());
  }
  if (const auto gap = report["logprob_gap"].number()) {
    text +=
        fmt::format("Log-probabilities differ by at most {:.2g}; the reference's own by {:.2g}\n",
                    *gap, report["own_logprob_gap"].number().value_or(0));
  }
  return text +
         fmt::format("{} prompts: {} the same, {} where the engine itself varies, {} different, "
                     "{} failed. The gate held {}\n",
                     reference.size(), report["same"].text, report["engine_varies"].text,
                     report["different"].text, report["failed"].text, report["held"].text);
}

} // namespace warmgate::trial
