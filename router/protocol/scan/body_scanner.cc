// The top-level members of a body.
#include "router/protocol/scan/body_scanner.h"

#include <algorithm>
#include <charconv>
#include <span>

#include <fmt/core.h>

#include "config/base/text.h"
#include "router/protocol/scan/grant_reader.h"
#include "router/protocol/known_keys.h"
#include "router/protocol/scan/prompt_reader.h"

namespace warmgate::router {
namespace {

constexpr size_t kMaxSettings = 1024;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The value of a member, if it is a string.
std::string_view textOf(std::string_view flattened, std::string_view quoted_key_and_quote) {
  const size_t at = flattened.find(quoted_key_and_quote);
  flattened.remove_prefix(at == flattened.npos ? flattened.size()
                                               : at + quoted_key_and_quote.size());
  return flattened.substr(0, flattened.find('"'));
}

bool forcesTool(std::string_view flattened_choice) {
  return !flattened_choice.empty() && !contains(flattened_choice, R"(""auto")") &&
         !contains(flattened_choice, R"(""none")") &&
         textOf(flattened_choice, R"("type":")") != "auto" &&
         textOf(flattened_choice, R"("type":")") != "none";
}

// Anthropic takes `max_tokens: 0` only from a request that demands no output.
size_t leastOutputWith(std::string_view key, std::string_view flattened) {
  constexpr std::string_view kBudget = R"("budget_tokens":)";
  if (key == "thinking" && contains(flattened, R"("type":"enabled")")) {
    const size_t at = std::min(flattened.find(kBudget), flattened.size() - kBudget.size());
    uint32_t budget = 0;
    std::from_chars(flattened.begin() + at + kBudget.size(), flattened.end(), budget);
    return size_t{budget} + 1;
  }
  const bool demands_output = (key == "tool_choice" && forcesTool(flattened)) ||
                              (key == "output_config" && contains(flattened, R"("format":{)"));
  return demands_output ? 1 : 0;
}

// The types of Anthropic's own tools end in a date. A few of them run at the client, and count too.
bool namesServerTool(std::string_view flattened) {
  constexpr std::string_view kType = R"("type":")";
  for (size_t at = flattened.find(kType); at != flattened.npos; at = flattened.find(kType)) {
    flattened.remove_prefix(at + kType.size());
    const std::string_view type = flattened.substr(0, flattened.find('"'));
    if (type.starts_with("mcp") || contains(type, "_20") || contains(type, "_search") ||
        type == "code_interpreter" || type == "image_generation" || type == "shell") {
      return true;
    }
  }
  return false;
}

// Each of these is valid only beside another that a pre-warm leaves out.
bool asksForMoreOutput(std::string_view key) {
  return key.starts_with("return_") || contains(key, "logprob") || key == "stream_interval" ||
         key.ends_with("_new_tokens") || key == "num_predict";
}

const KnownKey* findKey(std::string_view key) {
  const auto* known = std::ranges::find(kKnownKeys, key, &KnownKey::key);
  return known != kKnownKeys.end() ? known : nullptr;
}

// Whether what a client may do depends on the member.
bool isChecked(Role role) {
  using enum Role;
  return role == Model || role == Conversation || role == HeldState || role == OtherModels ||
         role == Steering;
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
      : api_(api), json_(json), hasher_(hasher), memo_(memo),
        prompt_(api, json, hasher, out, progress_), grants_(json, out), out_(out) {
    out_.layout.api = api_;
    out_.layout.stores = api_ == Api::Responses;
    out_.layout.automatic_marker = api_ == Api::Messages ? CacheControl::None : CacheControl::Usual;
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
    layout.closing_brace = json_.lastEnd() - 1;
    if (!progress_.has_stream_options) {
      layout.usage_request = {{layout.closing_brace, layout.closing_brace},
                              R"(,"stream_options":{"include_usage":true})"};
    }
    const bool implicit = api_ != Api::Messages && layout.automatic_marker != CacheControl::None;
    layout.markers = json_.markersSeen() + (implicit ? 1 : 0);
    prompt_.finish();
    return !layout.model.empty() || !isGated(api_) || json_.reject("the body has no `model`");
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
    return appliesHere(known->role) ? readKnown(member, known->role)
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

  bool appliesHere(Role role) const {
    switch (role) {
    case Role::Stream:
      return true;
    case Role::Input:
      return api_ == Api::Responses || !isGated(api_);
    case Role::System:
    case Role::AutomaticMarker:
      return api_ == Api::Messages;
    case Role::Instructions:
    case Role::Background:
      return api_ == Api::Responses;
    case Role::MarkerOptions:
    case Role::Store:
      return api_ == Api::Responses || api_ == Api::Chat;
    default:
      return isGated(api_) || isChecked(role);
    }
  }

  bool readKnown(JsonWalker::Member& member, Role role) {
    JsonWalker::Value& value = member.value;
    std::optional<size_t> count;
    switch (role) {
    case Role::Model:
      return readModel(value);
    case Role::Messages:
      return api_ == Api::Chat || api_ == Api::Messages
                 ? prompt_.readMessages(value) && leaveCheckpoint()
                 : json_.skip(value);
    case Role::Prompt:
      if (api_ == Api::Responses) {
        return readOption(member, out_.options); // It names a template.
      }
      return api_ == Api::Completions ? prompt_.readCompletionPrompt(value) : json_.skip(value);
    case Role::System:
    case Role::Instructions:
      return prompt_.readPreamble(member);
    case Role::Input:
      return api_ == Api::Responses && member.key == "input"
                 ? prompt_.readInput(value) && leaveCheckpoint()
                 : grants_.readItems(value);
    case Role::Tools:
      return readTools(member);
    case Role::ToolServers:
      out_.has_server_tools = true;
      return readOption(member, out_.options);
    case Role::CacheOption:
      return readOption(member, out_.options);
    case Role::HostedCacheOption:
      return readOption(member, out_.hosted_options);
    case Role::OutputConfig:
      return readOutputConfig(member);
    case Role::ContextManagement:
      return readContextManagement(member);
    case Role::ToolChoice:
      return readToolChoice(member);
    case Role::AutomaticMarker:
    case Role::MarkerOptions:
      return readCacheSetting(member);
    case Role::HeldState:
      return readHeldState(member);
    case Role::Conversation:
      out_.bypasses_gate |= !JsonWalker::is(value, Type::null);
      return grants_.readReference(value);
    case Role::Effect:
      out_.has_effects |= !JsonWalker::is(value, Type::null);
      break;
    case Role::OtherModels:
      return readOtherModels(member);
    case Role::Steering:
      return skipInto(out_.layout.steering.emplace_back(), member.begin, value);
    case Role::Background:
      out_.is_background = value.raw_json_token().starts_with("true");
      out_.bypasses_gate |= out_.is_background;
      break;
    case Role::Store:
      out_.layout.stores = JsonWalker::is(value, Type::null)
                               ? out_.layout.stores
                               : value.raw_json_token().starts_with("true");
      break;
    case Role::Metadata:
      return skipInto(out_.layout.metadata, member.begin, value);
    case Role::Stream:
      out_.stream = value.raw_json_token().starts_with("true");
      break;
    case Role::StreamOptions:
      return readStreamOptions(value);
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
      return skipInto(out_.layout.id_slot, json_.beginOf(value), value);
    case Role::OutputOption:
      break;
    }
    return json_.skip(value);
  }

  bool leaveCheckpoint() {
    const std::shared_ptr<const Checkpoint>& known = memo_.recall.checkpoint;
    const Cut& cut = prompt_.cut();
    // A checkpoint could not tell which references lie beyond its cut.
    if (cut.offset > (known ? known->cut().offset : 0) && out_.readable &&
        out_.references.empty() && !json_.sawBrokenEscape()) {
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

  bool readTools(JsonWalker::Member& member) {
    const bool good = prompt_.readTools(member);
    const std::string_view tools = prompt_.flattened();
    out_.has_server_tools |= namesServerTool(tools);
    if (good && contains(tools, R"("model":")")) {
      grants_.addModelsIn(member); // An advisor, or a maker of images.
    }
    return good && (!contains(tools, R"("container)") || grants_.addContainersIn(member)) &&
           keepForPrewarm(member);
  }

  bool readToolChoice(JsonWalker::Member& member) {
    Hash unused;
    const bool good = readOption(member, api_ == Api::Messages ? out_.tool_choice : unused);
    out_.forces_tool = forcesTool(prompt_.flattened());
    return good;
  }

  // vLLM and SGLang hand the effort to the chat template, and use the rest only for the output.
  bool readOutputConfig(JsonWalker::Member& member) {
    const bool good = readOption(member, out_.hosted_options);
    if (const std::string effort(textOf(prompt_.flattened(), R"("effort":")")); !effort.empty()) {
      prompt_.splitBy(effort);
    }
    return good;
  }

  // A compaction has the model write a summary, whatever the limit on output.
  bool readContextManagement(JsonWalker::Member& member) {
    const bool good = readOption(member, out_.hosted_options);
    out_.has_effects |= contains(prompt_.flattened(), R"("type":"compact)");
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
    if (!prompt_.digestMember(member, digest)) {
      return false;
    }
    size_t& least = out_.layout.least_output;
    if (api_ == Api::Messages) {
      least = std::max(least, leastOutputWith(member.key, prompt_.flattened()));
    }
    out_.layout.wants_json_object |= contains(prompt_.flattened(), R"("type":"json_object")");
    return keepForPrewarm(member);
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
      prompt_.splitBy(reference.id);
    }
    out_.has_effects |= is_set;
    out_.layout.stores |= is_set && member.key == "thread";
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
  const Hasher& hasher_;
  const MemoUse& memo_;
  ScanProgress progress_;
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
