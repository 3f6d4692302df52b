#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/result.h"
#include "journal/chain.h"
#include "journal/file.h"

namespace warmgate::journal {

uint64_t countDrafts(std::string_view drafts);

// Numbers and chains drafts, and writes them to a file that starts empty. Whatever the disk does,
// the file is left with whole lines, and `link()` continues from the last of them.
class Appender {
public:
  struct Outcome {
    uint64_t lost = 0; // The last so many drafts were not written.
    std::string error; // Why, if any were lost.
  };

  Appender(File file, Linker linker, const Link& link, std::string run);

  [[nodiscard]] Outcome write(std::string_view drafts);
  // The one call that another thread may make.
  Result<void> sync() const { return file_.sync(); }

  const Link& link() const { return link_; }
  uint64_t rowsWritten() const { return link_.seq - first_seq_; }
  std::string_view run() const { return run_; }

private:
  // Fills `lines_`, and returns the link after them.
  Link chain(std::string_view drafts);
  // Accounts for the start of `lines_`, when the rest did not reach the file.
  void keepWholeLines(std::string_view written);
  Result<void> cutHalfLine();

  const File file_;
  const std::string run_;
  const int64_t first_seq_;
  Linker linker_;
  Link link_;
  uint64_t whole_bytes_ = 0;
  bool has_half_line_ = false;
  std::string lines_;
};

} // namespace warmgate::journal
