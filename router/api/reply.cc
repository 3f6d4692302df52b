#include "router/api/reply.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstring>

#include "router/api/json_reader.h"

namespace warmgate::router {
namespace {

using Kind = JsonField::Kind;

constexpr size_t kMaxCodeBytes = 64;
constexpr size_t kMaxIdBytes = 256;
constexpr size_t kTypeWithinBytes = 64;

bool looksLikeCode(std::string_view text) {
  return text.size() <= kMaxCodeBytes && std::all_of(text.begin(), text.end(), [](char c) {
           return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
         });
}

bool takePrefix(std::string_view& path, std::string_view prefix) {
  const bool found = path.starts_with(prefix);
  path.remove_prefix(found ? prefix.size() : 0);
  return found;
}

// Compares two of the key's letters at 16 places at once. glibc's memmem would first build a table.
size_t findKey(std::string_view json, std::string_view quoted_key) {
  using Bytes [[gnu::vector_size(16)]] = char;
  const size_t last = quoted_key.size() - 2;
  size_t at = 0;
  for (; at + last + sizeof(Bytes) <= json.size(); at += sizeof(Bytes)) {
    Bytes firsts;
    Bytes lasts;
    std::memcpy(&firsts, json.data() + at + 1, sizeof firsts);
    std::memcpy(&lasts, json.data() + at + last, sizeof lasts);
    const auto halves = std::bit_cast<std::array<uint64_t, 2>>((firsts == quoted_key[1]) &
                                                               (lasts == quoted_key[last]));
    for (size_t place = at; (halves[0] | halves[1]) != 0 && place < at + sizeof(Bytes); ++place) {
      if (json[place] == '"' && json.substr(place).starts_with(quoted_key)) {
        return place;
      }
    }
  }
  return json.find(quoted_key, at);
}

// Whether the key appears with a value other than null. Quotes inside a string are escaped, so
// the model's own text cannot fake one.
bool hasMember(std::string_view json, std::string_view quoted_key) {
  for (size_t at = 0; (at = findKey(json, quoted_key)) != std::string_view::npos;) {
    json.remove_prefix(at + quoted_key.size());
    const auto value = std::ranges::find_if(json, [](char c) { return c != ':' && c != ' '; });
    if (value != json.end() && *value != 'n') {
      return true;
    }
  }
  return false;
}

bool mayBeMoreThanADelta(Api api, std::string_view data) {
  if (api == Api::Messages || api == Api::Responses) {
    // A delta's type comes first, or soon after.
    const std::string_view start = data.substr(0, kTypeWithinBytes);
    return start.find(api == Api::Messages ? R"("content_block_delta")" : R"(.delta")") ==
           start.npos;
  }
  return hasMember(data, "\"finish_reason\"") || hasMember(data, "\"usage\"") ||
         hasMember(data, "\"error\"");
}

class ReplyReader {
public:
  explicit ReplyReader(Reply& reply) : reply_(reply) {}

  void read(const JsonField& field) {
    std::string_view path = field.path;
    if (path == "type") {
      readEventType(field.text);
    } else if (reply_.api == Api::Messages) {
      takePrefix(path, "message.");
      readMessageField(path, field.text);
    } else if (reply_.api == Api::Responses) {
      takePrefix(path, "response.");
      // Reasoning and tool calls can go on for long before their first delta.
      reply_.has_output =
          reply_.has_output ||
          (path == "item.type" && (field.text == "reasoning" || field.text.ends_with("_call")));
    }
    if (takePrefix(path, "choices.")) {
      readChoice(path, field);
    } else if (takePrefix(path, "usage.")) {
      readUsage(path, field);
    } else if (takePrefix(path, "timings.")) {
      readTimings(path, field);
    } else if (path == "error" || (path == "object" && field.text == "error")) {
      reply_.is_error = reply_.is_error || field.kind == Kind::Object ||
                        (field.kind == Kind::String && !field.text.empty());
    } else if (field.kind == Kind::String) {
      readLabel(path, field.text);
    }
  }

  void finish() {
    journal::Usage& usage = reply_.cost.usage;
    reply_.has_begun = reply_.has_begun || reply_.has_output;
    if (reply_.uncached_tokens) {
      usage.input_tokens = *reply_.uncached_tokens + usage.cache_read_tokens.value_or(0) +
                           usage.cache_write_tokens.value_or(0);
    }
    // llama-server reports timings even where it was not asked for usage.
    if (cached_by_timings_ && !has_usage_) {
      usage.cache_read_tokens = cached_by_timings_;
      usage.input_tokens = *cached_by_timings_ + reply_.prefill.tokens;
      usage.output_tokens = reply_.decode.tokens;
    }
  }

private:
  void readEventType(std::string_view type) {
    if (type == "error" || type == "response.failed") {
      reply_.is_error = true;
    } else if (type == "message_stop" || type == "response.completed" ||
               type == "response.incomplete") {
      reply_.done = true;
    } else if (type == "message_start") {
      reply_.has_begun = true;
    } else if (type == "content_block_delta" || type.ends_with(".delta")) {
      reply_.has_output = true;
    }
  }

