#include "router/protocol/usage_reader.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "config/base/text.h"

namespace warmgate::router {
namespace {

using journal::Usage;

constexpr size_t kMaxIterations = 4096;
constexpr size_t kMaxModelsInUsage = 8;
constexpr size_t kMaxModelBytesInUsage = 128;

struct Spelling {
  std::string_view name;
  std::optional<int64_t> Usage::*count;
};

// Some servers put the counts of the cache under the prompt's details, and some beside them.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"prompt_tokens", &Usage::input_tokens},
    {"input_tokens", &Usage::input_tokens},
    {"completion_tokens", &Usage::output_tokens},
    {"output_tokens", &Usage::output_tokens},
    {"cached_tokens", &Usage::cache_read_tokens},
    {"cache_read_input_tokens", &Usage::cache_read_tokens},
    {"prompt_cache_hit_tokens", &Usage::cache_read_tokens}, // DeepSeek
    {"num_cached_tokens", &Usage::cache_read_tokens},       // Mistral
    {"prompt_eval_count", &Usage::input_tokens},            // Ollama, and the next two
    {"prompt_eval_cached_count", &Usage::cache_read_tokens},
    {"eval_count", &Usage::output_tokens},
    {"cache_write_tokens", &Usage::cache_write_tokens},
    {"cache_creation_input_tokens", &Usage::cache_write_tokens},
    {"cache_creation_tokens", &Usage::cache_write_tokens}, // LiteLLM
    {"created_cache_tokens", &Usage::cache_write_tokens},  // vLLM
    {"cache_creation.ephemeral_5m_input_tokens", &Usage::cache_write_tokens_5m},
    {"cache_creation.ephemeral_1h_input_tokens", &Usage::cache_write_tokens_1h},
});

void readCount(std::string_view path, const JsonField& field, Usage& usage) {
  config::takePrefix(path, "prompt_tokens_details.");
  config::takePrefix(path, "input_tokens_details.");
  if (const auto* known = std::ranges::find(kSpellings, path, &Spelling::name);
      known != kSpellings.end()) {
    usage.*known->count = std::max(usage.*known->count, field.count());
  }
}

int64_t cachedTokens(const Usage& usage) {
  return usage.cache_read_tokens.value_or(0) + usage.cache_write_tokens.value_or(0);
}

void addTo(Usage& sum, const Usage& more) {
  for (const auto count : journal::kUsageCounts) {
    if (more.*count) {
      sum.*count = (sum.*count).value_or(0) + *(more.*count);
    }
  }
}

} // namespace

void UsageReader::read(std::string_view path, const JsonField& field) {
  is_empty_ = false;
  if (config::takePrefix(path, "iterations")) {
    readIteration(path, field);
  } else if (path == "total_tokens") {
    total_tokens_ = field.count();
  } else if (const auto dollars = path == "cost" ? field.amount() : std::nullopt) {
    billed_usd_micros_ = std::llround(*dollars * 1e6);
  } else {
    readCount(path, field, usage_);
  }
}

void UsageReader::readIteration(std::string_view path, const JsonField& field) {
  if (path.empty() && iterations_.size() < kMaxIterations) {
    iterations_.emplace_back();
  }
  if (path.empty() || iterations_.empty()) {
    return;
  }
  Iteration& iteration = iterations_.back();
  if (path == ".model") {
    iteration.model = field.text.substr(0, kMaxModelBytesInUsage);
  } else if (path == ".type") {
    iteration.is_other_models = field.text == "advisor_message" || field.text == "fallback_message";
  } else {
    readCount(path.substr(1), field, iteration.usage);
  }
}

Usage UsageReader::whole(Usage usage) const {
  if (is_anthropic_ && usage.input_tokens) {
    *usage.input_tokens += cachedTokens(usage);
  }
  return usage;
}

void UsageReader::mergeInto(journal::Cost& cost) const {
  const Usage earlier = cost.usage;
  Usage& usage = cost.usage;
  // Some servers repeat a count that has not changed as 0.
  for (const auto count : journal::kUsageCounts) {
    usage.*count = usage_.*count > 0 ? usage_.*count : std::max(earlier.*count, usage_.*count);
  }
  if (is_anthropic_ && usage_.input_tokens > 0) {
    usage = whole(usage);
  } else if (is_anthropic_ && usage.input_tokens) {
    usage.input_tokens = std::max(*usage.input_tokens, cachedTokens(usage));
  } else if (usage.output_tokens && usage_.input_tokens > 0 && total_tokens_) {
    // Gemini and xAI bill for reasoning, and count it only in the total.
    usage.output_tokens = std::max(*usage.output_tokens, *total_tokens_ - *usage_.input_tokens);
  }
  cost.billed_usd_micros = billed_usd_micros_ ? billed_usd_micros_ : cost.billed_usd_micros;
  if (!iterations_.empty()) {
    mergeIterations(cost);
  }
}

// The top-level counts leave out compactions, advisors and models that declined.
void UsageReader::mergeIterations(journal::Cost& cost) const {
  Usage sum;
  cost.other_models.clear();
  for (const Iteration& iteration : iterations_) {
    addTo(sum, whole(iteration.usage));
    std::vector<journal::ModelUsage>& others = cost.other_models;
    const auto other = std::ranges::find(others, iteration.model, &journal::ModelUsage::model);
    if (iteration.is_other_models && other != others.end()) {
      addTo(other->usage, whole(iteration.usage));
    } else if (iteration.is_other_models && others.size() < kMaxModelsInUsage) {
      others.push_back({iteration.model, whole(iteration.usage)});
    }
  }
  for (const auto count : journal::kUsageCounts) {
    cost.usage.*count = std::max(cost.usage.*count, sum.*count);
  }
}

} // namespace warmgate::router
