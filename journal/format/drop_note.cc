#include "journal/format/drop_note.h"

#include <fstream>

#include <fcntl.h>
#include <fmt/core.h>

namespace warmgate::journal {
namespace {

constexpr std::string_view kName = "drops";
constexpr size_t kNoteBytes = 64;

std::string padded(std::string_view text) {
  return fmt::format("{:{}}\n", text, kNoteBytes - 1);
}

} // namespace

Result<DropNote> DropNote::open(const std::filesystem::path& dir) {
  auto file = File::open(dir / kName, O_WRONLY | O_CREAT);
  if (!file) {
    return fail(file.error());
  }
  const auto ready = file->size().and_then([&](uint64_t size) {
    return size >= kNoteBytes ? Result<void>() : file->writeAllAt(0, padded(""));
  });
  return ready.map([&] { return DropNote(std::move(*file)); });
}

uint64_t DropNote::read(const std::filesystem::path& dir, std::string_view run, int64_t next_seq) {
  std::ifstream note(dir / kName);
  std::string noted_run;
  int64_t noted_seq = 0;
  int64_t count = 0;
  note.width(kNoteBytes);
  note >> noted_run >> noted_seq >> count;
  // A record that follows a gap is `records_dropped`, and it makes the note stale.
  return note && noted_run == run && noted_seq >= next_seq && count > 0 ? count : 0;
}

Result<void> DropNote::save(std::string_view run, int64_t next_seq, uint64_t count) {
  const std::string text = padded(fmt::format("{} {} {}", run, next_seq, count));
  if (text == saved_) {
    return {};
  }
  return file_.writeAllAt(0, text).and_then([&] { return file_.sync(); }).map([&] {
    saved_ = text;
  });
}

} // namespace warmgate::journal
