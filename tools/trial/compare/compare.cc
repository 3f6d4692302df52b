#include "tools/trial/compare/compare.h"

#include <fmt/core.h>

#include "config/base/digest.h"
#include "tools/trial/evidence/folder.h"
#include "tools/trial/evidence/manifest.h"
#include "tools/trial/workloads/plan.h"
#include "tools/trial/workloads/random.h"

namespace warmgate::trial {
namespace {

constexpr std::string_view kAnswersFile = "answers.json";
// This limit keeps answers.json small enough to read back.
constexpr size_t kMaxOutputTokens = 100'000;
constexpr size_t kMaxPromptTokens = 50'000'000;

std::vector<Offer> offersFor(const CompareOptions& options) {
  std::vector<Offer> offers;
  Random random(options.seed);
  for (size_t burst = 0; burst < options.bursts; ++burst) {
    const Passage shared{random.next(), options.shared_tokens};
    for (size_t call = 0; call < options.burst_size; ++call) {
      std::string prompt = writePrompt({shared, {random.next(), options.input_tokens}});
      prompt.pop_back(); // After a space, a real model says little that depends on the prompt.
      offers.push_back({.prompt = std::move(prompt), .output_tokens = options.output_tokens});
    }
  }
  return offers;
}

std::string digestOf(const std::vector<Offer>& offers, Api api) {
  config::Digest digest;
  for (const Offer& offer : offers) {
    digest.add(fmt::format("{} {} {}\n", nameOf(api), offer.output_tokens, offer.prompt));
  }
  return digest.finish();
}

Answer answerOf(const Session::Fetched& fetched, std::string_view api_key) {
  const auto body = bodyOf(fetched, api_key);
  Answer answer = body ? Answer::ofStream(*body, api_key) : Answer{.error = body.error()};
  answer.gate = fetched ? fetched->head.headers.find("x-warmgate-gate").value_or("") : "";
  return answer;
}

std::vector<Answer> ask(Session& session, Remote& server, const CompareOptions& options,
                        const std::vector<Offer>& offers, size_t at_once) {
  const RequestMaker requests(options.caller,
                              {.token_ids = !options.no_token_ids, .greedy_with_logprobs = true});
  const std::string run_id = newRunId("compare");
  std::vector<Answer> answers;
  while (answers.size() < offers.size() && !session.interrupted()) {
    std::vector<Session::Request> burst;
    for (size_t at = answers.size(); burst.size() < at_once; ++at) {
      burst.push_back(
          {&server.pool, requests.make(server.url, offers[at], fmt::format("{}-{}", run_id, at))});
    }
    for (const auto& fetched :
         session.fetchAll(std::move(burst), at_once, options.caller.timeout)) {
      answers.push_back(answerOf(fetched, options.caller.api_key));
    }
  }
  return answers;
}

Result<Comparison> readBaseline(const std::filesystem::path& folder,
                                std::string_view prompts_digest, size_t prompts) {
  const auto saved = readJsonFile(folder / kAnswersFile);
  if (!saved) {
    return fail(saved.error());
  }
  Comparison baseline;
  for (const Json& answer : (*saved)["reference"].items) {
    baseline.reference.push_back(Answer::ofJson(answer));
  }
  for (const Json& answer : (*saved)["reference_alone"].items) {
    baseline.reference_alone.push_back(Answer::ofJson(answer));
  }
  if ((*saved)["prompts_sha256"].text != prompts_digest || baseline.reference.size() != prompts ||
      baseline.reference_alone.size() != prompts) {
    return fail(fmt::format("{} has answers to other prompts; give the seed, the API and the sizes "
                            "that it was recorded with",
                            folder.string()));
  }
  return baseline;
}

Result<void> save(const Comparison& comparison, const CompareOptions& options,
                  std::string_view prompts_digest) {
  const Json answers =
      jsonObject({{"tool", toolJson()},
                  {"urls", jsonList(options.urls, &config::Url::text)},
                  {"model", options.caller.model},
                  {"prompts_sha256", prompts_digest},
                  {"reference", jsonList(comparison.reference, &Answer::json)},
                  {"reference_alone", jsonList(comparison.reference_alone, &Answer::json)},
                  {"tested", jsonList(comparison.tested, &Answer::json)}});
  return writeFile(options.out / kAnswersFile, answers.compact() + '\n').and_then([&] {
    return writeFile(options.out / "comparison.json", comparison.json().pretty());
  });
}

} // namespace

Result<void> CompareOptions::validate() const {
  const bool fits =
      baseline.empty() ? urls.size() == 2 || (urls.size() == 1 && !out.empty()) : urls.size() == 1;
  if (!fits) {
    return fail("give --url twice, for the reference and the path under test; or once, with --out "
                "to record the reference, or with --baseline to compare with a recording");
  }
  if (bursts * burst_size * output_tokens > kMaxOutputTokens ||
      bursts * burst_size * (shared_tokens + input_tokens) > kMaxPromptTokens) {
    return fail(fmt::format("the calls may have {} tokens of prompts and {} of output in all",
                            kMaxPromptTokens, kMaxOutputTokens));
  }
  return {};
}

Result<Comparison> compare(Session& session, const CompareOptions& options,
                           const Progress& progress) {
  const std::vector<Offer> offers = offersFor(options);
  const std::string digest = digestOf(offers, options.caller.api);
  const bool is_live = options.baseline.empty();
  auto result = is_live ? Comparison() : readBaseline(options.baseline, digest, offers.size());
  auto servers = connectTo(session.loop(), options.urls, options.caller.tls);
  if (!result || !servers) {
    return fail(result ? servers.error() : result.error());
  }
  const auto send = [&](Remote& server, size_t at_once) {
    progress(fmt::format("sending {} prompts to {}, {} at a time", offers.size(), server.url.text(),
                         at_once));
    return ask(session, server, options, offers, at_once);
  };
  // The path under test goes first, since a gate acts only on a cold prefix.
  if (!is_live || servers->size() == 2) {
    result->tested = send(servers->back(), options.burst_size);
  }
  if (is_live) {
    result->reference = send(servers->front(), options.burst_size);
    result->reference_alone = send(servers->front(), 1);
  }
  if (session.interrupted()) {
    return fail("it was interrupted");
  }
  const auto saved = options.out.empty() ? Result<void>() : save(*result, options, digest);
  return saved.and_then([&result] { return std::move(result); });
}

} // namespace warmgate::trial
