// The top-level members of a body.
#include "router/protocol/scan/body_scanner.h"

#include <algorithm>
#include <charconv>
#include <span>

#include <fmt/core.h>

#include "config/base/text.h"
#include "router/protocol/dialect.h"
#include "router/protocol/known_keys.h"
#include "router/protocol/scan/grant_reader.h"
#include "router/protocol/scan/prompt_reader.h"
#include "router/protocol/scan/tools_reader.h"

namespace warmgate::router {
namespace {

using config::contains;

constexpr size_t kMaxSettings = 1024;

// Each of these is valid only beside another that a pre-warm leaves out.
bool asksForMoreOutput(std::string_view key) {
  return key.starts_with("return_") || contains(key, "logprob") || key == "stream_interval" ||
         key.ends_with("_new_tokens") || key == "num_predict";
}

// Whether the member is subject to access checks.
bool isChecked(KeyRole role) {
  using enum KeyRole;
  return role == Model || role == Conversation || role == HeldState || role == OtherModels ||
         role == Steering || role == CacheSalt;
}

// Some servers match keys without regard to case, and would act on one that we did not check.
bool isDisguised(std::string_view key) {
  const bool has_capital = std::ranges::any_of(key, [](char c) { return c >= 'A' && c <= 'Z'; });
  const KnownKey* known = has_capital ? findKey(config::lowerCase(key)) : nullptr;
  return known != nullptr && isChecked(known->role);
}

class BodyScanner {
public:
  BodyScanner(Api api, JsonWalker& json, const Hasher& hasher, const MemoUse& memo,
              ScannedBody& out)
      : dialect_(dialectOf(api)), json_(json), hasher_(hasher), memo_(memo),
        digester_(json, hasher), content_(dialect_, json, hasher, digester_, out, progress_),
        prompt_(dialect_, json, hasher, digester_, content_, out, progress_), grants_(json, out),
        out_(out) {
    out_.layout.api = api;
    out_.layout.stores = dialect_.stores_by_default;
    out_.layout.automatic_marker =
        dialect_.isAnthropic() ? CacheControl::None : CacheControl::Usual;
    prompt_.cutWithin(memo.recall.repeated);
    if (memo.resumes) {
      const Checkpoint& checkpoint = *memo.recall.checkpoint;
      checkpoint.restore(json_.body(), out_);
      progress_ = checkpoint.progress();
      json_.countMarkers(checkpoint.cut().markers);
    }
  }

  bool scan() {
    BodyLayout& layout = out_.layout;
    bool resumes = memo_.resumes;
    if (!json_.rootMembers([&](JsonWalker::Member& member) {
          return std::exchange(resumes, false)
                     ? prompt_.resumeMessages(member.value) && leaveCheckpoint()
                     : readMember(member);
        })) {
      return false;
    }
    if (json_.sawFileId() && !grants_.addFiles()) {
      return false;
    }
    layout.closing_brace = json_.lastEnd() - 1;
    if (!progress_.has_stream_options) {
      layout.usage_request = {{layout.closing_brace, layout.closing_brace},
                              R"(,"stream_options":{"include_usage":true})"};
    }
    const bool implicit = !dialect_.isAnthropic() && layout.automatic_marker != CacheControl::None;
    layout.markers = json_.markersSeen() + (implicit ? 1 : 0);
    prompt_.finish();
    return !layout.model.empty() || !dialect_.isGated() || json_.reject("the body has no `model`");
  }

private:
  using Type = JsonWalker::Type;

  bool readMember(JsonWalker::Member& member) {
    json_.takeMarker(); // One that stood in the member before was not part of the prompt.
    const KnownKey* known = findKey(member.key);
    if (known == nullptr) {
      return readUnknown(member);
    }
    // Parsers disagree on which of two members counts, so we could gate one and forward another.
    const size_t index = known - kKnownKeys.data();
    if (progress_.seen[index]) {
      return json_.reject(fmt::format("`{}` appears twice in the body", member.key));
    }
    progress_.seen.set(index);
    return appliesHere(*known) ? readKnown(member, known->role)
                               : json_.skip(member.value) && keepForPrewarm(member);
  }

  bool readUnknown(JsonWalker::Member& member) {
    if (isDisguised(member.key)) {
      return json_.reject(fmt::format("`{}` must be in lower case", member.key));
    }
    if (asksForMoreOutput(member.key)) {
      return json_.skip(member.value);
    }
    out_.has_unknown_key |= std::ranges::count(kHarmlessKeys, member.key) == 0;
    return json_.skip(member.value) && keepForPrewarm(member);
  }

  bool appliesHere(const KnownKey& known) const {
    switch (known.role) {
    case KeyRole::Stream:
      return true;
    case KeyRole::Input:
      return dialect_.has_items || !dialect_.isGated();
    case KeyRole::Preamble:
    case KeyRole::CacheSetting:
    case KeyRole::Background:
    case KeyRole::Store:
      return std::ranges::count(dialect_.own_keys, known.key) > 0;
    default:
      return dialect_.isGated() || isChecked(known.role);
    }
  }

