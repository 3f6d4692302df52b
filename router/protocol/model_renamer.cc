#include "router/protocol/model_renamer.h"

#include "config/base/json_writer.h"

namespace warmgate::router {

ModelRenamer::ModelRenamer(std::string_view name) : quoted_name_(quoteJson(name)) {}

std::string_view ModelRenamer::feed(std::string_view bytes) {
  out_.clear();
  for (const char next : bytes) {
    if (in_string_) {
      takeInString(next);
      continue;
    }
    if (next == '"' && depth_ > 0) {
      in_string_ = true;
      is_dropping_ =
          last_mark_ == ':' && text_ == "model" && (depth_ == 1 || (depth_ == 2 && is_wrapped_));
      text_.clear();
    } else if (next == '{' || next == '[') {
      is_wrapped_ = ++depth_ == 2 ? text_ == "message" || text_ == "response" : is_wrapped_;
    } else if ((next == '}' || next == ']') && depth_ > 0) {
      --depth_;
    }
    last_mark_ = static_cast<unsigned char>(next) > ' ' ? next : last_mark_;
    is_dropping_ ? out_.append(quoted_name_) : out_.append(1, next);
  }
  return out_;
}

void ModelRenamer::takeInString(char next) {
  constexpr size_t kLongestKey = 16;
  out_.append(is_dropping_ ? 0 : 1, next);
  // No string spans lines, so a broken event cannot spoil the next.
  in_string_ = (is_escaped_ || next != '"') && next != '\n';
  is_escaped_ = !is_escaped_ && next == '\\';
  is_dropping_ = is_dropping_ && in_string_;
  text_.append(in_string_ && text_.size() < kLongestKey ? 1 : 0, next);
}

} // namespace warmgate::router
