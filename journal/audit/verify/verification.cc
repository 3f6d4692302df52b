#include "journal/audit/verify/verification.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/base/wall_time.h"
#include "journal/audit/counting.h"
#include "journal/audit/wording.h"
#include "journal/format/text.h"

namespace warmgate::journal {
namespace {

using End = RunSummary::End;

std::string_view nameOf(End end) {
  return std::array{"open", "closed", "handed_over", "cut_off"}[static_cast<size_t>(end)];
}

std::string_view wordsFor(const RunSummary& run, bool is_running) {
  if (run.end == End::Closed) {
    return "closed cleanly";
  }
  if (run.end == End::HandedOver) {
    return "handed over at a restart";
  }
  if (run.end == End::CutOff) {
    return "cut off, as by a crash";
  }
  return is_running ? "running" : "not closed (it crashed, or this is a copy)";
}

std::string describe(const RunSummary& run, bool is_running) {
  return fmt::format("run {} from {}{}: {}, {}{}{}{}{}\n", printable(run.id),
                     isoTime(run.first_ts_us), phrase(", {}", printable(run.sync)),
                     counted(run.records, "record"), wordsFor(run, is_running),
                     ifAny("; {} dropped", run.dropped),
                     ifAny("; {} closed as crash", run.closed_as_crash),
                     ifAny("; {} without an ending", run.unended),
                     ifAny("; {} torn bytes set aside", run.torn_bytes));
}

std::string where(const std::optional<Place>& place) {
  return place ? describe(*place) : "";
}

std::string noteOnHead(const Verification& found) {
  if (!found.given_head_seq) {
    return "";
  }
  const std::string proven = found.given_head_seq < found.first_seq
                                 ? "the last line that was removed, from which the rest follows"
                                 : "nothing" + ifAny(" from seq {}", found.first_seq) +
                                       " up to there was cut or rewritten";
  return fmt::format("The given head is that of seq {}: {}.\n", *found.given_head_seq, proven);
}

std::string noteOnRemoval(const Verification& found) {
  if (found.fault || !found.removal_seq) {
    return "";
  }
  const bool is_unproven = found.given_head_seq && found.given_head_seq < found.removal_seq;
  return fmt::format(
      "The journal starts at seq {}, on {}. Seq {} says that retention removed the files "
      "before.\n{}",
      found.first_seq, dateOf(found.runs.front().first_ts_us), *found.removal_seq,
      is_unproven
          ? "The given head is older than that record, so it does not vouch for the removal.\n"
          : "");
}

std::string notesOn(const Verification& found) {
  return noteOnHead(found) + noteOnRemoval(found) +
         phrase("The last line, {}, is torn: a write is under way, or was cut off.\n",
                where(found.torn_tail)) +
         phrase("Lines end in CRLF, first at {}, as after a copy through Windows. Each was hashed "
                "without its CR.\n",
                where(found.first_crlf)) +
         phrase("A byte order mark (BOM) stands at {}, as after a copy through Windows. It was "
                "left out of the hash.\n",
                where(found.first_bom)) +
         ifAny("The wall clock was set during {} of the calls. Their durations are not affected.\n",
               found.calls_across_clock_steps);
}

void writePlace(JsonWriter& json, std::string_view name, const std::optional<Place>& place,
                std::string_view cause = {}) {
  if (place) {
    json.object(name, [&] {
      json.text("file", place->file);
      json.integer("line", place->line);
      if (!cause.empty()) {
        json.text("cause", cause);
      }
    });
  }
}

} // namespace

int64_t Verification::recordsDropped() const {
  int64_t dropped = 0;
  for (const RunSummary& run : runs) {
    addTo(dropped, run.dropped);
  }
  return dropped;
}

bool Verification::isComplete() const {
  return !fault && !torn_tail && std::ranges::all_of(runs, [](const RunSummary& run) {
    return (run.end == End::Closed || run.end == End::HandedOver) && run.dropped == 0 &&
           run.torn_bytes == 0;
  });
}

bool Verification::isIntactSoFar() const {
  return !fault && is_running && std::ranges::all_of(runs, [](const RunSummary& run) {
    return run.end != End::CutOff && run.dropped == 0 && run.torn_bytes == 0;
  });
}

std::string_view Verification::verdict() const {
  return fault ? "altered" : isComplete() || isIntactSoFar() ? "intact" : "incomplete";
}

std::string describe(const Place& place) {
  return fmt::format("{}:{}", printable(place.file), place.line);
}

std::string describe(const Verification& verification) {
  if (const auto& fault = verification.fault) {
    return fmt::format("altered: {}: {}\n{} before it passed.\n{}", describe(fault->place),
                       fault->cause, counted(verification.records, "record"),
                       notesOn(verification));
  }
  const bool is_intact = verification.isComplete() || verification.isIntactSoFar();
  std::string text = fmt::format(
      "{}{}: {} in {}{}\nhead: {}\n", verification.verdict(),
      is_intact && !verification.isComplete() ? " so far" : "",
      counted(verification.records, "record"), counted(verification.runs.size(), "run"),
      is_intact ? "" : "; the chain holds, but records are or may be missing", verification.head);
  for (const RunSummary& run : verification.runs) {
    text += describe(run, verification.is_running);
  }
  return text + notesOn(verification);
}

std::string toJson(const Verification& verification) {
  const std::vector<RunSummary>& runs = verification.runs;
  JsonWriter json;
  json.text("dir", verification.dir);
  json.text("verdict", verification.verdict());
  json.boolean("intact", !verification.fault);
  json.boolean("complete", verification.isComplete());
  json.boolean("running", verification.is_running);
  if (const auto& fault = verification.fault) {
    writePlace(json, "fault", fault->place, fault->cause);
  }
  json.integer("records", verification.records);
  json.integer("runs", runs.size());
  json.text("head", verification.head);
  json.integer("given_head_seq", verification.given_head_seq);
  json.integer("first_seq", verification.first_seq);
  json.integer("removal_seq", verification.removal_seq);
  json.integer("records_dropped", verification.recordsDropped());
  json.integer("runs_cut_off", std::ranges::count(runs, End::CutOff, &RunSummary::end));
  json.boolean("last_run_open", !runs.empty() && runs.back().end == End::Open);
  writePlace(json, "torn_tail", verification.torn_tail);
  writePlace(json, "crlf", verification.first_crlf);
  writePlace(json, "bom", verification.first_bom);
  json.integer("calls_across_clock_steps", verification.calls_across_clock_steps);
  json.list("each_run", runs, [&json](const RunSummary& run) {
    json.text("run", run.id);
    json.text("end", nameOf(run.end));
    json.integer("records", run.records);
    json.integer("dropped", run.dropped);
    json.integer("closed_as_crash", run.closed_as_crash);
    json.integer("unended", run.unended);
    json.integer("torn_bytes", run.torn_bytes);
  });
  return printableLine(json);
}

} // namespace warmgate::journal
