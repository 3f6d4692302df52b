#pragma once

#include <string>
#include <string_view>

namespace warmgate::router {

// Cuts a long JSON document down as it passes, so that its usage, ids and errors can be read in
// bounded memory. It shortens long strings, and once it has kept much, ends each list early.
class JsonSkimmer {
public:
  // A document of up to this size is kept whole.
  static constexpr size_t kWholeBytes = size_t{128} * 1024;

  void feed(std::string_view bytes);
  std::string_view text() const { return kept_; }
  // What it has cut from the strings that it kept.
  size_t cutBytes() const { return cut_bytes_; }

private:
  void skim(std::string_view bytes);
  // Returns the rest.
  std::string_view skimString(std::string_view bytes);
  void endString();

  std::string kept_;
  std::string open_;        // The brackets around the present place.
  size_t string_start_ = 0; // In `kept_`.
  size_t string_bytes_ = 0;
  size_t skipping_ = 0; // The depth within the value whose rest is left out.
  size_t cut_bytes_ = 0;
  bool is_skimming_ = false;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

} // namespace warmgate::router
