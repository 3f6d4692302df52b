#include "router/protocol/reply.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "config/base/json_reader.h"
#include "config/base/text.h"
#include "router/prefix/json_text.h"
#include "router/protocol/dialect.h"
#include "router/protocol/usage_reader.h"

namespace warmgate::router {
namespace {

using config::takePrefix;
using Kind = JsonField::Kind;

constexpr size_t kMaxCodeBytes = 64;
constexpr size_t kMaxIdBytes = 256;
constexpr size_t kMaxItemIds = 1024;

bool looksLikeCode(std::string_view text) {
  return text.size() <= kMaxCodeBytes && config::isAlphanumericOr(text, "_-");
}

// A ciphertext differs from all others within its start.
std::string sealedIdOf(std::string_view ciphertext) {
  constexpr size_t kBytes = 96;
  std::string id = "sealed:";
  for (size_t i = 0; i < ciphertext.size() && ciphertext[i] != '"' && id.size() < kBytes; ++i) {
    id.append(ciphertext[i] == '\\' ? 0 : 1, ciphertext[i]); // Some clients escape slashes.
  }
  return id;
}

class ReplyReader {
public:
  explicit ReplyReader(Reply& reply)
      : reply_(reply), dialect_(dialectOf(reply.api)), part_{reply},
        usage_(dialect_.isAnthropic()) {}

  void read(const JsonField& field) {
    std::string_view path = field.path;
    if (path == "type") {
      readEventType(field.text);
    } else {
      dialect_.readField(path, field.text, part_);
    }
    if (takePrefix(path, "usage.") || takePrefix(path, "choices.usage.") ||
        takePrefix(path, "x_groq.usage.") || takePrefix(path, "meta_info.") ||
        (path.starts_with("prompt_eval_c") || path == "eval_count")) {
      usage_.read(path, field);
    } else if (takePrefix(path, "choices.")) {
      readChoice(path, field);
    } else if (takePrefix(path, "timings.")) {
      readTimings(path, field);
    } else if (path == "error" || path == "errors" || path == "base_resp.status_code" ||
               (path == "object" && field.text == "error")) {
      readError(field);
    } else if (field.kind == Kind::String) {
      readLabel(path, field.text);
    }
    has_answer_ = has_answer_ || field.path == "choices" || field.path == "type" ||
                  field.path == "object" || field.path == "id";
  }

  void finish(bool is_json) {
    // Some servers stream bare text.
    part_.has_output = part_.has_output || (!is_json && reply_.is_streamed && !reply_.is_error);
    reply_.deltas += part_.has_output && reply_.is_streamed ? 1 : 0;
    reply_.has_output = reply_.has_output || part_.has_output;
    reply_.has_begun = reply_.has_begun || reply_.has_output;
    reply_.is_error = reply_.is_error || (has_message_ && !has_answer_ && dialect_.isGated());
    if (!usage_.isEmpty()) {
      usage_.mergeInto(reply_.cost);
    } else if (cached_by_timings_) {
      // llama-server reports timings even where it was not asked for usage.
      journal::Usage& usage = reply_.cost.usage;
      usage.cache_read_tokens = cached_by_timings_;
      usage.input_tokens = *cached_by_timings_ + reply_.prefill.tokens;
      usage.output_tokens = reply_.decode.tokens;
    }
  }

private:
  void readError(const JsonField& field) {
    reply_.is_error = reply_.is_error || field.kind == Kind::Object ||
                      (!field.text.empty() && field.text != "false" && field.text != "0");
  }

  void readEventType(std::string_view type) {
    if (type == "error" || type == "response.failed" || type == "response.error") {
      reply_.is_error = true;
    } else if (type == "message_stop" || type == "response.completed" ||
               type == "response.incomplete") {
      reply_.done = true;
    } else if (type == "message_start") {
      reply_.has_begun = true;
    } else if (type == "content_block_delta" || type.ends_with(".delta") ||
               type.ends_with(".partial_image")) {
      part_.has_output = true;
    }
  }

