#include "journal/audit/verify/verify.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "config/base/text.h"
#include "journal/audit/verify/consistency_checker.h"
#include "journal/format/chain.h"
#include "journal/format/drop_note.h"
#include "journal/format/file.h"
#include "journal/reader/reader.h"

namespace warmgate::journal {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxTries = 3;

Place placeOf(const Line& line) {
  return {std::string(line.file), line.number};
}

class Verifier {
public:
  Verifier(HashChain chain, std::string_view head) : chain_(std::move(chain)), given_head_(head) {}

  // Returns false once the first fault is located.
  bool check(const Line& line) {
    if (prev_if_mended_) {
      assignBlame(line.parseInto(record_) ? record_.prev() : "");
    } else if (result_.torn_tail) {
      // A writer sets a torn line aside before it writes another.
      result_.fault = Fault{*std::exchange(result_.torn_tail, std::nullopt),
                            "the line is cut short, yet the journal goes on"};
    } else if (line.torn) {
      result_.torn_tail = placeOf(line);
    } else if (const auto followed = follow(line); !followed) {
      result_.fault = Fault{placeOf(line), followed.error()};
    }
    return !result_.fault;
  }

  Verification finish(const fs::path& dir) {
    if (prev_if_mended_) {
      assignBlame(given_head_);
    }
    if (!result_.fault && unexplained_start_) {
      result_.fault = std::move(unexplained_start_);
      result_.records = 0;
      result_.given_head_seq.reset();
    }
    if (!result_.fault && !given_head_.empty() && !result_.given_head_seq) {
      result_.fault =
          Fault{previous_,
                fmt::format("no line up to this last one has the given head's hash: the "
                            "journal was cut or rewritten, or the head is {}another journal's",
                            result_.first_seq > 0 ? "older than what retention kept, or " : "")};
    }
    result_.dir = dir;
    result_.head = link_.prev();
    checker_.finish(result_);
    if (!result_.fault && !result_.runs.empty()) {
      RunSummary& last = result_.runs.back();
      addTo(last.dropped, DropNote::read(dir, last.id, link_.seq));
    }
    return std::move(result_);
  }

private:
  Result<void> follow(const Line& line) {
    if (auto parsed = line.parseInto(record_); !parsed) {
      return parsed;
    }
    const std::string_view kind = record_.kind();
    if (result_.records == 0 && record_.seq() > 0 && firstSeqOf(line.file) == record_.seq() &&
        record_.prev().size() == link_.hash.size() &&
        (kind == "run_opened" || kind == "file_opened")) {
      startAfterRemovedFiles(line);
    }
    if (record_.seq() != link_.seq) {
      return fail(
          fmt::format("seq is {} where {} was due, so lines were removed, repeated or moved",
                      record_.seq(), link_.seq));
    }
    if (record_.prev() != link_.prev()) {
      return suspect(line);
    }
    return checker_.enter(record_).map([&] { accept(line); });
  }

  void startAfterRemovedFiles(const Line& line) {
    link_.seq = result_.first_seq = record_.seq();
    record_.prev().copy(link_.hash.data(), link_.hash.size());
    first_prev_ = record_.prev();
    if (first_prev_ == given_head_) {
      result_.given_head_seq = record_.seq() - 1;
    }
    unexplained_start_ =
        Fault{placeOf(line),
              fmt::format("seq is {} where 0 was due, and no file_removed record accounts for that",
                          record_.seq())};
  }

  void accept(const Line& line) {
    link_ = chain_.after(link_.seq, line.text);
    if (link_.prev() == given_head_) {
      result_.given_head_seq = record_.seq();
    }
    if (line.number == 1) {
      previous_.file = line.file;
    }
    previous_.line = line.number;
    ++result_.records;
    if (line.had_crlf && !result_.first_crlf) {
      result_.first_crlf = previous_;
    }
    if (line.had_bom && !result_.first_bom) {
      result_.first_bom = previous_;
    }
    if (unexplained_start_ && record_.kind() == "file_removed" &&
        record_["next_seq"].integer() == result_.first_seq &&
        record_["last_hash"].text() == first_prev_) {
      unexplained_start_.reset();
      result_.removal_seq = record_.seq();
    }
  }

