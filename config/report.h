#pragma once

#include <set>
#include <string>
#include <string_view>
#include <tuple>

#include "config/load.h"

namespace warmgate::config {

// From 1. Line 0 stands for the whole file.
struct Position {
  size_t line = 0;
  size_t column = 0;
};

// Gathers the problems of one file. A mistake under an anchor counts once, however often it is
// used.
class Report {
public:
  explicit Report(std::string_view file_name);

  void add(Position position, std::string cause, Lack lack = Lack::Nothing);
  bool empty() const { return found_.empty(); }
  // A full report ignores further problems, so readers may stop.
  bool full() const { return found_.size() >= kMaxProblems; }
  Problems problems() const;

private:
  static constexpr size_t kMaxProblems = 100;

  std::string file_name_;
  std::set<std::tuple<size_t, size_t, std::string, Lack>> found_; // By line and column.
};

} // namespace warmgate::config
