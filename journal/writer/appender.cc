#include "journal/writer/appender.h"

#include <fmt/format.h>

namespace warmgate::journal {

Appender::Appender(const Folder& folder, Unsynced& unsynced, HashChain chain, const Link& link,
                   std::string run)
    : folder_(folder), unsynced_(unsynced), run_(std::move(run)), first_seq_(link.seq),
      chain_(std::move(chain)), link_(link) {}

Result<void> Appender::beginFile(std::string_view drafts) {
  // A power cut must not leave a file that follows a gap.
  auto file = cutHalfLine().and_then([this] { return unsynced_.sync(); }).and_then([this] {
    return folder_.createFile(link_.seq);
  });
  if (!file) {
    return fail(file.error());
  }
  const Link end = chain(drafts);
  if (auto written = file->writeAllAt(0, lines_.view()); !written) {
    std::ignore = file->truncate(0);
    std::ignore = removeFile(file->path());
    return written;
  }
  file_ = std::make_shared<const File>(std::move(*file));
  file_seq_ = link_.seq;
  whole_bytes_ = 0;
  accept(lines_.view(), end);
  return {};
}

Result<void> Appender::write(std::string_view drafts) {
  if (auto cut = cutHalfLine(); !cut) {
    return cut;
  }
  const Link end = chain(drafts);
  File::Written written = file_->writeAt(whole_bytes_, lines_.view());
  if (written.error.empty()) {
    accept(lines_.view(), end);
    return {};
  }
  keepWholeLines(lines_.view().substr(0, written.bytes));
  if (const auto cut = cutHalfLine(); !cut) {
    written.error += "; " + cut.error();
  }
  return fail(std::move(written.error));
}

Link Appender::chain(std::string_view drafts) {
  static_assert(kFormatVersion == 1);
  Link link = link_;
  lines_.clear();
  while (!drafts.empty()) {
    const size_t length = drafts.find('\n');
    const size_t start = lines_.size();
    const fmt::format_int seq(link.seq);
    lines_.append(R"({"v":1,"seq":)", std::string_view(seq.data(), seq.size()), R"(,"prev":")",
                  link.prev(), R"(","run":")", run_, R"(",)",
                  drafts.substr(1, length)); // All but the draft's opening brace.
    link = chain_.after(link.seq, lines_.view().substr(start, lines_.size() - start - 1));
    drafts.remove_prefix(length + 1);
  }
  return link;
}

void Appender::accept(std::string_view lines, const Link& after) {
  unsynced_.add(file_, whole_bytes_, lines);
  whole_bytes_ += lines.size();
  link_ = after;
}

void Appender::keepWholeLines(std::string_view written) {
  for (size_t length = 0; (length = written.find('\n')) != std::string_view::npos;) {
    accept(written.substr(0, length + 1), chain_.after(link_.seq, written.substr(0, length)));
    written.remove_prefix(length + 1);
  }
  has_half_line_ = !written.empty();
}

Result<void> Appender::cutHalfLine() {
  if (!has_half_line_) {
    return {};
  }
  auto cut = file_->truncate(whole_bytes_);
  has_half_line_ = !cut;
  return cut;
}

} // namespace warmgate::journal
