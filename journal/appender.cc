#include "journal/appender.h"

#include <algorithm>

#include <fmt/format.h>

namespace warmgate::journal {

uint64_t countDrafts(std::string_view drafts) {
  return std::count(drafts.begin(), drafts.end(), '\n');
}

Appender::Appender(File file, Linker linker, const Link& link, std::string run)
    : file_(std::move(file)), run_(std::move(run)), first_seq_(link.seq),
      linker_(std::move(linker)), link_(link) {}

Appender::Outcome Appender::write(std::string_view drafts) {
  if (const auto cut = cutHalfLine(); !cut) {
    return {countDrafts(drafts), cut.error()};
  }
  const Link end = chain(drafts);
  File::Written written = file_.write(lines_);
  if (written.error.empty()) {
    link_ = end;
    whole_bytes_ += written.bytes;
    return {};
  }
  keepWholeLines(std::string_view(lines_).substr(0, written.bytes));
  if (const auto cut = cutHalfLine(); !cut) {
    written.error += "; " + cut.error();
  }
  return {static_cast<uint64_t>(end.seq - link_.seq), std::move(written.error)};
}

Link Appender::chain(std::string_view drafts) {
  static_assert(kFormatVersion == 1);
  Link link = link_;
  lines_.clear();
  while (!drafts.empty()) {
    const size_t length = drafts.find('\n');
    const size_t start = lines_.size();
    const fmt::format_int seq(link.seq);
    lines_.append(R"({"v":1,"seq":)").append(seq.data(), seq.size());
    lines_.append(R"(,"prev":")").append(link.prev());
    lines_.append(R"(","run":")").append(run_).append(R"(",)");
    lines_.append(drafts.substr(1, length - 1)); // All but the draft's opening brace.
    link = linker_.after(link.seq, std::string_view(lines_).substr(start));
    lines_ += '\n';
    drafts.remove_prefix(length + 1);
  }
  return link;
}

void Appender::keepWholeLines(std::string_view written) {
  for (size_t length = 0; (length = written.find('\n')) != std::string_view::npos;) {
    link_ = linker_.after(link_.seq, written.substr(0, length));
    whole_bytes_ += length + 1;
    written.remove_prefix(length + 1);
  }
  has_half_line_ = !written.empty();
}

Result<void> Appender::cutHalfLine() {
  if (!has_half_line_) {
    return {};
  }
  auto cut = file_.truncate(whole_bytes_);
  has_half_line_ = !cut;
  return cut;
}

} // namespace warmgate::journal