  // Whatever a choice has beside its role was generated, whether or not its shape is known.
  void readChoice(std::string_view path, const JsonField& field) {
    if ((path == "finish_reason" || path == "finish_reason.type") && !field.text.empty()) {
      ++reply_.finished;
      part_.noteStopReason(field.text);
    } else if (path == "error") {
      readError(field);
    } else if (takePrefix(path, "delta.") || takePrefix(path, "message.") || path == "delta" ||
               path == "text" || path == "token_ids") {
      const bool is_label = path == "role" || path == "index" || path == "content.type" ||
                            field.kind == Kind::Boolean;
      part_.addOutput(is_label ? "" : field.text);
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
    if (path.ends_with(".encrypted_content") && !text.empty()) {
      addId(reply_.sealed_ids, sealedIdOf(text));
    }
    has_message_ = has_message_ || path == "detail" || path == "message" || path == "detail.msg";
    if (!dialect_.has_typed_events && (path == "content" || path == "delta")) {
      part_.addOutput(text);
    }
    const bool names_error = takePrefix(path, "error.") || !dialect_.has_typed_events;
    if ((path == "code" || (path == "type" && names_error && reply_.error_code.empty())) &&
        looksLikeCode(text)) {
      reply_.error_code = text;
    }
  }

  Reply& reply_;
  const Dialect& dialect_;
  ReplyPart part_;
  UsageReader usage_;
  bool has_answer_ = false;
  bool has_message_ = false; // With nothing of an answer beside it, that is an error.
  std::optional<int64_t> cached_by_timings_;
};

} // namespace

bool hasMember(std::string_view json, std::string_view quoted_key) {
  for (size_t at = 0; (at = findQuotedKey(json, quoted_key)) != std::string_view::npos;) {
    json.remove_prefix(at + quoted_key.size());
    const auto value = std::ranges::find_if(json, [](char c) { return c != ':' && c != ' '; });
    if (value != json.end() && *value != 'n') {
      return true;
    }
  }
  return false;
}

std::string lastSealedId(std::string_view body) {
  constexpr std::string_view kKey = R"("encrypted_content")";
  std::string_view last;
  for (size_t at = 0; (at = findQuotedKey(body, kKey)) != std::string_view::npos;) {
    body.remove_prefix(at + kKey.size());
    body.remove_prefix(std::min(body.find_first_not_of(": \t\r\n"), body.size()));
    last = body.starts_with('"') && !body.starts_with(R"("")") ? body.substr(1) : last;
  }
  return last.empty() ? "" : sealedIdOf(last);
}

void addId(std::vector<std::string>& ids, std::string_view id) {
  if (!id.empty() && id.size() <= kMaxIdBytes && ids.size() < kMaxItemIds &&
      std::ranges::count(ids, id) == 0) {
    ids.emplace_back(id);
  }
}

// Some reasons mean that the engine gave up.
void ReplyPart::noteStopReason(std::string_view reason) {
  const std::string word = config::lowerCase(reason);
  reply.is_error |= word.starts_with("abort") || word.starts_with("cancel") ||
                    word.ends_with("error") || word == "failed" ||
                    word == "insufficient_system_resource";
}

bool Reply::isWhole(size_t choices) const {
  return done || is_error || finished >= choices || !dialectOf(api).isGated();
}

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
    // Its usage and its errors are those of the call that made it.
    readJson(json, [this](const JsonField& field) {
      if (field.path == "id" && id.empty()) {
        id = field.text.substr(0, kMaxIdBytes);
      } else if (field.path == "data.id") {
        addId(item_ids, field.text);
      }
    });
    return;
  }
  ReplyReader reader(*this);
  readJson(json, [&reader](const JsonField& field) { reader.read(field); });
  reader.finish(json.find('{') != std::string_view::npos);
}

void Reply::observeEventName(std::string_view raw) {
  // Older llama-servers write `error` as a field of its own.
  if (raw.starts_with("event: error") || raw.starts_with("event:error") ||
      raw.starts_with("error:")) {
    is_error = is_error || api != Api::Stored;
  } else if (takePrefix(raw, "event: response.")) {
    const bool failed = raw.starts_with("failed");
    done = done || raw.starts_with("completed") || raw.starts_with("incomplete") ||
           (failed && api == Api::Stored);
    is_error = is_error || (failed && api != Api::Stored);
  }
}

void Reply::observeEvent(std::string_view data) {
  is_streamed = true;
  if (data.starts_with("[DONE]")) {
    done = true;
    is_error = is_error || !has_data; // Even an empty answer has a choice.
    return;
  }
  has_data = has_data || !data.empty();
  if (!data.empty() && api != Api::Stored && (!has_output || !dialectOf(api).isPlainDelta(data))) {
    observeBody(data);
  } else {
    deltas += data.empty() ? 0 : 1;
  }
}

} // namespace warmgate::router
