#include "journal/reader/line_reader.h"

#include <cstring>

#include <fcntl.h>

#include "journal/format/layout.h"

namespace warmgate::journal {
namespace {

constexpr std::string_view kBom = "\xEF\xBB\xBF";
constexpr size_t kFirstBufferBytes = 64 * kKiB;
// With room for what Windows adds to the longest line.
constexpr size_t kMaxBufferBytes = kMaxLineBytes + 8;

} // namespace

Result<LineReader> LineReader::open(const std::filesystem::path& path) {
  auto file = File::open(path, O_RDONLY);
  if (file) {
    return LineReader(std::move(*file));
  }
  auto compressed = File::open(compressedPath(path), O_RDONLY);
  if (compressed) {
    return LineReader(std::move(*compressed));
  }
  std::error_code error;
  const bool is_gone =
      std::filesystem::symlink_status(path, error).type() == std::filesystem::file_type::not_found;
  return fail(file.error() + (is_gone ? "; if retention has just removed it, try again" : ""));
}

LineReader::LineReader(File file)
    : file_(std::move(file)), name_(file_.path().filename()), buffer_(kFirstBufferBytes, '\0') {
  if (isCompressed(file_.path())) {
    decompressor_.emplace();
  }
}

Result<const Line*> LineReader::next() {
  while (true) {
    const std::string_view unread(buffer_.data() + start_, end_ - start_);
    const size_t newline = unread.find('\n');
    const bool whole = newline != std::string_view::npos;
    if (whole || unread.size() == kMaxBufferBytes) {
      const bool skipped = std::exchange(in_overlong_line_, !whole);
      const Line* line = skipped ? nullptr : deliver(unread.substr(0, newline), false);
      const size_t length = whole ? newline + 1 : unread.size();
      start_ += length;
      offset_ += length;
      if (line != nullptr) {
        ++whole_lines_;
        return line;
      }
    } else if (drained_) {
      return deliverEnd();
    } else if (const auto filled = refill(); !filled) {
      return fail(filled.error());
    }
  }
}

// A plain file's unfinished line is read again, because a writer truncates it when the disk fills.
Result<void> LineReader::refill() {
  const size_t kept = end_ - start_;
  if (kept == buffer_.size()) {
    buffer_.resize(std::min(4 * kept, kMaxBufferBytes));
  }
  Result<size_t> filled;
  if (decompressor_) {
    std::memmove(buffer_.data(), buffer_.data() + start_, kept);
    filled = decompressor_->read(file_, std::span(buffer_).subspan(kept)).map([kept](size_t more) {
      return kept + more;
    });
  } else {
    filled = file_.readAt(offset_, buffer_).map([](std::string_view read) { return read.size(); });
  }
  start_ = 0;
  end_ = filled.value_or(0);
  drained_ = end_ < buffer_.size();
  return filled ? Result<void>() : fail(filled.error());
}

const Line* LineReader::deliver(std::string_view raw, bool torn) {
  line_ = {.file = name_, .number = whole_lines_ + 1, .offset = offset_, .text = raw, .torn = torn};
  if (offset_ == 0 && (raw.starts_with("\xFF\xFE") || raw.starts_with("\xFE\xFF"))) {
    line_.damage = "the file was saved as UTF-16; convert it back to UTF-8";
    line_.torn = false;
  } else if (offset_ == 0 && raw.find("}\r{") != std::string_view::npos) {
    line_.damage = "the file's lines end in CR alone; convert that back to LF";
    line_.torn = false;
  }
  line_.had_bom = offset_ == 0 && raw.starts_with(kBom);
  line_.text.remove_prefix(line_.had_bom ? kBom.size() : 0);
  line_.had_crlf = line_.text.ends_with('\r');
  line_.text.remove_suffix(line_.had_crlf ? 1 : 0);
  return &line_;
}

const Line* LineReader::deliverEnd() {
  if (!std::exchange(end_delivered_, true)) {
    deliver({buffer_.data() + start_, end_ - start_}, true);
    if (decompressor_ && !decompressor_->damage().empty()) {
      line_.damage = decompressor_->damage();
      line_.torn = false;
    }
    if (!line_.damage.empty() || !(line_.text.empty() || in_overlong_line_)) {
      return &line_;
    }
  }
  if (!decompressor_) {
    drained_ = end_delivered_ = false;
  }
  return nullptr;
}

} // namespace warmgate::journal
