#pragma once

#include <string>
#include <string_view>

namespace warmgate::router {

// Replaces the model's name in a reply as it passes: in a body, or in one event after another.
class ModelRenamer {
public:
  explicit ModelRenamer(std::string_view name);

  // The result is valid until the next call.
  std::string_view feed(std::string_view bytes);

private:
  void takeInString(char next);

  const std::string quoted_name_;
  std::string out_;
  std::string text_; // The start of the last string.
  size_t depth_ = 0;
  char last_mark_ = 0;      // The last character outside a string that is no blank.
  bool is_wrapped_ = false; // The object at depth 2 is a stream's `message` or `response`.
  bool in_string_ = false;
  bool is_escaped_ = false;
  bool is_dropping_ = false;
};

} // namespace warmgate::router
