#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "config/base/result.h"
#include "journal/format/compression.h"
#include "journal/format/file.h"
#include "journal/reader/parsed_record.h"

namespace warmgate::journal {

// It is valid until its reader is next used.
struct Line {
  std::string_view file; // Its name, without the folder.
  uint64_t number = 0;   // From 1, in each file.
  uint64_t offset = 0;   // In the file's plain form.
  // As it was written: without the newline, and without what Windows adds. An overlong line is
  // cut, to a length that `ParsedRecord` still refuses.
  std::string_view text;
  bool had_bom = false;
  bool had_crlf = false;
  bool torn = false;       // The file ended before the newline.
  std::string_view damage; // If not empty, why the file cannot be read from here on.

  Result<void> parseInto(ParsedRecord& record) const {
    return damage.empty() ? record.parse(text) : fail(std::string(damage));
  }
};

// The lines of one file, plain or compressed, in bounded memory.
class LineReader {
public:
  // A plain file that has been compressed since it was listed is opened in its new form.
  static Result<LineReader> open(const std::filesystem::path& path);

  // Null at the end. A torn line is the last, but asking again after the end reads on from that
  // line's start, so a file that is being written can be followed.
  Result<const Line*> next();

private:
  explicit LineReader(File file);

  Result<void> refill();
  const Line* deliver(std::string_view raw, bool torn);
  const Line* deliverEnd();

  File file_;
  std::string name_;
  std::optional<Decompressor> decompressor_;
  std::string buffer_;
  size_t start_ = 0; // These two bound what has not been delivered.
  size_t end_ = 0;
  uint64_t offset_ = 0; // Of `start_`.
  uint64_t whole_lines_ = 0;
  bool in_overlong_line_ = false;
  bool drained_ = false; // The buffer holds the end of the file.
  bool end_delivered_ = false;
  Line line_;
};

} // namespace warmgate::journal