  void readMessageField(std::string_view path, std::string_view text) {
    if (path == "delta.stop_reason") {
      reply_.finished = 1;
    } else if (path == "content_block.type" && text.ends_with("tool_use")) {
      reply_.has_output = true;
    }
  }

  void readChoice(std::string_view path, const JsonField& field) {
    if (field.text.empty()) {
      return;
    }
    if (path == "finish_reason") {
      ++reply_.finished;
    } else if (takePrefix(path, "delta.")) {
      reply_.has_output = reply_.has_output || path == "content" || path == "refusal" ||
                          path.starts_with("reasoning") || path.starts_with("tool_calls") ||
                          path.starts_with("function_call") || path.starts_with("audio");
    } else if (path == "text" || path == "token_ids") {
      reply_.has_output = true;
    }
  }

  void readUsage(std::string_view path, const JsonField& field) {
    journal::Usage& usage = reply_.cost.usage;
    has_usage_ = true;
    if (path == "input_tokens" && isAnthropic(reply_.api)) {
      reply_.uncached_tokens = field.count();
    } else if (path == "prompt_tokens" || path == "input_tokens") {
      usage.input_tokens = field.count();
    } else if (path == "completion_tokens" || path == "output_tokens") {
      usage.output_tokens = field.count();
    } else if (path == "prompt_tokens_details.cached_tokens" ||
               path == "input_tokens_details.cached_tokens" || path == "cache_read_input_tokens") {
      usage.cache_read_tokens = field.count();
    } else if (path.ends_with("_tokens_details.cache_write_tokens") ||
               path == "cache_creation_input_tokens") {
      usage.cache_write_tokens = field.count();
    } else if (path == "cache_creation.ephemeral_5m_input_tokens") {
      usage.cache_write_tokens_5m = field.count();
    } else if (path == "cache_creation.ephemeral_1h_input_tokens") {
      usage.cache_write_tokens_1h = field.count();
    } else if (const auto dollars = path == "cost" ? field.amount() : std::nullopt) {
      reply_.cost.billed_usd_micros = std::llround(*dollars * 1e6);
    }
  }

  void readTimings(std::string_view path, const JsonField& field) {
    const auto took = [&] { return Duration(std::llround(field.amount().value_or(0) * 1e3)); };
    if (path == "cache_n") {
      cached_by_timings_ = field.count();
    } else if (path == "prompt_n") {
      reply_.prefill.tokens = field.count().value_or(0);
    } else if (path == "prompt_ms") {
      reply_.prefill.took = took();
    } else if (path == "predicted_n") {
      reply_.decode.tokens = field.count().value_or(0);
    } else if (path == "predicted_ms") {
      reply_.decode.took = took();
    }
  }

  void readLabel(std::string_view path, std::string_view text) {
    if (path == "id" && reply_.id.empty() && text.size() <= kMaxIdBytes) {
      reply_.id = text;
    }
    // Outside an error, Anthropic and Responses use `type` for the kind of event.
    const bool names_error = takePrefix(path, "error.") || reply_.api <= Api::Completions;
    if ((path == "code" || (path == "type" && names_error && reply_.error_code.empty())) &&
        looksLikeCode(text)) {
      reply_.error_code = text;
    }
  }

  Reply& reply_;
  bool has_usage_ = false;
  std::optional<int64_t> cached_by_timings_;
};

} // namespace

bool isUsageOnly(std::string_view data) {
  if (!hasMember(data, "\"usage\"")) {
    return false;
  }
  bool has_usage = false;
  bool has_more = false;
  readJson(data, [&](const JsonField& field) {
    has_usage = has_usage || field.path == "usage";
    has_more = has_more || field.path.starts_with("choices") || field.path == "error";
  });
  return has_usage && !has_more;
}

void Reply::observeBody(std::string_view json) {
  if (api == Api::Stored) {
    return; // Its usage and its errors are those of the call that made it.
  }
  ReplyReader reader(*this);
  readJson(json, [&reader](const JsonField& field) { reader.read(field); });
  reader.finish();
}

void Reply::observeUnreadEvent(std::string_view raw) {
  if (takePrefix(raw, "event: response.")) {
    const bool failed = raw.starts_with("failed");
    done = done || raw.starts_with("completed") || raw.starts_with("incomplete") ||
           (failed && api == Api::Stored);
    is_error = is_error || (failed && api != Api::Stored);
  }
}

void Reply::observeEvent(std::string_view data) {
  if (data.starts_with("[DONE]")) {
    done = true;
  } else if (!data.empty() && (!has_output || mayBeMoreThanADelta(api, data))) {
    observeBody(data);
  } else {
    deltas += data.empty() ? 0 : 1;
  }
}

} // namespace warmgate::router