  bool readKnown(JsonWalker::Member& member, KeyRole role) {
    JsonWalker::Value& value = member.value;
    const bool is_prompt = member.key == dialect_.prompt_key;
    std::optional<size_t> count;
    switch (role) {
    case KeyRole::Model:
      return readModel(value);
    case KeyRole::Messages:
      return is_prompt ? prompt_.readMessages(value) && leaveCheckpoint() : json_.skip(value);
    case KeyRole::Prompt:
      if (dialect_.has_items) {
        return readOption(member, out_.options); // It names a template.
      }
      return is_prompt ? content_.readCompletionPrompt(value) : json_.skip(value);
    case KeyRole::Preamble:
      return prompt_.readPreamble(member);
    case KeyRole::Input:
      return is_prompt ? prompt_.readInput(value) && leaveCheckpoint() : grants_.readItems(value);
    case KeyRole::Tools:
      return ToolsReader(dialect_, json_, hasher_, memo_, out_, progress_.tools).read(member) &&
             keepForPrewarm(member);
    case KeyRole::ToolServers:
      out_.has_server_tools = true;
      return readOption(member, out_.options);
    case KeyRole::CacheOption:
      return readOption(member, out_.options);
    case KeyRole::CacheSalt:
      return readCacheSalt(member);
    case KeyRole::HostedCacheOption:
      return readOption(member, out_.hosted_options);
    case KeyRole::OutputConfig:
      return readOutputConfig(member);
    case KeyRole::ContextManagement:
      return readContextManagement(member);
    case KeyRole::ToolChoice:
      return readToolChoice(member);
    case KeyRole::CacheSetting:
      return readCacheSetting(member);
    case KeyRole::HeldState:
      return readHeldState(member);
    case KeyRole::Conversation:
      out_.bypasses_gate |= !JsonWalker::is(value, Type::null);
      return grants_.readReference(value);
    case KeyRole::Effect:
      out_.has_effects |= !JsonWalker::is(value, Type::null);
      break;
    case KeyRole::OtherModels:
      return readOtherModels(member);
    case KeyRole::Steering:
      return skipInto(out_.layout.steering.emplace_back(), member.begin, value);
    case KeyRole::Background:
      out_.is_background = value.raw_json_token().starts_with("true");
      out_.bypasses_gate |= out_.is_background;
      break;
    case KeyRole::Store:
      out_.layout.stores = JsonWalker::is(value, Type::null)
                               ? out_.layout.stores
                               : value.raw_json_token().starts_with("true");
      break;
    case KeyRole::Metadata:
      return skipInto(out_.layout.metadata, member.begin, value);
    case KeyRole::Stream:
      out_.stream = value.raw_json_token().starts_with("true");
      break;
    case KeyRole::StreamOptions:
      return readStreamOptions(value);
    case KeyRole::OutputLimit:
      count = countIn(value);
      out_.max_output_tokens = std::max(out_.max_output_tokens, count);
      out_.layout.limits_completion_tokens |= count && member.key == "max_completion_tokens";
      break;
    case KeyRole::Choices:
      count = countIn(value);
      out_.most_choices = std::max(out_.most_choices, count.value_or(1));
      out_.choices = member.key == "n" ? count.value_or(1) : out_.choices;
      break;
    case KeyRole::CacheSwitch:
      out_.skips_cache = value.raw_json_token().starts_with("false");
      break;
    case KeyRole::Slot:
      return skipInto(out_.layout.id_slot, json_.beginOf(value), value);
    case KeyRole::OutputOption:
      break;
    }
    return json_.skip(value);
  }

