#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "journal/format/file.h"

namespace warmgate::journal {

// The count of dropped records that a run could not put in the journal, because the disk stayed
// full or the run had closed. Its file is made at the start and overwritten in place, which a full
// disk allows.
class DropNote {
public:
  static Result<DropNote> open(const std::filesystem::path& dir);

  // What `run` left unrecorded, if it wrote the journal's last record, the one before `next_seq`.
  static uint64_t read(const std::filesystem::path& dir, std::string_view run, int64_t next_seq);

  Result<void> save(std::string_view run, int64_t next_seq, uint64_t count);

private:
  explicit DropNote(File file) : file_(std::move(file)) {}

  File file_;
  std::string saved_;
};

} // namespace warmgate::journal
