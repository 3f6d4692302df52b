#include "router/api/scan.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <charconv>

#include <fmt/core.h>

#include "config/units.h"
#include "router/api/json_walker.h"
#include "router/api/prompt_reader.h"

namespace warmgate::router {
namespace {

static_assert(kScanPadding >= simdjson::SIMDJSON_PADDING);

constexpr size_t kMaxModelBytes = 512;
constexpr size_t kMaxSettings = 1024;
// A parser's buffers grow to several times its largest body, so a huge one is not kept.
constexpr size_t kKeptParserCapacity = 4 * kMiB;

// What a top-level member means to us. A pre-warm keeps Tools, CacheOption and unknown members.
enum class Role : uint8_t {
  Model,
  Messages,
  Prompt,
  Tools,
  CacheOption,
  Stream,
  OutputLimit,
  Choices,
  Slot,
  CacheSwitch,
  OutputOption,
};

struct KnownKey {
  std::string_view key;
  Role role;
};

constexpr auto kKnownKeys = std::to_array<KnownKey>({
    {"model", Role::Model},
    {"messages", Role::Messages},
    {"prompt", Role::Prompt},
    {"stream", Role::Stream},
    {"max_tokens", Role::OutputLimit},
    {"max_completion_tokens", Role::OutputLimit},
    {"n_predict", Role::OutputLimit},
    {"tools", Role::Tools},
    {"functions", Role::Tools},
    {"n", Role::Choices},
    {"n_cmpl", Role::Choices},
    {"best_of", Role::Choices},
    {"id_slot", Role::Slot},
    {"cache_prompt", Role::CacheSwitch},
    {"add_special_tokens", Role::CacheOption},
    {"cache_salt", Role::CacheOption},
    {"chat_template", Role::CacheOption},
    {"chat_template_kwargs", Role::CacheOption},
    {"documents", Role::CacheOption},
    {"enable_thinking", Role::CacheOption},
    {"extra_key", Role::CacheOption},
    {"lora", Role::CacheOption},
    {"lora_path", Role::CacheOption},
    {"mm_processor_kwargs", Role::CacheOption},
    {"prompt_cache_key", Role::CacheOption},
    {"reasoning_effort", Role::CacheOption},
    {"suffix", Role::CacheOption},
    {"thinking", Role::CacheOption},
    {"add_generation_prompt", Role::OutputOption},
    {"continue_final_message", Role::OutputOption},
    {"echo", Role::OutputOption},
    {"kv_transfer_params", Role::OutputOption},
    {"logprobs", Role::OutputOption},
    {"min_tokens", Role::OutputOption},
    {"n_probs", Role::OutputOption},
    {"prediction", Role::OutputOption},
    {"prompt_logprobs", Role::OutputOption},
    {"request_id", Role::OutputOption},
    {"return_token_ids", Role::OutputOption},
    {"rid", Role::OutputOption},
    {"stream_options", Role::OutputOption},
    {"top_logprobs", Role::OutputOption},
});

class BodyScanner {
public:
  BodyScanner(Api api, JsonWalker& json, const Hasher& hasher, ScannedBody& out)
      : api_(api), json_(json), prompt_(json, hasher, out), out_(out) {}

  bool scan() {
    if (!json_.rootMembers([this](JsonWalker::Member& member) { return readMember(member); })) {
      return false;
    }
    out_.layout.closing_brace = json_.lastEnd() - 1;
    prompt_.finish();
    return !out_.layout.model.empty() || json_.reject("the body has no `model`");
  }

private:
  using Type = JsonWalker::Type;

  bool readMember(JsonWalker::Member& member) {
    const auto named = [&](const KnownKey& known) { return known.key == member.key; };
    const auto* known = std::find_if(kKnownKeys.begin(), kKnownKeys.end(), named);
    if (known == kKnownKeys.end()) {
      return json_.skip(member.value) && keepForPrewarm(member);
    }
    // Parsers disagree on which of two members counts, so we could gate one and forward another.
    const size_t index = known - kKnownKeys.begin();
    if (seen_[index]) {
      return json_.reject(fmt::format("`{}` appears twice in the body", member.key));
    }
    seen_.set(index);
    return readKnown(member, known->role);
  }