  bool leaveCheckpoint() {
    const std::shared_ptr<const Checkpoint>& known = memo_.recall.checkpoint;
    const Cut& cut = prompt_.cut();
    // A checkpoint could not tell which references or files lie beyond its cut.
    if (cut.offset > (known ? known->cut().offset : 0) && out_.readable &&
        out_.references.empty() && !json_.sawFileId() && !json_.sawBrokenEscape()) {
      memo_.memo->keep(memo_.recall, std::make_unique<const Checkpoint>(
                                         json_.body(), out_, progress_, cut,
                                         memo_.resumes ? known : nullptr, hasher_));
    }
    return true;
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

  bool skipInto(Span& span, size_t begin, JsonWalker::Value& value) {
    const bool good = json_.skip(value);
    span = {begin, json_.lastEnd()};
    return good;
  }

  bool readStreamOptions(JsonWalker::Value& value) {
    progress_.has_stream_options = true;
    UsageRequest& request = out_.layout.usage_request;
    const size_t begin = json_.beginOf(value);
    if (!JsonWalker::is(value, Type::object)) {
      request.text = JsonWalker::is(value, Type::null) ? R"({"include_usage":true})" : "";
      return skipInto(request.span, begin, value);
    }
    request = {{begin + 1, begin + 1}, R"("include_usage":true)"};
    return json_.members(value, [&](JsonWalker::Member& option) {
      if (option.key != "include_usage") {
        request.text = request.span.empty() ? R"("include_usage":true,)" : request.text;
        return json_.skip(option.value);
      }
      const std::string_view given = option.value.raw_json_token();
      request.text = given.starts_with("false") || given.starts_with("null") ? "true" : "";
      return skipInto(request.span, json_.beginOf(option.value), option.value);
    });
  }

  bool readToolChoice(JsonWalker::Member& member) {
    Hash unused;
    const bool good = readOption(member, dialect_.isAnthropic() ? out_.tool_choice : unused);
    out_.forces_tool = forcesTool(digester_.flattened());
    return good;
  }

  // vLLM and SGLang hand the effort to the chat template, and use the rest only for the output.
  bool readOutputConfig(JsonWalker::Member& member) {
    const bool good = readOption(member, out_.hosted_options);
    if (const std::string effort(flatText(digester_.flattened(), R"("effort":")"));
        !effort.empty()) {
      digester_.addText(effort, out_.options);
    }
    return good;
  }

  // A compaction has the model write a summary, whatever the limit on output.
  bool readContextManagement(JsonWalker::Member& member) {
    const bool good = readOption(member, out_.hosted_options);
    out_.has_effects |= contains(digester_.flattened(), R"("type":"compact)");
    return good;
  }

  // An adapter has a cache of its own. The others only run beside the model, or in its place.
  bool readOtherModels(JsonWalker::Member& member) {
    const bool splits_cache = member.key.starts_with("lora") || member.key == "preset";
    if (!(splits_cache ? readOption(member, out_.options) : json_.skip(member.value))) {
      return false;
    }
    grants_.addModelsIn(member);
    return true;
  }

  bool readOption(JsonWalker::Member& member, Hash& digest) {
    Digest sum{digest};
    if (!digester_.addMember(member, sum)) {
      return false;
    }
    digest = sum.hash;
    size_t& least = out_.layout.least_output;
    least = std::max(least, dialect_.leastOutputWith(member.key, digester_.flattened()));
    out_.layout.wants_json_object |= contains(digester_.flattened(), R"("type":"json_object")");
    return keepForPrewarm(member);
  }

  bool readCacheSalt(JsonWalker::Member& member) {
    const size_t begin = json_.beginOf(member.value);
    const bool good = readOption(member, out_.options);
    out_.layout.cache_salt = {begin, json_.lastEnd()};
    return good;
  }

  bool readCacheSetting(JsonWalker::Member& member) {
    BodyLayout& layout = out_.layout;
    TextBuffer flat;
    const bool good =
        member.isCacheMarker() ? json_.readMarker(member) : json_.flatten(member.value, flat);
    layout.cache_setting = {member.begin, json_.lastEnd()};
    if (member.isCacheMarker() || contains(flat.view(), R"("mode":"explicit")")) {
      layout.automatic_marker = json_.takeMarker();
    }
    layout.least_lifetime =
        contains(flat.view(), R"("ttl":"12h")") ? CacheControl::HalfDay : CacheControl::Usual;
    return good;
  }

  // The state is a part of the prompt, so only calls that name the same share anything.
  bool readHeldState(JsonWalker::Member& member) {
    const size_t known = out_.references.size();
    const bool is_set = !JsonWalker::is(member.value, Type::null);
    const bool good = grants_.readReference(member.value);
    for (const Reference& reference : std::span(out_.references).subspan(known)) {
      digester_.addText(reference.id, out_.options);
    }
    out_.has_effects |= is_set;
    out_.layout.stores |= is_set && member.key == "thread";
    return good;
  }

  static std::optional<size_t> countIn(JsonWalker::Value& value) {
    // Engines take 5e4 and "50000" for a count too.
    constexpr double kLargest = 1e15;
    std::string_view token = value.raw_json_token();
    config::takePrefix(token, "\"");
    double count = -1;
    std::from_chars(token.begin(), token.end(), count);
    return count >= 0 ? std::optional(static_cast<size_t>(std::min(count, kLargest)))
                      : std::nullopt;
  }

  bool keepForPrewarm(const JsonWalker::Member& member) {
    if (out_.layout.settings.size() < kMaxSettings) {
      out_.layout.settings.push_back({member.begin, json_.lastEnd()});
    } else {
      out_.readable = false;
    }
    return true;
  }

  const Dialect& dialect_;
  JsonWalker& json_;
  const Hasher& hasher_;
  const MemoUse& memo_;
  ScanProgress progress_;
  Digester digester_;
  ContentReader content_;
  PromptReader prompt_;
  GrantReader grants_;
  ScannedBody& out_;
};

} // namespace

bool scanMembers(Api api, JsonWalker& json, const Hasher& hasher, const MemoUse& memo,
                 ScannedBody& out) {
  return BodyScanner(api, json, hasher, memo, out).scan();
}

} // namespace warmgate::router
