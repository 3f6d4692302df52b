#include "journal/verify.h"

#include <algorithm>

#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "journal/chain.h"
#include "journal/parsed_record.h"
#include "journal/reader.h"
#include "journal/text.h"

namespace warmgate::journal {
namespace {

std::string describe(const Place& place) {
  return fmt::format("{}:{}", printable(place.file), place.line);
}

class Verifier {
public:
  explicit Verifier(Linker linker) : linker_(std::move(linker)) {}

  // Returns false at the first fault.
  bool check(const Line& line) {
    if (result_.torn_tail) {
      // A writer sets a torn line aside before it writes another.
      result_.fault = Fault{*result_.torn_tail, "the line is cut short, yet the journal goes on"};
      result_.torn_tail.reset();
    } else if (line.torn) {
      result_.torn_tail = Place{std::string(line.file), line.number};
    } else if (const auto linked = checkLink(line.text); !linked) {
      result_.fault = Fault{{std::string(line.file), line.number}, linked.error()};
    } else {
      accept(line);
    }
    return !result_.fault;
  }

  Verification finish() {
    result_.head = link_.prev();
    return std::move(result_);
  }

private:
  Result<void> checkLink(std::string_view text) {
    if (auto parsed = record_.parse(text); !parsed) {
      return parsed;
    }
    if (record_.seq() != link_.seq) {
      return fail(fmt::format("seq is {} where {} was due", record_.seq(), link_.seq));
    }
    if (record_["prev"].text() == link_.prev()) {
      return {};
    }
    if (result_.records == 0) {
      return fail("prev of the first record is not 64 zeros");
    }
    return fail(fmt::format("prev is not the hash of {}, so one of the two lines was changed",
                            describe(previous_)));
  }

  void accept(const Line& line) {
    link_ = linker_.after(link_.seq, line.text);
    previous_.file = line.file;
    previous_.line = line.number;
    ++result_.records;
    const std::string_view kind = record_.kind();
    if (kind == "run_opened") {
      ++result_.runs;
      result_.runs_cut_off += result_.last_run_open ? 1 : 0;
      result_.last_run_open = true;
    } else if (kind == "run_closed") {
      result_.last_run_open = false;
    } else if (kind == "records_dropped") {
      result_.records_dropped += std::max<int64_t>(record_["count"].integer().value_or(0), 0);
    }
  }

  Linker linker_;
  Link link_;
  ParsedRecord record_;
  Place previous_;
  Verification result_;
};

using JsonWriter = rapidjson::Writer<rapidjson::StringBuffer>;

void writeText(JsonWriter& json, const char* name, std::string_view text) {
  json.Key(name);
  json.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

void writeCount(JsonWriter& json, const char* name, uint64_t count) {
  json.Key(name);
  json.Uint64(count);
}

void writePlace(JsonWriter& json, const char* name, const Place& place,
                std::string_view cause = {}) {
  json.Key(name);
  json.StartObject();
  writeText(json, "file", place.file);
  writeCount(json, "line", place.line);
  if (!cause.empty()) {
    writeText(json, "cause", cause);
  }
  json.EndObject();
}

} // namespace

Result<Verification> verify(const std::filesystem::path& dir) {
  auto linker = Linker::create();
  if (!linker) {
    return fail(linker.error());
  }
  Verifier verifier(std::move(*linker));
  const auto read = readLines(dir, [&verifier](const Line& line) { return verifier.check(line); });
  if (!read) {
    return fail(read.error());
  }
  return verifier.finish();
}

std::string describe(const Verification& verification) {
  if (const auto& fault = verification.fault) {
    return fmt::format("altered: {}: {}\n{} before it passed.\n", describe(fault->place),
                       fault->cause, counted(verification.records, "record"));
  }
  std::string text =
      fmt::format("intact: {} in {}\nhead: {}\n", counted(verification.records, "record"),
                  counted(verification.runs, "run"), verification.head);
  if (verification.records_dropped > 0) {
    text += fmt::format("The writer dropped {}, and said so.\n",
                        counted(verification.records_dropped, "record"));
  }
  if (verification.runs_cut_off > 0) {
    text += fmt::format("{} stopped without closing, as in a crash.\n",
                        counted(verification.runs_cut_off, "earlier run"));
  }
  if (verification.last_run_open) {
    text += "The last run is still open: the gateway is running, or it crashed.\n";
  }
  if (verification.torn_tail) {
    text += fmt::format("The last line, {}, is torn: a write is under way, or was cut off.\n",
                        describe(*verification.torn_tail));
  }
  return text;
}

std::string toJson(const Verification& verification) {
  rapidjson::StringBuffer buffer;
  JsonWriter json(buffer);
  json.StartObject();
  json.Key("intact");
  json.Bool(!verification.fault);
  if (verification.fault) {
    writePlace(json, "fault", verification.fault->place, verification.fault->cause);
  }
  writeCount(json, "records", verification.records);
  writeCount(json, "runs", verification.runs);
  writeText(json, "head", verification.head);
  writeCount(json, "records_dropped", verification.records_dropped);
  writeCount(json, "runs_cut_off", verification.runs_cut_off);
  json.Key("last_run_open");
  json.Bool(verification.last_run_open);
  if (verification.torn_tail) {
    writePlace(json, "torn_tail", *verification.torn_tail);
  }
  json.EndObject();
  return printableJson({buffer.GetString(), buffer.GetSize()}) + '\n';
}

} // namespace warmgate::journal
