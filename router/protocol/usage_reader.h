#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/base/json_reader.h"
#include "journal/format/records.h"

namespace warmgate::router {

// Reads the `usage` of one body or event, in whichever dialect, into the journal's one form.
class UsageReader {
public:
  // In Anthropic's form, the input leaves out what was read from the cache and written to it.
  explicit UsageReader(bool is_anthropic) : is_anthropic_(is_anthropic) {}

  // `path` is within the usage.
  void read(std::string_view path, const JsonField& field);
  bool isEmpty() const { return is_empty_; }
  // A stream's later events repeat or raise the counts of earlier ones.
  void mergeInto(journal::Cost& cost) const;

private:
  struct Iteration {
    journal::Usage usage;
    std::string model;
    bool is_other_models = false;
  };

  void readIteration(std::string_view path, const JsonField& field);
  journal::Usage whole(journal::Usage usage) const;
  void mergeIterations(journal::Cost& cost) const;

  const bool is_anthropic_;
  bool is_empty_ = true;
  journal::Usage usage_;
  std::optional<int64_t> total_tokens_;
  std::optional<int64_t> billed_usd_micros_;
  std::vector<Iteration> iterations_;
};

} // namespace warmgate::router
