#include "config/report.h"

#include <fmt/core.h>

#include "config/base/text.h"

namespace warmgate::config {

Report::Report(std::string_view file_name) : file_name_(printable(file_name)) {}

void Report::add(Position position, std::string cause, Lack lack) {
  if (!full()) {
    found_.emplace(position.line, position.column, std::move(cause), lack);
  }
}

Problems Report::problems() const {
  Problems problems;
  for (const auto& [line, column, cause, lack] : found_) {
    const std::string place = line == 0 ? "" : fmt::format(":{}:{}", line, column);
    problems.push_back({fmt::format("{}{}: {}", file_name_, place, cause), line, column, lack});
  }
  if (full()) {
    problems.push_back({fmt::format("{}: stopped after {} problems", file_name_, kMaxProblems)});
  }
  return problems;
}

} // namespace warmgate::config