  // Either this line's `prev` or the line before was changed. The line after tells which.
  Result<void> suspect(const Line& line) {
    if (result_.records == 0) {
      return fail("prev of the first record is not 64 zeros");
    }
    std::string mended(line.text);
    if (const size_t at = mended.find(record_.prev()); at != std::string::npos) {
      mended.replace(at, record_.prev().size(), link_.prev());
    }
    prev_if_mended_ = chain_.after(link_.seq, mended).prev();
    prev_as_it_is_ = chain_.after(link_.seq, line.text).prev();
    suspect_ = placeOf(line);
    return {};
  }

  void assignBlame(std::string_view next_prev) {
    if (next_prev == *std::exchange(prev_if_mended_, std::nullopt)) {
      result_.fault = Fault{suspect_, "the line's prev was changed"};
      return;
    }
    const bool is_certain = next_prev == prev_as_it_is_;
    result_.fault =
        Fault{previous_, fmt::format("the line's hash is not the prev of {}, so {} was changed",
                                     describe(suspect_), is_certain ? "it" : "one of the two")};
    --result_.records;
  }

  HashChain chain_;
  const std::string_view given_head_;
  Link link_;
  ParsedRecord record_;
  ConsistencyChecker checker_;
  Place previous_;
  Verification result_;

  std::string first_prev_;
  std::optional<Fault> unexplained_start_;

  Place suspect_;
  std::optional<std::string> prev_if_mended_; // What the line after the suspect would then carry.
  std::string prev_as_it_is_;
};

// Other tools read both forms of a file, so a compressed one must not differ from the plain one.
Result<std::optional<Fault>> checkTwin(const fs::path& file) {
  const fs::path twin = compressedPath(file);
  std::error_code error;
  if (twin == file || !fs::exists(twin, error)) {
    return std::nullopt;
  }
  auto plain = LineReader::open(file);
  auto packed = plain.and_then([&](auto&) { return LineReader::open(twin); });
  if (!packed) {
    return fail(packed.error());
  }
  for (uint64_t number = 1;; ++number) {
    const auto ours = plain->next();
    const auto theirs = ours.and_then([&](auto) { return packed->next(); });
    if (!theirs) {
      return fail(theirs.error());
    }
    if (*ours == nullptr && *theirs == nullptr) {
      return std::nullopt;
    }
    if (*ours == nullptr || *theirs == nullptr || (*ours)->text != (*theirs)->text) {
      return Fault{{twin.filename(), number}, "it differs from the plain file of the same name"};
    }
  }
}

Result<Verification> verifyFiles(const fs::path& dir, const Paths& files, std::string_view head) {
  auto chain = HashChain::create();
  if (!chain) {
    return fail(chain.error());
  }
  // Check the lock first: a writer that stops during the read would otherwise look crashed.
  const bool is_running = File::open(lockPath(dir), O_RDONLY).map(&File::isLocked).value_or(false);
  Verifier verifier(std::move(*chain), head);
  const auto read = readLines(files, [&](const Line& line) { return verifier.check(line); });
  if (!read) {
    return fail(read.error());
  }
  Verification found = verifier.finish(dir);
  found.is_running = is_running;
  for (auto file = files.begin(); file != files.end() && !found.fault; ++file) {
    auto fault = checkTwin(*file);
    if (!fault) {
      return fail(fault.error());
    }
    found.fault = std::move(*fault);
  }
  return found;
}

} // namespace

Result<std::string> parseHead(std::string_view text) {
  std::string head = config::lowerCase(config::trim(text));
  if (config::trim(text).size() != Link().hash.size() ||
      head.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return fail(config::quote(text) + " is not a head: that is 64 hex digits");
  }
  return head;
}

Result<Verification> verify(const fs::path& dir, std::string_view head) {
  for (int tries = 1;; ++tries) {
    const auto files = journalFiles(dir);
    if (!files) {
      return fail(files.error());
    }
    auto found = verifyFiles(dir, *files, head);
    // Try again if retention removed the first file during the read.
    std::error_code error;
    if (found || tries == kMaxTries || fs::exists(plainPath(files->front()), error) ||
        fs::exists(compressedPath(files->front()), error)) {
      return found;
    }
  }
}

} // namespace warmgate::journal
