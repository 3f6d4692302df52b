#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "config/base/text_buffer.h"
#include "journal/format/chain.h"
#include "journal/writer/folder.h"
#include "journal/writer/unsynced.h"

namespace warmgate::journal {

// Numbers and chains drafts, and writes them. Whatever the disk does, the journal is left with
// whole lines, and `link()` continues from the last of them.
class Appender {
public:
  // The most that a line is longer than its draft.
  static constexpr size_t kMaxLinkBytes = 132;

  Appender(const Folder& folder, Unsynced& unsynced, HashChain chain, const Link& link,
           std::string run);

  // Moves to a new file that starts with these drafts. After a failure nothing has changed.
  Result<void> beginFile(std::string_view drafts);
  // After a failure, `link()` tells how many were written.
  Result<void> write(std::string_view drafts);

  const Link& link() const { return link_; }
  uint64_t rowsWritten() const { return link_.seq - first_seq_; }
  uint64_t fileBytes() const { return whole_bytes_; }
  int64_t fileSeq() const { return file_seq_; }
  std::string_view run() const { return run_; }

private:
  // Fills `lines_`, and returns the link after them.
  Link chain(std::string_view drafts);
  void accept(std::string_view lines, const Link& after);
  // Accepts the start of `lines_`, when the rest did not reach the file.
  void keepWholeLines(std::string_view written);
  Result<void> cutHalfLine();

  const Folder& folder_;
  Unsynced& unsynced_;
  const std::string run_;
  const int64_t first_seq_;
  HashChain chain_;
  Link link_;
  std::shared_ptr<const File> file_;
  int64_t file_seq_ = 0;
  uint64_t whole_bytes_ = 0;
  bool has_half_line_ = false;
  TextBuffer lines_;
};

} // namespace warmgate::journal