  bool readKnown(JsonWalker::Member& member, Role role) {
    JsonWalker::Value& value = member.value;
    std::optional<size_t> count;
    switch (role) {
    case Role::Model:
      return readModel(value);
    case Role::Messages:
      return api_ == Api::Chat ? prompt_.readMessages(value) : json_.skip(value);
    case Role::Prompt:
      return api_ == Api::Completions ? prompt_.readCompletionPrompt(value) : json_.skip(value);
    case Role::Tools:
      return prompt_.readTools(member) && keepForPrewarm(member);
    case Role::CacheOption:
      return prompt_.digestMember(member, out_.options) && keepForPrewarm(member);
    case Role::Stream:
      out_.stream = value.raw_json_token().starts_with("true");
      break;
    case Role::OutputLimit:
      count = countIn(value);
      out_.max_output_tokens = std::max(out_.max_output_tokens, count);
      out_.layout.limits_completion_tokens |= count && member.key == "max_completion_tokens";
      break;
    case Role::Choices:
      count = countIn(value);
      out_.several_sequences |= count > 1U;
      out_.choices = member.key == "n" ? count.value_or(1) : out_.choices;
      break;
    case Role::CacheSwitch:
      out_.skips_cache = value.raw_json_token().starts_with("false");
      break;
    case Role::Slot:
      return readSlot(value);
    case Role::OutputOption:
      break;
    }
    return json_.skip(value);
  }

  bool readModel(JsonWalker::Value& value) {
    if (!JsonWalker::is(value, Type::string)) {
      return json_.skip(value) && json_.reject("`model` must be a string");
    }
    const size_t begin = json_.beginOf(value);
    std::string_view model;
    if (!json_.text(value, model)) {
      return false;
    }
    if (model.empty() || model.size() > kMaxModelBytes) {
      return json_.reject(fmt::format("`model` must be a name of 1 to {} bytes", kMaxModelBytes));
    }
    out_.model = decodeText(model);
    out_.layout.model = {begin, json_.lastEnd()};
    return true;
  }

  bool readSlot(JsonWalker::Value& value) {
    const size_t begin = json_.beginOf(value);
    const bool good = json_.skip(value);
    out_.layout.id_slot = {begin, json_.lastEnd()};
    return good;
  }

  static std::optional<size_t> countIn(JsonWalker::Value& value) {
    const std::string_view token = value.raw_json_token();
    size_t count = 0;
    if (std::from_chars(token.begin(), token.end(), count).ec != std::errc()) {
      return std::nullopt;
    }
    return count;
  }

  bool keepForPrewarm(const JsonWalker::Member& member) {
    if (out_.layout.settings.size() < kMaxSettings) {
      out_.layout.settings.push_back({member.begin, json_.lastEnd()});
    } else {
      out_.readable = false;
    }
    return true;
  }

  Api api_;
  JsonWalker& json_;
  PromptReader prompt_;
  ScannedBody& out_;
  std::bitset<kKnownKeys.size()> seen_;
};

std::string describe(simdjson::error_code error) {
  switch (error) {
  case simdjson::EMPTY:
    return "the body is empty; it must be a JSON object";
  case simdjson::UNCLOSED_STRING:
    return "broken JSON: a string is never closed";
  case simdjson::UNESCAPED_CHARS:
    return "broken JSON: a string holds a raw line break or another control character";
  default:
    return fmt::format("broken JSON: {}", simdjson::error_message(error));
  }
}

// A copy in which every offset is the same, and which simdjson will take.
std::string withAsciiOnly(std::string_view body, size_t from) {
  std::string copy(body);
  std::replace_if(
      copy.begin() + static_cast<ptrdiff_t>(from), copy.end(),
      [](char c) { return static_cast<uint8_t>(c) >= 0x80; }, '?');
  return copy.append(kScanPadding, '\0');
}

Result<ScannedBody> scanWith(simdjson::ondemand::parser& parser, Api api, std::string_view body,
                             const Hasher& hasher) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const size_t start = body.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  simdjson::ondemand::document document;
  const auto open = [&] {
    const std::string_view json = body.substr(start);
    return parser.iterate(json, json.size() + kScanPadding).get(document);
  };
  ScannedBody scanned;
  std::string ascii;
  simdjson::error_code error = open();
  if (error == simdjson::UTF8_ERROR) {
    ascii = withAsciiOnly(body, start);
    body = {ascii.data(), body.size()};
    scanned.readable = false;
    error = open();
  }
  if (error != simdjson::SUCCESS) {
    return fail(describe(error));
  }
  JsonWalker json(body, document, scanned.store);
  if (!BodyScanner(api, json, hasher, scanned).scan()) {
    return fail(json.error());
  }
  return scanned;
}

} // namespace

Result<ScannedBody> scanBody(Api api, std::string_view body, const Hasher& hasher) {
  thread_local simdjson::ondemand::parser reused;
  simdjson::ondemand::parser single_use;
  return scanWith(body.size() > kKeptParserCapacity ? single_use : reused, api, body, hasher);
}

} // namespace warmgate::router
