#include "tools/sim/api/models.h"

#include <algorithm>
#include <array>
#include <compare>

#include "config/base/json_writer.h"
#include "config/base/text.h"
#include "tools/sim/engine/scheduler.h"

namespace warmgate::sim {
namespace {

using namespace std::chrono_literals;
using config::contains;

constexpr size_t kMaxNameBytes = 256;
constexpr std::array<std::string_view, 4> kListedClaudes = {"claude-sonnet-4-6", "claude-opus-5",
                                                            "claude-opus-4-7", "claude-haiku-4-5"};
constexpr std::array<std::string_view, 5> kListedGpts = {"gpt-4.1", "gpt-5.4", "gpt-5.6-sol",
                                                         "gpt-6-sol", "text-embedding-3-small"};

struct Version {
  int generation = 0;
  int point = 0;

  auto operator<=>(const Version&) const = default;
};

// 4.5 from "claude-opus-4-5-20251101" or "gpt-4.5-preview". Dates are too long to be taken for one.
Version versionIn(std::string_view name, char separator) {
  const auto digit_at = [name](size_t at) { return at < name.size() && config::isDigit(name[at]); };
  const size_t at = name.find_first_of("0123456789");
  if (!digit_at(at) || digit_at(at + 1)) {
    return {};
  }
  const bool has_point = digit_at(at + 2) && name[at + 1] == separator && !digit_at(at + 3);
  return {name[at] - '0', has_point ? name[at + 2] - '0' : 0};
}

size_t claudeMinimum(std::string_view name, Version version) {
  if (version.generation >= 5) {
    return contains(name, "sonnet") && version == Version{5, 0} ? 1024 : 512;
  }
  if (contains(name, "haiku")) {
    return version.generation == 4 ? 4096 : 2048;
  }
  if (contains(name, "opus") && (version == Version{4, 5} || version == Version{4, 6})) {
    return 4096;
  }
  return contains(name, "opus-4-7") || contains(name, "mythos-preview") ? 2048 : 1024;
}

double claudeReadPrice(std::string_view name, Version version) {
  if ((contains(name, "fable") || contains(name, "mythos")) && version >= Version{5, 1}) {
    return 0.025;
  }
  return contains(name, "opus-5-5") || contains(name, "sonnet-5-5") ? 0.05 : 0.1;
}

std::optional<Model> findClaude(std::string_view name) {
  if (!name.starts_with("claude-")) {
    return std::nullopt;
  }
  const Version version = versionIn(name, '-');
  return Model{.caching = Caching::Breakpoints,
               .min_cached_tokens = claudeMinimum(name, version),
               .short_lifetime = 5min,
               .long_lifetime = 1h,
               .prices = {.read = claudeReadPrice(name, version), .write = 1.25, .long_write = 2},
               .thinking_keys_everything = version.generation >= 5};
}

double olderOpenAiReadPrice(std::string_view name, Version version) {
  if (version.generation >= 5) {
    return 0.1;
  }
  const bool quarter = version == Version{4, 1} || name.starts_with("o4") ||
                       (name.starts_with("o3") && !name.starts_with("o3-mini"));
  return quarter ? 0.25 : 0.5;
}

std::optional<Model> findOpenAi(std::string_view name) {
  const bool o_series = name.size() > 1 && name[0] == 'o' && config::isDigit(name[1]);
  const bool embeds = name.starts_with("text-embedding-");
  if (!o_series && !embeds && !name.starts_with("gpt-")) {
    return std::nullopt;
  }
  const Version version = name.starts_with("gpt-") ? versionIn(name, '.') : Version{};
  if (version >= Version{5, 6}) {
    const double read = version == Version{6, 1} ? 0.05 : 0.1;
    return Model{.caching = Caching::Breakpoints,
                 .min_cached_tokens = 1024,
                 .short_lifetime = 30min,
                 .long_lifetime = 12h,
                 .prices = {.read = read, .write = 1.25, .long_write = 2.5},
                 .reasons = true};
  }
  const bool coarse = version == Version{5, 5};
  return Model{.caching = Caching::Intervals,
               .min_cached_tokens = coarse ? 2048U : 1024U,
               .interval_tokens = coarse ? 2048U : 128U,
               .short_lifetime = 5min,
               // What "24h" typically gives; the day is only its upper limit.
               .long_lifetime = 30min,
               .prices = {.read = olderOpenAiReadPrice(name, version)},
               .reasons = o_series || version.generation >= 5,
               .embeds = embeds};
}

std::string claudesBody() {
  JsonWriter writer;
  writer.list("data", kListedClaudes, [&](std::string_view name) {
    writer.text("type", "model");
    writer.text("id", name);
    writer.text("display_name", name);
    writer.text("lifecycle", "active");
    writer.text("created_at", "2026-01-01T00:00:00Z");
  });
  writer.boolean("has_more", false);
  writer.text("first_id", kListedClaudes.front());
  writer.text("last_id", kListedClaudes.back());
  return writer.finish();
}

// vLLM and SGLang list a LoRA with its base model as the parent, and no length of its own.
void describeServed(JsonWriter& writer, std::string_view name, const Options& options) {
  const std::string& base = options.models.front();
  writer.text("owned_by", options.engine == EngineKind::Vllm ? "vllm" : "sglang");
  writer.text("root", name);
  if (name == base) {
    writer.null("parent");
    writer.integer("max_model_len", contextLimit(options));
  } else {
    writer.text("parent", base);
    writer.null("max_model_len");
  }
}

} // namespace

std::optional<Model> findModel(std::string_view name, const Options& options) {
  if (options.provider == Provider::None) {
    const bool served = std::ranges::find(options.models, name) != options.models.end();
    return served ? std::optional(Model{}) : std::nullopt;
  }
  if (name.size() > kMaxNameBytes) {
    return std::nullopt;
  }
  auto model = options.provider == Provider::Anthropic ? findClaude(name) : findOpenAi(name);
  if (model && options.cache_lifetime) {
    model->short_lifetime = *options.cache_lifetime;
  }
  return model;
}

std::string modelsBody(const Options& options, int64_t created) {
  if (options.provider == Provider::Anthropic) {
    return claudesBody();
  }
  JsonWriter writer;
  const auto describe = [&](std::string_view name) {
    writer.text("id", name);
    writer.text("object", "model");
    writer.integer("created", created);
    if (options.engine == EngineKind::Generic) {
      writer.text("owned_by", "warmgate-sim");
    } else {
      describeServed(writer, name, options);
    }
  };
  writer.text("object", "list");
  if (options.provider == Provider::OpenAi) {
    writer.list("data", kListedGpts, describe);
  } else {
    writer.list("data", options.models, describe);
  }
  return writer.finish();
}

} // namespace warmgate::sim
